"""Everything that was set aside, repaired or suspected on the way to a result."""

from dataclasses import dataclass, field, replace

import numpy as np

from susiemix_ppl.corrections.panel.verdict import LDVerdict
from susiemix_ppl.data.locus import Locus
from susiemix_ppl.model.prior import Prior


@dataclass(frozen=True)
class Diagnostics:
    """Whether to trust a result.

    Attributes
    ----------
    converged
        Whether the engine finished its job.
    warnings
        Reasons to look twice. Each was also issued as a `FitWarning`.
    notes
        What was assumed or repaired.
    set_aside
        (variant, reason) for each variant that was left out.
    no_set
        Signal → why it gives no credible set.
    no_set_reason
        Why the locus has no credible set. Empty if it has one.
    ld
        Whether z and the LD agree.
    convergence
        The figures behind `converged`.
    lost
        With several cohorts or traits, (variant, reason, name) for all that each one left out.
    """

    converged: bool
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    set_aside: tuple[tuple[str, str], ...]
    ld: LDVerdict
    no_set: dict[str, str] = field(default_factory=dict)
    convergence: dict[str, float] = field(default_factory=dict)
    no_set_reason: str = ""
    lost: tuple[tuple[str, str, str], ...] = ()

    def __str__(self) -> str:
        lines = [f"Warning: {text}" for text in self.warnings]
        if self.ld.status != "in-sample":
            lines.append(str(self.ld))
        lines += self.notes
        if self.no_set_reason and self.no_set_reason not in " ".join(self.warnings):
            lines.append(self.no_set_reason)
        lines += [f"Signal {name} is tentative: {why}." for name, why in self.no_set.items()]
        for label, pairs in (("set aside", self.set_aside), ("suspect", self.ld.suspects.items())):
            if pairs:
                name, reason = next(iter(pairs))
                lines.append(f"{len(pairs):,} variant(s) {label}, such as {name} ({reason}).")
        return "\n".join(lines)


def diagnose(
    locus: Locus, prior: Prior, failure: str | None, convergence: dict[str, float]
) -> Diagnostics:
    """Gather what the data recorded and how the engine ended. `failure` is why it did not."""
    names = locus.variants.index
    warnings = [*locus.warnings, *filter(None, [failure])]
    top = int(np.nanargmax(np.abs(locus.variants["z"])))
    if top in locus.set_aside:
        warnings.append(
            f"The top variant, {names[top]}, was set aside ({locus.set_aside[top]}). If it is "
            "causal, the credible sets miss it: check its alleles and its sample size."
        )
    set_aside = tuple((str(names[j]), str(reason)) for j, reason in sorted(locus.set_aside.items()))
    suspects = {str(names[j]): str(reason) for j, reason in locus.suspects.items()}
    notes = locus.notes
    if unweighted := int(np.isnan(locus.given_weights(prior)[locus.kept]).sum()):
        notes += (f"{unweighted:,} variant(s) have no prior weight, and were given the median.",)
    return Diagnostics(
        failure is None,
        tuple(warnings),
        notes,
        (*set_aside, *locus.dropped),
        replace(locus.ld, suspects=suspects),
        convergence=convergence,
        lost=locus.lost,
    )
