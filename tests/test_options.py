import pytest

import susiemix_ppl as smx


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"fit_options": {"max_iter": 0}}, "max_iter"),
        ({"fit_options": {"tol": -1}}, "tol must be positive"),
        ({"fit_options": {"coverage": 95}}, "between 0 and 1"),
        ({"fit_options": {"draws": 9}}, "no option 'draws'"),
        ({"sample_options": {"chains": 0}}, "chains"),
        ({"sample_options": {"random_seed": -1}}, "random_seed"),
    ],
)
def test_a_bad_option_is_refused_before_any_locus_is_read(settings, cause):
    with pytest.raises(smx.InputError, match=cause):
        smx.Settings(**settings)
