"""Tables with a value for each person: phenotypes and covariates."""
