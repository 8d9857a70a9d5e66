"""The lines that decide what is reported. Light enough for the command's help to import."""

# p = 5e-8.
SIGNIFICANT_Z = 5.45
# The presence that a signal needs by default to be a credible set.
MIN_PRESENCE = 0.75
# Cohorts share much of their background, which the model takes to be independent. That makes it
# surer of a signal than it should be, so more is asked of one.
MIN_PRESENCE_WITH_COHORTS = 0.95
