"""A batch of PettingZoo parallel environments as a core. docs/your-task.md gives the conventions."""

import contextlib
import math
import secrets
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
from pettingzoo import ParallelEnv

from ptmc_envs import schema
from ptmc_envs.families.outside.source import Source
from ptmc_envs.families.outside.spaces import Spaces
from ptmc_envs.families.upstream.interface import is_upstream
from ptmc_envs.schema import InputError
from ptmc_envs.task.core import Core, Info, Outcome
from ptmc_envs.task.prior import Fields
from ptmc_envs.task.scenario import check_batch_size
from ptmc_envs.task.spec import Block, Layout, TaskSpec

FAMILY = "pettingzoo"
EPISODE_LIMIT = 10_000  # only so that an environment with no limit of its own cannot hang an evaluation
SEEDS = 2**31  # many environments hand their seed to a generator that takes no more
WIN_FLAGS = ("battle_won", "is_success")
IDLE = 0


def outside_core(source: Source, num_envs: int, render_mode: str | None, keywords: Mapping[str, Any]) -> Core:
    """The core for what the user gave: a PettingZoo environment, or one of smac or smacv2."""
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

    return Upstream(given, num_envs, keywords)


class Outside(Core):
    """Steps its environments one after another. An agent that is not in the episode counts as dead."""

    def __init__(
        self,
        source: Source,
        num_envs: int,
        render_mode: str | None,
        keywords: Mapping[str, Any],
    ) -> None:
        self._name, self.num_envs, keywords = source.name, num_envs, dict(keywords)
        self._team_reward = schema.check(
            "team_reward", keywords.pop("team_reward", "mean"), Literal["mean", "sum"]
        )
        render_mode = "rgb_array" if render_mode == "human" else render_mode  # the window is the view's
        with self._named():
            # One first, so that a refusal does not wait for a whole batch.
            with contextlib.closing(source.make(1, keywords, render_mode)[0]) as probe:
                self._spaces = Spaces(probe)
                state_size = _state_size(probe)
            n, block = len(self._spaces.agents), self._spaces.block
            check_batch_size(num_envs, max(n * block.size, state_size or 0))
            self._envs = source.make(num_envs, keywords, render_mode)
        self._has_state = state_size is not None
        self._index = {agent: i for i, agent in enumerate(self._spaces.agents)}
        self.task = TaskSpec(
            family=FAMILY,
            scenario={"family": FAMILY, "env": self._name},
            n_agents=n,
            obs=Layout([block]),
            state=Layout([Block("state", state_size or n * block.size, -math.inf, math.inf)]),
            actions=tuple(str(action) for action in range(self._spaces.n_actions)),
            idle_action=IDLE,
            episode_limit=EPISODE_LIMIT,
            max_return=math.inf,
            snapshots=False,
        )
        self._seeds: list[int | None] = [None] * num_envs  # for each one's next reset
        self._obs = np.zeros((num_envs, n, block.size), np.float32)
        self._mask = np.zeros((num_envs, n, self._spaces.n_actions), np.int8)
        self._state = np.zeros((num_envs, self.task.state.size), np.float32)
        self._alive = np.zeros((num_envs, n), bool)
        self._truncated = np.zeros(num_envs, bool)

    @contextlib.contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self._name}: {error}") from error.__cause__

    def seed(self, index: int, seed: int | None) -> None:
        # Copies of an object hold the same generator, so no seed must mean a fresh one.
        self._seeds[index] = secrets.randbelow(SEEDS) if seed is None else seed % SEEDS

    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        with self._named():
            for b in np.flatnonzero(where).tolist():
                obs, infos = _reset(self._envs[b], self._seeds[b])
                self._seeds[b] = None
                self._read(b, self._envs[b].agents, obs, infos, final=False)
            self._require_finite()

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        reward = np.zeros(self.num_envs)
        terminated, won, truncated = (np.zeros(self.num_envs, bool) for _ in range(3))
        shifted = actions + self._spaces.first_action
        with self._named():
            for b in np.flatnonzero(active).tolist():
                reward[b], terminated[b], won[b], truncated[b] = self._step(b, shifted[b].tolist())
            self._require_finite(reward=reward)
        self._truncated = truncated
        return Outcome(reward, terminated, won)

    def truncated(self) -> np.ndarray:
        return self._truncated.copy()

    def _step(self, b: int, actions: list[int]) -> tuple[float, bool, bool, bool]:
        env = self._envs[b]
        acting = {agent: actions[i] for agent, i in self._index.items() if self._alive[b, i]}
        obs, rewards, terminations, truncations, infos = env.step(dict(acting))
        if self._team_reward == "sum":
            reward = sum(float(rewards.get(agent, 0)) for agent in self._index)
        else:
            reward = sum(float(rewards.get(agent, 0)) for agent in acting) / len(acting)
        won = any(infos.get(agent, {}).get(flag) for agent in acting for flag in WIN_FLAGS)
        staying = [agent for agent in env.agents if not (terminations.get(agent) or truncations.get(agent))]
        if staying:
            self._read(b, staying, obs, infos, final=False)
            return reward, False, won, False
        # Those whom time ran out on are still alive in the final observation, which is bootstrapped from.
        cut_off = [agent for agent in acting if truncations.get(agent) and not terminations.get(agent)]
        self._read(b, cut_off or [agent for agent in acting if agent in obs], obs, infos, final=True)
        return reward, not cut_off, won, bool(cut_off)

    def _read(self, b: int, present: list, obs: Mapping, infos: Mapping, final: bool) -> None:
        self._obs[b] = self._mask[b] = self._alive[b] = 0
        for agent in present:
            if agent not in self._index:
                raise InputError(f"{agent} is not among its possible_agents")
            if agent not in obs:
                raise InputError(f"it gave no observation for {agent}, which is live or was just truncated")
            i = self._index[agent]
            self._alive[b, i] = True
            self._obs[b, i] = self._spaces.features(i, obs[agent])
            self._mask[b, i] = self._spaces.mask(i, obs[agent], infos.get(agent, {}))
        empty = ~self._mask[b].any(axis=1)
        if not final and (stuck := np.flatnonzero(empty & self._alive[b])).size:
            agent = self._spaces.agents[stuck[0]]
            raise InputError(f"{agent}'s action_mask is empty; leave a waiting agent one idle action")
        self._mask[b, empty, IDLE] = 1
        state = np.ravel(self._envs[b].state() if self._has_state else self._obs[b])
        if state.size != self.task.state.size:
            raise InputError(f"its state() went from {self.task.state.size} values to {state.size}; pad it")
        self._state[b] = state

    def _require_finite(self, **others: np.ndarray) -> None:
        for name, values in {"observation": self._obs, "state": self._state, **others}.items():
            if not np.isfinite(values).all():
                raise InputError(f"its {name} is NaN or infinite")

    def observe(self) -> tuple[np.ndarray, Info]:
        return self._obs.copy(), {
            "action_mask": self._mask.copy(),
            "state": self.state(),
            "alive": self._alive.copy(),
            "opponent_actions": np.zeros(self._mask.shape, bool),
        }

    def state(self) -> np.ndarray:
        return self._state.copy()

    def fields(self) -> Fields:
        return {"alive": self._alive.copy()}

    def arrays(self) -> dict[str, np.ndarray]:
        return {}

    def draw(self, index: int) -> np.ndarray:
        picture = self._render(index, "rgb_array", np.ndarray)
        if picture.ndim != 3 or picture.shape[2] not in (3, 4):
            raise InputError(f"{self._name}: its picture has shape {picture.shape}, not [height, width, 3]")
        return picture[..., :3].astype(np.uint8, order="C")

    def describe(self, index: int) -> str:
        return self._render(index, "ansi", str)

    def _render(self, index: int, mode: str, kind: type) -> Any:
        env, frame = self._envs[index], None
        with contextlib.suppress(NotImplementedError):
            frame = env.render()
        if not isinstance(frame, kind):
            raise InputError(
                f"{self._name}: it does not render as {mode!r}; its function must take render_mode "
                "(an object must be made with it), and its render() must return the frame"
            )
        return frame

    def close(self) -> None:
        while self._envs:
            self._envs.pop().close()


def _reset(env: ParallelEnv, seed: int | None) -> tuple[Mapping, Mapping]:
    result = env.reset(seed=seed)
    if not isinstance(result, tuple) or len(result) != 2:
        raise InputError("its reset() must return (observations, infos), as in PettingZoo's current API")
    if not getattr(env, "agents", None):
        raise InputError("it has no agents after reset(); list them in its `agents`")
    return result


def _state_size(env: ParallelEnv) -> int | None:
    """None if it has no `state()`. PettingZoo makes `state_space` optional, so this asks for a state."""
    _reset(env, 0)
    try:
        state = np.asarray(env.state())
    except NotImplementedError:
        return None
    if state.dtype.kind not in "biuf" or state.size == 0:
        raise InputError("its state() must be an array of numbers, or raise NotImplementedError")
    return state.size
