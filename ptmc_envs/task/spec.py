"""What a task declares. Views, variants and trainers read this and know nothing else about a task."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from ptmc_envs.structure import Structure


@dataclass(frozen=True)
class Block:
    """A run of features in an observation or a state.

    Attributes:
        name: Its name, which stored actors hold.
        size: How many features it has.
        low: The least value of any of them.
        high: The greatest value of any of them.
        binary: Whether every value is 0 or 1, so that replay may store it as one bit.
        opponent: In an observation, whether it concerns opponents (Eq. 4).
        twin: In an observation, the block that shows allies as this one shows opponents.
        owner: In a state, the agent that these entries belong to, or -1.
    """

    name: str
    size: int
    low: float = 0.0
    high: float = 1.0
    binary: bool = False
    opponent: bool = False
    twin: str | None = None
    owner: int = -1


class Layout:
    """Blocks laid end to end. `layout["stags"]` is that block's slice.

    Args:
        blocks: The blocks, in order.
    """

    def __init__(self, blocks: Iterable[Block]) -> None:
        self.blocks = tuple(blocks)
        self.size = 0
        self._slices = {}
        self._overrides: dict[str, np.ndarray] = {}
        for block in self.blocks:
            self._slices[block.name] = slice(self.size, self.size + block.size)
            self.size += block.size

    def __getitem__(self, name: str) -> slice:
        return self._slices[name]

    def per_feature(self, attribute: str) -> np.ndarray:
        """One attribute of the blocks, repeated for each of their features: [size].

        Args:
            attribute: The name of a field of `Block`.
        """
        if attribute in self._overrides:
            return self._overrides[attribute].copy()
        values = [getattr(block, attribute) for block in self.blocks]
        return np.repeat(values, [block.size for block in self.blocks])

    def declared_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's least and greatest value as the task declares them, both [size] float64.

        An outside task's need not hold 0. Its "low" and "high" always do, for the rows of absent agents.
        """
        low = self._overrides.get("declared_low", self.per_feature("low"))
        high = self._overrides.get("declared_high", self.per_feature("high"))
        return low.astype(np.float64), high.astype(np.float64)

    def overriding(self, attribute: str, values: np.ndarray) -> "Layout":
        """The same blocks, with another answer from `per_feature`.

        Args:
            attribute: The name of a field of `Block`.
            values: What `per_feature(attribute)` gives from now on, [size].
        """
        layout = Layout(self.blocks)
        layout._overrides = self._overrides | {attribute: values}
        return layout


@dataclass(frozen=True)
class TaskSpec:
    """A task's sizes and the meaning of its features and actions, which is `env.unwrapped.task`.

    Attributes:
        family: The name of its family of tasks.
        scenario: Its resolved fields, which `scenario=` takes. For an outside task, its name as "env".
        n_agents: The number of agents, N.
        obs: The layout of one agent's observation.
        state: The layout of the global state.
        actions: The name of each action, or of each entry of a continuous one.
        idle_action: What replaces an unavailable action. Where it is unavailable too, the first available
            action does.
        episode_limit: The scenario's time limit, in steps.
        max_return: The most that an episode can pay. It is infinite where that is not known.
        snapshots: False where an outside engine holds the episode, which then cannot be stored.
        engine: The program of which each environment runs a copy, such as "StarCraft II".
        structure: Its units, vectors, grids, directions, pointing actions and symmetries, if it declares
            them. Its opponent rows count as opponent features, and its state's ally rows as the agents' own.
        fingerprint: A digest of whatever decides the rules and is not in `scenario`, such as unit data.
        action_box: The space [N, A] of the team's actions if they are continuous, and otherwise None. An
            entry that an agent lacks is unavailable in its mask, and is ignored.
        agent_rewards: Whether `info["agent_reward"]` holds a reward for each agent.
    """

    family: str
    scenario: dict[str, Any]
    n_agents: int
    obs: Layout
    state: Layout
    actions: tuple[str, ...]
    idle_action: int
    episode_limit: int
    max_return: float
    snapshots: bool = True
    engine: str = ""
    structure: Structure | None = None
    fingerprint: str = ""
    action_box: Box | None = None
    agent_rewards: bool = False

    def __post_init__(self) -> None:
        if self.structure is None:
            return
        self.structure.require_fit(self.n_agents, self.n_actions, self.obs.size, self.state.size)
        # An override that is already there is a prior's, which has the last word.
        if "opponent" not in self.obs._overrides:
            hidden = self.opponent_features | self.structure.obs.opponent_entries(self.obs.size)
            object.__setattr__(self, "obs", self.obs.overriding("opponent", hidden))
        if "owner" not in self.state._overrides:
            owner = self.state.per_feature("owner")
            for agents in self.structure.state.side("ally"):
                for feature in agents.features:
                    owner[feature.entries(agents.count)] = np.arange(agents.count)[:, None]
            object.__setattr__(self, "state", self.state.overriding("owner", owner))

    @property
    def n_actions(self) -> int:
        """The number of actions of each agent, or of entries in its continuous action: A."""
        return len(self.actions)

    @property
    def opponent_features(self) -> np.ndarray:
        """True for each observation feature that concerns opponents: [obs_dim]."""
        return self.obs.per_feature("opponent")
