"""One outside environment's episode: who is in it, what it pays, how it ends and whether it is won."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from pettingzoo import ParallelEnv

from ptmc_envs.families.outside.spaces import Team
from ptmc_envs.schema import InputError

_SEEDS = 2**31  # many environments hand their seed to a generator that takes no more
_WIN_FLAGS = ("battle_won", "is_success")


class Sight(NamedTuple):
    """What an environment shows after a reset or a step.

    Attributes:
        present: The agents that are in the episode. At its end, those whose final observation counts.
        obs: The observations, by agent.
        infos: The infos, by agent.
        terminated: Whether the episode came to a true end.
        truncated: Whether the environment's own time limit cut it off.
    """

    present: list[Any]
    obs: Mapping
    infos: Mapping
    terminated: bool = False
    truncated: bool = False


class _Actions(dict):
    """The actions of the agents that are present. An environment that asks for another's gets its first."""

    def __init__(self, team: Team) -> None:
        super().__init__()
        self._team = team

    def __missing__(self, agent: Any) -> Any:
        return self._team.members[agent].action()


class Episode:
    """Plays one environment, episode after episode.

    Args:
        env: The environment.
        team: Its agents' spaces.

    Attributes:
        steps: The number of steps in this episode so far.
        succeeded: Whether any info of this episode has reported success.
        has_win_flag: Whether any info of any episode has held a win flag, up or not.
    """

    def __init__(self, env: ParallelEnv, team: Team) -> None:
        self.env = env
        self.steps = 0
        self.succeeded = False
        self.has_win_flag = False
        self._team = team
        self._next_seed: int | None = None
        self._observed: set[Any] = set()  # the agents that had an observation before this step

    def seed(self, seed: int | None) -> None:
        """Choose the seed of the next reset. Later resets continue from it.

        Args:
            seed: None draws a fresh one, because copies of an object all hold the same generator.
        """
        self._next_seed = secrets.randbelow(_SEEDS) if seed is None else seed % _SEEDS

    def reset(self) -> Sight:
        """Start an episode."""
        result = self.env.reset(seed=self._next_seed)
        if not isinstance(result, tuple) or len(result) != 2:
            raise InputError("its reset() must return (observations, infos), as in PettingZoo's current API")
        if not getattr(self.env, "agents", None):
            raise InputError("it has no agents after reset(); list them in its `agents`")
        self._next_seed = None
        self.steps = 0
        self.succeeded = False
        self._observed = set(result[0])
        return Sight(list(self.env.agents), *result)

    def step(self, present: Sequence[Any], actions: Sequence[Any]) -> tuple[Sight, list[float]]:
        """Play one step.

        Args:
            present: The agents that act.
            actions: Every agent's action, numbered from 0, [N]; or continuous ones, [N, A].

        Returns:
            What the environment shows next, and every agent's own reward, [N].
        """
        sent = _Actions(self._team)
        for agent, member in self._team.members.items():
            if agent in present:
                sent[agent] = member.action(actions[member.index])
        result = self.env.step(sent)
        if len(result) != 5:
            raise InputError(
                "its step() must return (observations, rewards, terminations, truncations, infos), "
                "as in PettingZoo's current API"
            )
        obs, rewards, terminations, truncations, infos = result
        self.steps += 1
        if not self.succeeded:
            flags = _win_flags(infos)
            self.has_win_flag = self.has_win_flag or bool(flags)
            self.succeeded = any(flags)
        paid = [_as_reward(agent, rewards.get(agent, 0.0)) for agent in self._team.members]
        staying = [
            agent for agent in self.env.agents if not (terminations.get(agent) or truncations.get(agent))
        ]
        if staying:
            self._observed = set(obs)
            return Sight(staying, obs, infos), paid
        # Those whom time ran out on are still alive in the final observation, which is bootstrapped from.
        newcomers = [agent for agent in obs if agent in self._team.members and agent not in self._observed]
        cut_off = [
            agent
            for agent in (*present, *newcomers)
            if truncations.get(agent) and not terminations.get(agent)
        ]
        if cut_off:
            return Sight(cut_off, obs, infos, truncated=True), paid
        return Sight([agent for agent in present if agent in obs], obs, infos, terminated=True), paid


def _as_reward(agent: Any, reward: Any) -> float:
    if isinstance(reward, float | int):
        return reward
    try:
        return float(np.asarray(reward).item())
    except (TypeError, ValueError):
        raise InputError(f"{agent}'s reward must be one number, not {reward!r}") from None


def _win_flags(infos: Mapping) -> list[bool]:
    """Whether each win flag is up, of those in the agents' infos and beside them."""
    tables = [info for info in (infos, *infos.values()) if isinstance(info, dict | Mapping)]
    return [_is_up(name, info[name]) for info in tables for name in _WIN_FLAGS if name in info]


def _is_up(name: str, flag: Any) -> bool:
    """Whether a flag is true, or any of a list, an array or a dict of them. None and NaN are not."""
    if isinstance(flag, bool):
        return flag
    values = list(flag.values()) if isinstance(flag, Mapping) else flag
    try:
        return bool((np.asarray(values, float) > 0).any())
    except (TypeError, ValueError):
        raise InputError(f"its '{name}' must be true or false, not {flag!r}") from None
