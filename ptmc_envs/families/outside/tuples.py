"""A Gymnasium task with a tuple of agents, as EPyMARL's users write them, behind PettingZoo's interface."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv
from typing_extensions import override

from ptmc_envs.families.outside import boards
from ptmc_envs.families.outside.spaces import MASK
from ptmc_envs.schema import InputError

_STATE_METHODS = ("state", "get_state")
_MASK_METHODS = ("action_masks", "get_avail_actions")


class TupleTeam(ParallelEnv):
    """Names the members of the tuple `agent_0`, `agent_1` and so on.

    An agent is out of the episode while its own `terminated` or `truncated` is true, and is sent its first
    action meanwhile.

    Args:
        env: A Gymnasium environment whose observation and action spaces hold one space for each agent.

    Attributes:
        reward_is_shared: Whether the last step paid one number, which is then the team's reward as it is.
    """

    def __init__(self, env: gymnasium.Env) -> None:
        observation_spaces = _members("observation_space", env)
        action_spaces = _members("action_space", env)
        if len(observation_spaces) != len(action_spaces):
            raise InputError(
                f"its observation_space has {len(observation_spaces)} agents "
                f"and its action_space {len(action_spaces)}"
            )
        self.env = env
        self.metadata = env.metadata
        self.possible_agents = [f"agent_{index}" for index in range(len(action_spaces))]
        self.agents: list[str] = []
        self.observation_spaces = dict(zip(self.possible_agents, observation_spaces, strict=True))
        self.action_spaces = dict(zip(self.possible_agents, action_spaces, strict=True))
        self.state_space = _attribute(env, "state_space")
        self.structure = _attribute(env, "structure")
        self.reward_is_shared = False
        self._state_method = _first_method(env, _STATE_METHODS)
        self._mask_method = _first_method(env, _MASK_METHODS)

    @override
    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    @override
    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    @override
    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        result = self.env.reset(seed=seed)
        if not isinstance(result, tuple) or len(result) != 2 or not _is_info(result[1]):
            raise InputError("its reset() must return (observations, info), as in Gymnasium's current API")
        self.agents = list(self.possible_agents)
        return self._by_agent("observations", result[0]), self._infos(result[1])

    @override
    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        result = self.env.step(tuple(actions[agent] for agent in self.possible_agents))
        if len(result) != 5:
            raise InputError(
                "its step() must return (observations, rewards, terminated, truncated, info), "
                "as in Gymnasium's current API"
            )
        obs, reward, terminated, truncated, info = result
        self.reward_is_shared = not _is_sequence(reward)
        terminations = self._spread("terminated flags", terminated)
        truncations = self._spread("truncated flags", truncated)
        self.agents = [
            agent for agent in self.possible_agents if not (terminations[agent] or truncations[agent])
        ]
        rewards = self._spread("rewards", reward)
        return self._by_agent("observations", obs), rewards, terminations, truncations, self._infos(info)

    def _by_agent(self, what: str, values: Any) -> dict[str, Any]:
        count = len(self.possible_agents)
        if not _is_sequence(values) or len(values) != count:
            found = len(values) if _is_sequence(values) else f"a {type(values).__name__}"
            raise InputError(f"it must give a sequence of {count} {what}, one for each agent, not {found}")
        return dict(zip(self.possible_agents, values, strict=True))

    def _spread(self, what: str, values: Any) -> dict[str, Any]:
        """A value for each agent, from a sequence of them or from one that all share."""
        if _is_sequence(values) or isinstance(values, Mapping):
            return self._by_agent(what, values)
        return dict.fromkeys(self.possible_agents, values)

    def _infos(self, info: Any) -> dict[str, Any]:
        """Each agent's info, in which the mask is its own."""
        shared = isinstance(info, Mapping)
        infos = dict.fromkeys(self.possible_agents, info) if shared else self._by_agent("infos", info)
        if shared and info.get(MASK) is not None:
            masks = info[MASK]
        elif self._mask_method:
            masks = self.env.get_wrapper_attr(self._mask_method)()
        else:
            return infos
        rows = self._by_agent(f"{MASK} rows", self._mask_rows(masks))
        return {agent: {**infos[agent], MASK: row} for agent, row in rows.items()}

    def _mask_rows(self, masks: Any) -> Any:
        """`masks`, cut into rows if they lie end to end, as Stable-Baselines3 wants them."""
        if not _is_sequence(masks) or len(masks) == 0 or _is_sequence(masks[0]):
            return masks
        ends = np.cumsum([spaces.flatdim(space) for space in self.action_spaces.values()])
        return np.split(np.asarray(masks), ends[:-1])

    @override
    def state(self) -> np.ndarray:
        if not self._state_method:
            raise NotImplementedError
        return self.env.get_wrapper_attr(self._state_method)()

    @override
    def render(self) -> Any:
        game = self.env.unwrapped
        if (draw := boards.drawer_for(game)) is not None:
            return draw(game)
        if "mode" in inspect.signature(game.render).parameters:  # as before Gymnasium, when each call chose
            return game.render(mode=game.render_mode or "rgb_array")  # type: ignore[call-arg]
        return self.env.render()

    @override
    def close(self) -> None:
        self.env.close()


def _members(name: str, env: gymnasium.Env) -> Sequence[spaces.Space]:
    """The space of each agent, from a Tuple or a plain list of spaces."""
    space = getattr(env, name, None)
    if isinstance(space, spaces.Tuple | list | tuple) and len(space) > 0:
        return list(space)
    raise InputError(
        f"its {name} is {space}; a Gymnasium task needs a Tuple with one space for each agent, "
        "and one whose agents have names is a pettingzoo.ParallelEnv"
    )


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _is_info(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(item, Mapping) for item in value)
    return isinstance(value, Mapping)


def _attribute(env: gymnasium.Env, name: str) -> Any:
    """An attribute of the environment or of any wrapper around it, or None."""
    return env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else None


def _first_method(env: gymnasium.Env, names: Sequence[str]) -> str:
    """The first of these that is a method with no required argument, or an empty string."""
    for name in names:
        method = _attribute(env, name)
        if inspect.ismethod(method):
            parameters = inspect.signature(method).parameters.values()
            if all(parameter.default is not parameter.empty for parameter in parameters):
                return name
    return ""
