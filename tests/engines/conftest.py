import contextlib
import importlib
import sys
from pathlib import Path

import psutil
import pytest

from ptmc_envs import registry
from ptmc_envs.families.starcraft.install import PURE_PROTOBUF
from ptmc_envs.families.upstream.keywords import standard_keywords
from ptmc_envs.families.upstream.making import make_named

ROOT = Path(__file__).parents[2]


class Installation:
    """A folder that pysc2 takes for StarCraft II, whose program is the stand-in."""

    def __init__(self, folder):
        self.folder, self.maps = folder, folder / "Maps" / "SMAC_Maps"
        self.maps.mkdir(parents=True)
        for name in registry.GAME_MAPS:
            (self.maps / f"{name}.SC2Map").write_text(name)
        self.program = program = folder / "Versions" / "Base75689" / "SC2_x64"
        program.parent.mkdir(parents=True)
        command = f'{PURE_PROTOBUF}=python exec "{sys.executable}" -m tests.engines.stand_in "$@"'
        program.write_text(f'#!/bin/sh\ncd "{ROOT}"\n{command}\n')
        program.chmod(0o755)

    def processes(self, word=""):
        """This folder's living workers and games, with `word` among their arguments."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                arguments = " ".join(process.cmdline())
                if word in arguments and ("engines.worker" in arguments or "engines.stand_in" in arguments):
                    found += [process] * (process.environ().get("SC2PATH") == str(self.folder))
        return found

    def games(self):
        return self.processes("stand_in")


@pytest.fixture
def installation(tmp_path, monkeypatch):
    pytest.importorskip("pysc2", reason="needs the sc2 extra")
    monkeypatch.setenv("SC2PATH", str(tmp_path / "StarCraft II"))
    monkeypatch.delenv(PURE_PROTOBUF, raising=False)
    yield (installed := Installation(tmp_path / "StarCraft II"))
    for process in (left := installed.processes()):
        process.kill()
    assert not left, "processes were left behind"


@pytest.fixture
def upstream(games, monkeypatch):
    """Makes one by name. pysc2's look-up of maps fails once both packages have listed theirs."""

    def make(name, **keywords):
        package, scenario = name.split(":")
        pytest.importorskip(f"{package}.env", reason=f"needs {package}; see docs/starcraft.md")
        maps = importlib.import_module(f"{package}.env.starcraft2.maps.smac_maps")
        monkeypatch.setattr("pysc2.maps.get", lambda name: getattr(maps, name)())
        monkeypatch.setattr("tests.engines.stand_in.StandIn.seed", 7)
        return make_named(package, standard_keywords(package, scenario) | keywords)

    return make
