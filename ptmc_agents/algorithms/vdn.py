"""VDN (Sunehag et al. 2018): the team's value is the sum of the agents' utilities."""

from torch import Tensor, nn
from typing_extensions import override

from ptmc_agents.trainers.choice import Choice
from ptmc_agents.trainers.replay import ReplayLearner


class SumMixer(nn.Module):
    """VDN's mixer, which adds the utilities up. It has no weights and takes no arguments."""

    def forward(self, choice: Choice) -> Tensor:
        """Return the team's value, [T+1, B, 1].

        Args:
            choice: A batch, its Q-values and a joint action for each row.
        """
        return choice.utilities.sum(-1, keepdim=True)


class Vdn(ReplayLearner):
    """Value decomposition: the replay loop with a `SumMixer`."""

    @override
    def make_mixer(self) -> nn.Module:
        return SumMixer()
