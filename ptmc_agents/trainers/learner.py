"""What an algorithm supplies to a run: networks, a way to act, and an update."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn

from ptmc_agents.errors import Diverged
from ptmc_agents.nets.factory import make_network
from ptmc_agents.nets.interface import Network, Role
from ptmc_agents.nets.scaling import make_scale
from ptmc_agents.nets.shape import Shape
from ptmc_agents.settings import LearnerSettings
from ptmc_agents.trainers.acting import Decision
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.component import Component, GradientStep
from ptmc_agents.trainers.memory import Need, rollout_need
from ptmc_agents.trainers.rollout import Rollout
from ptmc_envs import InputError, TaskSpec

OPTIMISER_EPSILON = 1e-5


class Learner(nn.Module, ABC):
    """An algorithm. Every submodule and buffer is checkpointed, and every parameter that wants to is trained.

    Args:
        task: What the task declares.
        settings: An instance of `settings_type`.
        seed: Decides the first weights and every later draw.
        device: Where the networks run.

    Attributes:
        settings_type: The frozen dataclass of its settings. Each field becomes a flag.
        methods: The `Method` classes that every run of this algorithm uses.
        score_kind: Whether the actor's scores are "logits" or "values".
        centralised: Whether an agent's policy reads the other agents' observations or actions.
        needs_team_reward: Whether it learns one value for the team, and so cannot use `own_rewards`.
        needs_discrete_actions: Whether it cannot play continuous actions.
        head_gain: The scale at which the weights of the actor's last layer start.
        rng: The generator that it draws from.
        steps: The steps that it has collected.
        budget: The steps that it will collect, where that is known.
        components: What takes part in its acting and learning.
    """

    settings_type: ClassVar[type[LearnerSettings]]
    methods: ClassVar[tuple[type, ...]] = ()
    score_kind: ClassVar[Literal["logits", "values"]]
    centralised: ClassVar[bool] = False
    needs_team_reward: ClassVar[bool] = True
    needs_discrete_actions: ClassVar[bool] = True
    head_gain: ClassVar[float]

    def __init__(self, task: TaskSpec, settings: Any, seed: int, device: torch.device) -> None:
        super().__init__()
        if objection := self.objection(task, settings):
            raise InputError(f"{type(self).__name__} {objection}")
        self.task = task
        self.shape = Shape.of(task)
        self.settings = settings
        self.device = device
        self.rng = np.random.default_rng(seed)
        self.steps = 0
        self.budget = math.inf
        self.components: list[Component] = []
        self.obs_scale = make_scale(settings.input_scale, task.obs.size)
        self.state_scale = make_scale(settings.input_scale, task.state.size)
        self.obs_scale.declare(*task.obs.declared_bounds())
        self.state_scale.declare(*task.state.declared_bounds())
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.actor = self.make_actor(self.shape, settings)
            self.build()
        self.to(device)
        trained = [weights for weights in self.parameters() if weights.requires_grad]
        self.optimiser = self.make_optimiser(trained)
        self._clip_groups = _clip_groups(trained, self.clipped_apart())

    @classmethod
    def objection(cls, task: TaskSpec, settings: Any) -> str | None:
        """Return why it cannot learn a task with some settings, in words that follow its name, or None.

        Args:
            task: What the task declares.
            settings: An instance of `settings_type`.
        """
        is_continuous = task.action_box is not None
        if is_continuous and cls.needs_discrete_actions:
            return (
                "gives a value to each of a few actions, and this task's are continuous; use ippo, mappo, "
                "happo or mat, or the task's discrete mode (often continuous_actions=False)"
            )
        if is_continuous and settings.last_action:
            return "cannot use 'last_action' on this task: a network reads only discrete actions"
        if settings.own_rewards and cls.needs_team_reward:
            return (
                "cannot use 'own_rewards': it learns one value for the whole team, from the mean or the sum "
                "of the agents' rewards (the task's 'team_reward'); ippo, mappo and iql can"
            )
        if settings.own_rewards and not task.agent_rewards:
            return "cannot use 'own_rewards' on this task, which pays only the team"
        return None

    @classmethod
    def memory_needs(cls, task: TaskSpec, settings: Any, steps: int) -> list[Need]:
        """Return about how much memory a run would take, so that one that cannot fit is refused at once.

        Args:
            task: What the task declares.
            settings: An instance of `settings_type`.
            steps: The run's budget.
        """
        return [rollout_need(task, settings, "num_envs")]

    @classmethod
    def make_actor(cls, shape: Shape, settings: Any) -> Network:
        """Make the network that acts. A stored policy is loaded into one of these too.

        Args:
            shape: The task's sizes and structure.
            settings: An instance of `settings_type`.
        """
        return make_network(shape, settings, Role("actor", shape.n_actions, cls.head_gain))

    @abstractmethod
    def build(self) -> None:
        """Create the networks other than `actor`."""

    def make_optimiser(self, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
        """Make the optimiser. Its learning rate is set before each step.

        Args:
            parameters: Everything that is trained.
        """
        return torch.optim.Adam(parameters, eps=OPTIMISER_EPSILON, fused=True)

    @abstractmethod
    def clipped_apart(self) -> list[nn.Module]:
        """Return the networks whose gradients are clipped each on its own. The rest are clipped together."""

    @classmethod
    @abstractmethod
    def exploit(cls, decision: Decision, rng: np.random.Generator) -> np.ndarray:
        """Return the actions [B, N] of evaluation.

        Args:
            decision: The teams that are about to act.
            rng: The stream to draw from.
        """

    @abstractmethod
    def explore(self, decision: Decision) -> np.ndarray:
        """Return the actions [B, N] of training.

        Args:
            decision: The teams that are about to act.
        """

    def notice(self, now: dict[str, np.ndarray]) -> None:
        """Take note of each new row in training.

        Args:
            now: The row's `obs`, `state`, `first`, `ended`, `return` and so on. Its `latent` may be changed.
        """

    @abstractmethod
    def update(self, rollout: Rollout) -> dict[str, float]:
        """Learn from a new rollout, and return what to log.

        Args:
            rollout: As collected: on the CPU and unscaled. `prepared` makes it ready for the networks.
        """

    def learn_from(self, rollout: Rollout) -> dict[str, float]:
        """Run `update`, tell the components and the input scales of it, and return what to log.

        Args:
            rollout: As collected.
        """
        metrics = self.update(rollout)
        if not math.isfinite(metrics.get("train/grad_norm", 0.0)):
            raise Diverged("the loss or its gradient is NaN or infinite")
        # Only now, so that the update saw each observation as it was scaled when the agents acted on it.
        self.observe_inputs(rollout.obs, rollout.state, rollout.acting)
        for component in self.components:
            metrics |= component.after_update()
        return metrics

    def observe_inputs(self, obs: Tensor, state: Tensor, acting: Tensor) -> None:
        """Bring the input scales up to date.

        Args:
            obs: Unscaled observations, [..., N, obs_dim].
            state: Unscaled states, [..., state_dim].
            acting: [..., N], true for the agents that count.
        """
        self.obs_scale.observe(obs, acting)
        self.state_scale.observe(state, acting.any(-1))

    def prepared(self, rows: Rollout) -> Rollout:
        """Return rows on the learner's device, with their observations and states scaled.

        Args:
            rows: A rollout, or a batch from replay.
        """
        rows = rows.to(self.device)
        return dataclasses.replace(rows, obs=self.obs_scale(rows.obs), state=self.state_scale(rows.state))

    def actor_replaced(self) -> None:
        """Take note that weights were copied into `actor`."""

    def with_component_losses(self, loss: Tensor, step: GradientStep, log: Averages) -> Tensor:
        """Return a loss plus those of the active components.

        Args:
            loss: The learner's own.
            step: What the components are told of this gradient step.
            log: Takes numbers for the metrics.
        """
        for component in self.components:
            if component.active:
                term = component.loss(step, log)
                loss = loss + require_shape(f"{type(component).__name__}.loss", term, [()])
        return loss

    def descend(self, loss: Tensor, log: Averages) -> None:
        """Take one gradient step.

        Args:
            loss: What to minimise.
            log: Takes the norm of the gradient, which is NaN if the loss is not finite.
        """
        self.optimiser.zero_grad()
        loss.backward()
        if self.steps < min(self.settings.warm_up_steps, self.budget / 10):
            self.actor.zero_grad()  # the optimiser passes over weights that have no gradient
        limit = self.settings.max_grad_norm
        norms = [nn.utils.clip_grad_norm_(group, limit, foreach=True) for group in self._clip_groups]
        norm = torch.stack([each.to(self.device) for each in norms]).norm()
        faded = self.settings.lr_decay * self.steps / self.budget
        for group in self.optimiser.param_groups:
            group["lr"] = self.settings.lr * (1 - faded)
        self.optimiser.step()
        log.add("train/grad_norm", norm + 0 * loss.detach())

    def save_state(self) -> dict[str, Any]:
        """Return what must survive a resume: nested dicts of numbers, strings, arrays and tensors."""
        moments = self.optimiser.state_dict()["state"]
        return {
            "weights": self.state_dict(),
            "optimiser": {str(index): entry for index, entry in moments.items()},
            "rng": self.rng.bit_generator.state,
            "steps": self.steps,
        }

    def load_state(self, state: dict[str, Any]) -> None:
        """Go on from a checkpoint.

        Args:
            state: What `save_state` returned.
        """
        self.load_state_dict(state["weights"])
        moments = {int(index): entry for index, entry in state["optimiser"].items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        self.rng.bit_generator.state = state["rng"]
        self.steps = state["steps"]


def require_shape(source: str, value: Tensor | float, shapes: list[tuple[int, ...]]) -> Tensor | float:
    """Return a plug-in's result, unless it has a shape that arithmetic would broadcast wrongly.

    Args:
        source: What gave the result, for the message.
        value: The result. A single number is always accepted.
        shapes: The shapes that it may have.
    """
    if value is None:
        raise InputError(f"{source} must return a tensor or a number, not None")
    if isinstance(value, Tensor) and value.numel() != 1 and value.shape not in shapes:
        wanted = " or ".join(f"shape {list(shape)}" if shape else "one number" for shape in shapes)
        raise InputError(f"{source} must return {wanted}, not shape {list(value.shape)}")
    return value


def _clip_groups(trained: list[nn.Parameter], apart: Iterable[nn.Module]) -> list[list[nn.Parameter]]:
    groups = [list(module.parameters()) for module in apart]
    taken = {weights for group in groups for weights in group}
    rest = [weights for weights in trained if weights not in taken]
    return [rest, *groups]
