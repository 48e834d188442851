"""Value normalisation (Yu et al. 2022): the critic predicts standardised returns."""

import torch
from torch import Tensor, nn

DECAY = 0.99  # for each update
VARIANCE_FLOOR = 0.01


class ReturnScale(nn.Module):
    """Debiased moving averages of the returns' mean and mean square."""

    sums: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("sums", torch.zeros(3))  # weight, mean, mean square

    def observe(self, returns: Tensor) -> None:
        """Move the averages towards a new sample.

        Args:
            returns: The sample, of any shape.
        """
        sample = torch.stack([returns.new_ones(()), returns.mean(), returns.square().mean()])
        self.sums.lerp_(sample, 1 - DECAY)

    def _moments(self) -> tuple[Tensor, Tensor]:
        mean, square = self.sums[1:] / self.sums[0].clamp(min=1e-8)
        return mean, (square - mean.square()).clamp(min=VARIANCE_FLOOR).sqrt()

    def shrink(self, returns: Tensor) -> Tensor:
        """Return what the critic should predict.

        Args:
            returns: Returns in the task's unit, of any shape.
        """
        mean, deviation = self._moments()
        return (returns - mean) / deviation

    def expand(self, predictions: Tensor) -> Tensor:
        """Return values in the task's unit.

        Args:
            predictions: The critic's outputs, of any shape.
        """
        mean, deviation = self._moments()
        return predictions * deviation + mean
