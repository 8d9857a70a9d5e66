"""Association results, from any program, as one table with a signed z."""
