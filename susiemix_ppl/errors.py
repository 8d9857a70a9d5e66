"""What the package raises and warns."""

SMALLER = "Use a narrower region or a larger machine."


class InputError(ValueError):
    """Input that cannot be right. The message names the cause and the cure."""


class InconsistentDataError(InputError):
    """Statistics that no single sample of people could have produced."""


class NotCoveredError(InputError):
    """A region in which the genotypes have no variants. In a batch that is no failure."""


class FitWarning(UserWarning):
    """A reason to look twice at a result. Each is also kept in its `diagnostics`."""


class SharedPeopleError(InputError):
    """Cohorts share people. That is a fault of the whole study, whichever locus shows it."""
