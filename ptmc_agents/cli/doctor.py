"""`ptmc doctor`: what is installed and missing for the real engines and the GPU, with each remedy."""

import contextlib
import importlib.metadata
import importlib.util
from collections.abc import Callable

import ptmc_envs
from ptmc_agents.cli.main import Parser
from ptmc_agents.errors import MissingExtra, require_extra
from ptmc_envs import EngineError, registry
from ptmc_envs.families.starcraft import checkup, install
from ptmc_envs.families.starcraft.upstream_game import GET_UPSTREAM

Check = Callable[[], str]  # says what it found, or raises with the remedy


def _trainers() -> str:
    require_extra()
    return f"torch {importlib.metadata.version('torch')}"


def _gpu() -> str:
    if importlib.util.find_spec("torch") is None:
        raise MissingExtra("it is reached through torch; install the trainers first")
    import torch

    if torch.version.cuda is None:
        raise MissingExtra("this torch is a CPU build; for --device cuda see https://pytorch.org/get-started")
    if not torch.cuda.is_available():
        raise MissingExtra("torch finds no CUDA device; check nvidia-smi and CUDA_VISIBLE_DEVICES")
    return ", ".join(torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count()))


def _pysc2() -> str:
    install.require_pysc2()
    return importlib.metadata.version("pysc2")


def _protobuf() -> str:
    try:
        install.import_with_protocol("s2clientprotocol.sc2api_pb2")
    except ImportError as error:
        raise MissingExtra(f"the game's protocol does not load ({error}); {install.GET_PYSC2}") from None
    return f"{importlib.metadata.version('protobuf')}; the game's protocol loads"


def _game() -> str:
    config = install.find_game(None)
    return f"build {config.version.build_version} in {config.data_dir}"


def _maps() -> str:
    try:
        config = install.find_game(None)
    except EngineError:
        raise EngineError(f"install the game first; then {install.GET_MAPS}") from None
    if lacking := [name for name in registry.GAME_MAPS if not install.has_map(config, name)]:
        raise EngineError(f"{config.data_dir}/Maps lacks {', '.join(lacking)}; {install.GET_MAPS}")
    return f"all {len(registry.GAME_MAPS)}"


def _upstream(package: str) -> Check:
    def check() -> str:
        if importlib.util.find_spec(package) is None or importlib.util.find_spec(f"{package}.env") is None:
            raise MissingExtra(f"only for --env {package}:...; {GET_UPSTREAM.format(package)}")
        return "installed"

    return check


def _football() -> str:
    with contextlib.closing(ptmc_envs.make("ptmc/Football-3v1-v0", max_restarts=0)) as env:
        env.reset(seed=0)
        env.step(env.action_space.sample())
    return f"gfootball {importlib.metadata.version('gfootball')}; a match starts and steps"


CHECKS: dict[str, Check] = {
    "trainers": _trainers,
    "GPU": _gpu,
    "pysc2": _pysc2,
    "protobuf": _protobuf,
    "game": _game,
    "maps": _maps,
    "smac": _upstream("smac"),
    "smacv2": _upstream("smacv2"),
    "football": _football,
}


def run(argv: list[str]) -> None:
    """What is missing is only reported. A game that is present and misbehaves is an error."""
    Parser("doctor").parse(argv)
    install.prefer_pure_protobuf()
    present = set()
    for name, check in CHECKS.items():
        try:
            print(f"{name:<10}ok       {check()}", flush=True)
            present.add(name)
        except (EngineError, MissingExtra) as error:
            print(f"{name:<10}missing  {error}", flush=True)
    if "game" in present:
        _compare_with_simulator()


def _compare_with_simulator() -> None:
    config, faults = install.find_game(None), []
    for env_id, twin in checkup.TWINS.items():
        if not install.has_map(config, registry.IDS[env_id][0].game_map):
            continue
        print(f"\n{env_id} against {twin}, one episode", flush=True)
        try:
            lines, found = checkup.compare(checkup.play(env_id), checkup.play(twin))
        except EngineError as error:
            lines, found = [], [str(error)]
        print(*(f"  {line}" for line in [*lines, *(found or ["they agree"])]), sep="\n", flush=True)
        faults += [env_id] * bool(found)
    if faults:
        raise EngineError(f"the game does not play {', '.join(faults)} as expected; please report the above")
