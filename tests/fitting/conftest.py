import pytest

from foldwise.fitting.posterior import posterior


@pytest.fixture
def final_fits(monkeypatch):
    """Gathers the `Fit` behind each additive model that is saved."""
    fits = []

    def spy(fit, **options):
        fits.append(fit)
        return posterior(fit, **options)

    monkeypatch.setattr("foldwise.workflow.results.final_fit.posterior", spy)
    return fits
