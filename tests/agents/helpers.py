import json

import ptmc_agents

ENV = "ptmc/PredatorPrey-5v4s3h-6x6-v0"
QUICK = {"evals": 2, "eval_episodes": 2, "env_args": {"episode_limit": 30}}


def rows(run):
    """A run's metrics without their timings."""
    lines = (run / "metrics.jsonl").read_text().splitlines()
    return [{key: value for key, value in json.loads(line).items() if key != "wall_s"} for line in lines]


def quick(algo, out, env=ENV, steps=3000, **settings):
    return ptmc_agents.train(algo, env, steps=steps, out=out, **QUICK | settings)
