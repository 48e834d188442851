"""What the frozen tacit model does in coordinated training: hand-over, the constraint, and tutoring."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from ptmc_agents import losses
from ptmc_agents.nets.agent import AgentNet
from ptmc_agents.tacit.settings import TacitQSettings, TacitSettings
from ptmc_agents.trainers.learner import Averages, Learner
from ptmc_agents.trainers.rollout import Rollout
from ptmc_envs import TaskSpec


class HideOpponents(nn.Module):
    """Eq. 4."""

    kept: Tensor

    def __init__(self, task: TaskSpec) -> None:
        super().__init__()
        self.register_buffer("kept", torch.from_numpy(~task.opponent_features).float())

    def forward(self, obs: Tensor) -> Tensor:
        return obs * self.kept


class MirrorOpponents(HideOpponents):
    """Where any opponent is seen, each feature with a twin is the mean of its twins that are not 0."""

    sources: Tensor
    targets: Tensor

    def __init__(self, task: TaskSpec) -> None:
        super().__init__(task)
        features, twin = torch.arange(task.obs.size), torch.full((task.obs.size,), -1)
        for block in task.obs.blocks:
            if block.twin is not None:
                twin[task.obs[block.name]] = features[task.obs[block.twin]]
        self.register_buffer("sources", features[twin >= 0])
        self.register_buffer("targets", twin[twin >= 0])

    def forward(self, obs: Tensor) -> Tensor:
        blind, shown = super().forward(obs), obs[..., self.sources]
        total, count = (
            torch.zeros_like(obs).index_add_(-1, self.targets, each) for each in (shown, (shown != 0).float())
        )
        mirrored = blind.index_fill(-1, self.targets, 0) + total / count.clamp(min=1)
        return torch.where(shown.any(-1, keepdim=True), mirrored, blind)


def frozen(net: AgentNet, view: nn.Module) -> AgentNet:
    """A frozen copy that reads observations through `view`."""
    net = copy.deepcopy(net).requires_grad_(False)
    net.from_obs = nn.Sequential(view, net.from_obs).to(net.head.weight.device)
    return net


class Teacher:
    def __init__(self, tacit_net: AgentNet, student: Learner, settings: TacitSettings) -> None:
        self.settings, self.logits, task = settings, student.logits, student.task
        self.start = tacit_net.to(student.device)
        self.opponent_features = torch.from_numpy(task.opponent_features).to(student.device)
        self.guides, self.temperature = False, 1.0
        if isinstance(settings, TacitQSettings):
            self.guides, self.temperature = settings.guided, settings.imitation_temperature
        # The networks that the collector runs beside the actor, each with its own memory.
        self.nets: dict[str, AgentNet] = {}
        if settings.alpha_tac > 0:
            self.nets["constraint"] = frozen(self.start, HideOpponents(task))
        if self.guides or settings.imitation:
            view = MirrorOpponents if settings.mirror else HideOpponents
            self.nets["tutor"] = frozen(self.start, view(task))

    @torch.no_grad()
    def hand_over(self, student: Learner) -> None:
        """Start the actor from the tacit model (section 4.2.1). Everything else stays fresh."""
        for name, taught in self.start.named_parameters():
            student.actor.get_parameter(name).lerp_(taught, self.settings.warm_start)
        for weights in student.actor.extra.parameters():
            weights.mul_(1 - self.settings.warm_start)
        student.actor_replaced()

    def constraint(
        self, batch: Rollout, scores: Tensor, advantage: Tensor, main_loss: Tensor, log: Averages
    ) -> Tensor | float:
        """alpha_tac * L_tac (Eq. 9 and 37), for the student's `scores` on `batch`."""
        s = self.settings
        if "constraint" not in self.nets:
            return 0.0
        teacher = losses.log_policy(self.logits(batch.teacher, batch.support), batch.support)
        student = losses.log_policy(self.logits(scores, batch.support), batch.support)
        gate = batch.acting
        if s.gate != "always":
            ratio = losses.pick(student.detach() - teacher, batch.actions).exp()
            signal = batch.reward if s.gate == "reward" else advantage
            own_move = losses.pick(batch.support, batch.actions)
            gate = gate & own_move & losses.tacit_gate(ratio, signal, s.gate_epsilon)
        loss = losses.masked_mean(gate * losses.masked_kl(teacher, student), batch.acting)
        # Below this the two agree up to rounding, which the adaptive weight must not blow up.
        size = loss.item() if loss.item() > 1e-6 else 0.0
        weight = s.alpha_tac * losses.adaptive_scale(main_loss.item(), size)
        log.add("tacit/gate_rate", losses.masked_mean(gate, batch.acting))
        log.add("tacit/loss", loss)
        log.add("tacit/weight", weight)
        return weight * loss

    def advice(self, scores: np.ndarray, support: np.ndarray) -> np.ndarray:
        """The tutor's logits. Its `scores` share out the moves, whose odds average 1."""
        moves = torch.from_numpy(support)
        policy = losses.log_policy(losses.standardise(torch.from_numpy(scores), moves, dim=-1), moves)
        return torch.where(moves, policy + moves.sum(-1, keepdim=True).log(), self.settings.engage).numpy()

    def imitation(self, batch: Rollout, scores: Tensor, steps: int, log: Averages) -> Tensor | float:
        """A fading KL from the tutor's advice to the student's `scores`, where an opponent is seen."""
        weight = self.settings.imitation * (1 - steps / self.settings.tutor_steps)
        if weight <= 0:
            return 0.0
        tutor = losses.log_policy(batch.teacher, batch.available)
        student = losses.log_policy(scores / self.temperature, batch.available)
        facing = batch.acting & batch.obs[..., self.opponent_features].any(-1)
        loss = losses.masked_mean(losses.masked_kl(tutor, student), facing)
        log.add("tacit/imitation", loss)
        return weight * loss
