"""Finding pysc2, the game and its maps, and what to say when one is missing."""

import importlib
import importlib.util
import os
import sys
from typing import Any

from ptmc_envs.schema import EngineError, InputError
from ptmc_envs.task.engines.hosts import Host, Make, Process, Thread

ENGINE = "StarCraft II"
PURE_PROTOBUF = "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION"
# pysc2 itself asks for pygame, whose files would overwrite those of pygame-ce.
GET_PYSC2 = "run pip install '.[sc2]' in a checkout of ptmc, and then pip install --no-deps pysc2"
GET_GAME = "install it (https://github.com/Blizzard/s2client-proto#downloads) and set SC2PATH to its folder"
GET_MAPS = (
    "unpack SMAC_Maps.zip (https://github.com/oxwhirl/smacv2/releases/tag/maps) so that the maps lie in "
    "$SC2PATH/Maps/SMAC_Maps"
)


def prefer_pure_protobuf() -> None:
    """Have protobuf run in pure Python, the only way in which version 4 and later load the game's protocol.

    Protobuf chooses at its first import, so this is for workers, which have not imported it yet.
    """
    os.environ.setdefault(PURE_PROTOBUF, "python")


def import_with_protocol(module: str, remedy: str = GET_PYSC2) -> Any:
    """Import a module that loads the game's protocol.

    Args:
        module: The module's full name.
        remedy: What to advise if it, or something that it imports, is not installed.
    """
    prefer_pure_protobuf()
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise EngineError(f"cannot import {module} ({error}); {remedy}") from None
    except TypeError as error:
        if "Descriptors cannot" not in str(error):
            raise
        raise EngineError(
            f"{module} cannot use protobuf's compiled form, which is already loaded; "
            f"set {PURE_PROTOBUF}=python before starting Python"
        ) from None


def require_pysc2() -> None:
    """Raise an EngineError unless pysc2 is installed. Nothing is imported."""
    if importlib.util.find_spec("pysc2") is None:
        raise EngineError(f"pysc2 is not installed; {GET_PYSC2}, and set SC2PATH to the game's folder")


def require_version_text(version: object) -> None:
    """Refuse a version of the game that is not text. As numbers, 4.10 and 4.1 cannot be told apart.

    Args:
        version: What the user gave as `game_version`.
    """
    if not isinstance(version, str):
        raise InputError(
            f"'game_version' must be text, not {version!r}; write all three parts, such as \"4.10.0\", "
            "because 4.10 is read as the number 4.1"
        )


def find_game(version: str | None) -> Any:
    """Find the installed game, without starting it.

    Args:
        version: A version such as "4.10.0", or None for the newest that is installed.

    Returns:
        pysc2's RunConfig.
    """
    require_pysc2()
    configs = import_with_protocol("pysc2.run_configs")
    configs.FLAGS.mark_as_parsed()
    try:
        return configs.get(version=version)
    except (OSError, ValueError, configs.sc_process.SC2LaunchError) as error:
        if version and isinstance(error, ValueError):
            raise EngineError(f"'game_version' {version!r} is not installed ({error})") from None
        raise EngineError(f"{ENGINE} was not found ({error}); {GET_GAME}") from None


def map_path(name: str) -> str:
    """A map's file, relative to the game's `Maps` folder.

    Args:
        name: The map's name, such as "3m".
    """
    return f"SMAC_Maps/{name}.SC2Map"


def read_map(run_config: Any, name: str) -> bytes:
    """The contents of a map's file.

    Args:
        run_config: The result of `find_game`.
        name: The map's name.
    """
    try:
        return run_config.map_data(map_path(name))
    except (OSError, ValueError):
        raise EngineError(f"{map_path(name)} is not in {run_config.data_dir}/Maps; {GET_MAPS}") from None


def has_map(run_config: Any, name: str) -> bool:
    """Whether a map is installed.

    Args:
        run_config: The result of `find_game`.
        name: The map's name.
    """
    try:
        return bool(read_map(run_config, name))
    except EngineError:
        return False


def host(make: Make) -> Host:
    """Start a worker process, or a thread if the user's own RunConfig is in force, which no worker would see.

    Args:
        make: Makes one engine.
    """
    configs = sys.modules.get("pysc2.run_configs.lib")
    for kind in configs.RunConfig.all_subclasses() if configs else ():
        if kind.priority() and not kind.__module__.startswith("pysc2."):
            return Thread(make)
    return Process(make)
