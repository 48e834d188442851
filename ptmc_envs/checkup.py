"""What is installed of the outside engines, and whether they behave."""

import contextlib
import importlib.metadata
import importlib.util
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from ptmc_envs import registry
from ptmc_envs.factory import make
from ptmc_envs.families.starcraft import install
from ptmc_envs.families.upstream.interface import GET_UPSTREAM, PACKAGES
from ptmc_envs.schema import EngineError
from ptmc_envs.task.engines.hosts import run_once

# One for each way in which a battle begins: the map's script, debug commands on it, and SMACv2's.
_TWINS = {
    "ptmc/SMAC-3m-v1": "ptmc/SMACSim-3m-v1",
    "ptmc/SMAC-3m-RandomStart-v1": "ptmc/SMACSim-3m-RandomStart-v1",
    "ptmc/SMACv2-protoss_5_vs_5-v1": "ptmc/SMACv2Sim-protoss_5_vs_5-v1",
}


class Finding(NamedTuple):
    """The result of one check.

    Attributes:
        name: What was checked: a piece of software, or the id of a task that was played.
        status: "ok", "missing" if it is not installed, or "wrong" if it is installed and misbehaves.
        summary: What was found. For something missing it gives the remedy.
        details: For a task that was played, lines with its measures on the game and on the simulator.
    """

    name: str
    status: Literal["ok", "missing", "wrong"]
    summary: str
    details: tuple[str, ...] = ()


def check_engines() -> Iterator[Finding]:
    """Check pysc2, protobuf, StarCraft II, its maps, smac, smacv2 and Google Research Football.

    Where the game is present, one short episode of each kind of start is then played on it and on the
    simulator. This is what `ptmc doctor` prints.

    Yields:
        Each finding as soon as it is known: a named tuple of `name`, `status` ("ok", "missing" or "wrong"),
        `summary` and `details`.
    """
    yield _look_for("pysc2", _pysc2)
    try:
        install.require_pysc2()
        findings, maps = run_once("looking for the game", _survey_game, install.host)
    except EngineError as error:
        findings = [Finding(name, "missing", str(error)) for name in ("protobuf", "game")]
        findings.append(_maps_without_game())
        maps = []
    yield from findings
    for package in PACKAGES:
        yield _upstream(package)
    yield _look_for("football", _football)
    for env_id, twin in _TWINS.items():
        if registry.keywords(env_id)["game_map"] in maps:
            yield _compare(env_id, twin)


def _look_for(name: str, check: Callable[[], str]) -> Finding:
    """`check` says what it found, or raises with the remedy."""
    try:
        return Finding(name, "ok", check())
    except EngineError as error:
        return Finding(name, "missing", str(error))


def _pysc2() -> str:
    install.require_pysc2()
    return importlib.metadata.version("pysc2")


def _protobuf() -> str:
    install.import_with_protocol("s2clientprotocol.sc2api_pb2")
    return f"{importlib.metadata.version('protobuf')}; the game's protocol loads"


def _survey_game() -> tuple[list[Finding], list[str]]:
    """The findings that need the game's protocol, and the installed maps. It runs where the games would."""
    protobuf = _look_for("protobuf", _protobuf)
    try:
        config = install.find_game(None)
    except EngineError as error:
        return [protobuf, Finding("game", "missing", str(error)), _maps_without_game()], []
    game = Finding("game", "ok", f"build {config.version.build_version} in {config.data_dir}")
    present = [name for name in registry.GAME_MAPS if install.has_map(config, name)]
    lacking = ", ".join(name for name in registry.GAME_MAPS if name not in present)
    if lacking:
        maps = Finding("maps", "missing", f"{config.data_dir}/Maps lacks {lacking}; {install.GET_MAPS}")
    else:
        maps = Finding("maps", "ok", f"all {len(present)}")
    return [protobuf, game, maps], present


def _maps_without_game() -> Finding:
    return Finding("maps", "missing", f"install the game first; then {install.GET_MAPS}")


def _upstream(package: str) -> Finding:
    if importlib.util.find_spec(package) and importlib.util.find_spec(f"{package}.env"):
        return Finding(package, "ok", "installed")
    return Finding(package, "missing", f"only for --env {package}:...; {GET_UPSTREAM.format(package)}")


def _football() -> str:
    with contextlib.closing(make("ptmc/Football-3v1-v0", max_restarts=0)) as env:
        env.reset(seed=0)
        env.step(env.action_space.sample())
    return f"gfootball {importlib.metadata.version('gfootball')}; a match starts and steps"


def _compare(env_id: str, twin: str) -> Finding:
    from ptmc_envs.families.starcraft import checkup  # here, because it loads the combat simulator

    heading = f"one episode against {twin}"
    try:
        episodes = []
        for name in (env_id, twin):
            with contextlib.closing(make(name, episode_limit=checkup.MAX_STEPS)) as env:
                episodes.append(checkup.play(env))
        measures, faults = checkup.compare(*episodes)
    except EngineError as error:
        return Finding(env_id, "wrong", heading, (str(error),))
    if faults:
        return Finding(env_id, "wrong", heading, (*measures, *faults))
    return Finding(env_id, "ok", heading, (*measures, "they agree"))
