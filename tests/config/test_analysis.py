import pytest
from pydantic import ValidationError

from spadelab.analysis.inference.prior import fit_prior
from spadelab.config.analysis import AnalysisSettings, PriorSettings
from spadelab.config.errors import InputError


@pytest.mark.parametrize(
    ("range_um", "prior", "centroid_um", "widest_um"),
    [
        ((-400, 400), {}, (-50, 50), 100),
        ((-60, 60), {}, (-30, 30), 60),
        ((-60, 300), {}, (-30, 30), 60),
        ((1850, 2150), {}, (1950, 2050), 100),
        ((-60, 60), {"max_separation": 100.0}, (-10, 10), 100),
        ((-60, 60), {"centroid": (-50.0, 50.0)}, (-50, 50), 20),
    ],
)
def test_defaults_shrink_to_the_scan_and_never_grow(range_um, prior, centroid_um, widest_um):
    settings = PriorSettings.model_validate(PriorSettings(**prior).as_typed())
    found = fit_prior(settings, range_um)
    assert (found.centroid_um, found.max_separation_um) == (centroid_um, widest_um)


@pytest.mark.parametrize("prior", [{"max_separation": 130.0}, {"centroid": (0.0, 61.0)}])
def test_a_prior_that_needs_extrapolation_is_refused(prior):
    with pytest.raises(InputError, match="never extrapolated"):
        fit_prior(PriorSettings(**prior), (-60, 60))


def test_channels_may_be_in_any_case():
    assert AnalysisSettings(channels=["hg00", "QUAD_X"]).channels == ("HG00", "quad_x")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"channels": ["HG00", "hg00"]}, "twice"),
        ({"channels": ["quadx"]}, "did you mean 'quad_x'"),
        ({"estimation": {"q": {"mean": 0.5}}}, "both 'mean' and 'sigma'"),
        ({"estimation": {"q": {"fixed": 0.5, "mean": 0.5, "sigma": 0.1}}}, "not both"),
        ({"estimation": {"separation": {"fixed": "-2 um"}}}, "negative"),
    ],
)
def test_contradictions_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        AnalysisSettings(**settings)
