"""The Python calls. The `ptmc` command is a thin layer over them."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from pettingzoo import ParallelEnv

import ptmc_envs
from ptmc_agents import store
from ptmc_agents.policy import Policy, mismatch, score
from ptmc_agents.runs.config import RunConfig, task_of
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.runs.metrics import Row
from ptmc_agents.runs.process import torch_options
from ptmc_agents.runs.run import Run
from ptmc_agents.runs.shards import ReplayShards
from ptmc_agents.tacit.pretraining import Pretraining, is_pretraining_setting
from ptmc_envs import InputError, schema

__all__ = ["Policy", "evaluate", "load", "pretrain", "resume", "train"]

PathLike = str | os.PathLike[str]
Env: TypeAlias = PathLike | Callable[..., ParallelEnv] | ParallelEnv
OnRow = Callable[[Row], None]
STEPS = 500_000
PRETRAIN_CAP = 1_000_000
EPISODES = 100


def train(
    algo: str | type,
    env: Env,
    *,
    out: PathLike,
    steps: int = STEPS,
    seed: int = 0,
    env_args: Mapping[str, Any] | None = None,
    prior: str | type[ptmc_envs.Prior] | None = None,
    preset: str | None = None,
    tacit: PathLike | None = None,
    init: PathLike | None = None,
    on_row: OnRow | None = None,
    **settings: Any,
) -> Path:
    """Train `algo` in the new run folder `out`, which is returned.

    `env` is an id, a scenario file, or a PettingZoo parallel environment: `module:function`, a function
    or an object.

    `steps` is the whole budget in joint environment steps, pre-training included. `tacit` is a tacit
    model to use in place of pre-training, and `init` a run whose actor to start from. `on_row` is called
    with each row of metrics. Every other keyword is a setting, as listed by `ptmc train --help`.
    """
    config = RunConfig.create(algo, env, steps, seed, _with_prior(env_args, prior), settings, preset)
    if tacit is not None and not config.uses_tacit:
        raise InputError(f"{config.algo} does not use a tacit model; add --ptmc or choose a ptmc-* algorithm")
    if init is not None and config.uses_tacit:
        raise InputError("PTMC starts from its tacit model, so it cannot start from --init; use its base")
    config = dataclasses.replace(config, tacit=_absolute(tacit), init=_absolute(init))
    folder = RunFolder(out)
    folder.require_unused()
    with _options(config):
        run = Run(config, folder)
        with folder.locked():
            folder.require_unused()
            config.save(folder.config)
            run.execute(on_row)
    return folder.path


def resume(run: PathLike, *, env: Env | None = None, on_row: OnRow | None = None) -> Path:
    """Continue a run from its checkpoint, as if it had never stopped. A finished run is left as it is.

    A run that began with an environment object, or a function with no name, needs it again as `env`.
    """
    folder = RunFolder(run)
    config = dataclasses.replace(folder.read_config(), unnamed=env)
    if env is not None and not config.env.startswith("<"):
        raise InputError(f"{folder.path} keeps the environment it began with, {config.env}; leave out env=")
    with folder.locked(), _options(config):
        # The first checkpoint comes before the first row, so rows without one mean that it was lost.
        has_rows = folder.metrics.exists() and folder.metrics.stat().st_size > 0
        checkpoint = (
            store.load(folder.checkpoint, "checkpoint") if has_rows or folder.checkpoint.exists() else None
        )
        if checkpoint and checkpoint["steps"] == config.steps:
            ReplayShards(folder.replay, "train", []).prune()
        else:
            Run(config, folder, checkpoint).execute(on_row)
    return folder.path


def pretrain(
    algo: str | type,
    env: Env,
    *,
    out: PathLike,
    steps: int = PRETRAIN_CAP,
    seed: int = 0,
    env_args: Mapping[str, Any] | None = None,
    prior: str | type[ptmc_envs.Prior] | None = None,
    preset: str | None = None,
    on_row: OnRow | None = None,
    **settings: Any,
) -> Path:
    """Write to the new file `out` the tacit model that `train` would make with the same seed.

    It stops at the prior's thresholds, or with a warning after `steps`.
    """
    env_args = _with_prior(env_args, prior)
    config = RunConfig.create(algo, env, steps, seed, env_args, settings, preset, pretrain_only=True)
    for name in settings:
        if not is_pretraining_setting(name):
            raise InputError(f"setting '{name}' has no effect on pre-training")
    path = Path(out).expanduser()
    if path.exists():
        raise InputError(f"{path} already exists; choose another --out")
    with _options(config), contextlib.closing(Pretraining(config, config.steps)) as pretraining:
        path.parent.mkdir(parents=True, exist_ok=True)
        while not pretraining.done:
            rollout, metrics = pretraining.collector.collect(config.steps - pretraining.learner.steps)
            metrics |= pretraining.learner.update(rollout) | pretraining.check()
            if on_row:
                on_row({"phase": "pretrain", "steps": pretraining.learner.steps, **metrics})
    pretraining.finish().save(path)
    return path


def load(run: PathLike) -> Policy:
    """The policy of a run's latest evaluation."""
    return RunFolder(run).latest_actor()


def evaluate(
    run: PathLike,
    *,
    env: Env | None = None,
    env_args: Mapping[str, Any] | None = None,
    episodes: int = EPISODES,
    seed: int = 0,
) -> dict[str, float]:
    """The mean task `return` and the `win_rate` over `episodes`, on the run's own task or on `env`."""
    episodes, seed = schema.check("episodes", episodes, int, 1, 10**7), schema.check("seed", seed, int)
    policy, env, env_args = load_for(run, env, env_args)
    with torch_options(1, False):
        result = score(policy, functools.partial(ptmc_envs.make_vec, env, **env_args), episodes, seed)
    return result | {"episodes": episodes}


def load_for(
    run: PathLike, env: Env | None, env_args: Mapping[str, Any] | None
) -> tuple[Policy, Env, dict[str, Any]]:
    """A run's policy, with the environment and arguments to play it on: its own, or `env`."""
    config, policy = RunFolder(run).read_config(), load(run)
    env_args = {**(config.env_args if env is None else {}), **(env_args or {})}
    env = config.source if env is None else env
    if reason := mismatch(policy, task_of(env, env_args), {}):
        raise InputError(f"{run}: its policy does not fit {env}: {reason}")
    return policy, env, env_args


def _with_prior(env_args: Mapping[str, Any] | None, prior: object) -> dict[str, Any]:
    return {**(env_args or {}), **({} if prior is None else {"prior": prior})}


def _absolute(path: PathLike | None) -> str:
    return "" if path is None else str(Path(path).expanduser().resolve())


def _options(config: RunConfig) -> contextlib.AbstractContextManager[None]:
    return torch_options(config.settings["threads"], config.settings["fast_matmul"])
