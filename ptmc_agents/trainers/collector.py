"""Playing a learner's exploring policy in a vector environment."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorEnv

from ptmc_agents.trainers.acting import Decision, Stepper
from ptmc_agents.trainers.component import Column
from ptmc_agents.trainers.learner import Learner
from ptmc_agents.trainers.rollout import ATTRIBUTES, Rollout
from ptmc_envs import InputError

ACTOR = "actor"
SEEN = ("obs", "state", "available", "alive", "first", "previous", "latent")


class Collector:
    """Fills rollouts. The environments reset on the step after their last, which is not valid or counted.

    Args:
        learner: Chooses the actions, together with its components.
        envs: The environments. The collector resets them.
        seed: The seed of that reset.
        own_rewards: The key in `info` of each agent's own reward [B, N], to use in place of the team's.
    """

    def __init__(self, learner: Learner, envs: VectorEnv, seed: int, own_rewards: str | None = None) -> None:
        self.learner = learner
        self.envs = envs
        self._seed = seed
        self._own_rewards = own_rewards
        teams = (envs.num_envs, learner.task.n_agents)
        self._steppers = {ACTOR: Stepper(learner.actor, teams, learner.device, learner.obs_scale)}
        self._columns: dict[str, Column] = {}
        self._network_names: list[list[str]] = []  # of each component
        for component in learner.components:
            networks = component.networks()
            _require_new("network", networks, self._steppers)
            for name, network in networks.items():
                self._steppers[name] = Stepper(network.to(learner.device), teams, learner.device)
            self._network_names.append(list(networks))
            _require_new("column", component.columns(), [*ATTRIBUTES, "bits", "floats", *self._columns])
            self._columns |= component.columns()
        self._begin(seed)
        learner.observe_inputs(*(torch.from_numpy(self._now[name]) for name in ("obs", "state", "alive")))

    def collect(self, budget: int) -> tuple[Rollout, dict[str, float]]:
        """Play one rollout.

        Args:
            budget: The most valid steps that it may hold.

        Returns:
            The rollout, and as a metric the mean return of the episodes that ended in it, if any did.
        """
        rows = self._blank_rows()
        last_row = len(rows["valid"]) - 1
        returns: list[float] = []
        for t in range(last_row + 1):
            for name in SEEN:
                rows[name][t] = self._now[name]
            rows["memory"][t] = self._steppers[ACTOR].memory.cpu().numpy()
            if t < last_row and budget > 0:
                budget -= self._step({name: array[t] for name, array in rows.items()}, budget)
                returns += self._now["return"][self._now["ended"]].tolist()
        metrics = {"train/return": float(np.mean(returns))} if returns else {}
        return Rollout.from_arrays(rows), metrics

    def save_state(self) -> dict[str, Any]:
        """Return the state of the learner, its components and, where they can be stored, the episodes."""
        components = enumerate(self.learner.components)
        state: dict[str, Any] = {
            "learner": self.learner.save_state(),
            "components": {str(index): component.save_state() for index, component in components},
        }
        if self.learner.task.snapshots:
            state["envs"] = self.envs.unwrapped.snapshot()  # type: ignore[attr-defined]
            state["now"] = self._now
            state["memory"] = {name: stepper.memory for name, stepper in self._steppers.items()}
        return state

    def load_state(self, state: dict[str, Any]) -> None:
        """Go on from a checkpoint.

        Args:
            state: What `save_state` returned.
        """
        learner = self.learner
        learner.load_state(state["learner"])
        for index, component_state in state["components"].items():
            learner.components[int(index)].load_state(component_state)
        if not learner.task.snapshots:
            warnings.warn(
                "this environment cannot be stored, so the run goes on with fresh episodes, and its "
                "metrics will differ from an uninterrupted run's",
                stacklevel=2,
            )
            self._begin(self._seed + learner.steps)
            return
        self.envs.unwrapped.restore(state["envs"])  # type: ignore[attr-defined]
        self._now = state["now"]
        for name, stepper in self._steppers.items():
            stepper.memory = state["memory"][name].to(learner.device)

    def _begin(self, seed: int) -> None:
        num_envs = self.envs.num_envs
        obs, info = self.envs.reset(seed=seed)
        self._now = _seen(obs, info) | {
            "first": np.ones(num_envs, bool),
            "ended": np.zeros(num_envs, bool),
            "previous": np.zeros((num_envs, self.learner.task.n_agents), np.int64),
            "return": np.zeros(num_envs),
            "latent": np.zeros((num_envs, self.learner.actor.latent_size), np.float32),
        }
        self.learner.notice(self._now)

    @torch.no_grad()
    def _decide(self, row: dict[str, np.ndarray]) -> tuple[Decision, np.ndarray]:
        """Return this step's decision, and the actions that the learner and its components settle on."""
        decision = self._steppers[ACTOR].step(self._now)
        decision.opponent_actions = self._now["opponent"]
        decision.unscaled_obs = self._now["obs"]
        decision.columns = {name: row[name] for name in self._columns}
        for component, names in zip(self.learner.components, self._network_names, strict=True):
            if component.active:
                decision.beside |= {name: self._steppers[name].step(self._now).scores for name in names}
                component.act(decision)
        actions = self.learner.explore(decision)
        if decision.imposed is not None:
            row["overruled"][:] = decision.imposed >= 0
            actions = np.where(row["overruled"], decision.imposed, actions)
        return decision, actions

    def _step(self, row: dict[str, np.ndarray], budget: int) -> int:
        """Act once and fill in `row`. Returns how many steps count."""
        before = self._now
        decision, actions = self._decide(row)
        obs, reward, terminated, truncated, info = self.envs.step(self.learner.shape.playable(actions))

        running = ~before["ended"]
        row["valid"][:] = running & (running.cumsum() <= budget)
        row["scores"][:] = decision.scores
        row["actions"][:] = actions
        row["terminated"][:] = terminated
        row["reward"][:] = self._reward_to_learn(reward, info)
        self._now = _seen(obs, info) | {
            "first": before["ended"],
            "ended": terminated | truncated,
            "previous": self.learner.shape.remembered(actions),
            "return": before["return"] * running + reward,
            "latent": before["latent"],
        }
        self.learner.notice(self._now)
        for component in self.learner.components:
            component.after_step(decision, actions, row["valid"], info)
        counted = int(row["valid"].sum())
        self.learner.steps += counted
        return counted

    def _reward_to_learn(self, team_reward: np.ndarray, info: dict[str, Any]) -> np.ndarray:
        """Return the team's reward [B, 1], or each agent's own [B, N]."""
        if self._own_rewards:
            return info[self._own_rewards]
        if not self.learner.settings.own_rewards:
            return team_reward[:, None]
        if "tacit_reward" in info:
            return info["tacit_reward"]
        shaping_bonus = team_reward - info.get("task_reward", team_reward)
        return info["agent_reward"] + shaping_bonus[:, None]

    def _blank_rows(self) -> dict[str, np.ndarray]:
        now = self._now
        num_envs, n_agents, n_actions = now["available"].shape
        length = self.learner.settings.rollout_steps + 1
        teams = (length, num_envs)
        agents = (*teams, n_agents)
        pays_each = self._own_rewards or self.learner.settings.own_rewards
        rows = {name: np.empty((length, *now[name].shape), now[name].dtype) for name in SEEN}
        rows |= {
            "memory": np.empty((*agents, self.learner.actor.memory_size), np.float32),
            "scores": np.zeros((*agents, n_actions), np.float32),
            "actions": np.zeros(agents, np.int64),
            "reward": np.zeros((*teams, n_agents if pays_each else 1), np.float32),
            "terminated": np.zeros(teams, bool),
            "valid": np.zeros(teams, bool),
            "overruled": np.zeros(agents, bool),
        }
        if self.learner.shape.continuous:
            rows["scores"] = np.zeros((*agents, 2 * n_actions), np.float32)
            rows["actions"] = np.zeros((*agents, n_actions), np.float32)
        for name, column in self._columns.items():
            rows[name] = np.zeros((*agents, *column.shape), column.dtype)
        return rows


def _seen(obs: np.ndarray, info: dict[str, Any]) -> dict[str, np.ndarray]:
    return {
        "obs": obs,
        "state": info["state"],
        "available": info["action_mask"].astype(bool),
        "alive": info["alive"],
        "opponent": info["opponent_actions"],
    }


def _require_new(kind: str, names: Iterable[str], taken: Iterable[str]) -> None:
    if clashes := set(names) & set(taken):
        raise InputError(f"a component's {kind} cannot be called {min(clashes)!r}: that name is taken")
