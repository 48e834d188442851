"""What an algorithm supplies to a run: networks, a way to act, and an update."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ptmc_agents.errors import Diverged
from ptmc_agents.nets.agent import AgentNet, Shape
from ptmc_agents.settings import LearnerSettings
from ptmc_agents.trainers.acting import Turn
from ptmc_agents.trainers.optimiser import Optimiser, clip_gradients
from ptmc_agents.trainers.rollout import Rollout
from ptmc_envs import InputError, TaskSpec

if TYPE_CHECKING:
    from ptmc_agents.tacit.settings import TacitSettings
    from ptmc_agents.tacit.teacher import Teacher

MAX_BATCH_VALUES = 2**30  # in one array of a rollout or a batch: 4 GiB


class Averages:
    """Named numbers, averaged over the gradient steps of one update."""

    def __init__(self) -> None:
        self._values: dict[str, list[float]] = defaultdict(list)

    def add(self, name: str, value: Tensor | float) -> None:
        self._values[name].append(value.item() if isinstance(value, Tensor) else value)

    def means(self) -> dict[str, float]:
        return {name: sum(values) / len(values) for name, values in self._values.items()}


class Learner(nn.Module, ABC):
    """Every submodule and buffer is checkpointed, and every parameter that wants a gradient is trained."""

    settings_type: ClassVar[type[LearnerSettings]]
    tacit: ClassVar["TacitSettings | None"] = None  # PTMC's defaults, for an algorithm that uses it
    pretrainer: ClassVar[str]  # the independent learner whose network this one can start from
    no_tacit: ClassVar[str] = ""  # why a tacit model cannot drive this algorithm, if it cannot
    head_gain: ClassVar[float]

    def __init__(self, task: TaskSpec, settings: Any, seed: int, device: torch.device) -> None:
        super().__init__()
        self.task, self.shape, self.settings, self.device = task, Shape.of(task), settings, device
        self.rng = np.random.default_rng(seed)
        self.teacher: Teacher | None = None
        self.steps = 0  # that this learner has collected
        self.budget = math.inf  # that it will collect, where that is known
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.actor = self.make_actor(self.shape, settings)
            self.build()
        self.to(device)
        trained = [p for p in self.parameters() if p.requires_grad]
        self.optimiser = Optimiser(trained, getattr(settings, "optimiser", "adam"))
        apart = [list(module.parameters()) for module in self.clipped_apart()]
        taken = {p for group in apart for p in group}
        self._clip_groups = [[p for p in trained if p not in taken], *apart]

    @classmethod
    def check_size(cls, task: TaskSpec, settings: Any) -> None:
        """Refuse settings that would exhaust the memory, before the run begins."""
        rows = settings.num_envs * (settings.rollout_steps + 1) * task.n_agents
        values = rows * max(task.obs.size, settings.width)
        if values > MAX_BATCH_VALUES:
            raise InputError(
                f"a batch would hold {values:,} values, over the limit of {MAX_BATCH_VALUES:,}; "
                "use fewer environments, rollout steps or chunks"
            )

    @classmethod
    def make_actor(cls, shape: Shape, settings: Any) -> AgentNet:
        return AgentNet(shape, settings, len(shape.actions), cls.head_gain)

    @abstractmethod
    def build(self) -> None:
        """Create the networks other than `actor`."""

    @abstractmethod
    def clipped_apart(self) -> list[nn.Module]:
        """The networks whose gradients are clipped each on its own. All the rest are clipped together."""

    @staticmethod
    @abstractmethod
    def exploit(turn: Turn, rng: np.random.Generator) -> np.ndarray:
        """The actions [B, N] of evaluation."""

    @abstractmethod
    def explore(self, turn: Turn) -> np.ndarray:
        """The actions [B, N] of training."""

    def notice(self, now: dict[str, np.ndarray]) -> None:
        """Called with each new row, `ended` and `return` included. It may change the row's `latent`."""

    @staticmethod
    @abstractmethod
    def logits(scores: Tensor, support: Tensor) -> Tensor:
        """The actor's scores as the logits of a policy over `support`, for Eq. 11."""

    @abstractmethod
    def update(self, rollout: Rollout) -> dict[str, float]:
        """Learn from a new rollout. Returns what to log."""

    def actor_replaced(self) -> None:
        """Called after weights were copied into `actor`."""

    def descend(self, loss: Tensor, log: Averages) -> None:
        """One gradient step."""
        self.optimiser.zero_grad()
        loss.backward()
        norm = math.hypot(*(clip_gradients(g, self.settings.max_grad_norm) for g in self._clip_groups))
        if not math.isfinite(loss.item() + norm):
            raise Diverged("the loss or its gradient is NaN or infinite")
        self.optimiser.step(self.settings.lr * (1 - self.settings.lr_decay * self.steps / self.budget))
        log.add("train/grad_norm", norm)

    def save_state(self) -> dict[str, Any]:
        moments, rng = self.optimiser.moments, self.rng.bit_generator.state
        return {"weights": self.state_dict(), "optimiser": moments, "rng": rng, "steps": self.steps}

    def load_state(self, state: dict[str, Any]) -> None:
        self.load_state_dict(state["weights"])
        self.optimiser.load(state["optimiser"])
        self.rng.bit_generator.state = state["rng"]
        self.steps = state["steps"]
