"""The mathematics that algorithms share, as pure functions. Time is the first axis."""

import torch
from torch import Tensor

UNAVAILABLE = -1e9  # finite, so that 0 * log 0 is 0


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Return the mean of the chosen values, or 0 if there are none.

    Args:
        values: Any shape.
        mask: True for the values that count. It is broadcast to their shape.
    """
    weights = mask.float().expand_as(values)
    return (values * weights).sum() / weights.sum().clamp(min=1)


def row_mean(rows: Tensor) -> Tensor:
    """Return the mean of some values, or 0 if there are none.

    Args:
        rows: [R], where R may be 0.
    """
    return rows.sum() / max(len(rows), 1)


def standardise(
    values: Tensor, mask: Tensor, dim: int | None = None, constant_scale: bool = False, floor: float = 0.0
) -> Tensor:
    """Shift and scale values so that the chosen ones have mean 0 and deviation 1.

    Args:
        values: Any shape.
        mask: True for the values that the mean and deviation are taken over; the same shape.
        dim: The axis to standardise along, or None for all values together.
        constant_scale: Whether the gradient treats the deviation as a constant.
        floor: The least deviation to divide by, so that values which hardly differ stay small.
    """
    count = mask.sum(dim, keepdim=True).clamp(min=1)
    centred = values - (values * mask).sum(dim, keepdim=True) / count
    variance = (centred * mask).square().sum(dim, keepdim=True) / count
    if constant_scale:
        variance = variance.detach()
    if floor:
        variance = variance.clamp(min=floor**2)
    return centred * (variance + 1e-12).rsqrt()


def log_policy(logits: Tensor, available: Tensor) -> Tensor:
    """Return log-probabilities [..., A], renormalised over the available actions.

    Args:
        logits: [..., A].
        available: [..., A], true for the actions that may be taken.
    """
    # With the few actions as the outer axis in memory, this and later sums over them are vectorised.
    masked = torch.where(available, logits, UNAVAILABLE).movedim(-1, 0).contiguous()
    return masked.log_softmax(0).movedim(0, -1)


def entropy(log_probs: Tensor) -> Tensor:
    """Return the entropy [...] of each policy.

    Args:
        log_probs: [..., A], from `log_policy`.
    """
    return -(_chances(log_probs) * log_probs).sum(-1)


def masked_kl(log_target: Tensor, log_student: Tensor) -> Tensor:
    """Return KL(target || student) [...] for each pair of policies.

    Args:
        log_target: [..., A], from `log_policy`.
        log_student: [..., A], from `log_policy` over the same actions.
    """
    return (_chances(log_target) * (log_target - log_student)).sum(-1)


def kl_of_logits(target: Tensor, student: Tensor, available: Tensor) -> Tensor:
    """Return KL(target || student) [...] for each pair of policies, over the available actions.

    Args:
        target: Logits, [..., A].
        student: Logits, [..., A].
        available: [..., A], true for the actions that may be taken.
    """
    return masked_kl(log_policy(target, available), log_policy(student, available))


def _chances(log_probs: Tensor) -> Tensor:
    # The same as exp, which takes a slow path for each value that underflows.
    return log_probs.movedim(-1, 0).softmax(0).movedim(0, -1)


def pick(per_action: Tensor, actions: Tensor) -> Tensor:
    """Return the entry [...] of each chosen action.

    Args:
        per_action: [..., A].
        actions: [...], indices into the last axis.
    """
    return per_action.gather(-1, actions.unsqueeze(-1)).squeeze(-1)


def lambda_returns(
    reward: Tensor, value: Tensor, terminated: Tensor, valid: Tensor, gamma: float, lam: float
) -> Tensor:
    """Return y_t = r_t + gamma (1 - terminated_t) ((1 - lam) V_t+1 + lam y_t+1), as [T+1, B, K].

    A time limit bootstraps, and only `terminated` does not. With V as baseline this is GAE.

    Args:
        reward: [T+1, B, K] or [T+1, B, 1].
        value: V, [T+1, B, K].
        terminated: [T+1, B], true where the step truly ended the episode.
        valid: [T+1, B]. A row that is not valid holds the final observation of an episode or of the
            rollout, and its return is its value.
        gamma: The discount.
        lam: 0 gives one-step targets, and 1 the plain return.
    """
    discount = gamma * (valid & ~terminated).unsqueeze(-1)
    next_value = value.roll(-1, 0)
    returns = torch.where(valid.unsqueeze(-1), reward + (1 - lam) * discount * next_value, value)
    carry = lam * discount
    for t in reversed(range(len(returns) - 1)):
        returns[t].addcmul_(carry[t], returns[t + 1])
    return returns


def clipped_surrogate(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """Return PPO's policy loss for each sample (Schulman et al. 2017, Eq. 7, negated).

    Args:
        ratio: The probability of each action taken, now over then.
        advantage: The same shape.
        clip: How far the ratio may leave 1.
    """
    clipped = ratio.clamp(1 - clip, 1 + clip)
    return -torch.minimum(ratio * advantage, clipped * advantage)
