"""Where the LD for summary statistics comes from."""
