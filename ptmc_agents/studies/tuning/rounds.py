"""A whole tuning, which goes in rounds: each method draws some trials, and then all of them are trained."""

import dataclasses
import itertools
import math
import statistics
import warnings
from collections.abc import Iterator
from pathlib import Path

from ptmc_agents import store
from ptmc_agents.settings import EDITION
from ptmc_agents.studies.file import MAX_RUNS, Arm, at, read_study
from ptmc_agents.studies.jobs import Job
from ptmc_agents.studies.plan import Element, Placer, configs_of
from ptmc_agents.studies.record import Tuned
from ptmc_agents.studies.tuning import winners
from ptmc_agents.studies.tuning.ledger import Ledger
from ptmc_agents.studies.tuning.options import Options
from ptmc_agents.studies.tuning.ranges import RANDOM_TRIALS, Point
from ptmc_agents.studies.tuning.search import Search, Trial
from ptmc_envs import InputError, schema


class Tuning:
    """A study that is being tuned. Making one checks the file and the folder, and writes nothing.

    Args:
        path: The study file.
        out: The tuning's folder, which need not exist.
        trials: How many trials each method is to have in all.
        logger: The logger of every run, in place of any that the file names.

    Attributes:
        options: What the file's `[tune]` says.
        searches: One for each method that has ranges, with the trials that it has drawn so far.
    """

    def __init__(self, path: Path, out: Path, trials: int, logger: str | None = None) -> None:
        self._beside = path.parent
        self._out = out
        self._trials = trials
        with at(path):
            study = read_study(path, logger)
        self._placer = Placer(out)
        self._ledger = Ledger.load(out, study.edition or EDITION)
        with at(path):
            if study.edition not in (None, self._ledger.edition):
                raise InputError(
                    f"the trials in {out} have edition {self._ledger.edition}; use another --out"
                )
            with at("[tune]"):
                self.options = schema.build(Options, study.tune, "key")
                self._fresh_seeds = self.options.winners_seeds([s for arm in study.arms for s in arm.seeds])
            _require_tunable(study.arms, trials)
            self._methods = self._searches_of(study.arms)
            self.searches = [search for search in self._methods if search.arm.ranges]
            for search in self.searches:
                self._restore(search)
        _warn_of_unequal_terms(study.arms)

    @property
    def elements(self) -> list[Element]:
        """The runs of every trial that has been drawn."""
        return _distinct([trial for search in self.searches for trial in search.trials])

    def rounds(self) -> Iterator[tuple[range, list[Element]]]:
        """Yield the trials of each round, and those of their runs that are not known to diverge.

        Each of those runs must be complete, or noted as diverged, before the next round is asked for.
        """
        batch = self.options.batch
        first_round = max(batch, RANDOM_TRIALS) if self.options.sampler == "tpe" else self._trials
        bounds = [0, *range(first_round, self._trials, batch), self._trials]
        for start, stop in itertools.pairwise(bounds):
            for search in self.searches:
                while len(search.trials) < stop:
                    self._add(search, search.draw(known=start))
                self._ledger.enter(search)
            self._ledger.save(self._out)
            trials = [search.trials[index] for index in range(start, stop) for search in self.searches]
            yield range(start, stop), _distinct([trial for trial in trials if not self._is_lost(trial)])
            for trial in trials:
                trial.score = self._score(trial)

    def note_divergence(self, job: Job) -> None:
        """Record that a run diverged, which is its trial's result and no failure of the tuning.

        Args:
            job: The run.
        """
        self._ledger.diverged.append(job.path.name)
        self._ledger.save(self._out)

    def has_diverged(self, job: Job) -> bool:
        """Return whether a run is known to diverge.

        Args:
            job: The run.
        """
        return job.path.name in self._ledger.diverged and not job.done

    def forget(self, jobs: list[Job]) -> None:
        """Let some runs be tried again, even if they diverged.

        Args:
            jobs: The runs.
        """
        names = {job.path.name for job in jobs}
        self._ledger.diverged = [name for name in self._ledger.diverged if name not in names]

    def write_winners(self) -> Path:
        """Write the study of the winners, and return its path. One that the user has edited stays."""
        text = winners.dumps(self._methods, self._fresh_seeds, self._ledger.edition, self._beside, self._out)
        first = self._out / winners.NAME
        numbered = (first.with_stem(f"{first.stem}-{number}") for number in itertools.count(2))
        ours = (text.encode(), self._ledger.winners.encode())
        path = next(p for p in itertools.chain([first], numbered) if not p.exists() or p.read_bytes() in ours)
        if path != first:
            warnings.warn(f"{first} has been edited, so it stays as it is", stacklevel=2)
        store.write_atomically(path, text.encode())
        self._ledger.winners = text
        self._ledger.save(self._out)
        return path

    def _searches_of(self, arms: list[Arm]) -> list[Search]:
        edition = self._ledger.edition
        configs_of(arms, edition, self._beside)  # which checks them as a sweep would
        if self.options.per_task:
            arms = [dataclasses.replace(arm, envs=[env]) for arm in arms for env in arm.envs]
        labels = [arm.label for arm in arms]
        searches: dict[str, Search] = {}
        for arm in arms:
            is_ambiguous = self.options.per_task or labels.count(arm.label) > 1
            name = f"{arm.label} on {', '.join(arm.envs)}" if is_ambiguous else arm.label
            if name in searches:
                raise InputError(f"{arm.place}: two arms are called {arm.label!r}; give each its own 'label'")
            searches[name] = Search(name, arm, self.options, edition, self._beside)
        return list(searches.values())

    def _restore(self, search: Search) -> None:
        points = self._ledger.points_of(search)
        if len(points) > self._trials:
            raise InputError(f"{search.name} has had {len(points)} trials here, so --trials cannot be fewer")
        for point in points:
            self._add(search, point)

    def _add(self, search: Search, point: Point) -> None:
        index = len(search.trials)
        arm = dataclasses.replace(
            search.arm_at(point),
            label=f"{search.arm.label} trial={index + 1}",
            tuned=Tuned(self._trials, search.arm.seeds),
            tuned_envs=search.envs,
        )
        order = self.searches.index(search) * self._trials + index
        configs = search.configs(point)
        elements = [
            self._placer.element(arm, dataclasses.replace(config, seed=seed), order)
            for seed in arm.seeds
            for config in configs
        ]
        # A point that is drawn again keeps the runs, and so the label, that it has.
        same = next((trial.elements for trial in search.trials if trial.point == point), elements)
        search.trials.append(Trial(point, same))

    def _is_lost(self, trial: Trial) -> bool:
        return any(self.has_diverged(element.job) for element in trial.elements)

    def _score(self, trial: Trial) -> float:
        if self._is_lost(trial):
            return math.nan
        return statistics.fmean(self.options.score_of(element.job) for element in trial.elements)


def _distinct(trials: list[Trial]) -> list[Element]:
    by_job: dict[Job, Element] = {}
    for trial in trials:
        for element in trial.elements:
            by_job.setdefault(element.job, element)
    return list(by_job.values())


def _require_tunable(arms: list[Arm], trials: int) -> None:
    runs = trials * sum(len(arm.envs) * len(arm.seeds) for arm in arms if arm.ranges)
    if not runs:
        raise InputError(
            "nothing to tune; add [ranges], with lines like lr = { low = 1e-4, high = 1e-2, log = true }"
        )
    if runs > MAX_RUNS:
        raise InputError(f"{trials:,} trials are {runs:,} runs, over the limit of {MAX_RUNS:,}")


def _warn_of_unequal_terms(arms: list[Arm]) -> None:
    if untuned := [arm.label for arm in arms if not arm.ranges]:
        warnings.warn(f"{', '.join(untuned)}: no ranges, so it joins the winners untuned", stacklevel=2)
    if len({(len(arm.seeds), arm.steps) for arm in arms if arm.ranges}) > 1:
        warnings.warn("the methods' trials differ in their steps or their number of seeds", stacklevel=2)
