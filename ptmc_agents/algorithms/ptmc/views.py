"""What a tacit model is shown of an observation. It was trained without opponents, so it never sees any."""

import torch
from torch import Tensor, nn
from typing_extensions import override

from ptmc_envs import TaskSpec


class HideOpponents(nn.Module):
    """Sets every feature that concerns opponents to zero (Eq. 4).

    Args:
        task: What the task declares.
    """

    kept: Tensor

    def __init__(self, task: TaskSpec) -> None:
        super().__init__()
        self.register_buffer("kept", torch.from_numpy(~task.opponent_features).float())

    def forward(self, obs: Tensor) -> Tensor:
        """Return what the model is shown.

        Args:
            obs: Unscaled observations, [..., obs_dim].
        """
        return obs * self.kept


class MirrorOpponents(HideOpponents):
    """Shows an agent that sees opponents those opponents in place of its allies.

    Each ally feature that has twins among the opponent features becomes the mean of those that are not 0.

    Args:
        task: What the task declares.
    """

    sources: Tensor
    targets: Tensor

    def __init__(self, task: TaskSpec) -> None:
        super().__init__(task)
        features = torch.arange(task.obs.size)
        twin = torch.full((task.obs.size,), -1)
        for block in task.obs.blocks:
            if block.twin is not None:
                twin[task.obs[block.name]] = features[task.obs[block.twin]]
        self.register_buffer("sources", features[twin >= 0])
        self.register_buffer("targets", twin[twin >= 0])

    @override
    def forward(self, obs: Tensor) -> Tensor:
        blind = super().forward(obs)
        opponents = obs[..., self.sources]
        total = torch.zeros_like(obs).index_add_(-1, self.targets, opponents)
        count = torch.zeros_like(obs).index_add_(-1, self.targets, (opponents != 0).float())
        mirrored = blind.index_fill(-1, self.targets, 0) + total / count.clamp(min=1)
        return torch.where(opponents.any(-1, keepdim=True), mirrored, blind)
