"""A trained team, and playing it."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorEnv

from ptmc_agents.nets.agent import AgentNet, Shape
from ptmc_agents.registry import algorithm
from ptmc_agents.settings import ENGINE_ENVS, LearnerSettings, NetworkSettings
from ptmc_agents.trainers.acting import Stepper
from ptmc_agents.trainers.learner import Learner
from ptmc_envs import InputError, TaskSpec, schema

MAX_PARALLEL_EPISODES = 256


class Policy:
    """Acts as in evaluation: PPO policies sample, Q-learning ones are greedy. `ptmc_agents.load` makes one.

    Call `reset` when an episode begins, then `act` at each step.
    """

    def __init__(self, algo: str, net: AgentNet, shape: Shape, settings: LearnerSettings, seed: int) -> None:
        self.algo, self._net, self._shape = algo, net, shape
        self._settings, self._exploit = dataclasses.asdict(settings), algorithm(algo).exploit
        self.reset(seed)

    def reset(self, seed: int | None = None) -> None:
        """Forget the episode so far. A seed also restarts the random choices."""
        self._stepper: Stepper | None = None
        if seed is not None:
            self._rng = np.random.default_rng(seed)

    def act(self, obs: np.ndarray, action_mask: np.ndarray) -> np.ndarray:
        """Actions [N] for observations [N, obs_dim] and masks [N, A]. All three may have a batch axis."""
        obs, available = np.asarray(obs, np.float32, order="C"), np.asarray(action_mask, bool)
        agents = obs.shape[:-1]
        wanted = (*agents, self._shape.obs_dim), (*agents, len(self._shape.actions))
        if obs.ndim not in (2, 3) or (obs.shape, available.shape) != wanted:
            raise InputError(
                f"this policy takes observations [N, {wanted[0][-1]}] and masks [N, {wanted[1][-1]}], "
                f"not {list(obs.shape)} and {list(available.shape)}"
            )
        if self._net.per_agent and agents[-1] != self._shape.n_agents:
            raise InputError(f"this policy plays {self._shape.n_agents} agents, not {agents[-1]}")
        obs = obs.reshape(-1, *obs.shape[-2:])
        first = np.full(len(obs), self._stepper is None)
        if self._stepper is None:
            self._stepper = Stepper(self._net, *obs.shape[:2])
            self._previous = np.zeros(obs.shape[:2], np.int64)
        elif self._previous.shape != obs.shape[:2]:
            raise InputError("the number of agents or environments changed; call reset() first")
        available = available.reshape(*obs.shape[:2], -1)
        turn = self._stepper({"obs": obs, "previous": self._previous, "first": first, "available": available})
        with torch.no_grad():
            self._previous = self._exploit(turn, self._rng)
        return self._previous.reshape(agents).copy()


def live_policy(algo: str, learner: Learner, seed: int) -> Policy:
    """A policy that shares the learner's actor."""
    return Policy(algo, learner.actor, learner.shape, learner.settings, seed)


def to_tree(policy: Policy) -> dict[str, Any]:
    weights = policy._net.state_dict()
    return {
        "algo": policy.algo,
        "shape": policy._shape._asdict(),
        "settings": policy._settings,
        "weights": weights,
    }


def from_tree(tree: Mapping[str, Any]) -> Policy:
    kind = algorithm(tree["algo"])
    shape, settings = Shape(**tree["shape"]), schema.build(kind.settings_type, tree["settings"], "setting")
    with torch.random.fork_rng(devices=[]):
        net = kind.make_actor(shape, settings)
    net.load_state_dict(tree["weights"])
    return Policy(tree["algo"], net, shape, settings, 0)


def network_of(policy: Policy) -> AgentNet:
    return policy._net


def mismatch(policy: Policy, task: TaskSpec, settings: Mapping[str, Any]) -> str | None:
    """Why the policy's weights do not fit `task`, or a network with `settings`, if they do not."""
    if reason := policy._shape.mismatch(Shape.of(task), policy._net.per_agent):
        return reason
    for name in (f.name for f in dataclasses.fields(NetworkSettings)):
        value = policy._settings[name]
        if settings.get(name, value) != value:
            return f"its '{name}' is {value!r} and the run's {settings[name]!r}"
    return None


def play(
    act: Callable[[np.ndarray, np.ndarray], np.ndarray], envs: VectorEnv, seed: int | None
) -> Iterator[tuple[np.ndarray, np.ndarray, dict[str, Any]]]:
    """One episode in each environment. Yields which are still in it, their rewards and the info."""
    obs, info = envs.reset(seed=seed)
    running = np.ones(envs.num_envs, bool)
    while running.any():
        obs, reward, terminated, truncated, info = envs.step(act(obs, info["action_mask"]))
        yield running, reward, info
        running = running & ~(terminated | truncated)


def score(
    policy: Policy, make_envs: Callable[[int], VectorEnv], episodes: int, seed: int
) -> dict[str, float]:
    """The mean task return and the win rate. Episode i starts from seed + i."""
    total = wins = 0.0
    for start in range(0, episodes, MAX_PARALLEL_EPISODES):
        envs: Any = make_envs(min(episodes - start, MAX_PARALLEL_EPISODES))
        if envs.unwrapped.task.engine:  # none has started yet
            few = make_envs(min(episodes, policy._settings["num_envs"], ENGINE_ENVS))
            with contextlib.closing(few):
                return _score_on_engine(policy, few, episodes, seed)
        policy.reset(seed + start)
        for running, reward, info in play(policy.act, envs, seed + start):
            total += info.get("task_reward", reward)[running].sum()
            wins += info["battle_won"][running].sum()
        envs.close()
    return {"return": float(total / episodes), "win_rate": float(wins / episodes)}


def _score_on_engine(policy: Policy, envs: VectorEnv, episodes: int, seed: int) -> dict[str, float]:
    """A few environments play in rounds. An episode that a crash cuts short gives way to the next seed."""
    results: list[np.ndarray] = []
    while len(results) < episodes:
        policy.reset(seed)
        sums, failed = np.zeros((envs.num_envs, 2)), np.zeros(envs.num_envs, bool)
        for running, reward, info in play(policy.act, envs, seed):
            sums[running] += np.column_stack([info.get("task_reward", reward), info["battle_won"]])[running]
            failed |= running & info["engine_failed"]
        results += list(sums[~failed])
        seed += envs.num_envs
    return dict(zip(("return", "win_rate"), np.mean(results[:episodes], axis=0).tolist(), strict=True))
