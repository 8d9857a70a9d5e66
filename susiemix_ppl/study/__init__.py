"""Whole studies: finding loci, one task, the runner and the merged tables."""
