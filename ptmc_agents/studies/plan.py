"""From a study file to its runs, each checked and matched with its folder. Nothing is written."""

import contextlib
import dataclasses
import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

import ptmc_envs
from ptmc_agents import plugins
from ptmc_agents.nets.shape import Shape
from ptmc_agents.registry import algorithm
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.runs.loggers import logger_type
from ptmc_agents.runs.plugin_code import changed_kinds
from ptmc_agents.runs.rows import read_rows
from ptmc_agents.settings import EDITION
from ptmc_agents.studies import record
from ptmc_agents.studies.file import Arm, at, read_study
from ptmc_agents.studies.folders import Folders
from ptmc_agents.studies.identity import as_swept, canonical, pretrainer, run_key, tacit_key, task_for
from ptmc_agents.studies.ids import split_id, without_folders
from ptmc_agents.studies.jobs import Job
from ptmc_agents.studies.record import Tuned
from ptmc_envs import InputError

_SCENARIO_ENDINGS = (".toml", ".yaml", ".yml", ".json")
_Configs = list[tuple[Arm, RunConfig]]  # each arm on each of its tasks


@dataclass(frozen=True, eq=False)
class Element:
    """A line of `--dry-run`.

    Attributes:
        label: What reports call its method.
        order: The place of that label in the study.
        job: Its run, or with `pretrain_only` its tacit model.
        tuned: The tuning that its settings come from, if any.
        shorter: The folder of the same run with a smaller budget, if extending that would save steps.
    """

    label: str
    order: int
    job: Job
    tuned: Tuned | None = None
    shorter: Path | None = None


class Placer:
    """Gives each config its job in a study's folder. Configs of the same run or tacit model share one.

    Args:
        out: The study's folder, which need not exist.

    Attributes:
        runs: The folders of its runs.
        models: The folders of its tacit models.
    """

    def __init__(self, out: Path) -> None:
        if out.exists() and not out.is_dir():
            raise InputError(f"{out} is not a folder; choose another --out")
        self.runs = Folders(out / "runs", "config.json", run_key)
        self.models = Folders(out / "tacit", record.RECIPE, tacit_key)
        self._jobs: dict[Path, Job] = {}

    def element(self, arm: Arm, config: RunConfig, order: int) -> Element:
        """Return one run of an arm.

        Args:
            arm: The arm.
            config: Its config on one task, with one seed.
            order: The place of its label in the study.
        """
        tuned = arm.tuned
        if tuned:
            tuned = dataclasses.replace(tuned, on_this_task=config.env in arm.tuned_envs)
        job = self._job(arm, config)
        return Element(arm.label, order, job, tuned, self._shorter(job))

    def _job(self, arm: Arm, config: RunConfig) -> Job:
        if arm.pretrain_only and (model := self._model(config)):
            return model
        named = split_id(config.env)
        task_name = named.name if named else without_folders(config.env, config.env_args)
        path = self.runs.of(config, arm.algo, task_name)
        stored = self.runs.stored.get(path, config)
        first_budget = [*stored.earlier_budgets, config.steps][0]  # an extended run keeps its model
        model = self._model(dataclasses.replace(config, steps=first_budget))
        return self._jobs.setdefault(path, Job(config, path, needs=model))

    def _model(self, config: RunConfig) -> Job | None:
        base = pretrainer(config)
        if base is None:
            return None
        path = self.models.of(config, base)
        return self._jobs.setdefault(path, Job(config, path, is_tacit=True))

    def _shorter(self, job: Job) -> Path | None:
        """Return the shorter version that has come the furthest, if that is further than the run itself."""
        if job.is_tacit or job.done:
            return None
        usable = [
            path
            for path in self.runs.shorter(job.config)
            if RunFolder(path).checkpoint.exists()
            and not changed_kinds(self.runs.stored[path].code, job.config.code)
        ]
        furthest = max([job.path, *usable], key=_steps_taken) if usable else job.path
        return None if furthest == job.path else furthest


def _steps_taken(path: Path) -> int:
    with contextlib.suppress(InputError, OSError, IndexError):
        return read_rows(RunFolder(path).metrics)[-1]["steps"]
    return 0


def plan(path: Path, out: Path, logger: str | None = None) -> list[Element]:
    """Return a study's runs seed by seed, so that an unfinished study has every arm.

    A run that two arms share is listed once.

    Args:
        path: The study file.
        out: The study's folder, which need not exist.
        logger: The logger of every run, in place of any that the file names.
    """
    with at(path):
        study = read_study(path, logger)
        if any(arm.ranges for arm in study.arms):
            raise InputError("it has 'ranges', so it is for ptmc tune, which writes a study of the winners")
    placer = Placer(out)
    runs = placer.runs
    models = placer.models

    def count_stored(edition: int) -> int:
        seeded = _seeded(candidates[edition])
        return sum((models if arm.pretrain_only else runs).holds(config) for arm, config in seeded)

    # A folder keeps its edition. If it has several, the one that most of this study's runs have is meant.
    stored_editions = sorted(runs.editions | models.editions, reverse=True)
    editions = [study.edition] if study.edition else stored_editions or [EDITION]
    with at(path):
        candidates = {edition: configs_of(study.arms, edition, path.parent) for edition in editions}
    edition = max(editions, key=count_stored) if len(editions) > 1 else editions[0]
    if edition != EDITION and not study.edition:
        warnings.warn(
            f"{out} was made with the defaults of edition {edition}, and its further runs keep them; for "
            f"today's, choose another --out or put edition = {EDITION} in the study file",
            stacklevel=2,
        )
    if edition == 1 and any(arm.settings.get("pretrain_test_steps", 1) != 1 for arm in study.arms):
        warnings.warn("in edition 1, a study's 'pretrain_test_steps' is always 1", stacklevel=2)
    _warn_of_unlike_networks(candidates[edition])
    elements = _elements(candidates[edition], placer)
    runs.warn_of_faults()
    models.warn_of_faults()
    return elements


def _warn_of_unlike_networks(configs: _Configs) -> None:
    """Warn if, by default alone, one arm has the units network on a task and another arm does not."""
    defaulted = [(arm, config) for arm, config in configs if "network" not in arm.settings]
    with_units = {config.env: arm for arm, config in defaulted if config.settings["network"] == "units"}
    for arm, config in defaulted:
        if config.env in with_units and config.settings["network"] != "units":
            warnings.warn(
                f"by default {with_units[config.env].label!r} has the network units on {config.env}, and "
                f"{arm.label!r} has {config.settings['network']}; for a fair comparison, set 'network'",
                stacklevel=3,
            )
            return


def _seeded(configs: _Configs) -> Iterator[tuple[Arm, RunConfig]]:
    for seed in dict.fromkeys(seed for arm, _ in configs for seed in arm.seeds):
        for arm, config in configs:
            if seed in arm.seeds:
                yield arm, dataclasses.replace(config, seed=seed)


def _elements(configs: _Configs, placer: Placer) -> list[Element]:
    labels = dict.fromkeys(arm.label for arm, _ in configs)
    order = {label: index for index, label in enumerate(labels)}
    elements: dict[Path, Element] = {}
    for arm, config in _seeded(configs):
        element = placer.element(arm, config, order[arm.label])
        elements.setdefault(element.job.path, element)
    return list(elements.values())


def configs_of(arms: list[Arm], edition: int, beside: Path) -> _Configs:
    """Return each arm's config on each of its tasks, after every check that needs no training.

    Args:
        arms: The arms.
        edition: The edition of the defaults.
        beside: The folder of the study file.
    """
    configs = []
    tasks_with_prior: set[str] = set()
    for arm in arms:
        with at(arm.place):
            algorithm(arm.algo)
        for env in arm.envs:
            with at(f"{arm.place} ({arm.label}) with {env!r} of 'envs'"):
                env_args = with_scenario_beside(env, arm.env_args, beside)
                config = RunConfig.create(
                    arm.algo, env, arm.steps, 0, env_args, arm.settings, arm.presets, edition
                )
                config = dataclasses.replace(config, settings=as_swept(config.settings, edition))
                if pretrainer(config):
                    _require_prior(config, tasks_with_prior)
                elif arm.pretrain_only:
                    raise InputError(f"'pretrain_only' needs a tacit model, and {arm.algo} has none")
                _require_usable_names(config)
            configs.append((arm, config))
    _require_distinct_labels(configs)
    return configs


def is_scenario_file(env: str) -> bool:
    """Return whether an entry of `envs` names a file.

    Args:
        env: The entry.
    """
    return env.lower().endswith(_SCENARIO_ENDINGS)


def members_of(env: str, beside: Path) -> list[str]:
    """Return the members of a mixture, or any other entry of `envs` alone.

    Args:
        env: The entry.
        beside: The folder of the study file, in which a file's name may have a "+" of its own.
    """
    if os.path.isfile(beside / Path(env).expanduser()):  # noqa: PTH113 - unlike Path.is_file, it never raises
        return [env]
    return [name.strip() for name in env.split("+")]


def with_scenario_beside(env: str, env_args: dict[str, Any], beside: Path) -> dict[str, Any]:
    """Return an environment's keywords, with the path of a scenario file taken from the study file's folder.

    Args:
        env: An entry of `envs`.
        env_args: The keywords that the study gives it.
        beside: The folder of the study file.
    """
    members = members_of(env, beside)
    if len(members) > 1 and "scenario" not in env_args:
        found = [
            str(beside / Path(name).expanduser()) if is_scenario_file(name) else name for name in members
        ]
        return env_args | {"scenario": {"family": "combat", "mixture": found}}
    is_file = is_scenario_file(env)
    scenario = env_args.get("scenario", env if is_file else None)
    if not isinstance(scenario, str):
        return env_args
    path = beside / Path(scenario).expanduser()
    # To an outside environment, a keyword of that name may be anything.
    is_path = is_file or env.removeprefix("ptmc_envs:").startswith("ptmc/") or path.is_file()
    return env_args | {"scenario": str(path)} if is_path else env_args


def _require_prior(config: RunConfig, checked: set[str]) -> None:
    task = canonical([config.env, config.env_args])
    if task not in checked:
        with contextlib.closing(config.make_envs(1)) as envs:
            ptmc_envs.Tacit(envs)
        checked.add(task)


def _require_usable_names(config: RunConfig) -> None:
    """Check the settings that name the user's code, or a device that may be on another computer."""
    settings = config.settings
    logger_type(config)
    if settings["callback"]:
        plugins.load("callback", settings["callback"])
    if settings["encoder"] or ":" in settings["network"]:
        shape = Shape.of(task_for(config.env, config.env_args))
        with torch.random.fork_rng(devices=[]):
            config.learner_type.make_actor(shape, config.learner_settings)
    try:
        torch.device(settings["device"])
    except RuntimeError:
        raise InputError(f"'device' must be like cpu or cuda, not {settings['device']!r}") from None


def _require_distinct_labels(configs: _Configs) -> None:
    first: dict[tuple, tuple[str, str]] = {}
    for arm, config in configs:
        key = run_key(config)
        first_place, first_key = first.setdefault((arm.label, config.env, arm.steps), (arm.place, key))
        if key != first_key:
            raise InputError(
                f"{arm.place}: {first_place} is also called {arm.label!r}; give each its own 'label'"
            )
