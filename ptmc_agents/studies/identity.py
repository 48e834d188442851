"""When two configs are the same run, and when they have the same tacit model.

A key is never stored. It is worked out afresh from `config.json`, in which a setting that did not yet exist
takes the default of the run's edition. So a later release still knows the runs of an earlier one.
"""

import functools
import json
from collections.abc import Mapping
from typing import Any

import ptmc_envs
from ptmc_agents.algorithms.ptmc.pretraining import pretraining_cap, pretraining_settings
from ptmc_agents.algorithms.ptmc.settings import is_pretraining_setting
from ptmc_agents.runs.config import WITHOUT_EFFECT, RunConfig, task_of
from ptmc_agents.studies.ids import split_id
from ptmc_envs import TaskSpec

# The scenario fields that pre-training, which has no prey, never reads.
_PREY_FIELDS = ("stags", "hares", "stag_reward", "hare_reward", "miscapture_reward")


def canonical(value: Any) -> str:
    """Return a text that equal values share.

    Args:
        value: Anything that JSON can hold.
    """
    return json.dumps(value, sort_keys=True)


def effective(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that are part of a run's identity.

    Args:
        settings: All of a run's settings.
    """
    return {name: value for name, value in settings.items() if name not in WITHOUT_EFFECT}


def as_swept(settings: Mapping[str, Any], edition: int) -> dict[str, Any]:
    """Return the settings with which a study's run really trains.

    In edition 1 a study checks its tacit models after every update, whatever `pretrain_test_steps` says.

    Args:
        settings: The settings that its study file or its config states.
        edition: The edition of its defaults.
    """
    is_overruled = edition == 1 and "pretrain_test_steps" in settings
    return {**settings, "pretrain_test_steps": 1} if is_overruled else dict(settings)


def pretrainer(config: RunConfig) -> str | None:
    """Return the algorithm that trains a run's tacit model, or None if the run has none.

    Args:
        config: The run's config.
    """
    settings = pretraining_settings(config)
    return None if settings is None else settings.pretrainer


def task_for(env: str, env_args: Mapping[str, Any]) -> TaskSpec:
    """Return what a task declares. Each is made only once, since a study names it many times.

    Args:
        env: What a config calls its environment.
        env_args: Its keywords.
    """
    return _cached_task(env, canonical(env_args))


def run_key(config: RunConfig) -> str:
    """Return a text that two configs share if they are the same run.

    Args:
        config: The run's config.
    """
    task = [*_world(config), _fingerprint(config)]
    return canonical([config.algo, task, config.steps, config.seed, effective(config.settings), config.init])


def tacit_key(config: RunConfig) -> str:
    """Return a text that two configs share if they have the same tacit model.

    Args:
        config: The config of a run that has a tacit model.
    """
    task = task_for(config.env, config.env_args)
    world = _world(config)
    if task.family == "predator_prey":
        named = split_id(config.env)
        world = [
            named and named._replace(name=""),
            _without(task.scenario, _PREY_FIELDS),
            _without(config.env_args, ("scenario", *_PREY_FIELDS)),
        ]
    settings = {
        name: value for name, value in effective(config.settings).items() if is_pretraining_setting(name)
    }
    if task.engine:  # where pre-training starts as many games as the run
        settings["num_envs"] = config.settings["num_envs"]
    cap = pretraining_cap(config)
    return canonical([pretrainer(config), world, _fingerprint(config), cap, config.seed, settings])


def _fingerprint(config: RunConfig) -> str:
    """A config from before there were fingerprints has today's."""
    return config.fingerprint or task_for(config.env, config.env_args).fingerprint


def _world(config: RunConfig) -> list[Any]:
    """A scenario counts by its fields, those added since included, and not by the name of its file."""
    env_args = ptmc_envs.route_keywords(config.env, config.env_args)
    if "scenario" not in env_args:
        return [config.env, env_args]
    scenario = task_for(config.env, env_args).scenario
    return [config.env if split_id(config.env) else "", env_args | {"scenario": scenario}]


def _without(table: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in table.items() if name not in names}


@functools.lru_cache(1024)
def _cached_task(env: str, env_args: str) -> TaskSpec:
    return task_of(env, json.loads(env_args))
