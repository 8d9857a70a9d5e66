"""Variants apart from any trait: their places and names, and the one way to match them."""
