"""Beginning and continuing a run, under its folder's lock and with its PyTorch options."""

import contextlib
import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any

from ptmc_agents import store
from ptmc_agents.runs import plugin_code
from ptmc_agents.runs.config import MAX_STEPS, WITHOUT_EFFECT, RunConfig
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.runs.process import torch_options
from ptmc_agents.runs.resolving import resolve
from ptmc_agents.runs.rows import read_rows
from ptmc_agents.runs.run import MAIN_PHASE, OnRow, Run
from ptmc_agents.runs.shards import ReplayShards
from ptmc_envs import InputError, schema


def begin_run(config: RunConfig, folder: RunFolder, on_row: OnRow | None = None) -> None:
    """Train a new run to its end. Nothing is written until everything has been checked.

    Args:
        config: The run's config.
        folder: Its folder, which must be new or empty.
        on_row: Called with each row of metrics.
    """
    folder.require_unused()
    with options_of(config):
        run = Run(config, folder)
        with contextlib.closing(run.phase), folder.locked():
            folder.require_unused()
            config.save(folder.config)
            run.execute(on_row)


def continue_run(
    folder: RunFolder,
    on_row: OnRow | None = None,
    env: Any = None,
    settings: Mapping[str, Any] | None = None,
    steps: int | None = None,
) -> None:
    """Train a run on from its checkpoint, as if it had never stopped. A finished run is left as it is.

    Args:
        folder: The run's folder.
        on_row: Called with each row of metrics.
        env: The environment, if the run began with one that has no name.
        settings: New values, for this stretch only, of settings that are no part of a run's identity.
        steps: A larger budget, which replaces the run's for good. A finished run then goes on too.
    """
    _extended(folder.read_config(), folder, steps)  # before the lock, which would create the folder
    with folder.locked():
        stored = folder.read_config()
        lasting = _extended(stored, folder, steps)
        config = _resumed_config(lasting, folder, env, settings or {})
        checkpoint = _read_checkpoint(folder)
        if checkpoint:
            read_rows(folder.metrics, checkpoint["metrics_bytes"])  # a run cannot do without them
        if checkpoint and checkpoint["steps"] == config.steps:
            ReplayShards(folder.replay, MAIN_PHASE, []).prune()
            return
        if config.fingerprint not in ("", config.task.fingerprint):
            raise InputError(
                f"{folder.config}: the rules, unit data or terrain of {config.env} have changed since this "
                "run began, so it cannot go on; restore them, or start a new run"
            )
        lasting = _with_present_code(lasting)
        with options_of(config):
            run = Run(config, folder, checkpoint)
            with contextlib.closing(run.phase):
                if lasting is not stored:
                    lasting.save(folder.config)
                run.execute(on_row)


def options_of(config: RunConfig) -> contextlib.AbstractContextManager[None]:
    """Return a context in which PyTorch computes as a run asks.

    Args:
        config: The run's config.
    """
    return torch_options(config.settings["threads"], config.settings["fast_matmul"])


def _extended(config: RunConfig, folder: RunFolder, steps: int | None) -> RunConfig:
    """Return a config with a larger budget, or the same one if `steps` is None or already its budget."""
    if config.imported or folder.is_shipped:
        origin = "is a shipped policy" if folder.is_shipped else "was imported"
        raise InputError(
            f"{folder.path} {origin}, so it has no training to resume; start from it with --init"
        )
    steps = config.steps if steps is None else schema.check("steps", steps, int, 1, MAX_STEPS)
    if steps < config.steps:
        raise InputError(
            f"{folder.path} has a budget of {config.steps:,} steps, which cannot shrink to {steps:,}; "
            "--steps is the new total, not the number to add"
        )
    if steps == config.steps:
        return config
    return dataclasses.replace(config, steps=steps, earlier_budgets=[*config.earlier_budgets, config.steps])


def _with_present_code(config: RunConfig) -> RunConfig:
    """Return a config that also records any plug-in's new source, or the same one if there is none."""
    code = plugin_code.joined(config.code, config.present_code)
    changed = [kind for kind in code if code[kind] != config.code[kind]]
    if not changed:
        return config
    warnings.warn(
        f"the source of this run's {' and '.join(changed)} has changed; it goes on with the new one, and "
        "counts as stale",
        stacklevel=3,
    )
    return dataclasses.replace(config, code=code)


def _resumed_config(config: RunConfig, folder: RunFolder, env: Any, settings: Mapping[str, Any]) -> RunConfig:
    if env is not None and not config.env.startswith("<"):
        raise InputError(f"{folder.path} keeps the environment it began with, {config.env}; leave out env=")
    for name in settings:
        if name not in WITHOUT_EFFECT:
            raise InputError(
                f"a run keeps the '{name}' that it began with; only {', '.join(WITHOUT_EFFECT)} may change"
            )
    resolved = resolve(config.algo, config.settings | dict(settings), edition=config.edition)
    return dataclasses.replace(config, settings=resolved, unnamed=env)


def _read_checkpoint(folder: RunFolder) -> dict[str, Any] | None:
    """Return the checkpoint, or None for a run that was killed before its first."""
    # The first checkpoint comes before the first row and the first actor, so either means that there was one.
    has_rows = folder.metrics.exists() and folder.metrics.stat().st_size > 0
    has_begun = has_rows or folder.actors.exists() or folder.checkpoint.exists()
    return store.load(folder.checkpoint, "checkpoint") if has_begun else None
