"""The one form that every engine reads: X'X, its spectrum, and the noise along it."""
