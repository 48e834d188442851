"""What every view is held to: the episodes of the Gymnasium vector view, the examples and the manual."""

import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import ptmc_envs
from tests.envs.playing import sample

ROOT = Path(__file__).parents[2]
PREY, COMBAT = "ptmc/PredatorPrey-5v4s3h-6x6-v0", "ptmc/SMACSim-3m-v1"
TACIT = "ptmc/PredatorPrey-10v5-Tacit-v0"
SEED, LIMIT = 7, 23  # about half of the random battles last longer


def reference(env_id, teams, steps=200):
    """Random play from `SEED` under `LIMIT`. Each step has what its actions were chosen from, and `next_obs`,
    `next_info` and `rewards` [B, N] as they were before any reset."""
    envs = ptmc_envs.make_vec(env_id, teams, episode_limit=LIMIT, autoreset_mode="Disabled")
    rng, record = np.random.default_rng(0), []
    obs, info = envs.reset(seed=SEED)
    for _ in range(steps):
        step = SimpleNamespace(obs=obs, info=info, actions=sample(info["action_mask"], rng))
        obs, step.reward, step.terminated, step.truncated, info = envs.step(step.actions)
        step.next_obs, step.next_info, step.ended = obs, info, step.terminated | step.truncated
        step.rewards = info.get("tacit_reward", step.reward[:, None].repeat(envs.n_agents, 1))
        if step.ended.any():
            obs, info = envs.reset(options={"reset_mask": step.ended})
        record.append(step)
    assert any(step.truncated.any() for step in record)
    if env_id == COMBAT:
        assert any(step.terminated.any() for step in record)
        assert not all(step.info["alive"].all() for step in record)
    return record


def python(*words, cwd):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600)


def run_example(library, *words, cwd):
    """The trained and the random return that the example prints."""
    done = python(ROOT / f"examples/ecosystem/train_{library}.py", *words, cwd=cwd)
    assert done.returncode == 0, done.stderr
    found = dict(re.findall(r"^(trained|random) return (-?\d+\.\d)", done.stdout, re.M))
    return float(found["trained"]), float(found["random"])


def documented(heading):
    """The code under a heading of the manual. It is fenced as `py` where `make test` lacks the library."""
    section = (ROOT / "docs/libraries.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.search(r"```py\n(.*?)```", section, re.S)[1]
