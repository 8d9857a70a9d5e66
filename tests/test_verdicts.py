"""The validation's gates can fail, however few loci a run has."""

from validation.scoring import share


def test_a_share_is_held_to_its_limit_or_in_a_quick_run_to_two_errors():
    verdict = share("false", [True] * 8 + [False] * 92, at_most=0.05)
    assert (verdict.holds(), verdict.holds(quick=True)) == (False, True)
    assert not share("false", [True] * 3 + [False] * 9, at_most=0.05).holds(quick=True)


def test_too_few_cases_fail_whatever_they_show():
    for flags in ([], [False, False]):
        assert not share("false", flags, at_most=0.05).holds(quick=True)
