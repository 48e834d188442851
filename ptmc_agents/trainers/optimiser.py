"""Gradient steps. PyTorch's optimiser classes import its compiler, which takes as long as PyTorch itself."""

from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.rmsprop import rmsprop

Method = Literal["adam", "rmsprop"]
AVERAGES = {"adam": ("exp_avg", "exp_avg_sq"), "rmsprop": ("square_avg",)}


class Optimiser:
    def __init__(self, parameters: list[nn.Parameter], method: Method) -> None:
        self.parameters, self.method = parameters, method
        self.moments: dict[str, dict[str, Tensor]] = {}  # by index, from a parameter's first gradient on

    def zero_grad(self) -> None:
        for weights in self.parameters:
            weights.grad = None

    @torch.no_grad()
    def step(self, lr: float) -> None:
        moved: dict[str, Any] = {str(k): p for k, p in enumerate(self.parameters) if p.grad is not None}
        names = AVERAGES[self.method]
        for key, weights in moved.items():
            if key not in self.moments:
                averages = {name: torch.zeros_like(weights) for name in names}
                self.moments[key] = {"step": weights.new_zeros(()), **averages}
        steps, *held = ([self.moments[key][name] for key in moved] for name in ("step", *names))
        given = list(moved.values()), [weights.grad for weights in moved.values()]
        shared: dict[str, Any] = {"lr": lr, "eps": 1e-5, "weight_decay": 0.0, "maximize": False}
        if self.method == "adam":
            adam(
                *given,
                held[0],
                held[1],
                [],
                steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                **shared,
            )
        else:
            rmsprop(*given, held[0], [], [], steps, alpha=0.99, momentum=0.0, centered=False, **shared)

    def load(self, moments: dict[str, dict[str, Tensor]]) -> None:
        self.moments = {
            key: {
                name: value.to(self.parameters[int(key)].device, copy=True) for name, value in entry.items()
            }
            for key, entry in moments.items()
        }


def clip_gradients(parameters: list[nn.Parameter], limit: float) -> float:
    """Scale the gradients down to a joint norm of `limit`. Returns the norm from before."""
    gradients = [weights.grad for weights in parameters if weights.grad is not None]
    if not gradients:
        return 0.0
    norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients))).item()
    if norm > limit:
        torch._foreach_mul_(gradients, limit / (norm + 1e-6))
    return norm
