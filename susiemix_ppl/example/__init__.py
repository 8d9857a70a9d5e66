"""The demo: simulated inputs for the manual, and the analysis of one locus."""

from pathlib import Path

from susiemix_ppl.checks import require_count
from susiemix_ppl.example.locus import write_bed, write_demo_files
from susiemix_ppl.example.studies import write_studies
from susiemix_ppl.files import locked
from susiemix_ppl.run.analysis import Analysis, analyse
from susiemix_ppl.run.folder import locus_files, publishing, require_free
from susiemix_ppl.run.locus import read_individual_data

__all__ = ["demo", "write_bed", "write_demo_files"]


def demo(out: str | Path, *, random_seed: int = 1, overwrite: bool = False) -> Analysis:
    """Simulate three effects on a background, write the files to `out`/input, and analyse them.

    The small studies of the tutorials go to `out`/input/gwas and `out`/input/qtl.

    Parameters
    ----------
    random_seed
        Another seed gives other data.
    overwrite
        Whether to replace an earlier demo in that folder.
    """
    out, inputs = Path(out), Path(out, "input")
    require_count("random_seed", random_seed, least=0)
    require_free(out, locus_files("fit"), overwrite)
    require_free(inputs, (), overwrite)
    with locked(inputs), publishing(inputs, overwrite) as draft:
        write_demo_files(draft, random_seed)
        write_studies(draft, random_seed)
    files = [inputs / name for name in ("genotypes.bed", "phenotype.tsv", "covariates.tsv")]
    return analyse(read_individual_data(*files), out, overwrite=overwrite, inputs=files)
