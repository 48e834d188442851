"""The ranges of a study file as Optuna's distributions, and drawing trials from them."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState

from ptmc_envs import InputError, schema

Space = dict[str, BaseDistribution]
Point = dict[str, Any]  # a value for each name of a space

RANDOM_TRIALS = 8  # before TPE has enough scores to go by
_KEYS = ("low", "high", "log", "step")
_SIGNIFICANT_DIGITS = 4


def landmarks(given: Any) -> list[Any]:
    """Return the values by which a range is checked: each of its choices, or its two ends.

    Args:
        given: The range, as the file has it.
    """
    if isinstance(given, list) and given:
        if not all(isinstance(value, str | int | float) for value in given):
            raise InputError(f"each choice must be a number, a text, true or false, unlike in {given!r}")
        return given
    if not isinstance(given, dict):
        raise InputError(f"a range is a list of choices or like {{ low = 1, high = 8 }}, not {given!r}")
    for key in given.keys() - set(_KEYS):
        raise schema.unknown("key", key, _KEYS)
    for key in ("low", "high"):
        if key not in given:
            raise InputError(f"missing key '{key}'")
        schema.check(key, given[key], float, -math.inf)
    return [given["low"], given["high"]]


def distribution(given: Any, is_whole: bool) -> BaseDistribution:
    """Return a range as Optuna takes it.

    Args:
        given: A range that `landmarks` has accepted.
        is_whole: Whether its setting is a whole number.
    """
    if isinstance(given, list):
        return CategoricalDistribution(given)
    kind = int if is_whole else float
    low = schema.check("low", given["low"], kind, -math.inf)
    high = schema.check("high", given["high"], kind, -math.inf)
    log = schema.check("log", given.get("log", False), bool)
    step = schema.check("step", given["step"], kind) if "step" in given else None
    if low >= high:
        raise InputError(f"'low' must be below 'high', and {low} is not below {high}")
    if log and (low <= 0 or step is not None):
        raise InputError("with 'log', 'low' must be above 0 and there can be no 'step'")
    if step is not None and not (step and math.isclose((high - low) / step, round((high - low) / step))):
        raise InputError(f"a whole number of steps of {step} must lead from {low} to {high}")
    return IntDistribution(low, high, log, step or 1) if is_whole else FloatDistribution(low, high, log, step)


def draw(
    space: Space, scored: Sequence[tuple[Point, float]], pending: Sequence[Point], seed: Sequence[int]
) -> Point:
    """Return the next point to try. It depends on these arguments alone, so a tuning resumes exactly.

    Args:
        space: The distributions.
        scored: The earlier points, each with its score. A higher one is better. With fewer than
            `RANDOM_TRIALS` of them the draw is uniform.
        pending: Points that have no score yet, which the draw keeps away from.
        seed: Decides the draw.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=RANDOM_TRIALS,
            multivariate=True,
            constant_liar=True,
            seed=int(np.random.SeedSequence(seed).generate_state(1)[0]),
        )
        study = optuna.create_study(direction="maximize", sampler=sampler)
    for point, score in scored:
        study.add_trial(optuna.trial.create_trial(params=point, distributions=space, value=score))
    for point in pending:
        study.add_trial(
            optuna.trial.create_trial(state=TrialState.RUNNING, params=point, distributions=space)
        )
    return _rounded(study.ask(space).params, space)


def _rounded(point: Point, space: Mapping[str, BaseDistribution]) -> Point:
    """Return a point whose numbers are short enough for a paper to state the very ones that were used."""
    rounded = dict(point)
    for name, spread in space.items():
        if isinstance(spread, FloatDistribution):
            digits = 12 if spread.step else _SIGNIFICANT_DIGITS
            short = float(f"{point[name]:.{digits}g}")
            rounded[name] = short if spread.low <= short <= spread.high else point[name]
    return rounded
