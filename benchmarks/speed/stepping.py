"""Jobs that step our environments and the PettingZoo peers, with random actions and resets."""

import tracemalloc

import gymnasium
import numpy as np
import pettingzoo
from numba import njit

from benchmarks.speed.worker import Tick
from ptmc_envs.task.rng import below, new_stream

WARM_UP_STEPS = 48  # so that episodes are spread over their phases before timing starts


@njit(cache=True, _nrt=False)
def _draw(mask: np.ndarray, stream: np.ndarray, actions: np.ndarray) -> None:
    """A uniform available action for each row. It is compiled, as it is in SMAX's loop."""
    for row in range(len(mask)):
        available = 0
        for action in range(mask.shape[1]):
            available += mask[row, action]
        chosen = below(stream, available)
        passed = actions[row] = 0
        for action in range(mask.shape[1]):
            passed += mask[row, action]
            actions[row] += passed <= chosen


def single(env_id: str) -> Tick:
    """One of our environments, through `gymnasium.make`.

    Args:
        env_id: A registered id.
    """
    env = gymnasium.make(env_id)
    stream = new_stream(0)
    _, info = env.reset(seed=0)
    actions = env.action_space.sample()

    def tick() -> tuple[int, int, np.ndarray]:
        nonlocal info
        _draw(info["action_mask"], stream, actions)
        obs, _, terminated, truncated, info = env.step(actions)
        if ended := terminated or truncated:
            info = env.reset()[1]
        return 1, ended, obs

    return tick


def vector(env_id: str, num_envs: int, keywords: dict | None = None) -> Tick:
    """A batch of environments, stepped in one call.

    Args:
        env_id: A registered id.
        num_envs: The size of the batch.
        keywords: For the environment.
    """
    envs = gymnasium.make_vec(env_id, num_envs, **keywords or {})
    stream = new_stream(0)
    mask = envs.reset(seed=0)[1]["action_mask"]
    actions = envs.action_space.sample()
    resetting = 0

    def tick() -> tuple[int, int, np.ndarray]:
        nonlocal mask, resetting
        _draw(mask.reshape(actions.size, -1), stream, actions.reshape(-1))
        obs, _, terminated, truncated, info = envs.step(actions)
        mask = info["action_mask"]
        taken = num_envs - resetting  # a reset is not a step
        resetting = int(np.count_nonzero(terminated | truncated))
        return taken, resetting, obs[:16]

    for _ in range(WARM_UP_STEPS):
        tick()
    return tick


def megabytes(env_id: str, num_envs: int, keywords: dict) -> float:
    """The most that making and stepping the batch allocates. Its kernels must be loaded already.

    Args:
        env_id: A registered id.
        num_envs: The size of the batch.
        keywords: For the environment.
    """
    tracemalloc.start()
    vector(env_id, num_envs, keywords)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def pursuit() -> Tick:
    """PettingZoo's pursuit, with the grid, teams and view of our 10v5."""
    size = {"x_size": 25, "y_size": 25, "n_pursuers": 10, "n_evaders": 5, "obs_range": 7}
    return _parallel(pettingzoo.make("parallel", "sisl/pursuit-v6", max_cycles=200, **size))


def simple_tag() -> Tick:
    """MPE's simple_tag, with 10 against 5."""
    from mpe2 import simple_tag_v4

    return _parallel(simple_tag_v4.parallel_env(num_good=5, num_adversaries=10, max_cycles=200))


def _parallel(env: pettingzoo.ParallelEnv) -> Tick:
    rng = np.random.default_rng(0)
    env.reset(seed=0)

    def tick() -> tuple[int, int, np.ndarray]:
        obs = env.step(dict(zip(env.agents, rng.integers(5, size=len(env.agents)), strict=True)))[0]
        if ended := not env.agents:
            env.reset()
        return 1, ended, obs[env.possible_agents[0]]

    return tick
