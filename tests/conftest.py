import importlib.util
import os

import pytest
from hypothesis import settings

from ptmc_envs import registry
from ptmc_envs.families.starcraft.install import PURE_PROTOBUF
from tests.envs.playing import family_of
from tests.marks import needs_football

os.environ["SDL_VIDEODRIVER"] = "dummy"
os.environ["OMP_NUM_THREADS"] = "1"  # the tests run side by side
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
registry.FAMILIES["toy"] = "tests.toys:Toy"

# pysc2 needs protobuf in pure Python. Processes that the tests start must find that out for themselves.
os.environ[PURE_PROTOBUF] = "python"
if importlib.util.find_spec("pysc2"):
    importlib.import_module("google.protobuf.internal.api_implementation")
del os.environ[PURE_PROTOBUF]


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the slow checks on every id, and the installs")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


@pytest.fixture
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def games(monkeypatch):
    """StarCraft II is the stand-in, in this process. The list holds each game that was started."""
    pytest.importorskip("pysc2", reason="needs the sc2 extra")
    from tests.engines.seam import Seam

    monkeypatch.setenv(PURE_PROTOBUF, "python")
    monkeypatch.setattr(Seam, "games", [])
    return Seam.games


@pytest.fixture
def engine(request):
    """What the test's `env_id` needs: StarCraft II's stand-in, or the football engine."""
    env_id = getattr(request.node, "callspec", None) and request.node.callspec.params.get("env_id")
    family = env_id and family_of(env_id)
    if family == "starcraft":
        request.getfixturevalue("games")
    elif family == "football" and needs_football.args[0]:
        pytest.skip(needs_football.kwargs["reason"])
