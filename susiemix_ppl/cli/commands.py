"""From parsed arguments to the Python function behind each command, and what is then printed."""

import sys
from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

import susiemix_ppl as smx
from susiemix_ppl.analysis import Analysis
from susiemix_ppl.cli.arguments import COLUMN_ROLES
from susiemix_ppl.data.locus import Data
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.folder import require_free

_FOR_GENOTYPES = ("genotypes", "phenotype", "covariates", "trait", "min_maf")
_FOR_SUMSTATS = ("sumstats", "ld", "ld_variants", "panel", "in_sample", "assume_aligned")


def run(arguments: Namespace) -> bool:
    """Whether everything succeeded."""
    if arguments.command in {"gwas", "qtl"}:
        return _study(arguments)
    if arguments.command == "demo":
        analysis = smx.demo(**_given(arguments, "out", "overwrite", "random_seed"))
    else:
        require_free(Path(arguments.out), arguments.overwrite)
        settings = _settings(arguments, arguments.command, "cores")
        options = _given(arguments, "out", "name", "overwrite")
        analysis = smx.analyse(_data(arguments), settings=settings, **options)
    _show(analysis, arguments)
    return True


def _given(arguments: Namespace, *names: str) -> dict[str, Any]:
    values = {name: getattr(arguments, name, None) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def _built(kind: Any, arguments: Namespace) -> Any:
    return kind(**_given(arguments, *(field.name for field in fields(kind))))


def _settings(arguments: Namespace, method: Any, *more_for_sampler: str) -> "smx.Settings":
    return smx.Settings(
        method=method,
        prior=_built(smx.Prior, arguments),
        fit_options=_given(arguments, "refine", "tol", "max_iter", "coverage", "min_purity"),
        sample_options=_given(
            arguments, "draws", "tune", "chains", "random_seed", *more_for_sampler
        ),
        **_given(arguments, "variances"),
    )


def _data(arguments: Namespace) -> Data:
    individual, summary = _given(arguments, *_FOR_GENOTYPES), _given(arguments, *_FOR_SUMSTATS)
    sources_of_ld = _given(arguments, "ld", "panel", "no_ld")
    if {"genotypes", "phenotype"} <= individual.keys() and not summary:
        return smx.read_individual_data(**individual, region=arguments.region)
    if "sumstats" in summary and len(sources_of_ld) == 1 and not individual:
        return smx.read_summary_stats(**summary, **_describing(arguments), region=arguments.region)
    raise InputError(
        "Give --sumstats with one of --ld, --panel and --no-ld, or else --genotypes with "
        "--phenotype. The flags of the two kinds cannot be mixed."
    )


def _describing(arguments: Namespace) -> dict[str, Any]:
    """What the flags say about the summary statistics."""
    counts = _given(arguments, "cases", "controls")
    if len(counts) == 1 or (counts and arguments.n is not None):
        raise InputError("Give either --n, or both --cases and --controls.")
    named = _given(arguments, *(f"{role}_column" for role in COLUMN_ROLES))
    return {
        "n": smx.CaseControl(**counts) if counts else arguments.n,
        "columns": {flag.removesuffix("_column"): name for flag, name in named.items()},
    }


def _show(analysis: Analysis, arguments: Namespace) -> None:
    result, _, comparison = analysis
    _print(repr(result), *([repr(comparison)] if comparison else []))
    sys.stderr.write(f"Wrote {Path(arguments.out, 'report.html')} and the tables beside it.\n")


def _study(arguments: Namespace) -> bool:
    from susiemix_ppl.batch.study import report_folder

    settings = _settings(arguments, "check" if arguments.check else arguments.method or "fit")
    common = {"out": arguments.out, "settings": settings, "batch": _built(smx.Batch, arguments)}
    if arguments.command == "gwas":
        options = _given(arguments, *_FOR_SUMSTATS, "regions") | _describing(arguments)
        loci = smx.gwas(**options, rules=_built(smx.LocusRules, arguments), **common)
    else:
        loci = smx.qtl(**_given(arguments, *_FOR_GENOTYPES, "phenotypes", "window"), **common)

    counts = (f"{count:,} {status}" for status, count in loci["status"].value_counts().items())
    failed = loci[loci["status"] == "failed"]
    noun = "locus" if len(loci) == 1 else "loci"
    _print(f"{len(loci):,} {noun}: {', '.join(counts) or 'no variant passes the threshold'}.")
    if arguments.shard:
        sys.stderr.write("When all shards are done, run the command without --shard to merge.\n")
        return failed.empty
    _print(
        f"{int(loci['n_sets'].sum()):,} credible set(s); warnings at "
        f"{loci['warnings'].notna().sum():,} of the loci.",
        *(f"{row.locus} failed: {row.reason}" for row in failed[:5].itertuples()),
    )
    is_in_vain = (loci["status"] == "not covered").any() and not (loci["status"] == "ok").any()
    if is_in_vain:
        _print("No locus was analysed. Are the genotypes for these chromosomes and this build?")
    folders = [arguments.out, *(report_folder(arguments.out, n) for n in arguments.reports or ())]
    sys.stderr.writelines(f"Wrote {Path(folder, 'report.html')}.\n" for folder in folders)
    return failed.empty and not is_in_vain


def _print(*texts: str) -> None:
    """Control characters in users' names must not reach the terminal."""
    text = "".join(c if c.isprintable() or c == "\n" else "?" for c in "\n".join(texts) + "\n")
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text.encode(encoding, "replace").decode(encoding))
