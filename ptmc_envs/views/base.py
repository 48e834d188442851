"""What the views share: the methods on `env.unwrapped`, and rendering."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box

from ptmc_envs import schema
from ptmc_envs.assembly.batch import Batch
from ptmc_envs.task.core import Info
from ptmc_envs.task.prior import Fields, Prior
from ptmc_envs.task.spec import Layout, TaskSpec
from ptmc_envs.views.window import Window

RENDER_MODES = ["rgb_array", "ansi", "human"]
RENDER_FPS = 10


def box(layout: Layout, *leading: int) -> Box:
    """The space of a layout's values.

    Args:
        layout: The layout of an observation or a state.
        *leading: The sizes of any axes before its own.
    """
    shape = (*leading, layout.size)
    low = np.broadcast_to(layout.per_feature("low").astype(np.float32), shape)
    high = np.broadcast_to(layout.per_feature("high").astype(np.float32), shape)
    return Box(low, high, dtype=np.float32)


class View:
    """The methods that every view has on `env.unwrapped`.

    Args:
        batch: The environments that it shows.
        render_mode: None, "rgb_array", "ansi" or "human".
    """

    def __init__(self, batch: Batch, render_mode: str | None) -> None:
        if render_mode is not None and render_mode not in RENDER_MODES:
            raise schema.unknown("render_mode", render_mode, RENDER_MODES)
        self._batch = batch
        self._window = Window()
        self.render_mode = render_mode

    @property
    def task(self) -> TaskSpec:
        """The task's sizes and the meaning of its features and actions."""
        return self._batch.task

    @property
    def n_agents(self) -> int:
        """The number of agents, N."""
        return self.task.n_agents

    @property
    def prior(self) -> Prior | None:
        """The prior that the `Tacit` and `Shaped` variants pay by, if there is one."""
        return self._batch.core.prior

    @property
    def episode_limit(self) -> int:
        """The most steps in an episode. It can be assigned."""
        return self._batch.episode_limit

    @episode_limit.setter
    def episode_limit(self, limit: int) -> None:
        self._batch.set_episode_limit(limit)

    def state(self) -> np.ndarray:
        """The global state: [state_dim], or [B, state_dim] in the vector view."""
        return self._present(self._batch.core.state())

    def action_masks(self) -> np.ndarray:
        """1 for each available action: [N, A] int8, or [B, N, A] in the vector view."""
        return self._present(self._batch.mask.copy())

    def positions(self) -> np.ndarray:
        """Each agent's x and y: [N, 2], or [B, N, 2] in the vector view."""
        fields = self._batch.core.fields()
        if "positions" not in fields:
            raise schema.InputError(
                f"a {self.task.family} environment declares no positions; read its state()"
            )
        return self._present(fields["positions"])

    def fields(self) -> Fields:
        """What a prior reads. The arrays have a leading B in every view, 1 for a single environment."""
        self._batch.require_started()
        return self._batch.core.fields()

    def counts(self) -> dict[str, np.ndarray]:
        """The task's own tallies of the episode so far, such as `dead_allies`. A vector view gives [B]."""
        return {name: self._present(tally) for name, tally in self._batch.rules.counts().items()}

    @property
    def can_be_won(self) -> bool:
        """Whether the task has wins. An outside task has them once an info of its has held a win flag."""
        return self._batch.rules.can_be_won()

    def _present(self, batched: np.ndarray) -> np.ndarray:
        self._batch.require_started()
        return batched

    def snapshot(self) -> dict[str, np.ndarray]:
        """The episode and its random stream as plain arrays, which `numpy.savez` can store."""
        return self._batch.snapshot()

    def restore(self, snapshot: Mapping[str, np.ndarray]) -> None:
        """Continue from a snapshot.

        Args:
            snapshot: What `snapshot()` gave in an environment with the same scenario, rules and variant.
        """
        self._batch.restore(snapshot)

    def save_replay(self) -> list[Path]:
        """Have each running StarCraft II game write its replay. Returns the files."""
        return self._batch.rules.save_replay()

    def _frame(self, index: int) -> np.ndarray | str | None:
        if self.render_mode is None:
            return None
        self._batch.require_started()
        if self.render_mode == "ansi":
            return self._batch.core.describe(index)
        picture = self._batch.core.draw(index)
        if self.render_mode == "rgb_array":
            return picture
        self._window.show(picture, RENDER_FPS)
        return None

    def _show_if_human(self) -> None:
        if self.render_mode == "human":
            self._frame(0)

    def close(self) -> None:
        """Close the window and stop any outside engine. It may be called again."""
        self._window.close()
        self._batch.close()


class SingleView(View):
    """A view of a batch of one. It never resets by itself.

    Args:
        render_mode: None, "rgb_array", "ansi" or "human".
        **kwargs: The keywords of `Batch`, which select the task.
    """

    def __init__(self, render_mode: str | None, **kwargs: Any) -> None:
        super().__init__(Batch(1, render_mode=render_mode, **kwargs), render_mode)
        self.state_space = box(self.task.state)

    def _present(self, batched: np.ndarray) -> np.ndarray:
        return super()._present(batched)[0]

    def _reset(
        self, seed: int | None, options: Mapping[str, Any] | None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        obs, info = self._batch.reset(np.ones(1, bool), [seed], options)
        return self._first(obs, info)

    def _require_running(self) -> None:
        self._batch.require_started()
        if self._batch.ended[0]:
            raise ResetNeeded("the episode has ended; call reset()")

    def _step(self, actions: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        batch = self._batch
        self._require_running()
        checked = batch.check_actions(actions, (batch.task.n_agents,))
        reward, terminated = batch.advance(checked)
        obs, info = self._first(*batch.observe())
        return obs, reward.item(), terminated.item(), info["episode_limit"], info

    def _first(self, obs: np.ndarray, info: Info) -> tuple[np.ndarray, dict[str, Any]]:
        """The only environment's row of each result."""
        self._show_if_human()
        return obs[0], {key: value[0] if value.ndim > 1 else value.item() for key, value in info.items()}

    def render(self, _mode: str | None = None) -> Any:
        """A picture, a text or nothing, as `render_mode` says.

        Args:
            _mode: Ignored. RLlib passes one.
        """
        return self._frame(0)
