"""What a mixer takes."""

import dataclasses
from dataclasses import dataclass

from torch import Tensor

from ptmc_agents import losses
from ptmc_agents.nets.interface import Network
from ptmc_agents.trainers.rollout import Rollout


@dataclass
class Choice:
    """A Q-network's view of a batch, and a joint action for each row.

    Attributes:
        net: The Q-network: the actor, or its target copy.
        batch: B chunks of T + 1 rows.
        hidden: The network's features, [T+1, B, N, width].
        q: Its Q-values, [T+1, B, N, A].
        actions: The joint action, [T+1, B, N].
        penalties: A mixer may add terms [T+1, B] here. Their means over the valid rows join the loss and
            the log.
    """

    net: Network
    batch: Rollout
    hidden: Tensor
    q: Tensor
    actions: Tensor
    penalties: dict[str, Tensor] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, net: Network, batch: Rollout, actions: Tensor) -> "Choice":
        """Run a Q-network on a batch.

        Args:
            net: The Q-network.
            batch: B chunks of T + 1 rows.
            actions: The joint action, [T+1, B, N].
        """
        outputs = net(batch.inputs)
        return cls(net, batch, outputs.features, outputs.scores, actions)

    @property
    def utilities(self) -> Tensor:
        """Each agent's Q-value of its action: [T+1, B, N]."""
        return losses.pick(self.q, self.actions)

    @property
    def state(self) -> Tensor:
        """The task's state: [T+1, B, state_dim]."""
        return self.batch.state

    @property
    def available_q(self) -> Tensor:
        """The Q-values, with those of unavailable actions at a large negative number: [T+1, B, N, A]."""
        return self.q.masked_fill(~self.batch.available, losses.UNAVAILABLE)
