"""From parsed arguments to the Python function behind each command, and what is then printed."""

import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import susiemix_ppl as smx
from susiemix_ppl.cli import coloc
from susiemix_ppl.cli.arguments import COLUMN_ROLES
from susiemix_ppl.cli.flags import Flags
from susiemix_ppl.io.table.text import printable
from susiemix_ppl.run.analysis import Analysis
from susiemix_ppl.run.locus import analyse_files
from susiemix_ppl.run.prior_files import PriorFiles
from susiemix_ppl.run.sources.inputs import Inputs, keywords
from susiemix_ppl.run.study.workspace import report_folder

_SET_RULES = ("coverage", "min_purity", "min_presence")
_VARIANCES = ("background_ratio", "effect_variance", "residual_variance")
_PRIOR_FILES = ("prior", "annotations", "weights")


def run(arguments: Namespace) -> bool:
    """Whether everything succeeded."""
    flags = Flags(arguments)
    command = flags.take("command")["command"]
    if command == "coloc":
        _print(coloc.run(flags))
        return True
    if command in {"gwas", "qtl"}:
        study = _study(flags, command)
        flags.refuse_the_rest()
        return _show_study(study(), arguments)
    if command == "demo":
        analysis = partial(smx.demo, **flags.take("out", "overwrite", "random_seed"))
    else:
        settings = _settings(flags, "auto" if command == "finemap" else command)
        inputs, files = _inputs(flags), PriorFiles.read(**flags.take(*_PRIOR_FILES))
        options = flags.take("out", "cohorts", "traits", "region", "name", "overwrite")
        analysis = partial(analyse_files, inputs, settings, files, **options)
    flags.refuse_the_rest()
    _show(analysis(), arguments)
    return True


def _settings(flags: Flags, method: Any) -> smx.Settings:
    if method == "auto" and flags.peek("refine") is False:
        method = "fit"
    if method == "fit":
        sampler = "draws", "tune", "chains", "random_seed", "variances"
        flags.refuse(*sampler, when="in a variational fit")
    if method == "sample":
        flags.refuse("refine", "tol", "max_iter", when="in MCMC alone")
    if method != "check":
        flags.refuse("variances", when="unless MCMC is used to check a fit")
    if flags.peek("prior"):
        flags.refuse("L", *_VARIANCES, when="with --prior, whose file sets the whole prior")
    if flags.peek("L") == 0:
        flags.refuse("effect_variance", *_SET_RULES, when="with --L 0")
    if flags.peek("no_ld") and (flags.peek("L") or 1) > 1:
        flags.refuse("L", when="with --no-ld, which fits one effect")
    return smx.Settings(
        method=method,
        prior=smx.Prior(**flags.take("L", *_VARIANCES)),
        fit_options=flags.take("refine", "tol", "max_iter", *_SET_RULES),
        sample_options=flags.take("draws", "tune", "chains", "random_seed", "cores"),
        **flags.take("variances"),
    )


def _inputs(flags: Flags) -> dict[str, Any]:
    names = [field.name for field in fields(Inputs)] + [f"{role}_column" for role in COLUMN_ROLES]
    return keywords(flags.take(*names, "cases", "controls"))


def _study(flags: Flags, command: str) -> Callable[[], pd.DataFrame]:
    method = "check" if flags.take("check") else flags.take("method").get("method", "auto")
    # The batch comes first, because in a study --cores is its own and not the sampler's.
    batch = flags.build(smx.Batch, reports=flags.take("report").get("report", ()))
    common = {**flags.take("out"), "batch": batch, "settings": _settings(flags, method)}
    common |= flags.take(*_PRIOR_FILES) | {"learn_prior": not flags.take("no_learn_prior")}
    if command == "qtl":
        return partial(
            smx.qtl, **flags.take("phenotypes", "traits", "window"), **_inputs(flags), **common
        )
    if flags.peek("regions"):
        flags.refuse("threshold", "window", "max_width", when="with --regions")
    options = flags.take("cohorts", "traits", "regions") | _inputs(flags)
    return partial(smx.gwas, **options, rules=flags.build(smx.LocusRules), **common)


def _show(analysis: Analysis, arguments: Namespace) -> None:
    result, comparison = analysis
    _print(repr(result), *([repr(comparison)] if comparison else []))
    sys.stderr.write(f"Wrote {Path(arguments.out, 'report.html')} and the tables beside it.\n")


def _show_study(loci: pd.DataFrame, arguments: Namespace) -> bool:
    counts = (f"{count:,} {status}" for status, count in loci["status"].value_counts().items())
    failed = loci[loci["status"] == "failed"]
    noun = "locus" if len(loci) == 1 else "loci"
    _print(f"{len(loci):,} {noun}: {', '.join(counts) or 'no variant passes the threshold'}.")
    if arguments.shard:
        sys.stderr.write("When all shards are done, run the command without --shard to merge.\n")
        return failed.empty
    _print(
        f"{int(loci['n_sets'].sum()):,} credible set(s), of which about "
        f"{loci['expected_false_sets'].sum():,.1f} are expected to be false; warnings at "
        f"{loci['warnings'].notna().sum():,} of the loci.",
        *(f"{row.locus} failed: {row.reason}" for row in failed[:5].itertuples()),
    )
    if len(shares := loci["kinship_share"].dropna()):
        _print(f"Kinship explains a median of {shares.median():.0%} of the noise at a locus.")
    is_in_vain = (loci["status"] == "not covered").any() and not (loci["status"] == "ok").any()
    if is_in_vain:
        _print(
            "No locus was analysed. Are the genotypes or LD for these chromosomes and this build?"
        )
    folders = [arguments.out, *(report_folder(arguments.out, n) for n in arguments.report or ())]
    sys.stderr.writelines(f"Wrote {Path(folder, 'report.html')}.\n" for folder in folders)
    return failed.empty and not is_in_vain


def _print(*texts: str) -> None:
    text = printable("\n".join(texts) + "\n")
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text.encode(encoding, "replace").decode(encoding))
