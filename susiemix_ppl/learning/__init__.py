"""Empirical Bayes: a prior learned from many loci."""
