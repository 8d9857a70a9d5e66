"""LD matrices."""
