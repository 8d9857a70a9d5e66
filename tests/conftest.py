from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

import susiemix_ppl as smx
from susiemix_ppl.cli import main
from susiemix_ppl.example import write_demo_files

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """The tests run on several cores already."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.exists():
        pytest.skip("the public data are not in ../shared")
    return folder


@pytest.fixture(scope="session")
def regression(shared):
    return lambda name: dict(np.load(shared / "data" / "regression" / f"{name}.npz"))


@pytest.fixture(scope="session")
def locus():
    """Genotypes, and a trait with two clear effects."""
    X = smx.simulate.genotypes(1500, 120, random_seed=3).astype(float)
    return X, smx.simulate.trait(X, n_effects=2, sparse_share=0.12, random_seed=4)


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """A small locus as the files that users have. Tests must not change them."""
    folder = tmp_path_factory.mktemp("files")
    write_demo_files(folder, random_seed=1, n=1500, p=200)
    return folder


@pytest.fixture
def susiemix(capsys):
    """Run the command, and return its exit status and all that it printed."""

    def run(*arguments):
        status = main(list(map(str, arguments)))
        return status, "".join(capsys.readouterr())

    return run
