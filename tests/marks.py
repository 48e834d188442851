import importlib.util

import pytest

needs_football = pytest.mark.skipif(
    importlib.util.find_spec("gfootball_engine") is None, reason="needs the football engine: make football"
)


def sampled(values, usual):
    """Test parameters, of which only the `usual` ones run without `--full`."""
    return [pytest.param(value, marks=() if value in usual else pytest.mark.full) for value in values]
