"""A signed z-score from whichever statistics a file has, each checked against the others."""

from collections.abc import Collection, Mapping
from functools import reduce
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Bools, Floats
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.sumstats import z_ranges
from susiemix_ppl.io.sumstats.formats import LOG_P
from susiemix_ppl.io.sumstats.z_ranges import Estimate, ZRange
from susiemix_ppl.thresholds import SIGNIFICANT_Z

# The roles that each route is named after, and those that have a flag.
_ROLES = {
    "se": ("se", "variance"),
    "limits": ("lower", "limits"),
    "z": ("z",),
    "chi_square": ("chi_square",),
    "p": (*LOG_P, "p"),
}
_FLAGGED = ("se", "variance", "z", "p", "minus_log10_p", "ln_p")

NO_STATISTIC = "it has no test statistic"
ONLY_A_BOUND = "its p-value is 0 or at a floor, and no other column gives z precisely"
TOO_COARSE = "its statistics are rounded too coarsely to give z"

# An error of this size in a strong z is enough to make or break a credible set.
_MOST_ROUNDING = 0.5
# With fewer rows, a column's digits do not show how it was rounded.
_FEWEST_ROWS = 10


class Scores(NamedTuple):
    """`table` has `z`, `beta`, `se`, `fault`, and the most that |z| can be where it is unknown.

    `is_from_p` says that z is not the test's own statistic, but the normal quantile of its p.
    """

    table: pd.DataFrame
    p: Floats
    is_from_p: bool
    notes: list[str]
    warnings: list[str]


@np.errstate(all="ignore")
def z_scores(columns: pd.DataFrame, names: Mapping[str, str], chosen: Collection[str]) -> Scores:
    """`names` gives the column in each role, and `chosen` the roles that the user named.

    beta/se gives way to each later route that differs from it beyond rounding. The p-value comes
    last, since it alone reflects a saddlepoint or Firth correction.
    """
    columns = columns.dropna(axis="columns", how="all")
    beta = _effects(columns, names)
    notes: list[str] = []
    warnings: list[str] = []
    se, log10_p, found = _on_their_scales(columns, beta, names, notes)
    columns = columns.assign(se=se.value) if se else columns
    direct = [route for way, route in found.items() if way != "p"]
    if direct and "p" in found and not {"odds_ratio", "cases"} & set(columns):
        found["p"] = z_ranges.as_t(found["p"], reduce(ZRange.within, direct), _sizes(columns))
    _refuse_odds_ratios_as_beta(columns, found, names)
    if found.keys() == {"se"}:
        _refuse_se_of_odds_ratios(columns, names)
    sound = _sound(found, names, chosen, notes, warnings)
    if "z" in chosen and "z" in sound:
        sound["z"] = sound.pop("z")
    unknown = np.full(len(columns), np.nan)
    final = reduce(ZRange.within, sound.values(), ZRange(unknown, unknown, unknown))
    first, *later = sound or [""]
    is_moved = np.abs(sound[first].gap(final)) > 0.1 if later else np.zeros(len(columns), bool)
    if is_moved.any():
        notes.append(
            f"z is from {_label(later[-1], names)}, which differs from {_label(first, names)} at "
            f"{is_moved.sum():,} variant(s). A saddlepoint or Firth correction does that, and so "
            "does a standard error that is the odds ratio's."
        )

    final = _with_frequency(final, beta, columns)
    z = _signs(columns, beta, final, names, chosen) * final.size
    fault = pd.Series("", columns.index, dtype=object).mask(np.isnan(z), NO_STATISTIC)
    if len(columns) >= _FEWEST_ROWS:
        z[is_coarse := _is_coarse(final) & (final.size > SIGNIFICANT_Z)] = np.nan
        fault[is_coarse] = TOO_COARSE
    if "p" in sound:
        fault[np.isnan(z) & np.isinf(sound["p"].most)] = ONLY_A_BOUND
    # Some programs write zeros throughout for a test that failed.
    has_failed = (beta.value == 0) & np.isinf(final.most)
    fault[has_failed & np.isnan(z)] = NO_STATISTIC

    errors = columns["se"].to_numpy() if "se" in sound else unknown
    errors = np.where(errors > 0, errors, beta.value / z)
    table = pd.DataFrame({"z": z, "beta": beta.value, "se": errors, "fault": fault})
    table["se"] = table["se"].where(np.isfinite(errors) & (errors > 0))
    table["most_z"] = np.where(np.isnan(z) & ~has_failed, final.most, np.nan)
    is_direct = [np.isfinite(route.size) for way, route in sound.items() if way != "p"]
    is_from_p = np.any(is_direct, axis=0).mean() <= 0.5 or is_moved.any()
    p = 10**log10_p.value if log10_p else unknown
    return Scores(table, p, bool(is_from_p), notes, warnings)


def _label(way: str, names: Mapping[str, str]) -> str:
    effect = names.get("beta", names.get("odds_ratio"))
    name = next((names[role] for role in _ROLES[way] if role in names), way)
    return f"{effect} with {name}" if way in {"se", "limits"} else name


def _effects(columns: pd.DataFrame, names: Mapping[str, str]) -> Estimate:
    """Beta, or else the log odds ratio."""
    both = columns.reindex(columns=["beta", "odds_ratio"])
    if (both["odds_ratio"] < 0).mean() > 0.1 and both["beta"].isna().all():
        raise InputError(
            f"{names['odds_ratio']} has negative values, so it holds no odds ratios. If they are "
            f"their logarithms, give --beta-column {names['odds_ratio']}."
        )
    beta, ratio = Estimate.written(both["beta"]), Estimate.written(both["odds_ratio"]).log()
    return Estimate(*np.where(np.isnan(beta.value), ratio, beta))


def _on_their_scales(
    columns: pd.DataFrame, beta: Estimate, names: Mapping[str, str], notes: list[str]
) -> tuple[Estimate | None, Estimate | None, dict[str, ZRange]]:
    """The standard error and log10 p, which may be a variance and ln p; and each range of z.

    A column's name or flag says which, unless only the other reading agrees with the rest.
    """
    errors: dict[str, Estimate | None] = {"": None}
    if role := next((role for role in ("se", "variance") if role in columns), None):
        written = Estimate.written(columns[role])
        errors = {"a standard error": written, "a variance": written.sqrt()}
        errors = dict(reversed(errors.items())) if role == "variance" else errors
    logs: dict[str, Estimate | None] = {"": None}
    if "log10_p" in columns:
        logs = {"": _log10_p(columns)}
    if "log10_p" in columns and names.keys() & set(LOG_P):
        written = Estimate.written(columns["log10_p"])
        logs = {"log10 p": written, "ln p": written.over(np.log(10))}
        logs = dict(reversed(logs.items())) if "ln_p" in names else logs

    readings = list(product(errors, logs))
    for se, log in readings:
        found = _ranges(columns, beta, errors[se], logs[log])
        if all(_agree(*pair) for pair in combinations(found.values(), 2)):
            break
    else:
        se, log = readings[0]
        found = _ranges(columns, beta, errors[se], logs[log])
    if "log_p" in names and found.keys() == {"p"}:
        raise InputError(
            f"{names['log_p']} has values outside 0 to 1, and no other column shows what they are. "
            f"If they are logarithms to base 10, give --minus-log10-p-column {names['log_p']}; "
            f"if natural ones, as in Pan-UKB's first release, give --ln-p-column {names['log_p']}."
        )
    changed = {"se": se} if se != readings[0][0] else {}
    changed |= {"p": log} if log != readings[0][1] or "log_p" in names else {}
    for way, meaning in changed.items():
        name = next((names[role] for role in _ROLES[way] if role in names), way)
        notes.append(f"{name} was read as {meaning}, which agrees with the other statistics.")
    return errors[se], logs[log], found


def _log10_p(columns: pd.DataFrame) -> Estimate:
    """With the error that p's digits give. Below the smallest float, p has those of the rest."""
    p = columns.reindex(columns=["p"])["p"]
    error = pd.Series(Estimate.written(p).log().error / np.log(10)).where(p > 1e-300)
    error = error.fillna(error.dropna().median()).fillna(0).to_numpy()
    # The smallest floats are whole multiples of one, however many digits are printed.
    spacing = np.log10(1 + np.finfo(float).smallest_subnormal / p.where(p > 0)).fillna(0)
    return Estimate(columns["log10_p"].to_numpy(), error + spacing.to_numpy())


def _ranges(
    columns: pd.DataFrame,
    beta: Estimate,
    se: Estimate | None,
    log10_p: Estimate | None,
) -> dict[str, ZRange]:
    def written(role: str) -> Estimate:
        return Estimate.written(columns[role])

    found: dict[str, ZRange | None] = {"se": z_ranges.from_se(beta, se) if se else None}
    if "lower" in columns and "upper" in columns:
        found["limits"] = z_ranges.from_limits(beta, written("lower"), written("upper"))
    if "z" in columns:
        found["z"] = written("z").size()
    if "chi_square" in columns:
        found["chi_square"] = z_ranges.from_chi_square(written("chi_square"))
    usable = {way: r for way, r in found.items() if r and not np.isnan(r.most).all()}
    if log10_p is None:
        return usable
    # A column with the same p in every row is a placeholder, and is ignored.
    if usable and len(columns) >= _FEWEST_ROWS and columns["log10_p"].nunique() == 1:
        return usable
    direct = reduce(ZRange.within, usable.values()) if usable else None
    p = z_ranges.from_p(log10_p, direct.size if direct else np.abs(beta.value), not usable)
    usable = {way: z_ranges.without_echoes(r, p, log10_p.value) for way, r in usable.items()}
    return usable | {"p": p}


def _sizes(columns: pd.DataFrame) -> Floats:
    counts = columns.reindex(columns=["n", "cases", "controls"])
    return counts["n"].fillna(counts["cases"] + counts["controls"]).to_numpy()


def _agree(one: ZRange, other: ZRange) -> bool:
    """Sound tests may part ways in the tail, but not where the association is weak."""
    gap, (low, high) = one.gap(other), np.sort([one.size, other.size], axis=0)
    is_known = np.isfinite(gap + high)
    is_weak = is_known & (low < 3)
    rows = is_weak if is_weak.sum() >= _FEWEST_ROWS else is_known
    telling = rows & (high > 1)
    if telling.any() and np.median(np.abs(gap / high)[telling]) > 0.25:
        return False
    is_null = is_known & (low < 1)
    return is_null.sum() < _FEWEST_ROWS or abs(np.median(gap[is_null])) < 0.2


def _sound(
    found: dict[str, ZRange],
    names: Mapping[str, str],
    chosen: Collection[str],
    notes: list[str],
    warnings: list[str],
) -> dict[str, ZRange]:
    """The routes to use: those that the user named, or else all but one that is outvoted."""
    clashes = [(a, b) for a, b in combinations(found, 2) if not _agree(found[a], found[b])]
    named = {way for way in found if any(role in chosen for role in _ROLES[way])}
    if named and not any(set(pair) <= named for pair in clashes):
        for way in sorted({way for pair in clashes if named & set(pair) for way in pair} - named):
            warnings.append(f"{_label(way, names)} contradicts the columns that were named.")
            found = {other: route for other, route in found.items() if other != way}
        clashes = [pair for pair in clashes if set(pair) <= found.keys()]
    if not clashes:
        return found
    odd = [way for way in found if all(way in pair for pair in clashes)]
    if len(odd) == 1:
        notes.append(f"{_label(odd[0], names)} contradicts the other statistics, and was not used.")
        return {way: route for way, route in found.items() if way != odd[0]}
    one, other = clashes[0]
    row = np.nanargmax(np.abs(found[one].size - found[other].size))
    flags = (
        f"--{role.replace('_', '-')}-column {names[role]}" for role in _FLAGGED if role in names
    )
    raise InputError(
        f"{_label(one, names)} and {_label(other, names)} contradict each other: at one variant "
        f"they give |z| = {found[one].size[row]:.1f} and {found[other].size[row]:.1f}. "
        f"Remove the column that is wrong, or name only the one to trust: {' or '.join(flags)}."
    )


def _refuse_odds_ratios_as_beta(
    columns: pd.DataFrame, found: Mapping[str, ZRange], names: Mapping[str, str]
) -> None:
    """Odds ratios are positive and gather about 1, where effects gather about 0."""
    if "beta" not in columns or columns["beta"].min() <= 0:
        return
    tests = [found[way] for way in ("z", "chi_square", "p") if way in found]
    if "se" in found and tests:
        logs = Estimate.written(columns["beta"]).log()
        as_ratios = z_ranges.from_se(logs, Estimate.written(columns["se"]))
        if _agree(found["se"], tests[-1]):
            return
        if _agree(as_ratios, tests[-1]):
            raise _odds_ratio_error(names)
    low, middle = columns["beta"].quantile([0.1, 0.5])
    if len(columns) >= _FEWEST_ROWS and low > 0.4 and 0.8 < middle < 1.25:
        raise _odds_ratio_error(names)


def _odds_ratio_error(names: Mapping[str, str]) -> InputError:
    return InputError(
        f"{names['beta']} seems to hold odds ratios and not beta: all are positive, and they lie "
        f"about 1. If so, give --odds-ratio-column {names['beta']}. If not, add a column of z."
    )


def _refuse_se_of_odds_ratios(columns: pd.DataFrame, names: Mapping[str, str]) -> None:
    """With no test to go by: a log odds ratio's se depends on frequency and n, not on itself."""
    frequency = columns.get("frequency", columns.get("maf"))
    if frequency is None or "odds_ratio" not in columns or len(columns) < _FEWEST_ROWS:
        return
    information = frequency * (1 - frequency) * np.nan_to_num(_sizes(columns), nan=1)
    surplus = np.log(columns["se"] * np.sqrt(information.where(information > 0)))
    if (surplus - np.log(columns["odds_ratio"])).std() < 0.5 * surplus.std():
        raise InputError(
            f"{names['se']} grows with the odds ratio, so it is that ratio's standard error and "
            "not its logarithm's. Divide it by the odds ratio, or add the p-values."
        )


def _is_coarse(route: ZRange) -> Bools:
    return route.most - route.least > 2 * _MOST_ROUNDING


def _with_frequency(known: ZRange, beta: Estimate, columns: pd.DataFrame) -> ZRange:
    """Fill in what the tests leave open, where beta, frequency and n give it more precisely."""
    frequency, is_open = columns.get("frequency", columns.get("maf")), _is_coarse(known)
    if frequency is None or not is_open.any():
        return known
    guess = z_ranges.from_frequency(beta, frequency.to_numpy(), _sizes(columns), known)
    if guess is None:
        return known
    is_better = is_open & (guess.most - guess.least < _MOST_ROUNDING) & (guess.gap(known) == 0)
    return ZRange(*np.where(is_better, guess.within(known), known))


def _signs(
    columns: pd.DataFrame,
    beta: Estimate,
    route: ZRange,
    names: Mapping[str, str],
    chosen: Collection[str],
) -> Floats:
    signed = {role: np.sign(columns[role]) for role in ("z", "beta") if role in columns}
    if "odds_ratio" in columns:
        signed["odds_ratio"] = np.sign(columns["odds_ratio"].where(lambda ratio: ratio > 0) - 1)
    if "z" in signed and signed["z"].min() >= 0 and (beta.value < 0).any():
        del signed["z"]
    signed = {role: signed[role] for role in signed if role in chosen} or signed
    for one, other in combinations(signed, 2):
        opposed = (signed[one] * signed[other] < 0).to_numpy()
        if opposed[route.size > 4].any() or opposed[route.size > 1].sum() > 0.1 * np.sum(
            route.size > 1
        ):
            raise InputError(
                f"{names[one]} and {names[other]} have opposite signs at {opposed.sum():,} "
                "variant(s). Name the one that is for the effect allele: "
                f"--{one.replace('_', '-')}-column {names[one]} or "
                f"--{other.replace('_', '-')}-column {names[other]}."
            )
    signs = reduce(pd.Series.fillna, signed.values(), pd.Series(np.nan, columns.index))
    signs = signs.fillna(pd.Series(np.sign(beta.value), columns.index))
    # An effect that was rounded to nothing has lost its sign, which matters if z is not small.
    return signs.mask((signs == 0) & (route.least > 2)).to_numpy()
