"""The PyMC model and its step method. Nothing else imports PyMC."""
