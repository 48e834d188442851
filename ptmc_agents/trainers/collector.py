"""Playing a learner's exploring policy in a vector environment."""

import warnings
from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorEnv

from ptmc_agents.trainers.acting import Stepper
from ptmc_agents.trainers.learner import Learner
from ptmc_agents.trainers.rollout import Rollout

SEEN = ("obs", "state", "available", "alive", "first", "previous", "latent")


class Collector:
    """The environments reset on the step after their last, which is not valid and is not counted."""

    def __init__(self, learner: Learner, envs: VectorEnv, seed: int, own_rewards: bool = False) -> None:
        self.learner, self.envs, self.own_rewards = learner, envs, own_rewards
        shape = envs.num_envs, learner.task.n_agents
        self.steppers = {"actor": Stepper(learner.actor, *shape)}
        if learner.teacher is not None:
            self.steppers |= {role: Stepper(net, *shape) for role, net in learner.teacher.nets.items()}
        self.seed = seed
        self._begin(seed)

    def _begin(self, seed: int) -> None:
        envs, learner = self.envs, self.learner
        self.now = _seen(*envs.reset(seed=seed)) | {
            "first": np.ones(envs.num_envs, bool),
            "ended": np.zeros(envs.num_envs, bool),
            "previous": np.zeros((envs.num_envs, learner.task.n_agents), np.int64),
            "return": np.zeros(envs.num_envs),
            "latent": np.zeros((envs.num_envs, learner.actor.latent_size), np.float32),
        }
        learner.notice(self.now)

    def collect(self, budget: int) -> tuple[Rollout, dict[str, float]]:
        """One rollout of at most `budget` valid steps, and the mean return of the episodes that ended."""
        rows, returns = self._blank(), []
        for t in range(len(rows["valid"])):
            for name in SEEN:
                rows[name][t] = self.now[name]
            rows["memory"][t] = self.steppers["actor"].memory.cpu().numpy()
            if t < len(rows["valid"]) - 1 and budget > 0:
                budget -= self._step({name: array[t] for name, array in rows.items()}, budget)
                returns += self.now["return"][self.now["ended"]].tolist()
        rollout = Rollout(**{name: torch.from_numpy(array) for name, array in rows.items()})
        return rollout, {"train/return": float(np.mean(returns))} if returns else {}

    def _step(self, row: dict[str, np.ndarray], budget: int) -> int:
        """Act once and fill in `row`. Returns how many steps count."""
        now, learner = self.now, self.learner
        turn, teacher = self.steppers["actor"](now), learner.teacher
        support = now["available"] & ~now["opponent"]
        if "constraint" in self.steppers:
            row["teacher"][:], row["support"][:] = self.steppers["constraint"](now).scores, support
        if teacher is not None and "tutor" in self.steppers and learner.steps < teacher.settings.tutor_steps:
            advice = teacher.advice(self.steppers["tutor"](now).scores, support)
            if teacher.guides:
                turn.guide = advice
            if teacher.settings.imitation:
                row["teacher"][:] = advice
        with torch.no_grad():
            actions = learner.explore(turn)
        obs, reward, terminated, truncated, info = self.envs.step(actions)

        running = ~now["ended"]
        row["valid"][:] = running & (running.cumsum() <= budget)
        row["scores"][:], row["actions"][:], row["terminated"][:] = turn.scores, actions, terminated
        row["reward"][:] = info["tacit_reward"] if self.own_rewards else reward[:, None]
        self.now = _seen(obs, info) | {
            "first": now["ended"],
            "ended": terminated | truncated,
            "previous": actions,
            "return": now["return"] * running + reward,
            "latent": now["latent"],
        }
        learner.notice(self.now)
        counted = int(row["valid"].sum())
        learner.steps += counted
        return counted

    def _blank(self) -> dict[str, np.ndarray]:
        length = self.learner.settings.rollout_steps + 1
        b, n, a = self.now["available"].shape
        teacher = self.learner.teacher
        constrained = a if "constraint" in self.steppers else 0
        taught = a if teacher is not None and teacher.settings.imitation else constrained
        return {name: np.empty((length, *self.now[name].shape), self.now[name].dtype) for name in SEEN} | {
            "memory": np.empty((length, b, n, self.learner.actor.memory_size), np.float32),
            "scores": np.zeros((length, b, n, a), np.float32),
            "actions": np.zeros((length, b, n), np.int64),
            "reward": np.zeros((length, b, n if self.own_rewards else 1), np.float32),
            "terminated": np.zeros((length, b), bool),
            "valid": np.zeros((length, b), bool),
            "teacher": np.zeros((length, b, n, taught), np.float32),
            "support": np.zeros((length, b, n, constrained), bool),
        }

    def save_state(self) -> dict[str, Any]:
        if not self.learner.task.snapshots:
            return {"learner": self.learner.save_state()}
        return {
            "learner": self.learner.save_state(),
            "envs": self.envs.unwrapped.snapshot(),  # type: ignore[attr-defined]
            "now": self.now,
            "memory": {role: stepper.memory for role, stepper in self.steppers.items()},
        }

    def load_state(self, state: dict[str, Any]) -> None:
        self.learner.load_state(state["learner"])
        if not self.learner.task.snapshots:
            warnings.warn(
                "this environment cannot be stored, so the run goes on with fresh episodes, and its "
                "metrics will differ from an uninterrupted run's",
                stacklevel=2,
            )
            self._begin(self.seed + self.learner.steps)
            return
        self.envs.unwrapped.restore(state["envs"])  # type: ignore[attr-defined]
        self.now = state["now"]
        for role, stepper in self.steppers.items():
            stepper.memory = state["memory"][role].to(self.learner.device)


def _seen(obs: np.ndarray, info: dict[str, Any]) -> dict[str, np.ndarray]:
    return {
        "obs": obs,
        "state": info["state"],
        "available": info["action_mask"].astype(bool),
        "alive": info["alive"],
        "opponent": info["opponent_actions"],
    }
