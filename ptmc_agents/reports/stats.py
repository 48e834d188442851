"""The statistics of Agarwal et al. 2021, "Deep Reinforcement Learning at the Edge of the Statistical
Precipice". A sample is one score for each seed. Every interval is a 95% percentile bootstrap over seeds.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

RESAMPLES = 2000
THRESHOLD_SHARE = 0.8


class Estimate(NamedTuple):
    """A statistic with its interval.

    Attributes:
        value: The statistic.
        low: The interval's lower end. It is NaN with a single seed.
        high: Its upper end.
    """

    value: float
    low: float = math.nan
    high: float = math.nan


def _draws(seeds: int, rng: np.random.Generator) -> np.ndarray:
    """The share of each resample that each seed makes up: [RESAMPLES, seeds]."""
    return rng.multinomial(seeds, np.full(seeds, 1 / seeds), RESAMPLES) / seeds


def _estimate(value: float, resampled: np.ndarray, samples: Sequence[np.ndarray]) -> Estimate:
    if min(map(len, samples)) < 2:
        return Estimate(float(value))
    return Estimate(float(value), *np.percentile(resampled, [2.5, 97.5]).tolist())


def mean(scores: np.ndarray) -> Estimate:
    """Return the mean over seeds.

    Args:
        scores: [seeds].
    """
    return Estimate(*mean_curve(scores[:, None])[:, 0].tolist())


def mean_curve(scores: np.ndarray) -> np.ndarray:
    """Return the mean over seeds and the ends of its interval, [3, T].

    Args:
        scores: [seeds, T].
    """
    resampled = _draws(len(scores), np.random.default_rng(0)) @ scores  # [RESAMPLES, T]
    ends = np.percentile(resampled, [2.5, 97.5], axis=0)
    return np.vstack([scores.mean(0), ends if len(scores) > 1 else ends * math.nan])


def _middle_half(scores: np.ndarray) -> np.ndarray:
    cut = scores.shape[-1] // 4
    return np.sort(scores)[..., cut : scores.shape[-1] - cut].mean(-1)


def interquartile_mean(tasks: Sequence[np.ndarray]) -> Estimate:
    """Return the mean of the middle half of all runs on all tasks. Seeds are resampled within each task.

    Args:
        tasks: The scores on each task, [seeds].
    """
    rng = np.random.default_rng(0)
    resampled = np.hstack([rng.choice(scores, (RESAMPLES, len(scores))) for scores in tasks])
    return _estimate(float(_middle_half(np.concatenate(tasks))), _middle_half(resampled), tasks)


def profile(tasks: Sequence[np.ndarray], levels: np.ndarray) -> np.ndarray:
    """Return the share of runs above each level and the ends of its interval, [3, L]. Tasks weigh equally.

    Args:
        tasks: The scores on each task, [seeds].
        levels: [L].
    """
    rng = np.random.default_rng(0)
    above = [scores[:, None] > levels for scores in tasks]  # [seeds, L] each
    shares = np.mean([each.mean(0) for each in above], axis=0)
    resampled = np.mean([_draws(len(each), rng) @ each for each in above], axis=0)
    ends = np.percentile(resampled, [2.5, 97.5], axis=0)
    return np.vstack([shares, ends if min(map(len, tasks)) > 1 else ends * math.nan])


def improvement(tasks: Sequence[tuple[np.ndarray, np.ndarray]]) -> Estimate:
    """Return the chance that a run of one method beats one of another, on a task drawn at random.

    A tie counts half.

    Args:
        tasks: On each task, the scores of the first method and those of the second, [seeds] each.
    """
    rng = np.random.default_rng(0)
    chances = []
    resampled = []
    for ours, theirs in tasks:
        wins = (np.sign(ours[:, None] - theirs) + 1) / 2
        chances.append(wins.mean())
        resampled.append((_draws(len(ours), rng) @ wins * _draws(len(theirs), rng)).sum(-1))
    samples = [scores for pair in tasks for scores in pair]
    return _estimate(float(np.mean(chances)), np.mean(resampled, 0), samples)


def default_threshold(best_final: float, lowest: float) -> float:
    """Return 80% of the best final score, or where scores can be negative, 80% of the way up to it.

    Args:
        best_final: The best method's mean final score.
        lowest: The lowest score of any evaluation.
    """
    floor = min(lowest, 0)
    return floor + THRESHOLD_SHARE * (best_final - floor)


def first_reaching(scores: Sequence[float], when: Sequence[float], threshold: float) -> float:
    """Return when a run first reaches a threshold, which is infinite if it never does.

    Args:
        scores: Its score at each evaluation.
        when: The step or the time of each evaluation.
        threshold: The score to reach.
    """
    reached = (at for score, at in zip(scores, when, strict=True) if score >= threshold - 1e-9)
    return next(reached, math.inf)


def first_crossing(scores: Sequence[float], when: Sequence[float], threshold: float) -> float:
    """Return `first_reaching`, interpolated between that evaluation and the one before it.

    Args:
        scores: A run's score at each evaluation.
        when: The step or the time of each evaluation.
        threshold: The score to reach.
    """
    reached = first_reaching(scores, when, threshold)
    if reached in (when[0], math.inf):
        return reached
    index = list(when).index(reached)
    return float(np.interp(threshold, scores[index - 1 : index + 1], when[index - 1 : index + 1]))
