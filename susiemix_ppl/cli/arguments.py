"""The commands and their flags. A flag that is left out takes its Python keyword's default."""

from argparse import ArgumentParser, ArgumentTypeError

from susiemix_ppl.cli import coloc
from susiemix_ppl.cli.flags import Once, Switch
from susiemix_ppl.thresholds import MIN_PRESENCE
from susiemix_ppl.version import __version__

COLUMN_ROLES = (
    *("variant", "chromosome", "position", "effect_allele", "other_allele", "z", "beta"),
    *("odds_ratio", "se", "variance", "p", "minus_log10_p", "ln_p", "n", "cases", "controls"),
    *("weight", "frequency", "info", "trait"),
)

_OF_COLUMNS = {
    "variance": "that of beta, in place of a standard error",
    "weight": "prior weights",
    "trait": "the gene or phenotype that each row is for",
}

_INPUTS = """input is one of:
  --sumstats FILE --ld MATRIX       [--n N] [--region CHR:START-END]
  --sumstats FILE --panel GENOTYPES [--n N] [--region CHR:START-END]
  --sumstats FILE --no-ld           [--n N] [--region CHR:START-END]
  --genotypes FILE --phenotype FILE [--covariates FILE] [--region CHR:START-END]
  --cohorts TABLE                   [--region CHR:START-END]"""
_GWAS_INPUTS = """input is one of:
  --sumstats FILE --panel GENOTYPES [--n N] [--regions BED]
  --sumstats FILE --ld 'BLOCKS'     [--n N] [--regions BED]
  --genotypes FILE --phenotype FILE [--covariates FILE] --regions BED
  --cohorts TABLE                   [--regions BED]"""
_QTL_INPUTS = """input is one of:
  --genotypes FILE --phenotypes BED [--covariates FILE]
  --sumstats ALL_PAIRS --panel GENOTYPES [--n N]
  --sumstats ALL_PAIRS --ld 'BLOCKS'     [--n N]"""
_COHORTS = (
    "several cohorts or ancestries, which must not share people: a column 'name', and one for "
    "each input flag, with paths relative to the table"
)
_TRAITS = (
    "several traits in the same people: columns of --phenotype or traits of --sumstats, or in "
    "place of those a file for each, or a table like that of --cohorts"
)
_TISSUES = (
    "several tissues or cell types in the same people: in place of --phenotypes or --sumstats, a "
    "file for each, or a table with a column 'name' and one for each input flag"
)
_GENOTYPES = ".bed, .pgen, .bgen, VCF or BCF"
_SAMPLE = "a BGEN's .sample file, if not beside it under the same name"


def parser() -> ArgumentParser:
    top = ArgumentParser("susiemix", description="Fine-mapping with the SuSiE-mixture model.")
    top.add_argument("--version", action="version", version=__version__)
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, usage: str = "") -> ArgumentParser:
        usage = f"%(prog)s {usage or '--out DIR [options]'}"
        new = commands.add_parser(name, help=purpose, usage=usage, allow_abbrev=False)
        new.register("action", None, Once)
        new.add_argument("--out", required=True, metavar="DIR", help="the output folder")
        new.add_argument("--overwrite", action="store_true", help="replace a result in that folder")
        return new

    demo = command("demo", "simulate the tutorials' inputs, and analyse one locus")
    demo.add_argument("--random-seed", type=int, metavar="N")
    for name, purpose in {
        "finemap": "fine-map one locus: fit it, and sample it if it has a signal (start here)",
        "fit": "fine-map one locus with the variational solver",
        "sample": "fine-map one locus by MCMC",
        "check": "fit and sample one locus, and compare the two",
    }.items():
        locus = command(name, purpose, f"INPUT --out DIR [options]\n\n{_INPUTS}")
        _one_locus(locus)
        _model(locus)
        _prior(locus, is_study=False)
        if name != "fit":
            _sampler(locus)
            locus.add_argument("--cores", type=int, metavar="N", help="chains to run at once")

    gwas = command(
        "gwas",
        "fine-map every locus of a GWAS",
        f"INPUT --out DIR [options]\n\n{_GWAS_INPUTS}",
    )
    _gwas(gwas)
    qtl = command(
        "qtl",
        "fine-map every phenotype of a QTL study",
        f"INPUT --out DIR [options]\n\n{_QTL_INPUTS}",
    )
    _qtl(qtl)
    for study in (gwas, qtl):
        _batch(study)
        _model(study)
        _prior(study, is_study=True)
        _sampler(study)
    coloc.add_arguments(
        command("coloc", "colocalise two results or studies", "DIR DIR --out DIR [options]")
    )
    return top


def _one_locus(command: ArgumentParser) -> None:
    command.add_argument(
        "--region", metavar="CHR:START-END", help="by default, all shared variants"
    )
    command.add_argument("--name", help="for the tables' locus column; by default, the region")
    command.add_argument("--cohorts", metavar="TABLE", help=_COHORTS)
    _inputs(command, "--phenotype", is_study=False)


def _inputs(command: ArgumentParser, phenotype: str, is_study: bool) -> None:
    each = "; may hold {chrom}" * is_study
    command.add_argument("--trait", metavar="NAME", help="which one, if the file has several")
    several = _TISSUES if phenotype == "--phenotypes" else _TRAITS
    command.add_argument("--traits", nargs="+", metavar="TRAIT", help=several)
    add = command.add_argument_group("filters").add_argument
    add("--min-maf", type=float, metavar="X", help="drop rarer variants (0)")
    add("--min-info", type=float, metavar="X", help="drop variants that are imputed worse (0)")
    add(
        "--keep",
        metavar="FILE",
        help="the people of the genotypes or panel to use: IID, or FID IID",
    )
    add = command.add_argument_group("genotypes and a trait").add_argument
    add("--genotypes", metavar="FILE", help=_GENOTYPES + each)
    if phenotype == "--phenotypes":
        add(phenotype, metavar="BED", help="in tensorQTL's or QTLtools' layout")
    else:
        add(phenotype, metavar="FILE", help="in PLINK's or tensorQTL's layout")
    add("--covariates", metavar="FILE", help="in PLINK's or tensorQTL's layout")
    add("--covariate-names", metavar="A,B", help="the covariates to use, of that file's (all)")
    add(
        "--kinship",
        metavar="FILE",
        help="GCTA's, GEMMA's or PLINK's matrix; may hold {chrom} (from the other chromosomes)",
    )
    add("--no-kinship", action="store_true", default=None, help="take people to be unrelated")
    add("--sample", metavar="FILE", help=_SAMPLE)
    add = command.add_argument_group("LD for summary statistics").add_argument
    add("--panel", metavar="GENOTYPES", help=f"reference genotypes: {_GENOTYPES}{each}")
    if is_study:
        add(
            "--ld",
            metavar="BLOCKS",
            help="matrices with their lists, as in 'blocks/*.npz' (quoted)",
        )
    else:
        add("--ld", metavar="MATRIX", help="signed r as text, .npy, .npz or PLINK's .bin")
        add("--no-ld", action="store_true", default=None, help="fit one signal without LD")
    add("--ld-variants", metavar="FILE", help="a matrix's variants: .bim, .pvar, table or IDs")
    add = command.add_argument_group("summary statistics").add_argument
    add("--sumstats", metavar="FILE", help=f"in any common format{each}")
    add("--n", type=float, help="the sample size, in place of any in the file")
    add("--cases", type=float, metavar="N", help="with --controls, in place of --n")
    add("--controls", type=float, metavar="N")
    add(
        "--statistic",
        choices=["wald", "score", "lrt"],
        help="the test behind z: linear regression, a score test, or a t test's p (found out)",
    )
    add("--in-sample", action=Switch, help="declare the LD's source (tested)")
    add("--assume-aligned", action="store_true", default=None, help="do not compare alleles")
    add = command.add_argument_group("columns, for a header that is not recognised").add_argument
    for role in COLUMN_ROLES:
        add(f"--{role.replace('_', '-')}-column", metavar="NAME", help=_OF_COLUMNS.get(role))


def _gwas(command: ArgumentParser) -> None:
    command.add_argument("--cohorts", metavar="TABLE", help=_COHORTS)
    _inputs(command, "--phenotype", is_study=True)
    add = command.add_argument_group("loci").add_argument
    add("--regions", metavar="BED", help="analyse these, in place of finding loci")
    add("--threshold", type=float, metavar="P", help="the p-value that makes a locus (5e-8)")
    add("--window", type=_whole, metavar="BP", help="either side of such variants (500000)")
    add("--max-width", type=_whole, metavar="BP", help="split wider loci (3000000)")
    add("--keep-mhc", action="store_true", default=None, help="analyse chr6:25-34 Mb too")


def _qtl(command: ArgumentParser) -> None:
    _inputs(command, "--phenotypes", is_study=True)
    add = command.add_argument_group("loci").add_argument
    add("--window", type=_whole, metavar="BP", help="either side of each phenotype (1000000)")


def _batch(command: ArgumentParser) -> None:
    group = command.add_argument_group("running")
    method = group.add_mutually_exclusive_group().add_argument
    method(
        "--method",
        choices=["auto", "fit", "sample"],
        help="MCMC where there is a signal (auto), nowhere or everywhere",
    )
    method(
        "--check",
        action="store_true",
        default=None,
        help="fit, and check every locus that has a signal by MCMC",
    )
    add = group.add_argument
    add("--cores", type=int, metavar="N", help="to use on this machine (all)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's workers")
    add("--shard", type=_shard, metavar="I/N", help="do share I of N; then run without, to merge")
    add("--report", action="append", metavar="LOCUS", help="write its full report")


def _model(command: ArgumentParser) -> None:
    add = command.add_argument_group("model and fit").add_argument
    add("--L", "-L", type=int, metavar="N", help="the most single effects (10)")
    add("--background-ratio", type=float, metavar="X", help="0 gives plain SuSiE (learned)")
    add("--effect-variance", type=float, metavar="X", help="(learned)")
    add("--residual-variance", type=float, metavar="X", help="(learned)")
    add("--coverage", type=float, metavar="X", help="of credible sets (0.95)")
    add("--min-purity", type=float, metavar="X", help="of credible sets (0.5)")
    add("--min-presence", type=float, metavar="X", help=f"of credible sets ({MIN_PRESENCE})")
    add("--refine", action=Switch, help="off is one run with point estimates, as in susieR (on)")
    add("--tol", type=float, metavar="X", help="(1e-3; with --no-refine, 1e-5)")
    add("--max-iter", type=int, metavar="N", help="(1000)")


def _prior(command: ArgumentParser, is_study: bool) -> None:
    add = command.add_argument_group("prior").add_argument
    if is_study:
        purpose = "keep the default prior, which a study of 50 loci or more would learn"
        add("--no-learn-prior", action="store_true", default=None, help=purpose)
    add("--prior", metavar="FILE", help="use the prior.json that a study learned")
    add(
        "--annotations",
        action="append",
        metavar="FILE",
        help="a table by variant, or BED intervals; can be repeated",
    )
    add("--weights", metavar="FILE", help="a table of fixed prior weights by variant")


def _sampler(command: ArgumentParser) -> None:
    add = command.add_argument_group("MCMC").add_argument
    add("--draws", type=int, metavar="N", help="per chain (until they have converged)")
    add("--tune", type=int, metavar="N", help="draws to discard first (200; in finemap, 50)")
    add("--chains", type=int, metavar="N", help="(4)")
    add("--random-seed", type=int, metavar="N")
    add("--variances", choices=["free", "fixed"], help="in a check, or held at the fit's (free)")


def _whole(text: str) -> int:
    try:
        return int(float(text.replace(",", "")))
    except ValueError, OverflowError:
        raise ArgumentTypeError(f"'{text}' is not a number of bases") from None


def _shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal()):
        raise ArgumentTypeError(f"'{text}' is not I/N, such as 3/20")
    return int(index), int(count)
