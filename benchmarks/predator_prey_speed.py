"""Steps a second of PredatorPrey-10v5 beside PettingZoo's pursuit at the same size, on one core.

A step is one joint step through the public API, with resets, and with random actions drawn from the
masks inside the timed loop. Rounds are interleaved and medians reported. Run it on an idle machine.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from statistics import median

import gymnasium
import numpy as np
import pettingzoo

import ptmc_envs  # noqa: F401

ENV = "ptmc/PredatorPrey-10v5-v0"
Stepper = Callable[[], tuple[np.ndarray, int, int]]  # an observation, steps taken and episodes ended
rng = np.random.default_rng(0)


def draw(mask: np.ndarray) -> np.ndarray:
    return (rng.random(mask.shape, np.float32) * mask).argmax(-1)


def pursuit() -> Stepper:
    size = {"x_size": 25, "y_size": 25, "n_pursuers": 10, "n_evaders": 5, "obs_range": 7}
    env = pettingzoo.make("parallel", "sisl/pursuit-v6", max_cycles=200, **size)
    env.reset(seed=0)

    def step() -> tuple[np.ndarray, int, int]:
        obs = env.step(dict(zip(env.agents, rng.integers(5, size=len(env.agents)), strict=True)))[0]
        if ended := not env.agents:
            env.reset()
        return obs["pursuer_0"], 1, ended

    return step


def single() -> Stepper:
    env = gymnasium.make(ENV)
    info = env.reset(seed=0)[1]

    def step() -> tuple[np.ndarray, int, int]:
        nonlocal info
        obs, _, terminated, truncated, info = env.step(draw(info["action_mask"]))
        if ended := terminated or truncated:
            info = env.reset()[1]
        return obs, 1, ended

    return step


def vector(num_envs: int = 256) -> Stepper:
    envs = gymnasium.make_vec(ENV, num_envs)
    info, resetting = envs.reset(seed=0)[1], 0

    def step() -> tuple[np.ndarray, int, int]:
        nonlocal info, resetting
        obs, _, terminated, truncated, info = envs.step(draw(info["action_mask"]))
        taken, resetting = num_envs - resetting, np.count_nonzero(terminated | truncated)
        return obs, taken, resetting

    return step


def time_round(step: Stepper, seconds: float) -> tuple[float, int, bool]:
    """Steps a second, episodes ended, and whether the observation changed."""
    first, steps, episodes = step()[0].copy(), 0, 0
    start = time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        obs, taken, ended = step()
        steps, episodes = steps + taken, episodes + ended
    return steps / elapsed, episodes, not np.array_equal(obs, first)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=1.0, help="of each side in each round")
    args = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    sides = {
        "`pursuit_v6`": (pursuit(), 1),
        "`gymnasium.make`": (single(), 100),
        "`make_vec`, 256": (vector(), 1500),
    }
    rounds = [
        {name: time_round(step, args.seconds) for name, (step, _) in sides.items()}
        for _ in range(args.rounds)
    ]

    print("| Environment | Steps a second (range) | Times pursuit | Target |\n|---|---|---|---|")
    peer, missed = median(r["`pursuit_v6`"][0] for r in rounds), False
    for name, (_, target) in sides.items():
        rates, episodes, changed = zip(*(r[name] for r in rounds), strict=True)
        if not (any(episodes) and any(changed)):
            raise SystemExit(f"{name} did not advance: no episode ended, or no observation changed")
        rate = median(rates)
        missed |= rate / peer < target
        spread = f"{min(rates):,.0f} to {max(rates):,.0f}"
        print(f"| {name} | {rate:,.0f} ({spread}) | {rate / peer:,.0f} | {target:,} |")
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
