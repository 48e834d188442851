"""The RLlib view: the PettingZoo parallel view, with the mask and the state inside each observation."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from typing_extensions import override

from ptmc_envs.views.parallel import TeamParallelEnv


class TeamRLlibEnv(MultiAgentEnv):
    """The keys `observations` and `action_mask` are those of RLlib's own masking module.

    Args:
        **kwargs: The keywords of `TeamParallelEnv`.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__()
        team = TeamParallelEnv(**kwargs)
        self.team = team
        self.render_mode = team.render_mode
        self.possible_agents = list(team.possible_agents)
        self.agents = list(team.possible_agents)
        self.action_spaces = team.action_spaces
        mask = Box(0, 1, (team.task.n_actions,), np.float32)
        self.observation_spaces = {
            agent: Dict({"observations": space, "action_mask": mask, "state": team.state_space})
            for agent, space in team.observation_spaces.items()
        }

    @override
    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[dict, dict]:
        obs, infos = self.team.reset(seed, options)
        return _gather(obs, infos), infos

    @override
    def step(self, action_dict: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        obs, rewards, terminated, truncated, infos = self.team.step(action_dict)
        for flags in (terminated, truncated):
            flags["__all__"] = all(flags.values())
        return _gather(obs, infos), rewards, terminated, truncated, infos

    @override
    def render(self) -> Any:
        return self.team.render()

    @override
    def close(self) -> None:
        self.team.close()


def _gather(obs: dict[str, np.ndarray], infos: dict[str, dict[str, Any]]) -> dict[str, dict[str, np.ndarray]]:
    """Moves the mask and the state out of `infos`, which RLlib would store a second time."""
    return {
        agent: {
            "observations": obs[agent],
            "action_mask": info.pop("action_mask").astype(np.float32),
            "state": info.pop("state"),
        }
        for agent, info in infos.items()
    }
