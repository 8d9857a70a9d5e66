"""Relatives, cases and unequal noise. See "The null model" in docs/model.md."""
