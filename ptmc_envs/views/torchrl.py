"""The TorchRL view: a native batched environment with one group, `agents`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from tensordict import TensorDict, TensorDictBase
from torchrl.data import Binary, Bounded, Categorical, Composite, Unbounded
from torchrl.envs import EnvBase
from typing_extensions import override

from ptmc_envs import schema
from ptmc_envs.assembly.batch import Batch
from ptmc_envs.schema import InputError
from ptmc_envs.task.core import Info
from ptmc_envs.task.spec import Layout
from ptmc_envs.views.base import View, box
from ptmc_envs.views.slots import agent_rewards


class TeamTorchEnv(View, EnvBase):
    """A batch of environments in which one group, `agents`, holds the whole team.

    `agents` holds `observation`, `action_mask`, `alive`, `action` and `reward`. The root holds `state`,
    `info` and the flags, which are the team's.

    Args:
        num_envs: The number of environments, B.
        seed: With seed s, environment i plays seed s + i.
        device: Where the tensors go.
        render_mode: None, "rgb_array", "ansi" or "human".
        **kwargs: The keywords of `Batch`, which select the task.
    """

    def __init__(
        self,
        num_envs: int = 1,
        seed: int | None = None,
        device: torch.device | str = "cpu",
        render_mode: str | None = None,
        **kwargs: Any,
    ) -> None:
        batch = Batch(num_envs, render_mode=render_mode, **kwargs)
        batch.require_discrete("TorchRL")
        EnvBase.__init__(self, device=device, batch_size=[batch.num_envs])
        View.__init__(self, batch, render_mode)
        self._set_seed(seed)
        self.group_map = {"agents": [f"agent_{i}" for i in range(self.n_agents)]}

        self._declare_specs(batch.num_envs, self.n_agents, self.task.n_actions)

    def _declare_specs(self, num_envs: int, n_agents: int, n_actions: int) -> None:
        def by_agent(**specs: Any) -> Composite:
            return Composite(agents=Composite(specs, shape=(num_envs, n_agents)), shape=(num_envs,))

        observed = by_agent(
            observation=_bounded(self.task.obs, num_envs, n_agents),
            action_mask=_flags(num_envs, n_agents, n_actions),
            alive=_flags(num_envs, n_agents, 1),
        )
        observed["state"] = _bounded(self.task.state, num_envs)
        observed["info"] = Composite(
            battle_won=_flags(num_envs, 1),
            unavailable_actions=Unbounded((num_envs, 1), dtype=torch.int64),
            shape=(num_envs,),
        )
        self.full_observation_spec = observed
        self.full_action_spec = by_agent(action=Categorical(n_actions, (num_envs, n_agents)))
        self.full_reward_spec = by_agent(reward=Unbounded((num_envs, n_agents, 1)))
        self.full_done_spec = Composite(
            {key: _flags(num_envs, 1) for key in ("done", "terminated", "truncated")}, shape=(num_envs,)
        )

    def _set_seed(self, seed: int | None) -> None:
        """Each environment takes its seed at its next reset."""
        count = self._batch.num_envs
        first = seed if seed is None else schema.check("seed", seed, int)
        self._seeds: Sequence[int | None] = [None] * count if first is None else range(first, first + count)

    def _reset(
        self, tensordict: TensorDictBase | None, options: dict[str, Any] | None = None, **_: Any
    ) -> TensorDictBase:
        asked = None if tensordict is None else tensordict.get("_reset", None)
        where = np.ones(self._batch.num_envs, bool) if asked is None else asked.cpu().numpy().ravel()
        obs, info = self._batch.reset(where, self._seeds, options)
        self._seeds = [None if used else seed for used, seed in zip(where, self._seeds, strict=True)]
        return self._pack(obs, info)

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        """An environment that has ended waits for its reset, with no reward."""
        batch = self._batch
        stepping = tensordict.get("_step", None)
        if stepping is not None and not (stepping.cpu().numpy().ravel() | batch.ended).all():
            raise InputError("'_step' can leave out only environments that have ended")
        given = tensordict["agents", "action"].cpu().numpy()
        actions = batch.check_actions(given, batch.mask.shape[:2])
        reward, _ = batch.advance(actions)
        obs, info = batch.observe()
        return self._pack(obs, info, reward=agent_rewards(reward, info)[..., None])

    def _pack(self, obs: np.ndarray, info: Info, **agents: np.ndarray) -> TensorDictBase:
        self._show_if_human()
        done = self._batch.ended[:, None].copy()
        truncated = info["episode_limit"][:, None]
        agents |= {
            "observation": obs,
            "action_mask": info["action_mask"].view(bool),
            "alive": info["alive"][..., None],
        }
        entries = {
            "agents": TensorDict(agents, obs.shape[:2]),
            "state": info["state"],
            "info": {key: info[key][:, None] for key in ("battle_won", "unavailable_actions")},
            "done": done,
            "terminated": done & ~truncated,
            "truncated": truncated,
        }
        return TensorDict(entries, self.batch_size, device=self.device)

    def rand_action(self, tensordict: TensorDictBase | None = None) -> TensorDictBase:
        """Actions drawn uniformly from the available ones.

        Args:
            tensordict: Where to write them, or None for a new one.
        """
        mask = torch.as_tensor(self.action_masks(), device=self.device)
        actions = self.full_action_spec.zero()
        actions["agents", "action"] = torch.distributions.Categorical(mask.float()).sample()
        return actions if tensordict is None else tensordict.update(actions)

    def render(self, mode: str | None = None) -> Any:
        """The first environment, as `render_mode` says.

        Args:
            mode: Ignored. BenchMARL passes one.
        """
        return self._frame(0)

    @override
    def close(self, *, raise_if_closed: bool = True) -> None:
        View.close(self)
        self.is_closed = True


def _bounded(layout: Layout, *leading: int) -> Bounded:
    space = box(layout)
    return Bounded(space.low, space.high, space.shape, dtype=torch.float32).expand(*leading, layout.size)


def _flags(*shape: int) -> Binary:
    return Binary(shape=shape, dtype=torch.bool)
