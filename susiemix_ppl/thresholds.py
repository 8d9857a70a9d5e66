"""The lines that decide what is reported. Light enough for the command's help to import."""

# p = 5e-8.
SIGNIFICANT_Z = 5.45
# The presence that a signal needs by default to be a credible set.
MIN_PRESENCE = 0.75
# The most traits that are fine-mapped together.
MOST_TRAITS = 50
