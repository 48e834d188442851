"""`--input-scale`: bringing observations and states to a size that a network can learn from."""

import numpy as np
import torch
from torch import Tensor, nn
from typing_extensions import override

# A larger bound, such as float32's greatest value or int32's, is a way of writing "unbounded".
LARGEST_BOUND = 1e9
MAX_DEVIATIONS = 10.0
VARIANCE_FLOOR = 1e-8


class FeatureScale(nn.Module):
    """A map from features [..., size] to features of the same shape. This one changes nothing."""

    def forward(self, features: Tensor) -> Tensor:
        """Return the scaled features.

        Args:
            features: [..., size].
        """
        return features

    def declare(self, low: np.ndarray, high: np.ndarray) -> None:
        """Take note of the task's declared bounds.

        Args:
            low: Each feature's least value, [size].
            high: Each feature's greatest value, [size].
        """

    def observe(self, features: Tensor, counted: Tensor) -> None:
        """Take note of features that were seen in training.

        Args:
            features: [..., size].
            counted: [...], true for the rows to take note of.
        """


class BoundsScale(FeatureScale):
    """Maps each feature's declared range into [-1, 1], and leaves unbounded features as they are.

    A range that holds 0 is only divided, so 0 still means that nothing is there. Any other is mapped onto
    [0, 1], and the blank observation of an absent agent is clamped into that.

    Args:
        size: The number of features.
    """

    offset: Tensor
    factor: Tensor
    least: Tensor
    greatest: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("offset", torch.zeros(size))
        self.register_buffer("factor", torch.ones(size))
        self.register_buffer("least", torch.full((size,), -torch.inf))
        self.register_buffer("greatest", torch.full((size,), torch.inf))

    @override
    def forward(self, features: Tensor) -> Tensor:
        scaled = (features - self.offset) * self.factor
        return scaled.clamp_(self.least, self.greatest)

    @override
    def declare(self, low: np.ndarray, high: np.ndarray) -> None:
        magnitude = np.maximum(np.abs(low), np.abs(high))
        bounded = (magnitude > 0) & (magnitude <= LARGEST_BOUND)
        shifted = bounded & (low < high) & ((low > 0) | (high < 0))
        span = np.where(bounded, magnitude, 1.0)
        span[shifted] = high[shifted] - low[shifted]
        self.offset.copy_(torch.from_numpy(np.where(shifted, low, 0.0)))
        self.factor.copy_(torch.from_numpy(1 / span))
        self.least.copy_(torch.from_numpy(np.where(shifted, 0.0, -np.inf)))
        self.greatest.copy_(torch.from_numpy(np.where(shifted, 1.0, np.inf)))


class RunningScale(FeatureScale):
    """Standardises each feature by its mean and deviation over all that training has seen.

    Args:
        size: The number of features.
    """

    count: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros(1, dtype=torch.int64))
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.ones(size))

    @override
    def forward(self, features: Tensor) -> Tensor:
        standard = (features - self.mean) * (self.variance + VARIANCE_FLOOR).rsqrt()
        return standard.clamp_(-MAX_DEVIATIONS, MAX_DEVIATIONS)

    @override
    def observe(self, features: Tensor, counted: Tensor) -> None:
        rows = features[counted].to(self.mean.device)
        if len(rows) == 0:
            return
        # The pooled moments of two samples (Chan et al. 1979).
        self.count += len(rows)
        new_share = len(rows) / self.count
        variance, mean = torch.var_mean(rows, 0, correction=0)
        between = new_share * (1 - new_share) * (mean - self.mean).square()
        self.variance.copy_(self.variance.lerp(variance, new_share) + between)
        self.mean.lerp_(mean, new_share)


def make_scale(kind: str, size: int) -> FeatureScale:
    """Make a scale that has seen nothing yet.

    Args:
        kind: The value of the setting `input_scale`.
        size: The number of features.
    """
    if kind == "bounds":
        return BoundsScale(size)
    if kind == "running":
        return RunningScale(size)
    return FeatureScale()
