"""Finding pysc2, the game and its maps, and what to say when one is missing."""

import importlib
import importlib.util
import os
import sys
from typing import Any

from ptmc_envs.schema import EngineError
from ptmc_envs.task.engines.hosts import Make, Process, Thread

ENGINE = "StarCraft II"
PURE_PROTOBUF = "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION"
GET_PYSC2 = "run pip install '.[sc2]' in a checkout of ptmc"
GET_GAME = "install it (https://github.com/Blizzard/s2client-proto#downloads) and set SC2PATH to its folder"
GET_MAPS = (
    "unpack SMAC_Maps.zip (https://github.com/oxwhirl/smacv2/releases/tag/maps) so that the maps lie in "
    "$SC2PATH/Maps/SMAC_Maps"
)


def prefer_pure_protobuf() -> None:
    """Protobuf 4 and later load s2clientprotocol only in pure Python, which they choose at first import."""
    os.environ.setdefault(PURE_PROTOBUF, "python")


def import_with_protocol(module: str) -> Any:
    prefer_pure_protobuf()
    try:
        return importlib.import_module(module)
    except TypeError as error:
        if "Descriptors cannot" not in str(error):
            raise
        raise EngineError(
            f"{module} cannot use protobuf's compiled form, which is already loaded; "
            f"set {PURE_PROTOBUF}=python before starting Python"
        ) from None


def require_pysc2() -> None:
    if importlib.util.find_spec("pysc2") is None:
        raise EngineError(f"pysc2 is not installed; {GET_PYSC2}, and set SC2PATH to the game's folder")


def find_game(version: str | None) -> Any:
    """pysc2's RunConfig. It starts nothing."""
    require_pysc2()
    configs = import_with_protocol("pysc2.run_configs")
    configs.FLAGS.mark_as_parsed()
    try:
        return configs.get(version=version)
    except (OSError, ValueError, configs.sc_process.SC2LaunchError) as error:
        raise EngineError(f"{ENGINE} was not found ({error}); {GET_GAME}") from None


def map_path(name: str) -> str:
    return f"SMAC_Maps/{name}.SC2Map"


def read_map(run_config: Any, name: str) -> bytes:
    try:
        return run_config.map_data(map_path(name))
    except (OSError, ValueError):
        raise EngineError(f"{map_path(name)} is not in {run_config.data_dir}/Maps; {GET_MAPS}") from None


def has_map(run_config: Any, name: str) -> bool:
    try:
        return bool(read_map(run_config, name))
    except EngineError:
        return False


def host(make: Make) -> Process | Thread:
    """A worker process, unless this one has a RunConfig of its own in force, which a worker would not see."""
    configs = sys.modules.get("pysc2.run_configs.lib")
    for kind in configs.RunConfig.all_subclasses() if configs else ():
        if kind.priority() and not kind.__module__.startswith("pysc2."):
            return Thread(make)
    return Process(make)
