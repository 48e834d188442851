import pytest


def sampled(values, usual):
    """Test parameters, of which only the `usual` ones run without `--full`."""
    return [pytest.param(value, marks=() if value in usual else pytest.mark.full) for value in values]
