"""Run the checks. The exit status is 1 if any claim fails."""

import os
import sys
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

import pandas as pd

from susiemix_ppl.machine import available_cores
from validation.session import Session

CHECKS = (
    "effect_sizes",
    "real_traits",
    "skewed_traits",
    "null_model",
    "marginal_z",
    "statistics",
    "in_sample_ld",
    "variational_vs_mcmc",
    "mixed_model",
    "own_models",
    "own_likelihoods",
    "predictions",
    "background_weights",
    "false_discovery",
    "peers",
    "sampler",
    "leading_spectrum",
    "ties",
    "long_ld",
    "reference_panel",
    "cohorts",
    "unmeasured",
    "ancestry_files",
    "traits",
    "coloc",
    "uneven_n",
    "learned_prior",
)


def main() -> int:
    parser = ArgumentParser("python -m validation", description=__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
    parser.add_argument("--quick", action="store_true", help="few loci, and wider margins")
    parser.add_argument("--seed", type=int, default=2031)
    parser.add_argument("--cores", type=int, default=available_cores())
    parser.add_argument("--out", type=Path, default=Path("validation-results"))
    arguments = parser.parse_args()
    if unknown := set(arguments.checks) - set(CHECKS):
        parser.error(f"no check is named {unknown.pop()}; they are {', '.join(CHECKS)}")
    # Each worker has one core, and so have the peers that it starts.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

    failures = 0
    for name in arguments.checks or CHECKS:
        session = Session(arguments.out / name, arguments.seed, arguments.quick, arguments.cores)
        verdicts = import_module(f"validation.checks.{name}").run(session)
        passed = [verdict.holds(session.quick) for verdict in verdicts]
        for verdict, holds in zip(verdicts, passed, strict=True):
            why = "" if holds or verdict.is_telling else ", from too few loci to tell"
            sys.stdout.write(f"{'pass' if holds else 'FAIL'}  {name}: {verdict}{why}\n")
            sys.stdout.flush()
            failures += not holds
        session.save("verdicts", pd.DataFrame(verdicts).assign(holds=passed))
    return min(failures, 1)


if __name__ == "__main__":
    raise SystemExit(main())
