"""The mathematics, as pure functions. Time is the first axis; equation numbers are the PTMC paper's."""

import math

import torch
from torch import Tensor

UNAVAILABLE = -1e9  # finite, so that 0 * log 0 is 0


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    weights = mask.float().expand_as(values)
    return (values * weights).sum() / weights.sum().clamp(min=1)


def row_mean(rows: Tensor) -> Tensor:
    """The mean of [R] values, or 0 if there are none."""
    return rows.sum() / max(len(rows), 1)


def standardise(values: Tensor, mask: Tensor, dim: int | None = None) -> Tensor:
    """Mean 0 and deviation 1 over the entries in `mask`, along `dim` or over all of them."""
    count = mask.sum(dim, keepdim=True).clamp(min=1)
    centred = values - (values * mask).sum(dim, keepdim=True) / count
    return centred * ((centred * mask).square().sum(dim, keepdim=True) / count + 1e-12).rsqrt()


def log_policy(logits: Tensor, available: Tensor) -> Tensor:
    """Log-probabilities renormalised over the available actions (Eq. 12)."""
    # With the few actions as the outer axis in memory, this and later sums over them are vectorised.
    masked = torch.where(available, logits, UNAVAILABLE).movedim(-1, 0).contiguous()
    return masked.log_softmax(0).movedim(0, -1)


def entropy(log_probs: Tensor) -> Tensor:
    return -(_chances(log_probs) * log_probs).sum(-1)


def _chances(log_probs: Tensor) -> Tensor:
    # The same as exp, which takes a slow path for each value that underflows.
    return log_probs.movedim(-1, 0).softmax(0).movedim(0, -1)


def pick(per_action: Tensor, actions: Tensor) -> Tensor:
    return per_action.gather(-1, actions.unsqueeze(-1)).squeeze(-1)


def lambda_returns(
    reward: Tensor, value: Tensor, terminated: Tensor, valid: Tensor, gamma: float, lam: float
) -> Tensor:
    """y_t = r_t + gamma (1 - terminated_t) ((1 - lam) V_t+1 + lam y_t+1), as [T+1, B, K].

    `reward` and `value` are [T+1, B, K] (or K = 1 for the reward); the flags are [T+1, B]. A row that is
    not `valid` holds the final observation of an episode or of the rollout, and its return is its value.
    So a time limit bootstraps, and only `terminated` does not. With V as baseline this is GAE.
    """
    discount = gamma * (valid & ~terminated).unsqueeze(-1)
    returns = torch.where(valid.unsqueeze(-1), reward + (1 - lam) * discount * value.roll(-1, 0), value)
    carry = lam * discount
    for t in reversed(range(len(returns) - 1)):
        returns[t].addcmul_(carry[t], returns[t + 1])
    return returns


def clipped_surrogate(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """PPO's policy loss for each sample (Schulman et al. 2017, Eq. 7, negated)."""
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)


def tacit_gate(ratio: Tensor, signal: Tensor, epsilon: float) -> Tensor:
    """Eq. 10: open where the signal is negative and the student has left the teacher."""
    return (signal < 0) & ((ratio - 1).abs() > epsilon)


def masked_kl(log_teacher: Tensor, log_student: Tensor) -> Tensor:
    """Eq. 11: KL(teacher || student), from `log_policy` over one support."""
    return (_chances(log_teacher) * (log_teacher - log_student)).sum(-1)


def adaptive_scale(main_loss: float, tacit_loss: float) -> float:
    """Eq. 38-39: the power of ten nearest, by plain difference, to main / tacit. 0 if either is 0."""
    if not (0 < main_loss < math.inf and 0 < tacit_loss < math.inf):
        return 0.0
    ratio = main_loss / tacit_loss
    below = 10.0 ** math.floor(math.log10(ratio))
    return below if ratio - below <= 10 * below - ratio else 10 * below
