"""The one statistical model: its prior, its noise and its likelihood. Every engine reads it."""
