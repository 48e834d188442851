"""Everything that decides a run, resolved and checked before anything is written: `config.json`."""

import contextlib
import dataclasses
import importlib.metadata
import json
import os
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from gymnasium.vector import VectorEnv

import ptmc_envs
from ptmc_agents import plugins, store
from ptmc_agents.registry import algorithm, algorithm_name
from ptmc_agents.runs import plugin_code, resolving
from ptmc_agents.settings import EDITION, Settings
from ptmc_agents.trainers.learner import Learner
from ptmc_agents.trainers.memory import Need
from ptmc_envs import InputError, TaskSpec, schema

FORMAT = 2  # format 1 has no `imported`, `fingerprint`, `code` or `edition`, which is then 1
MIN_STEPS = 10
MAX_STEPS = 10**12
# The settings that say where a run computes, saves and logs. They are no part of its identity.
WITHOUT_EFFECT = ("checkpoint_seconds", "device", "logger", "logger_group", "threads")
_TRAINERS_KEYWORDS = ("num_envs", "autoreset_mode", "vectorization_mode", "render_mode")
_LIBRARIES = ("ptmc", "torch", "numpy", "numba")
Group = TypeVar("Group", bound=Settings)


@dataclass(frozen=True)
class RunConfig:
    """Everything that decides a run.

    Attributes:
        algo: The algorithm's name, or `module:name`.
        env: An id with its version, `module:function`, the scenario file whose fields `env_args` holds, or
            the type of an object in angle brackets.
        env_args: The environment's keywords.
        steps: The whole budget, in joint environment steps.
        seed: Decides every random draw.
        settings: The value of every setting.
        preset: The presets that were used, joined by commas.
        tacit: Where the run's tacit model came from, if it was not trained in the run.
        init: The run whose actor this one starts from.
        imported: Where the actor came from, such as a file, if the folder holds no training.
        versions: The versions of ptmc and its libraries.
        edition: The edition of the defaults that the settings were resolved with.
        fingerprint: The task's digest of its rules and unit data. It is empty in format 1.
        earlier_budgets: The budgets that the run had before each time that it was extended, in order.
        code: For each kind of plug-in, a digest of each version of its source that has trained the run.
        unnamed: The environment, where no name can bring it back. It is never stored.
    """

    algo: str
    env: str
    env_args: dict
    steps: int
    seed: int
    settings: dict
    preset: str = ""
    tacit: str = ""
    init: str = ""
    imported: str = ""
    versions: dict = dataclasses.field(default_factory=dict)
    edition: int = 1
    fingerprint: str = ""
    earlier_budgets: list = dataclasses.field(default_factory=list)
    code: dict = dataclasses.field(default_factory=dict)
    unnamed: Any = None

    @classmethod
    def create(
        cls,
        algo: Any,
        env: Any,
        steps: int,
        seed: int,
        env_args: Mapping[str, Any],
        settings: Mapping[str, Any],
        preset: str | Sequence[str] | None = None,
        edition: int = EDITION,
        suggested: Mapping[str, Any] | None = None,
        starts_trained: bool = False,
    ) -> "RunConfig":
        """Resolve and check what a user asked for.

        Args:
            algo: An algorithm's name or class.
            env: Whatever `ptmc_envs.make_vec` takes.
            steps: The whole budget.
            seed: Decides every random draw.
            env_args: The environment's keywords.
            settings: The settings that the user gave.
            preset: One or several presets.
            edition: The edition of the defaults.
            suggested: Values that replace the defaults, such as those of a network that the run starts from.
            starts_trained: Whether the actor will start from one that has learned a task.
        """
        algo = algorithm_name(algo)
        given = {name: plugins.name_of(name, value) for name, value in settings.items()}
        resolving.method_types(algo, given)  # a wrong algorithm is reported before a wrong environment
        env_args = _with_named_prior(ptmc_envs.route_keywords(env, env_args))
        env, unnamed = _named(env)
        task = task_of(env if unnamed is None else unnamed, env_args)
        is_outside = "env" in task.scenario  # its table only names it
        env = _lasting_name(env, task)
        if not is_outside and (env not in ptmc_envs.env_ids() or "scenario" in env_args):
            env_args["scenario"] = task.scenario  # the run must outlive the file

        presets = resolving.preset_names(preset)
        families = resolving.families_of(task) + ["trained"] * starts_trained
        suggested = suggested or resolving.default_network(algo, given, families, presets, env_args, edition)
        resolved = resolving.resolve(algo, given, families, presets, edition, suggested)
        if "-Shaped-" in env or env_args.get("variant") == "Shaped":
            env_args.setdefault("gamma", resolved["gamma"])  # or the potential would change the optimum
        _require_json(env_args)
        config = cls(
            algo=algo,
            env=env,
            env_args=env_args,
            steps=schema.check("steps", steps, int, MIN_STEPS, MAX_STEPS),
            seed=schema.check("seed", seed, int),
            settings=resolved,
            preset=",".join(presets),
            versions={name: importlib.metadata.version(name) for name in _LIBRARIES},
            edition=edition,
            fingerprint=task.fingerprint,
            unnamed=unnamed,
        )
        if objection := config.learner_type.objection(task, config.learner_settings):
            raise InputError(f"{algo} {objection}")
        config.learner_type.memory_needs(task, config.learner_settings, config.steps)  # raises past a limit
        return dataclasses.replace(config, code=config.present_code)

    @classmethod
    def load(cls, path: Path) -> "RunConfig":
        """Read a stored config. A setting that did not exist then takes the value that it would have had.

        Args:
            path: The file. It is refused by name if it cannot be used.
        """
        try:
            table = dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError) as error:
            raise InputError(f"{path}: damaged ({error})") from None
        if "format" not in table:
            raise InputError(f"{path}: not a file of ptmc's (it has no 'format')")
        store.require_known_format(path, table.pop("format"), FORMAT)
        try:
            config = schema.build(cls, table)
            plugin_code.check(config.code)
            settings = resolving.resolve(config.algo, config.settings, edition=config.edition)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        return dataclasses.replace(config, settings=settings)

    def save(self, path: Path) -> None:
        """Write the config, atomically.

        Args:
            path: The file.
        """
        names = [field.name for field in dataclasses.fields(self) if field.name != "unnamed"]
        table = {"format": FORMAT} | {name: getattr(self, name) for name in names}
        store.write_atomically(path, f"{json.dumps(table, indent=2)}\n".encode())

    @property
    def present_code(self) -> plugin_code.Code:
        """The digests of the run's plug-ins as this process has them."""
        named = plugin_code.plugins_of(self.algo, self.env, self.env_args, self.settings)
        return plugin_code.present_code(named)

    @property
    def learner_type(self) -> type[Learner]:
        """The algorithm's class."""
        return algorithm(self.algo)

    @property
    def learner_settings(self) -> Any:
        """The algorithm's own group of settings."""
        return self.group(self.learner_type.settings_type)

    @property
    def method_types(self) -> list[Any]:
        """The classes of the methods that the run uses."""
        return resolving.method_types(self.algo, self.settings)

    @property
    def memory_needs(self) -> list[Need]:
        """About how much memory the run takes, and for what."""
        return self.learner_type.memory_needs(self.task, self.learner_settings, self.steps)

    @property
    def eval_steps(self) -> list[int]:
        """The steps at which the run is evaluated and its actor kept.

        An extension adds those that a run of the new budget would have, beyond the budget before it.
        """
        points = [0]
        for budget in [] if self.imported else [*self.earlier_budgets, self.steps]:
            evals = min(self.settings["evals"], budget)
            spaced = [budget * number // evals for number in range(1, evals + 1)]
            points += [steps for steps in spaced if steps > points[-1]]
        return points

    def group(self, kind: type[Group]) -> Group:
        """Return the run's values of one group of settings.

        Args:
            kind: The group's dataclass.
        """
        return kind(**{field.name: self.settings[field.name] for field in dataclasses.fields(kind)})

    @cached_property
    def device(self) -> torch.device:
        """Where the networks run. Asking raises an `InputError` if this computer has no such device."""
        name = self.settings["device"]
        try:
            return torch.empty(0, device=name).cpu().to(name).device
        except (RuntimeError, AssertionError, ImportError) as error:
            raise InputError(f"device {name!r} cannot be used: {str(error).splitlines()[0]}") from None

    @property
    def source(self) -> Any:
        """The environment, as `ptmc_envs.make_vec` takes it."""
        if self.env.startswith("<") and self.unnamed is None:
            raise InputError(
                f"this run's environment, {self.env}, was an object with no module:name; "
                "pass it again as env= from Python"
            )
        return self.env if self.unnamed is None else self.unnamed

    def make_envs(self, num_envs: int) -> VectorEnv:
        """Make the run's task.

        Args:
            num_envs: The number of environments side by side.
        """
        return ptmc_envs.make_vec(self.source, num_envs, **self.env_args)

    @property
    def task(self) -> TaskSpec:
        """What the run's task declares."""
        return self._probe.task

    @property
    def prior(self) -> ptmc_envs.Prior | None:
        """The task's prior, or the one that the user gave."""
        return self._probe.prior

    @cached_property
    def _probe(self) -> Any:
        with contextlib.closing(self.make_envs(1)) as envs:
            return envs.unwrapped

    def stream(self, purpose: str, index: int = 0) -> int:
        """Return a seed of its own for each use of randomness, so that none disturbs another.

        Args:
            purpose: Any name for that use.
            index: Tells several uses of one purpose apart.
        """
        sequence = np.random.SeedSequence(self.seed, spawn_key=(zlib.crc32(purpose.encode()), index))
        return int(sequence.generate_state(1, np.uint64)[0]) >> 2


def task_of(env: Any, env_args: Mapping[str, Any]) -> TaskSpec:
    """Return what an environment declares. No engine is started.

    Args:
        env: Whatever `ptmc_envs.make_vec` takes.
        env_args: Its keywords.
    """
    with contextlib.closing(ptmc_envs.make_vec(env, 1, **env_args)) as envs:
        return envs.unwrapped.task  # type: ignore[attr-defined]


def _named(env: Any) -> tuple[str, Any]:
    """Return what `config.json` calls an environment, and the environment if that cannot bring it back."""
    if isinstance(env, str | os.PathLike):
        return os.fspath(env).removeprefix("ptmc_envs:"), None
    if plugins.is_nameable(env):
        return plugins.name_of("environment", env), None
    return f"<{type(env).__name__}>", env


def _lasting_name(env: str, task: TaskSpec) -> str:
    """Return a name that means the same task in another process, and in a later release."""
    if "env" in task.scenario:
        is_bare_id = ":" not in env and not env.startswith("<")
        return task.scenario["env"] if is_bare_id else env  # with the module that registers it
    versions = [env_id for env_id in ptmc_envs.env_ids() if env_id.rpartition("-v")[0] == env]
    return max(versions, key=lambda env_id: int(env_id.rpartition("-v")[2]), default=env)


def _with_named_prior(env_args: Mapping[str, Any]) -> dict[str, Any]:
    for name in _TRAINERS_KEYWORDS:
        if name in env_args:
            raise InputError(f"'{name}' is the trainer's to choose, not an environment argument")
    named = dict(env_args)
    if "prior" in named:
        named["prior"] = plugins.name_of("prior", named["prior"])
    return named


def _require_json(env_args: Mapping[str, Any]) -> None:
    for name, value in env_args.items():
        try:
            json.dumps(value)
        except TypeError:
            raise InputError(
                f"a run stores '{name}' as JSON, which cannot hold {value!r} (a prior is 'module:name')"
            ) from None
