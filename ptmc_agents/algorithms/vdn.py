"""VDN (Sunehag et al. 2018): the team's value is the sum of the agents' utilities."""

from torch import Tensor, nn

from ptmc_agents.trainers.choice import Choice
from ptmc_agents.trainers.replay import ReplayLearner


class SumMixer(nn.Module):
    def forward(self, choice: Choice) -> Tensor:
        return choice.utilities.sum(-1, keepdim=True)


class Vdn(ReplayLearner):
    def make_mixer(self) -> nn.Module:
        return SumMixer()
