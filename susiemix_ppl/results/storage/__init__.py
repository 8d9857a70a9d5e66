"""Saved results. docs/outputs.md describes the formats."""
