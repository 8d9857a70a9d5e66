import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm, t

import susiemix_ppl as smx
from susiemix_ppl.run.loci import LocusRules, find_loci

N, RNG = 400_000, np.random.default_rng(0)
Z = np.r_[50, -45, 41, np.linspace(-30, 30, 30), RNG.normal(size=67)]
FREQUENCY = RNG.uniform(0.1, 0.9, len(Z))
SE = 1 / np.sqrt(2 * FREQUENCY * (1 - FREQUENCY) * (N + Z**2))
BETA, P = Z * SE, 2 * norm.sf(np.abs(Z))
LOG10_P = -(norm.logsf(np.abs(Z)) + np.log(2)) / np.log(10)
MILD = Z / np.maximum(np.abs(Z) / 3, 1) ** 0.7
MILD_P = 2 * norm.sf(np.abs(MILD))


@pytest.fixture
def write(tmp_path):
    def written(**columns):
        table = pd.DataFrame({"snp": [f"rs{j}" for j in range(len(Z))], "n": N, **columns})
        table.to_csv(tmp_path / "s.tsv", sep="\t", index=False, float_format="%.6g")
        return tmp_path / "s.tsv"

    return written


def limits(beta, se):
    return {"ci_lower": np.exp(beta - 1.96 * se), "ci_upper": np.exp(beta + 1.96 * se)}


SOUND = {
    "p of 0": ({"beta": BETA, "se": SE, "p": P}, Z),
    "p at a floor": ({"beta": BETA, "se": SE, "p": np.maximum(P, 2.2e-16)}, Z),
    "one p at a floor": ({"z": Z, "lp": np.minimum(LOG10_P, 500)}, Z),
    "p with <": ({"beta": BETA, "se": SE, "p": np.where(P < 1e-9, "<1e-9", P.astype(str))}, Z),
    "p to four decimals": ({"beta": BETA, "se": SE, "p": P.round(4)}, Z),
    "p as a filler": ({"beta": BETA, "se": SE, "p": 0.5}, Z),
    "frequency": ({"beta": BETA, "p": P, "eaf": FREQUENCY}, Z),
    "frequency and a floor": ({"beta": BETA, "p": np.maximum(P, 1e-200), "maf": FREQUENCY}, Z),
    "coarse se": ({"beta": BETA, "se": SE.round(4), "lp": LOG10_P}, Z),
    "no se at the peak": ({"beta": BETA, "se": np.r_[np.nan, SE[1:]], "lp": LOG10_P}, Z),
    "an infinite z": ({"beta": BETA, "se": SE, "z": np.r_[np.inf, Z[1:]]}, Z),
    "limits": ({"OR": np.exp(MILD / 9), **limits(MILD / 9, 1 / 9)}, MILD),
    "se of the odds ratio": (
        {"OR": np.exp(MILD / 14), "se": np.exp(MILD / 14) / 14, "p": MILD_P},
        MILD,
    ),
    "saddlepoint": ({"beta": BETA, "se": SE, "p": MILD_P}, MILD),
    "a score as z": ({"beta": BETA, "se": SE, "tstat": Z / SE, "p": P}, Z),
    "a variance as se": ({"beta": BETA, "se": SE**2, "z": Z, "p": P}, Z),
    "unsigned z": ({"beta": BETA, "z": np.abs(Z)}, Z),
    "p from t": (
        {"beta": MILD / 9, "se": 1 / 9, "p": 2 * t.sf(np.abs(MILD), 40), "n": np.nan},
        MILD,
    ),
}


@pytest.mark.parametrize("name", SOUND)
def test_the_sound_route_gives_z(write, name):
    columns, expected = SOUND[name]
    assert_allclose(smx.read_sumstats(write(**columns)).table["z"], expected, atol=0.02)


CONTRADICTORY = {
    "one-sided p": ({"beta": BETA, "se": SE, "p": P / 2}, "--se-column se", {"se": "se"}),
    "another test's p": ({"z": Z, "p": RNG.random(len(Z))}, "--z-column z", {"z": "z"}),
    "a score as z": ({"beta": BETA, "se": SE, "stat": Z / SE}, "--se-column se", {"se": "se"}),
    "a log to base 10": (
        {"beta": BETA / 2.3, "se": SE, "lp": LOG10_P},
        "--minus-log10-p-column lp",
        {"minus_log10_p": "lp"},
    ),
    "signs": (
        {"beta": BETA, "se": SE, "z": Z * RNG.choice([-1, 1], len(Z))},
        "--beta-column beta",
        {"beta": "beta"},
    ),
    "odds ratios as beta": (
        {"beta": np.exp(BETA), "se": SE, "p": P},
        "--odds-ratio-column beta",
        {"odds_ratio": "beta"},
    ),
    "the same with no p": (
        {"beta": np.exp(BETA), "se": SE},
        "--odds-ratio-column beta",
        {"odds_ratio": "beta"},
    ),
    "beta as odds ratios": ({"OR": BETA, "se": SE}, "--beta-column OR", {"beta": "OR"}),
}


@pytest.mark.parametrize("name", CONTRADICTORY)
def test_a_contradiction_is_refused_with_a_cure_that_works(write, name):
    columns, cure, named = CONTRADICTORY[name]
    with pytest.raises(smx.InputError, match=cure):
        smx.read_sumstats(write(**columns))
    assert_allclose(smx.read_sumstats(write(**columns), columns=named).table["z"], Z, atol=0.02)


@pytest.mark.parametrize(
    "columns",
    [
        {"beta": BETA, "p": P},
        {"beta": BETA, "p": np.maximum(P, 1e-99)},
        {"beta": BETA, "p": P, "eaf": FREQUENCY * RNG.uniform(0.9, 1.1, len(Z))},
        {"beta": BETA.round(4), "se": SE.round(4), "p": P},
        {"beta": BETA.round(3), "se": SE.round(3)},
        {"beta": np.r_[np.nan, BETA[1:]], "se": SE, "lp": LOG10_P},
        {"z": np.r_[np.inf, Z[1:]]},
    ],
)
def test_a_peak_without_z_is_a_locus_that_is_refused(write, columns):
    path = write(**columns, chr=1, pos=10**7 * np.arange(1, len(Z) + 1))
    with pytest.raises(smx.InputError, match="may be the peak"):
        smx.read_summary_stats(path)
    assert find_loci(smx.read_sumstats(path).table, LocusRules())[0].region.start < 10**7


def test_a_lesser_signal_without_z_is_a_warning(write):
    path = write(beta=np.where(Z == 41, np.nan, BETA), se=SE, lp=LOG10_P)
    assert "For rs2" in smx.read_summary_stats(path).locus.warnings[0]


def test_frequency_shows_an_se_that_is_the_odds_ratios(write):
    columns = {"OR": np.exp(20 * BETA), "eaf": FREQUENCY}
    with pytest.raises(smx.InputError, match="se grows with the odds ratio"):
        smx.read_sumstats(write(**columns, se=20 * SE * columns["OR"]))
    assert_allclose(smx.read_sumstats(write(**columns, se=20 * SE)).table["z"], Z, atol=0.02)
