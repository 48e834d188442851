"""From a study file to its runs, each checked and matched with its folder. Nothing is written."""

import contextlib
import dataclasses
import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

import ptmc_envs
from ptmc_agents import plugins
from ptmc_agents.nets.shape import Shape
from ptmc_agents.registry import algorithm
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.studies import record
from ptmc_agents.studies.file import Arm, at, read_arms
from ptmc_agents.studies.identity import canonical, pretrainer, run_key, split_id, tacit_key
from ptmc_agents.studies.jobs import Job
from ptmc_envs import InputError


@dataclass(frozen=True)
class Element:
    """A line of `--dry-run`."""

    label: str
    order: int  # of its label in the study
    job: Job


def plan(study: Path, out: Path) -> list[Element]:
    """Seed by seed, so that an unfinished study has every arm. A run that two arms share is listed once."""
    with at(study):
        arms = read_arms(study)
        have_prior: set[str] = set()
        configs = [(arm, _checked(arm, env, study.parent, have_prior)) for arm in arms for env in arm.envs]
        _require_distinct_labels(configs)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is not a folder; choose another --out")
    runs = _Folders(out / "runs", "config.json", run_key)
    models = _Folders(out / "tacit", record.RECIPE, tacit_key)
    order = {label: i for i, label in enumerate(dict.fromkeys(arm.label for arm in arms))}
    tacit_jobs: dict[Path, Job] = {}
    elements: dict[Path, Element] = {}
    for seed in dict.fromkeys(seed for arm in arms for seed in arm.seeds):
        for arm, unseeded in configs:
            if seed not in arm.seeds:
                continue
            config, model = dataclasses.replace(unseeded, seed=seed), None
            if pretrainer(config):
                path = models.of(config, str(pretrainer(config)))
                model = tacit_jobs.setdefault(path, Job(config, path, is_tacit=True))
            if model and arm.pretrain_only:
                job = model
            else:
                named = split_id(config.env)
                path = runs.of(config, arm.algo, named.name if named else Path(config.env).name)
                job = Job(config, path, needs=model)
            elements.setdefault(job.path, Element(arm.label, order[arm.label], job))
    return list(elements.values())


def _checked(arm: Arm, env: str, beside: Path, have_prior: set[str]) -> RunConfig:
    """The arm's config on one task, after every check that needs no training."""
    with at(arm.place):
        algorithm(arm.algo)
    env_args = dict(arm.env_args)
    scenario = env_args.get("scenario", env if env.lower().endswith(".toml") else None)
    if isinstance(scenario, str):
        env_args["scenario"] = str(beside / Path(scenario).expanduser())
    with at(f"{arm.place} ({arm.label}) with {env!r} of 'envs'"):
        config = RunConfig.create(arm.algo, env, arm.steps, 0, env_args, arm.settings, arm.preset)
        settings, learner = config.settings, config.learner_type
        if pretrainer(config) and (task := canonical([config.env, config.env_args])) not in have_prior:
            with contextlib.closing(config.make_envs(1)) as envs:
                ptmc_envs.Tacit(envs)
            have_prior.add(task)
        if arm.pretrain_only and not pretrainer(config):
            raise InputError(f"'pretrain_only' needs a tacit model, and {arm.algo} has none")
        if settings["callback"]:
            plugins.load("callback", settings["callback"])
        if settings["encoder"]:
            with torch.random.fork_rng(devices=[]):
                learner.make_actor(Shape.of(config.task), config.group(learner.settings_type))
        try:
            torch.device(settings["device"])
        except RuntimeError:
            raise InputError(f"'device' must be like cpu or cuda, not {settings['device']!r}") from None
    return config


def _require_distinct_labels(configs: list[tuple[Arm, RunConfig]]) -> None:
    first: dict[tuple, tuple[str, str]] = {}
    for arm, config in configs:
        place, key = first.setdefault((arm.label, config.env, arm.steps), (arm.place, run_key(config)))
        if key != run_key(config):
            raise InputError(f"{arm.place}: {place} is also called {arm.label!r}; give each its own 'label'")


class _Folders:
    """Finds the folder that holds a config, or names a new one."""

    def __init__(self, parent: Path, file: str, key: Callable[[RunConfig], str]) -> None:
        self.parent, self.key = parent, key
        self.known: dict[str, Path] = {}
        for path in sorted(parent.glob(f"*/{file}")):
            # Another study's run may name code that is not here. A damaged one of ours fails on resuming.
            with contextlib.suppress(InputError, FileNotFoundError):
                self.known.setdefault(key(RunConfig.load(path)), path.parent)

    def of(self, config: RunConfig, *words: str) -> Path:
        key = self.key(config)
        name = "_".join(re.sub(r"[^A-Za-z0-9]+", "-", word)[:40].strip("-") for word in words)
        digest = hashlib.sha256(key.encode()).hexdigest()[:12]
        return self.known.setdefault(key, self.parent / f"{name}_seed{config.seed}_{digest}")
