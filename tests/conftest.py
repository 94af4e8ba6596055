import pytest


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing takes most of the time of a small stored run."""
    monkeypatch.setattr("abcsn.results.outputs.run_figures", lambda _: ())
