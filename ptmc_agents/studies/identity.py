"""When two configs are the same run, and when they have the same tacit model.

A key is never stored. It is worked out afresh from `config.json`, in which a setting that did not yet exist
takes its default. So a release that adds a setting still knows its runs, and one that changes a default
makes new ones.
"""

import functools
import json
import re
from typing import Any, NamedTuple

from ptmc_agents.algorithms.ptmc.pretraining import pretraining_cap, pretraining_settings
from ptmc_agents.algorithms.ptmc.settings import is_pretraining_setting
from ptmc_agents.runs.config import WITHOUT_EFFECT, RunConfig, task_of
from ptmc_envs import TaskSpec

# The scenario fields that pre-training, which has no prey, never reads.
PREY_FIELDS = ("stags", "hares", "stag_reward", "hare_reward", "miscapture_reward")


class EnvId(NamedTuple):
    name: str
    variant: str | None
    version: str


def split_id(env: str) -> EnvId | None:
    """The parts of one of our ids. None for a scenario file or an outside environment."""
    match = re.fullmatch(r"ptmc/(.+?)(?:-(Masked|Counterfactual|Tacit|Shaped))?-(v\d+)", env)
    return EnvId(*match.groups()) if match else None


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def pretrainer(config: RunConfig) -> str | None:
    settings = pretraining_settings(config)
    return None if settings is None else settings.pretrainer


def run_key(config: RunConfig) -> str:
    settings = {name: value for name, value in config.settings.items() if name not in WITHOUT_EFFECT}
    return canonical([config.algo, _world(config), config.steps, config.seed, settings, config.init])


def tacit_key(config: RunConfig) -> str:
    world, task = _world(config), _task(config.env, canonical(config.env_args))
    if task.family == "predator_prey":
        named = split_id(config.env)
        world = [
            named and named._replace(name=""),
            {name: value for name, value in task.scenario.items() if name not in PREY_FIELDS},
            {name: v for name, v in config.env_args.items() if name not in ("scenario", *PREY_FIELDS)},
        ]
    settings = {name: value for name, value in config.settings.items() if is_pretraining_setting(name)}
    if task.engine:  # where pre-training starts as many games as the run
        settings["num_envs"] = config.settings["num_envs"]
    return canonical([pretrainer(config), world, pretraining_cap(config), config.seed, settings])


def _world(config: RunConfig) -> list[Any]:
    """A scenario counts by its fields, those added since included, and not by the name of its file."""
    if "scenario" not in config.env_args:
        return [config.env, config.env_args]
    scenario = _task(config.env, canonical(config.env_args)).scenario
    return [
        "" if config.env.lower().endswith(".toml") else config.env,
        config.env_args | {"scenario": scenario},
    ]


@functools.lru_cache(1024)
def _task(env: str, env_args: str) -> TaskSpec:
    return task_of(env, json.loads(env_args))
