"""The three input types. Each checks itself once and converts to a `Locus`."""
