"""A batch of outside environments as a core. docs/your-task.md gives the conventions."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
from pettingzoo import ParallelEnv
from typing_extensions import override

from ptmc_envs import schema
from ptmc_envs.families.outside.episode import Episode, Sight
from ptmc_envs.families.outside.keywords import for_function
from ptmc_envs.families.outside.readings import IDLE, Readings
from ptmc_envs.families.outside.source import Source
from ptmc_envs.families.outside.spaces import Team
from ptmc_envs.families.outside.state import StateReader
from ptmc_envs.families.outside.tuples import TupleTeam
from ptmc_envs.families.upstream.interface import is_upstream
from ptmc_envs.schema import InputError
from ptmc_envs.structure import Arrangement, Structure
from ptmc_envs.task.core import Core, Info, Outcome
from ptmc_envs.task.prior import Fields
from ptmc_envs.task.scenario import check_batch_size
from ptmc_envs.task.spec import TaskSpec

EPISODE_LIMIT = 10_000  # only so that an environment with no limit of its own cannot hang an evaluation


def outside_core(source: Source, num_envs: int, render_mode: str | None, keywords: Mapping[str, Any]) -> Core:
    """The core for a PettingZoo or Gymnasium environment, or for one of smac or smacv2.

    Args:
        source: What the user gave.
        num_envs: The number of environments.
        render_mode: The view's.
        keywords: Those that neither the view nor the batch has taken.
    """
    given = source.given
    batch = getattr(getattr(given, "unwrapped", None), "_batch", None)
    if batch and is_upstream(batch.rules):  # the result of `wrap_smac`
        if batch.variants or batch.core is not batch.rules:
            raise InputError(
                "copies of a wrap_smac environment lose its variant and prior; pass them as keywords"
            )
        given = batch.rules
    elif not is_upstream(given):
        return Outside(source, num_envs, render_mode, keywords)
    from ptmc_envs.families.upstream.core import Upstream  # here, because it loads the combat simulator

    return Upstream(given, num_envs, for_function(keywords))


class Outside(Core):
    """Steps its environments one after another. An agent that is not in the episode counts as dead.

    Args:
        source: What makes the environments.
        num_envs: The number of environments.
        render_mode: The view's.
        keywords: `team_reward`, and those for the user's function.
    """

    def __init__(
        self, source: Source, num_envs: int, render_mode: str | None, keywords: Mapping[str, Any]
    ) -> None:
        self.num_envs = num_envs
        self._name = source.name
        keywords = dict(keywords)
        team_reward = keywords.pop("team_reward", None)
        keywords = for_function(keywords)
        if render_mode == "human":
            render_mode = "rgb_array"  # the window is the view's
        with self._named():
            # One first, so that a refusal does not wait for a whole batch.
            with contextlib.closing(source.make(1, keywords, render_mode)[0]) as probe:
                self._team = Team(probe)
                self._state_reader = _state_reader(probe, self._team)
                self.task = self._describe_task(probe)
            if team_reward is None:
                team_reward = "sum" if isinstance(probe, TupleTeam) else "mean"  # "sum" is EPyMARL's default
            self._team_reward = schema.check("team_reward", team_reward, Literal["mean", "sum"])
            check_batch_size(num_envs, max(self.task.n_agents * self.task.obs.size, self.task.state.size))
            self._episodes = [
                Episode(env, self._team) for env in source.make(num_envs, keywords, render_mode)
            ]
        self._limit = EPISODE_LIMIT
        self._readings = Readings(self._team, num_envs)
        self._own_state = np.zeros((num_envs, self.task.state.size * self._state_reader.is_own), np.float32)
        self._agent_reward = np.zeros((num_envs, self.task.n_agents))
        self._truncated = np.zeros(num_envs, bool)

    def _describe_task(self, env: ParallelEnv) -> TaskSpec:
        family = "gymnasium" if isinstance(env, TupleTeam) else "pettingzoo"
        obs = self._team.row
        state = self._state_reader.row
        structure = _declared_structure(env)
        if structure is None and (obs.pictures or state.pictures):
            structure = Structure(Arrangement(features=obs.pictures), Arrangement(features=state.pictures))
        return TaskSpec(
            family=family,
            scenario={"family": family, "env": self._name},
            n_agents=len(self._team.members),
            obs=obs.layout("observation", may_be_blank=True),
            state=state.layout("state", may_be_blank=not self._state_reader.is_own),
            actions=tuple(str(action) for action in range(self._team.n_actions)),
            idle_action=IDLE,
            episode_limit=EPISODE_LIMIT,
            max_return=math.inf,
            snapshots=False,
            structure=structure,
            action_box=self._team.action_box,
            agent_rewards=True,
        )

    @contextlib.contextmanager
    def _named(self) -> Iterator[None]:
        """Put the environment's name before the message of any `InputError`."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self._name}: {error}") from error.__cause__

    @override
    def set_episode_limit(self, limit: int) -> None:
        self._limit = limit

    @override
    def seed(self, index: int, seed: int | None) -> None:
        self._episodes[index].seed(seed)

    @override
    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        with self._named():
            for index in np.flatnonzero(where).tolist():
                self._take(index, self._episodes[index].reset())
            self._agent_reward[where] = 0
            self._require_finite()

    @override
    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        outcome = Outcome(
            np.zeros(self.num_envs), np.zeros(self.num_envs, bool), np.zeros(self.num_envs, bool)
        )
        self._truncated[:] = False
        self._agent_reward[:] = 0
        rows = actions.tolist()
        with self._named():
            for index in np.flatnonzero(active).tolist():
                episode = self._episodes[index]
                acting = self._readings.present[index]
                sight, paid = episode.step(acting, rows[index])
                self._take(index, sight)
                self._agent_reward[index] = paid
                outcome.reward[index] = self._combine(episode, acting, paid)
                if sight.terminated or sight.truncated or episode.steps >= self._limit:
                    outcome.terminated[index] = sight.terminated
                    outcome.won[index] = episode.succeeded  # on the last step alone, so once an episode
                    self._truncated[index] = sight.truncated
            self._require_finite()
        return outcome

    def _combine(self, episode: Episode, acting: list[Any], paid: list[float]) -> float:
        """The team's reward, from every agent's own."""
        if isinstance(episode.env, TupleTeam) and episode.env.reward_is_shared:
            return paid[0]
        if self._team_reward == "sum":
            return sum(paid)
        return sum(
            paid[member.index] for agent, member in self._team.members.items() if agent in acting
        ) / len(acting)

    def _take(self, index: int, sight: Sight) -> None:
        final = sight.terminated or sight.truncated
        self._readings.take(index, sight.present, sight.obs, sight.infos, final)
        if self._state_reader.is_own:
            self._own_state[index] = self._state_reader.read(self._episodes[index].env)

    def _require_finite(self) -> None:
        arrays: Info = {
            "observation": self._readings.obs,
            "state": self._own_state,
            "reward": self._agent_reward,
        }
        for name, values in arrays.items():
            if not np.isfinite(values).all():
                raise InputError(f"its {name} is NaN or infinite")

    @override
    def truncated(self) -> np.ndarray:
        return self._truncated.copy()

    @override
    def observe(self) -> tuple[np.ndarray, Info]:
        obs = self._readings.obs.copy()
        if self.task.structure is None:
            opponent_actions = np.zeros(self._readings.mask.shape, bool)
        else:
            opponent_actions = self.task.structure.opponent_actions(obs, self.task.n_actions)
            # An agent with nothing else to do keeps them, or masking would leave it no action.
            opponent_actions &= (self._readings.mask & ~opponent_actions).any(axis=-1, keepdims=True)
        return obs, {
            "action_mask": self._readings.mask.copy(),
            "state": self.state(),
            "alive": self._readings.alive.copy(),
            "opponent_actions": opponent_actions,
            "agent_reward": self._agent_reward.copy(),
        }

    @override
    def state(self) -> np.ndarray:
        if self._state_reader.is_own:
            return self._own_state.copy()
        return self._readings.obs.reshape(self.num_envs, -1).copy()

    @override
    def fields(self) -> Fields:
        return {"alive": self._readings.alive.copy()}

    @override
    def can_be_won(self) -> bool:
        return any(episode.has_win_flag for episode in self._episodes)

    @override
    def arrays(self) -> dict[str, np.ndarray]:
        return {}

    @override
    def draw(self, index: int) -> np.ndarray:
        picture = self._render(index, "rgb_array", np.ndarray)
        if picture.ndim != 3 or picture.shape[2] not in (3, 4):
            raise InputError(f"{self._name}: its picture has shape {picture.shape}, not [height, width, 3]")
        return picture[..., :3].astype(np.uint8, order="C")

    @override
    def describe(self, index: int) -> str:
        return self._render(index, "ansi", str)

    def _render(self, index: int, mode: str, kind: type) -> Any:
        frame = None
        with contextlib.suppress(NotImplementedError):
            frame = self._episodes[index].env.render()
        if not isinstance(frame, kind):
            raise InputError(
                f"{self._name}: it does not render as {mode!r}; its function must take render_mode "
                "(an object must be made with it), and its render() must return the frame"
            )
        return frame

    @override
    def close(self) -> None:
        while self._episodes:
            self._episodes.pop().env.close()


def _state_reader(env: ParallelEnv, team: Team) -> StateReader:
    episode = Episode(env, team)
    episode.seed(0)
    episode.reset()
    return StateReader(env, team)


def _declared_structure(env: ParallelEnv) -> Structure | None:
    """The structure that the environment holds as an attribute, or in its metadata, where a table serves."""
    attribute = getattr(env, "structure", None)
    if isinstance(attribute, Structure):
        return attribute
    declared = getattr(env, "metadata", {}).get("structure")
    if declared is None or isinstance(declared, Structure):
        return declared
    return Structure.from_table(declared)
