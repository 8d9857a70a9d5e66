"""Every locus of a GWAS."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from susiemix_ppl.errors import InputError
from susiemix_ppl.run.analysis import Settings
from susiemix_ppl.run.loci import LocusRules, find_loci, read_regions
from susiemix_ppl.run.peaks import least_own_z, peaks
from susiemix_ppl.run.prior_files import Paths, PriorFiles
from susiemix_ppl.run.sources.base import Source
from susiemix_ppl.run.sources.genotypes import GenotypeSource
from susiemix_ppl.run.sources.inputs import Inputs
from susiemix_ppl.run.sources.joint import JointSource
from susiemix_ppl.run.sources.members import TraitList, members_of
from susiemix_ppl.run.sources.statistics import StatisticsSource
from susiemix_ppl.run.sources.surveys import RegionSurvey
from susiemix_ppl.run.study.batch import Batch
from susiemix_ppl.run.study.stages import Study, require_out, run_study


def gwas(  # noqa: PLR0913
    sumstats: str | Path | None = None,
    panel: str | Path | None = None,
    out: str | Path | None = None,
    *,
    cohorts: str | Path | None = None,
    traits: TraitList | None = None,
    regions: str | Path | None = None,
    rules: LocusRules | None = None,
    settings: Settings | None = None,
    batch: Batch | None = None,
    learn_prior: bool = True,
    prior: str | Path | None = None,
    annotations: Paths | None = None,
    weights: str | Path | None = None,
    **inputs: Any,
) -> pd.DataFrame:
    """Fine-map every locus, write the tables to `out`, and return that of the loci.

    Run again, it resumes. The paths of summary statistics and of genotypes may hold {chrom}.

    Parameters
    ----------
    sumstats, panel
        The summary statistics, and reference genotypes for their LD.
    cohorts
        A table of cohorts that share no people, as for `read_cohorts`.
    traits
        Several traits in the same people, as for `read_traits`.
    regions
        A BED file to use in place of the loci that `rules` would find. Genotypes need one.
    learn_prior
        Whether to learn the prior from the study, if at least 50 loci can be analysed.
    prior
        A prior.json to use instead.
    annotations, weights
        Files of annotations whose enrichments are to be learned, and a file of fixed weights.
    settings, batch
        How to analyse each locus, and how to run them all.
    inputs
        The keywords of `read_summary_stats` or of `read_individual_data`. `ld` is a pattern
        that matches blocks of LD, such as "blocks/*.npz".
    """
    out, rules = require_out(out), rules or LocusRules()
    inputs |= {name: path for name, path in {"sumstats": sumstats, "panel": panel}.items() if path}
    members = members_of(cohorts, traits, inputs)
    named = members.inputs if members else {"": Inputs(**inputs)}
    if not regions and any(each.genotypes for each in named.values()):
        raise InputError(
            "Loci are found from summary statistics. With genotypes, give them as --regions BED."
        )
    prior_files = PriorFiles.read(prior, annotations, weights)
    found = read_regions(Path(regions), rules.keep_mhc) if regions else []
    least_z = np.inf if regions else least_own_z(rules.least_z, len(named) if cohorts else 1)
    surveys: list[RegionSurvey] = []

    def open_one(each: Inputs) -> Source:
        if each.genotypes:
            return GenotypeSource.open(each, is_study=True)
        source = StatisticsSource.open(each, is_study=True)
        surveys.append(RegionSurvey(each, source.sumstats, source.reference, least_z))
        surveys[-1].notes += [] if regions else _about_filtered(surveys[-1], rules.least_z)
        return source.with_survey(surveys[-1])

    source = JointSource.open(members, open_one) if members else open_one(named[""])
    found = (
        found if regions else find_loci(peaks(surveys, rules.least_z, pools=bool(cohorts)), rules)
    )
    study = Study(
        source,
        [replace(task, index=index) for index, task in enumerate(found)],
        is_one_trait=True,
        cohorts=sorted(named) if members else [],
        has_separate_people=bool(cohorts),
        files=[Path(regions)] if regions else [],
        options={"regions": bool(regions), **asdict(rules)},
    )
    return run_study(study, out, settings, batch, prior_files, learn_prior)


def _about_filtered(survey: RegionSurvey, least_z: float) -> list[str]:
    table = survey.found.stats.table
    count = np.sum((table["z"].abs() > least_z) & (survey.filters.reasons(table) != ""))
    return [f"{count:,} significant variant(s) fail the filters, and make no locus."] * bool(count)
