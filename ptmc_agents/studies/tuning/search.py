"""The search for one method's settings."""

import dataclasses
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ptmc_agents.runs.config import RunConfig
from ptmc_agents.studies.file import ENV_ARG, Arm, at
from ptmc_agents.studies.identity import canonical, effective
from ptmc_agents.studies.plan import Element, configs_of
from ptmc_agents.studies.tuning import ranges
from ptmc_agents.studies.tuning.options import Options
from ptmc_agents.studies.tuning.ranges import Point
from ptmc_envs import InputError

MAX_DRAWS = 100  # for one trial, where some combinations of values are not allowed


@dataclass
class Trial:
    """One point of a search.

    Attributes:
        point: The value of each name that has a range.
        elements: Its runs, on each task and seed.
        score: Their mean score. It is None until they have ended, and NaN if one of them diverged.
    """

    point: Point
    elements: list[Element]
    score: float | None = None


class Search:
    """One method's trials. Making one checks its ranges.

    Args:
        name: What messages call it.
        arm: The method, with its ranges.
        options: How the study is tuned.
        edition: The edition of the defaults.
        beside: The folder of the study file.

    Attributes:
        envs: The lasting name of each of its tasks.
        trials: Those that have been drawn, in order.
    """

    def __init__(self, name: str, arm: Arm, options: Options, edition: int, beside: Path) -> None:
        self.name = name
        self.arm = arm
        self.trials: list[Trial] = []
        self._options = options
        self._edition = edition
        self._beside = beside
        if arm.pretrain_only:
            raise InputError(f"{arm.place}: a 'pretrain_only' arm has no score to tune by")
        untuned = self.configs({})
        self.envs = [config.env for config in untuned]
        self._fingerprints = [config.fingerprint for config in untuned]
        self._space = {name: self._distribution(name) for name in sorted(arm.ranges)}

    @property
    def definition(self) -> dict[str, Any]:
        """What must stay the same for its trials to be of one search."""
        arm = self.arm
        return {
            "algo": arm.algo,
            "envs": [self.envs, self._fingerprints],
            "seeds": sorted(arm.seeds),
            "steps": arm.steps,
            "preset": arm.presets,
            "settings": effective(arm.settings),
            "env_args": arm.env_args,
            "ranges": arm.ranges,
        }

    def arm_at(self, point: Point) -> Arm:
        """Return the method with values in place of its ranges.

        Args:
            point: The values.
        """
        settings = {name: value for name, value in point.items() if not name.startswith(ENV_ARG)}
        env_args = {name.removeprefix(ENV_ARG): point[name] for name in point if name not in settings}
        arm = self.arm
        return dataclasses.replace(
            arm, settings=arm.settings | settings, env_args=arm.env_args | env_args, ranges={}
        )

    def configs(self, point: Point) -> list[RunConfig]:
        """Return the checked config of a point on each task.

        Args:
            point: A value for some of the names that have a range.
        """
        return [config for _, config in configs_of([self.arm_at(point)], self._edition, self._beside)]

    def draw(self, known: int) -> Point:
        """Return the point of the next trial.

        Args:
            known: How many of the first trials have a score that the draw may use.
        """
        scored = [(trial.point, self._merit(trial)) for trial in self.trials[:known]]
        pending = [trial.point for trial in self.trials[known:]]
        tried = {canonical(trial.point) for trial in self.trials}
        repeat = None
        refusal = None
        for attempt in range(MAX_DRAWS):
            seed = [self._options.seed, len(self.trials), attempt]
            is_guided = self._options.sampler == "tpe" and attempt == 0
            point = ranges.draw(self._space, scored if is_guided else [], pending if is_guided else [], seed)
            if canonical(point) in tried:
                repeat = point
                continue
            try:
                self.configs(point)
            except InputError as error:
                refusal = error
            else:
                return point
        if repeat is None:
            raise InputError(f"{self.name}: none of {MAX_DRAWS} draws from its ranges is allowed; {refusal}")
        return repeat  # the ranges have few points, and all seem to have been tried

    def best(self) -> Trial:
        """Return the trial with the best score. Of several, it is the first."""
        best = max(self.trials, key=self._merit)
        if self._merit(best) == -math.inf:
            raise InputError(f"every trial of {self.name} diverged; narrow its ranges, and use a new --out")
        return best

    def _merit(self, trial: Trial) -> float:
        if trial.score is None or math.isnan(trial.score):
            return -math.inf
        return -trial.score if self._options.minimise else trial.score

    def _distribution(self, name: str) -> Any:
        given = self.arm.ranges[name]
        with at(f"the range of '{name}'"):
            values = ranges.landmarks(given)
            configs = [self.configs({name: value})[0] for value in values]
            if not name.startswith(
                ENV_ARG
            ):  # a setting knows its type, so an entropy from 0 to 1 is not whole
                values = [config.settings[name] for config in configs]
            return ranges.distribution(given, all(isinstance(value, int) for value in values))
