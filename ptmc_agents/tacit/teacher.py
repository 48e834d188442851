"""What the frozen tacit model does in coordinated training: hand-over, the constraint, and guidance."""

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


def masked(net: AgentNet, task: TaskSpec) -> AgentNet:
    """A frozen copy that reads masked observations."""
    net = copy.deepcopy(net).requires_grad_(False)
    net.from_obs = nn.Sequential(HideOpponents(task), net.from_obs).to(net.head.weight.device)
    return net


def mirrored(net: AgentNet, task: TaskSpec) -> AgentNet:
    """A frozen copy that reads each opponent block with the weights of its ally twin, if it has one."""
    net = copy.deepcopy(net).requires_grad_(False)
    weight = net.get_parameter("from_obs.weight")
    weight[:, torch.from_numpy(task.opponent_features)] = 0
    for block in task.obs.blocks:
        if block.twin is not None:
            weight[:, task.obs[block.name]] = weight[:, task.obs[block.twin]]
    return net


class Teacher:
    def __init__(self, tacit_net: AgentNet, student: Learner, settings: TacitSettings) -> None:
        self.settings, self.logits = settings, student.logits
        tacit_net = tacit_net.to(student.device)
        blind = masked(tacit_net, student.task)
        self.start = mirrored(tacit_net, student.task) if settings.mirror else tacit_net
        # The networks that the collector runs beside the actor, each with its own memory.
        self.nets: dict[str, AgentNet] = {}
        if settings.alpha_tac > 0:
            self.nets["constraint"] = blind
        if isinstance(settings, TacitQSettings) and settings.guided:
            self.nets["guide"] = self.start if settings.mirror else blind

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

    def guide(self, scores: np.ndarray, support: np.ndarray) -> np.ndarray:
        """Exploration logits: the teacher shares out the moves, and opponent actions keep a uniform share."""
        moves = torch.from_numpy(support)
        policy = losses.log_policy(self.logits(torch.from_numpy(scores), moves), moves)
        return torch.where(moves, policy + moves.sum(-1, keepdim=True).log(), 0).numpy()
