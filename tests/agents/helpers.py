import contextlib
import itertools
import json

import pytest

import ptmc_agents
from ptmc_agents.registry import algorithm
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.trainers.collector import Collector
from ptmc_agents.trainers.replay import ReplayLearner
from tests.toys import toy

ENV = "ptmc/PredatorPrey-5v4s3h-6x6-v0"
# Networks this small are quicker without the fast kernels, whose precision also depends on the hardware.
QUICK = {"evals": 2, "eval_episodes": 2, "env_args": {"episode_limit": 30}, "fast_matmul": False}


def rows(run):
    """A run's metrics without their timings."""
    lines = (run / "metrics.jsonl").read_text().splitlines()
    return [{key: value for key, value in json.loads(line).items() if key != "wall_s"} for line in lines]


def quick(algo, out, env=ENV, steps=3000, **settings):
    return ptmc_agents.train(algo, env, steps=steps, out=out, **QUICK | settings)


def is_replay(algo):
    return issubclass(algorithm(algo), ReplayLearner)


def play(algo, game, out, steps=4000, limit=5, **settings):
    small = {
        "num_envs": 16,
        "rollout_steps": 8,
        "lr": 5e-3,
        "lr_decay": 0.0,
        "width": 32,
        "evals": 1,
        "eval_episodes": 200,
        "fast_matmul": False,
    }
    if is_replay(algo):
        small |= {"epsilon_steps": 1000, "updates": 4, "target_interval": 8}
    scenario = {"scenario": toy(game, episode_limit=limit)}
    return rows(
        ptmc_agents.train(algo, "toy.toml", env_args=scenario, steps=steps, out=out, **small | settings)
    )


def learner_of(algo, env=ENV, env_args=None, **settings):
    """A fresh learner, and the config that it was made from."""
    config = RunConfig.create(algo, env, 1000, 0, env_args or {}, settings)
    return config.learner_type(config.task, config.learner_settings, 0, config.device), config


def collector(algo, env=ENV, env_args=None, components=lambda learner: [], **settings):
    learner, config = learner_of(algo, env, env_args, **settings)
    learner.components = components(learner)
    return Collector(learner, config.make_envs(settings["num_envs"]), 0)


class Crash(Exception):
    pass


def crash_at(count):
    seen = itertools.count(1)

    def on_row(row):
        if next(seen) == count:
            raise Crash

    return on_row


def stopped(algo, out, after=3, **settings):
    """Start a run, and crash it at that many rows after the one of step 0."""
    with pytest.raises(Crash):
        quick(algo, out, on_row=crash_at(after + 1), checkpoint_seconds=0, **settings)
    return out


def resumed_often(run):
    """Finish a stopped run, crashing it at every third row."""
    for _ in range(40):
        with contextlib.suppress(Crash):
            return ptmc_agents.resume(run, on_row=crash_at(3))
    raise AssertionError("the run makes no progress")
