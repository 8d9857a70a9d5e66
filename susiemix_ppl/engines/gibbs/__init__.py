"""The collapsed Gibbs sampler, which runs with or without PyMC."""
