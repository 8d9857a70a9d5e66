"""The evidence that the answers can be believed. Run `python -m validation`."""
