"""The SMAC view: the methods of `StarCraft2Env`, which the PyMARL family calls."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from typing_extensions import override

from ptmc_envs import schema
from ptmc_envs.schema import InputError
from ptmc_envs.structure import Arrangement, Structure
from ptmc_envs.views.base import RENDER_MODES, SingleView


class SmacEnv(SingleView):
    """`step` returns reward, done and info. Observations, masks and the state are asked for afterwards.

    Args:
        seed: The seed of the first reset.
        continuing_episode: Whether a time-out sets `info["episode_limit"]`.
        render_mode: None, "rgb_array", "ansi" or "human".
        **kwargs: The keywords of `Batch`, which select the task.
    """

    def __init__(
        self,
        seed: int | None = None,
        continuing_episode: bool = True,
        render_mode: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(render_mode, **kwargs)
        self._batch.require_discrete("SMAC")
        self.continuing_episode = schema.check("continuing_episode", continuing_episode, bool)
        self.n_actions = self.task.n_actions
        structure = self.task.structure if self.task.family == "combat" else None
        self._structure = structure or Structure()
        enemies = self._structure.state.side("opponent")
        # The state entries that are 0 once an enemy is dead.
        self._enemy_presence = [entry for units in enemies for entry in units.entries(units.present)[:, 0]]
        self.battles_game = self.battles_won = self.timeouts = self.force_restarts = 0
        self._seed: int | None = None
        self._next_seed: int | None = None
        self.seed(seed)

    def seed(self, seed: int | None = None) -> int | None:
        """The last seed that was given.

        Args:
            seed: A new seed, whose stream starts at the next `reset`.
        """
        if seed is not None:
            self._seed = self._next_seed = schema.check("seed", seed, int)
        return self._seed

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        """Start an episode, and return the observations and the state.

        Args:
            seed: The seed, or None to continue the random stream.
            options: Placements, as the task's page describes.
        """
        self.seed(seed)
        self._obs, self._info = self._reset(self._next_seed, options)
        self._next_seed = None
        self._task_return = 0.0
        return self.get_obs(), self.get_state()

    def step(self, actions: Any) -> tuple[Any, ...]:
        """Play one step, and return the team's reward, whether the episode is over, and an info.

        Args:
            actions: An action for each agent, [N].
        """
        if isinstance(actions, Iterable):  # trainers send arrays, tensors on any device and columns
            actions = [action.item() if hasattr(action, "item") else action for action in actions]
        self._obs, reward, terminated, truncated, self._info = self._step(actions)
        won = self._info["battle_won"]
        done = terminated or truncated
        self.battles_game += done
        self.battles_won += done and won
        failed = self._info.get("engine_failed", False)
        self.timeouts += truncated and not failed
        self.force_restarts += failed

        # PyMARL averages the last step's info over episodes, so every entry is a number about the episode.
        info = {
            "battle_won": won,
            "episode_limit": truncated and self.continuing_episode,
            "dead_allies": self.n_agents - int(self._info["alive"].sum()),
            "unavailable_actions": self._info["unavailable_actions"],
        }
        if self._enemy_presence:
            info["dead_enemies"] = int((self._info["state"][self._enemy_presence] == 0).sum())
        if "member" in self._info:  # the rows that pad a mixture's teams are not units that fell
            info |= {name: int(tally) for name, tally in self.counts().items()}
        if "task_reward" in self._info:
            self._task_return += self._info["task_reward"]
            info["task_return"] = self._task_return
        return reward, done, info

    def get_obs(self) -> list[np.ndarray]:
        """Each agent's observation."""
        self._batch.require_started()
        return list(self._obs.copy())

    def get_obs_agent(self, agent_id: int) -> np.ndarray:
        """One agent's observation, [obs_dim].

        Args:
            agent_id: The agent's index.
        """
        self._batch.require_started()
        return self._obs[self._agent(agent_id)].copy()

    def get_state(self) -> np.ndarray:
        """The global state, [state_dim]."""
        return self.state()

    def get_avail_actions(self) -> list[list[int]]:
        """For each agent, 1 for each available action."""
        return self.action_masks().tolist()

    def get_avail_agent_actions(self, agent_id: int) -> list[int]:
        """For one agent, 1 for each available action.

        Args:
            agent_id: The agent's index.
        """
        return self.action_masks()[self._agent(agent_id)].tolist()

    def _agent(self, agent_id: int) -> int:
        return schema.check("agent_id", agent_id, int, 0, self.n_agents - 1)

    def get_obs_size(self) -> int:
        """The length of an observation."""
        return self.task.obs.size

    def get_state_size(self) -> int:
        """The length of the state."""
        return self.task.state.size

    def get_total_actions(self) -> int:
        """The number of actions of each agent."""
        return self.n_actions

    def get_env_info(self) -> dict[str, int]:
        """The sizes from which PyMARL builds its networks and buffers."""
        return {
            "n_agents": self.n_agents,
            "n_actions": self.n_actions,
            "obs_shape": self.get_obs_size(),
            "state_shape": self.get_state_size(),
            "episode_limit": self.episode_limit,
        }

    def get_stats(self) -> dict[str, float]:
        """The counts of all episodes so far, under SMAC's names."""
        return {
            "battles_game": self.battles_game,
            "battles_won": self.battles_won,
            "win_rate": self.battles_won / max(self.battles_game, 1),
            "battles_draw": self.timeouts,
            "timeouts": self.timeouts,
            "restarts": self.force_restarts,
        }

    @property
    def n_enemies(self) -> int:
        """The number of enemies in a battle, and 0 in any other task."""
        return len(self._enemy_presence)

    def get_obs_move_feats_size(self) -> int:
        """The number of an observation's features that show free directions."""
        return sum(feature.size for feature in self._rows().features if feature.kind == "directions")

    def get_obs_enemy_feats_size(self) -> tuple[int, int]:
        """The number of an observation's enemy rows, and their width."""
        return self.n_enemies, self._width("opponent")

    def get_obs_ally_feats_size(self) -> tuple[int, int]:
        """The number of an observation's ally rows, and their width."""
        return self.n_agents - 1, self._width("ally")

    def get_obs_own_feats_size(self) -> int:
        """The width of an observation's own row."""
        return self._width("own")

    def _rows(self) -> Arrangement:
        if not self._structure.obs.units:
            raise InputError(
                f"a {self.task.family} observation has no rows of units like SMAC's; see `task.obs`"
            )
        return self._structure.obs

    def _width(self, side: str) -> int:
        return sum(feature.size for units in self._rows().side(side) for feature in units.features)

    @override
    def restore(self, snapshot: Any) -> None:
        super().restore(snapshot)
        self._obs, self._info = self._first(*self._batch.observe())
        self._next_seed = None
        self._task_return = 0.0

    def render(self, mode: str | None = None) -> Any:
        """A picture, a text or a window.

        Args:
            mode: The render mode for this call. Without one it is `render_mode`, or else a window.
        """
        usual = self.render_mode
        if mode is not None and mode not in RENDER_MODES:
            raise schema.unknown("render mode", mode, RENDER_MODES)
        self.render_mode = mode or usual or "human"
        try:
            return self._frame(0)
        finally:
            self.render_mode = usual
