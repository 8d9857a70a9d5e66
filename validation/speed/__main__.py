"""Run the benchmarks. Every ratio is of times from this one run."""

import sys
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

from validation.peers import pysusie, susie_inf, susier

BENCHMARKS = (
    "fit",
    "plain",
    "panel",
    "sampler",
    "likelihoods",
    "cohorts",
    "traits",
    "qtl",
    "kinship",
    "commands",
    "reading",
    "limits",
    "coloc",
)


def main() -> None:
    parser = ArgumentParser("python -m validation.speed", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="BENCHMARK", help=", ".join(BENCHMARKS))
    parser.add_argument("--seed", type=int, default=2028)
    parser.add_argument("--out", type=Path, default=Path("validation-results/speed"))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is named {unknown.pop()}")
    sys.stderr.writelines(
        f"{p.MISSING}\n" for p in (susier, susie_inf, pysusie) if not p.available()
    )
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or BENCHMARKS:
        table = import_module(f"validation.speed.{name}").run(arguments.seed, arguments.out)
        table.to_csv(arguments.out / f"{name}.tsv", sep="\t", index=False, float_format="%.4g")
        sys.stdout.write(f"\n{name}\n{table.round(2).to_string(index=False)}\n")


if __name__ == "__main__":
    main()
