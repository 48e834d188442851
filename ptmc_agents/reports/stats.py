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
    value: float
    low: float = math.nan  # there is no interval from a single seed
    high: float = math.nan


def _draws(seeds: int, rng: np.random.Generator) -> np.ndarray:
    """The share of each resample that each seed makes up: [RESAMPLES, seeds]."""
    return rng.multinomial(seeds, np.full(seeds, 1 / seeds), RESAMPLES) / seeds


def _estimate(value: float, resampled: np.ndarray, samples: Sequence[np.ndarray]) -> Estimate:
    if min(map(len, samples)) < 2:
        return Estimate(float(value))
    return Estimate(float(value), *np.percentile(resampled, [2.5, 97.5]).tolist())


def mean(scores: np.ndarray) -> Estimate:
    return Estimate(*mean_curve(scores[:, None])[:, 0].tolist())


def mean_curve(scores: np.ndarray) -> np.ndarray:
    """The mean and the ends of its interval, [3, T], from [seeds, T]."""
    ends = np.percentile(_draws(len(scores), np.random.default_rng(0)) @ scores, [2.5, 97.5], axis=0)
    return np.vstack([scores.mean(0), ends if len(scores) > 1 else ends * math.nan])


def _middle_half(scores: np.ndarray) -> np.ndarray:
    cut = scores.shape[-1] // 4
    return np.sort(scores)[..., cut : scores.shape[-1] - cut].mean(-1)


def interquartile_mean(tasks: Sequence[np.ndarray]) -> Estimate:
    """Of all runs on all tasks. Seeds are resampled within each task."""
    rng = np.random.default_rng(0)
    resampled = np.hstack([rng.choice(scores, (RESAMPLES, len(scores))) for scores in tasks])
    return _estimate(float(_middle_half(np.concatenate(tasks))), _middle_half(resampled), tasks)


def improvement(tasks: Sequence[tuple[np.ndarray, np.ndarray]]) -> Estimate:
    """The chance that a run of the first method beats one of the second, on a task drawn at random.

    A tie counts half.
    """
    rng, chances, resampled = np.random.default_rng(0), [], []
    for ours, theirs in tasks:
        wins = (np.sign(ours[:, None] - theirs) + 1) / 2
        chances.append(wins.mean())
        resampled.append((_draws(len(ours), rng) @ wins * _draws(len(theirs), rng)).sum(-1))
    return _estimate(float(np.mean(chances)), np.mean(resampled, 0), [s for pair in tasks for s in pair])


def default_threshold(best_final: float, lowest: float) -> float:
    """80% of the best final score; where scores can be negative, 80% of the way up to it."""
    floor = min(lowest, 0)
    return floor + THRESHOLD_SHARE * (best_final - floor)


def first_reaching(scores: Sequence[float], when: Sequence[float], threshold: float) -> float:
    """Infinite for a run that never does."""
    reached = (at for score, at in zip(scores, when, strict=True) if score >= threshold - 1e-9)
    return next(reached, math.inf)
