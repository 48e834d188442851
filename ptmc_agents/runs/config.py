"""Everything that decides a run, resolved and checked before anything is written: `config.json`."""

import contextlib
import dataclasses
import importlib.metadata
import json
import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorEnv

import ptmc_envs
from ptmc_agents import plugins, store
from ptmc_agents.registry import ALGORITHMS, algorithm
from ptmc_agents.settings import PtmcSwitch, RunSettings, Settings
from ptmc_agents.tacit.settings import BY_PRETRAINER, TacitSettings
from ptmc_agents.trainers.buffer import bytes_per_step
from ptmc_agents.trainers.learner import Learner
from ptmc_envs import InputError, TaskSpec, schema

FORMAT = 1
MAX_STEPS = 10**12
LARGE_STEP_BYTES = 10_000


def setting_groups(algo: str, ptmc: bool = False) -> list[Settings]:
    """The algorithm's default settings. With `ptmc`, the last group is always the tacit model's."""
    learner = algorithm(algo)
    groups = [RunSettings(), learner.settings_type()]
    if learner.tacit:
        return [*groups, learner.tacit]
    if ptmc and learner.no_tacit:
        raise InputError(f"{algo} cannot use a tacit model: {learner.no_tacit}")
    return [*groups, PtmcSwitch(), *([BY_PRETRAINER[learner.pretrainer]] if ptmc else [])]


def names_in(groups: list[Settings]) -> list[str]:
    return [f.name for group in groups for f in dataclasses.fields(group)]


def unknown_setting(name: str, algo: str, valid: list[str]) -> InputError:
    learner = algorithm(algo)
    if not learner.no_tacit and name in names_in([BY_PRETRAINER[learner.pretrainer]]):
        return InputError(f"setting '{name}' applies to {algo} only with --ptmc")
    owners = [other for other in ALGORITHMS if name in names_in(setting_groups(other))]
    if owners and algo not in owners:
        return InputError(f"setting '{name}' does not apply to {algo}; it belongs to {', '.join(owners)}")
    return schema.unknown("setting", name, valid)


def _families(task: TaskSpec) -> list[str]:
    """The entries of `Settings.by_family` that apply, in order."""
    kinds = {task.family: True, "engine": task.engine, "large": bytes_per_step(task) > LARGE_STEP_BYTES}
    return [name for name, applies in kinds.items() if applies]


def _resolve(
    algo: str, groups: list[Settings], families: list[str], preset: str | None, given: Mapping[str, Any]
) -> dict:
    """Later wins: defaults, the family's defaults, the preset, what the user gave."""
    for name in given:
        if name not in names_in(groups):
            raise unknown_setting(name, algo, names_in(groups))
    presets = [name for group in groups for name in group.inherited("presets")]
    if preset is not None and preset not in presets:
        raise schema.unknown(f"preset for {algo}:", preset, presets)
    resolved: dict[str, Any] = {}
    for group in groups:
        values = dataclasses.asdict(group)
        for family in families:
            values |= group.inherited("by_family").get(family, {})
        values |= group.inherited("presets").get(preset or "", {})
        values |= {name: given[name] for name in values if name in given}
        resolved |= dataclasses.asdict(schema.build(type(group), values, "setting"))
    return resolved


def task_of(env: Any, env_args: Mapping[str, Any]) -> TaskSpec:
    with contextlib.closing(ptmc_envs.make_vec(env, 1, **env_args)) as envs:
        return envs.unwrapped.task  # type: ignore[attr-defined]


def _named(env: Any) -> tuple[str, Any]:
    """What `config.json` calls an environment, and the environment itself if that cannot bring it back."""
    if isinstance(env, str | os.PathLike):
        return os.fspath(env).removeprefix("ptmc_envs:"), None
    if plugins.is_nameable(env):
        return plugins.name_of("environment", env), None
    return f"<{type(env).__name__}>", env


@dataclass(frozen=True)
class RunConfig:
    algo: str
    env: str  # an id, module:function, the scenario file whose fields `env_args` holds, or <an object's type>
    env_args: dict
    steps: int
    seed: int
    settings: dict
    preset: str = ""
    tacit: str = ""  # where the tacit model came from, if it was not trained here
    init: str = ""  # the run whose actor this one starts from
    versions: dict = dataclasses.field(default_factory=dict)
    unnamed: Any = None  # the environment, where no name can bring it back; never stored

    @classmethod
    def create(
        cls,
        algo: Any,
        env: Any,
        steps: int,
        seed: int,
        env_args: Mapping[str, Any],
        settings: Mapping[str, Any],
        preset: str | None = None,
        pretrain_only: bool = False,
    ) -> "RunConfig":
        algo = plugins.name_of("algorithm", algo)
        settings = {name: plugins.name_of(name, value) for name, value in settings.items()}
        groups = setting_groups(algo, pretrain_only or settings.get("ptmc") is True)
        env, unnamed = _named(env)
        env_args = {name: plugins.name_of(name, v) if name == "prior" else v for name, v in env_args.items()}
        for name in env_args.keys() & {"num_envs", "autoreset_mode", "vectorization_mode", "render_mode"}:
            raise InputError(f"'{name}' is the trainer's to choose, not an environment argument")
        task = task_of(env if unnamed is None else unnamed, env_args)
        ours = "env" not in task.scenario  # an outside environment's table only names it
        if ours and (env not in ptmc_envs.env_ids() or "scenario" in env_args):
            env_args["scenario"] = task.scenario  # the run must outlive the file
        resolved = _resolve(algo, groups, _families(task), preset, settings)
        if "-Shaped-" in env or env_args.get("variant") == "Shaped":
            env_args.setdefault("gamma", resolved["gamma"])  # or the potential would change the optimum
        for name, value in env_args.items():
            try:
                json.dumps(value)
            except TypeError:
                raise InputError(
                    f"a run stores '{name}' as JSON, which cannot hold {value!r} (a prior is 'module:name')"
                ) from None
        config = cls(
            algo=algo,
            env=env,
            env_args=env_args,
            steps=schema.check("steps", steps, int, 10, MAX_STEPS),
            seed=schema.check("seed", seed, int),
            settings=resolved,
            preset=preset or "",
            versions={name: importlib.metadata.version(name) for name in ("ptmc", "torch", "numpy", "numba")},
            unnamed=unnamed,
        )
        config.learner_type.check_size(task, config.group(config.learner_type.settings_type))
        return config

    def save(self, path: Path) -> None:
        stored = {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.name != "unnamed"}
        text = json.dumps({"format": FORMAT, **stored}, indent=2)
        store.write_atomically(path, f"{text}\n".encode())

    @classmethod
    def load(cls, path: Path) -> "RunConfig":
        try:
            table = dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError) as error:
            raise InputError(f"{path}: damaged ({error})") from None
        store.require_known_format(path, table.pop("format", None), FORMAT)
        try:
            config = schema.build(cls, table)
            groups = setting_groups(config.algo, config.settings.get("ptmc") is True)
            settings = _resolve(config.algo, groups, [], None, config.settings)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        return dataclasses.replace(config, settings=settings)

    @property
    def learner_type(self) -> type[Learner]:
        return algorithm(self.algo)

    def group(self, kind: type[schema.T]) -> schema.T:
        """The resolved settings of one dataclass."""
        return kind(**{f.name: self.settings[f.name] for f in dataclasses.fields(kind)})  # type: ignore[arg-type]

    @property
    def uses_tacit(self) -> bool:
        return self.learner_type.tacit is not None or self.settings["ptmc"]

    @property
    def tacit_settings(self) -> TacitSettings:
        return self.group(type(setting_groups(self.algo, ptmc=True)[-1]))  # type: ignore[return-value]

    @cached_property
    def device(self) -> torch.device:
        name = self.settings["device"]
        try:
            return torch.empty(0, device=name).cpu().to(name).device
        except (RuntimeError, AssertionError, ImportError) as error:
            raise InputError(f"device {name!r} cannot be used: {str(error).splitlines()[0]}") from None

    @property
    def source(self) -> Any:
        """What `ptmc_envs.make_vec` takes."""
        if self.env.startswith("<") and self.unnamed is None:
            raise InputError(
                f"this run's environment, {self.env}, was an object with no module:name; "
                "pass it again as env= from Python"
            )
        return self.env if self.unnamed is None else self.unnamed

    def make_envs(self, num_envs: int) -> VectorEnv:
        return ptmc_envs.make_vec(self.source, num_envs, **self.env_args)

    @cached_property
    def _probe(self) -> Any:
        with contextlib.closing(self.make_envs(1)) as envs:
            return envs.unwrapped

    @property
    def task(self) -> TaskSpec:
        return self._probe.task

    @property
    def prior_name(self) -> str | None:
        return self._probe.prior and self._probe.prior.name

    def stream(self, purpose: str, index: int = 0) -> int:
        """A seed of its own for each use of randomness, so that none disturbs another."""
        sequence = np.random.SeedSequence(self.seed, spawn_key=(zlib.crc32(purpose.encode()), index))
        return int(sequence.generate_state(1, np.uint64)[0]) >> 2
