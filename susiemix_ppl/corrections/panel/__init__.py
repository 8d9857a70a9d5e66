"""Whether z-scores and LD describe the same people, and the likelihood where they do not."""
