"""VDN (Sunehag et al. 2018): the team's value is the sum of the agents' utilities."""

from torch import Tensor, nn

from ptmc_agents.trainers.replay import ReplayLearner


class SumMixer(nn.Module):
    def forward(self, utilities: Tensor, state: Tensor) -> Tensor:
        return utilities.sum(-1, keepdim=True)


class Vdn(ReplayLearner):
    def make_mixer(self) -> nn.Module:
        return SumMixer()
