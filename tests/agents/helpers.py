import json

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


def collector(algo, env=ENV, env_args=None, **settings):
    config = RunConfig.create(algo, env, 1000, 0, env_args or {}, settings)
    kind = algorithm(algo)
    learner = kind(config.task, config.group(kind.settings_type), 0, config.device)
    return Collector(learner, config.make_envs(settings["num_envs"]), 0)
