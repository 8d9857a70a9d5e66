"""Whether a signal of one trait and a signal of another have the same causal variant."""
