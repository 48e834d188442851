import pytest

from ptmc_agents.reports import figures


@pytest.fixture
def drawn(monkeypatch):
    """What draws each figure, in place of its files, which are slow to make."""
    found = {}

    def render(picture):
        found[picture.name] = picture.draw
        return {"png": b""}

    monkeypatch.setattr(figures.Picture, "render", render)
    return found
