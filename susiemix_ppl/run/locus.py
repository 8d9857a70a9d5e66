"""One locus from files: a study of one task, which needs no survey, workers or working folder."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from susiemix_ppl.data.cohorts import Cohorts
from susiemix_ppl.data.individual import IndividualData
from susiemix_ppl.data.sample_sizes import CaseControl
from susiemix_ppl.data.statistic import Statistic
from susiemix_ppl.data.summary import SummaryStats
from susiemix_ppl.data.traits import Traits
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.people.values import Names
from susiemix_ppl.run.analysis import Analysis, Settings, analyse
from susiemix_ppl.run.folder import locus_files, require_free, require_spared
from susiemix_ppl.run.manifest import results_in
from susiemix_ppl.run.prior_files import PriorFiles
from susiemix_ppl.run.sources.base import Source
from susiemix_ppl.run.sources.genotypes import GenotypeSource
from susiemix_ppl.run.sources.inputs import Inputs
from susiemix_ppl.run.sources.joint import JointSource
from susiemix_ppl.run.sources.members import Members, TraitList, members_of
from susiemix_ppl.run.sources.statistics import StatisticsSource
from susiemix_ppl.run.sources.tasks import Request
from susiemix_ppl.variants.region import Region


def open_source(members: Members | None, inputs: Mapping[str, Any]) -> Source:
    """`inputs` are the keywords of `Inputs`, which any `members` have taken in already."""
    return JointSource.open(members, _open_one) if members else _open_one(Inputs(**inputs))


def _open_one(inputs: Inputs) -> Source:
    return (GenotypeSource if inputs.genotypes else StatisticsSource).open(inputs, is_study=False)


def load_locus(source: Source, region: str | Region | None) -> Any:
    regions = [] if region is None else [Region.parse(region)]
    request = Request("", regions[0] if regions else None, has_users_edges=bool(regions))
    return source.planned(regions).load(request)


def read_summary_stats(  # noqa: PLR0913
    sumstats: str | Path,
    *,
    ld: str | Path | None = None,
    panel: str | Path | None = None,
    n: float | CaseControl | None = None,
    region: str | Region | None = None,
    columns: Mapping[str, str] | None = None,
    trait: str | None = None,
    ld_variants: str | Path | None = None,
    in_sample: bool | None = None,
    statistic: Statistic | None = None,
    assume_aligned: bool = False,
    min_maf: float = 0.0,
    min_info: float = 0.0,
    keep: str | Path | None = None,
) -> SummaryStats:
    """One locus from association results and an LD matrix, a panel of genotypes, or neither.

    Parameters
    ----------
    ld, panel
        A matrix of signed correlations, or reference genotypes. With neither, one signal is fitted.
    n
        The sample size, if the file has none or another is to be used.
    region
        Such as "1:1000000-2000000". By default, all the variants, which must be on one chromosome.
    columns
        Role → column name, for a header that is not recognised. A column in the role "weight"
        gives prior weights, which are then used unless the `Prior` has its own.
    trait
        Which to read, of a file with several genes, phenotypes or populations.
    ld_variants
        The variants of the LD matrix, in its order. Without them, it must be that of the file.
    in_sample
        True if the LD is from the very people behind z, False if not, None to test that.
    statistic
        "wald", "score" or "lrt", as in `SummaryStats`. By default the LD and the columns decide.
    assume_aligned
        Whether to skip the comparison of alleles.
    min_maf, min_info
        The least that a variant may have. If the file has no frequencies, the panel's are used.
    keep
        A file that lists the people of the panel to use, such as those of one ancestry.
    """
    inputs: dict[str, Any] = {
        "sumstats": sumstats,
        "n": n,
        "columns": columns,
        "trait": trait,
        "statistic": statistic,
    }
    inputs |= {"ld": ld, "ld_variants": ld_variants, "panel": panel, "no_ld": not (ld or panel)}
    inputs |= {"min_maf": min_maf, "min_info": min_info, "keep": keep}
    if ld or panel:
        inputs |= {"in_sample": in_sample, "assume_aligned": assume_aligned}
    return load_locus(open_source(None, inputs), region)


def read_individual_data(  # noqa: PLR0913
    genotypes: str | Path,
    phenotype: str | Path,
    covariates: str | Path | None = None,
    *,
    covariate_names: Names = None,
    kinship: str | Path | None = None,
    no_kinship: bool = False,
    sample: str | Path | None = None,
    region: str | Region | None = None,
    trait: str | None = None,
    min_maf: float = 0.0,
    min_info: float = 0.0,
    keep: str | Path | None = None,
) -> IndividualData:
    """One locus from genotypes, a phenotype file and a covariate file, matched by sample ID.

    Parameters
    ----------
    covariates
        A file in PLINK's or tensorQTL's layout, as `phenotype` is.
    covariate_names
        Which of its columns to use. By default all are, but the trait itself.
    kinship, no_kinship
        A relationship matrix from GCTA, GEMMA or PLINK, or none. By default one is estimated from
        the other chromosomes of `genotypes`.
    sample
        The .sample file of a BGEN, if that is not beside it under the same name.
    region
        Such as "1:1000000-2000000". By default, all the variants, which must be on one chromosome.
    trait
        Which to read, of a file with several.
    min_maf, min_info
        The least that a variant may have, among the people who are used.
    keep
        A file that lists the people to use.
    """
    inputs: dict[str, Any] = {
        "genotypes": genotypes,
        "sample": sample,
        "phenotype": phenotype,
        "trait": trait,
    }
    inputs |= {"covariates": covariates, "covariate_names": covariate_names}
    inputs |= {"kinship": kinship, "no_kinship": no_kinship}
    inputs |= {"min_maf": min_maf, "min_info": min_info, "keep": keep}
    return load_locus(open_source(None, inputs), region)


def read_cohorts(
    table: str | Path, *, region: str | Region | None = None, **shared: Any
) -> Cohorts:
    """One locus from several cohorts or ancestries, which must not share people.

    `table` has a `name` column, and one for each input flag, such as `sumstats`, `panel` and `n`.
    Its paths are relative to itself. `shared` are keywords of `read_summary_stats` and
    `read_individual_data`, for every cohort that can use them and has no value of its own.
    `region` is as in `read_summary_stats`.
    """
    return load_locus(open_source(members_of(table, None, shared), shared), region)


def read_traits(traits: TraitList, *, region: str | Region | None = None, **shared: Any) -> Traits:
    """One locus of several traits in the same or overlapping people.

    `traits` are columns of the `phenotype` or traits of the `sumstats`, if either is given, and
    otherwise a file of either kind for each. They may also be a table, as for `read_cohorts`.
    `shared` and `region` are as there.
    """
    return load_locus(open_source(members_of(None, traits, shared), shared), region)


def analyse_files(  # noqa: PLR0913
    inputs: Mapping[str, Any],
    settings: Settings,
    prior_files: PriorFiles,
    out: str | Path,
    *,
    cohorts: str | Path | None = None,
    traits: TraitList | None = None,
    region: str | None = None,
    name: str | None = None,
    overwrite: bool = False,
) -> Analysis:
    """What the commands for one locus do."""
    prior = prior_files.starting_from(settings.prior)
    prior_files.refuse_idle(prior, "one locus is too little to learn from")
    if inputs.get("no_ld") and prior_files.saved:
        prior = replace(prior, L=min(prior.L, 1), mean_effects=None)
    members = members_of(cohorts, traits, inputs)
    source = open_source(members, inputs)
    files = [*(members.files if members else ()), *source.files(), *prior_files.paths()]
    require_spared(files, results_in(Path(out)))
    require_free(Path(out), locus_files(settings.method), overwrite)
    data = load_locus(source, region)
    if region and "position" not in data.locus.variants:
        raise InputError(
            "--region has no effect, because no file gives the variants' positions. Give "
            "--position-column, or leave --region out."
        )
    prior_files.require_matches([data.locus.variants])
    settings = replace(settings, prior=prior_files.applied_to(prior))
    return analyse(data, out, settings, name=name, overwrite=overwrite, inputs=files)
