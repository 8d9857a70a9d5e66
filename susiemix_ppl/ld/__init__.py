"""Whether z-scores and an LD matrix describe the same people, and what to do if they do not."""
