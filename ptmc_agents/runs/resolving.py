"""Which settings an algorithm has, and the value that each of them takes in a run."""

import dataclasses
import functools
import pkgutil
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ptmc_agents.nets.shape import Shape
from ptmc_agents.registry import ALGORITHMS, SWITCHES, algorithm
from ptmc_agents.settings import EDITION, UNIT_NETWORKS, RunSettings, Settings, field
from ptmc_agents.trainers.buffer import bytes_per_step
from ptmc_envs import InputError, TaskSpec, schema
from ptmc_envs.structure import TURNS

LARGE_STEP_BYTES = 10_000
HUGE_STEP_BYTES = 100_000
OUTSIDE_FAMILIES = ("pettingzoo", "gymnasium")
# Where the units network is the default. docs/results-networks.md has the measurements.
UNIT_FAMILIES = ("predator_prey", "combat")
UNIT_ALGORITHMS = ALGORITHMS.keys() - {"mat", "happo", "coma", "gomarl", "air", "cds", "maven"}
_AS_UNITS_NEED = {"encoder": "", "convolve": False, "input_scale": "none", "sharing": True}

Switches = dataclasses.make_dataclass(
    "Switches",
    [(name, bool, field(False, help)) for name, (_, help) in SWITCHES.items()],
    bases=(Settings,),
    frozen=True,
)


def method_types(algo: str, settings: Mapping[str, Any]) -> list[Any]:
    """Return the `Method` classes of a run: its algorithm's own, or else those that are switched on.

    Args:
        algo: The algorithm's name.
        settings: The run's settings. Only the switches, such as `ptmc`, are read.
    """
    learner_type = algorithm(algo)
    switched_on = [_switch(name) for name in SWITCHES if settings.get(name) is True]
    methods = list(learner_type.methods) or switched_on
    for method in methods:
        if not hasattr(method, "objection"):
            raise InputError(f"the methods of {algo} must be subclasses of Method, not {method!r}")
        if objection := method.objection(learner_type):
            raise InputError(f"{algo} {objection}")
    return methods


def setting_groups(algo: str, settings: Mapping[str, Any] | None = None) -> list[Settings]:
    """Return every group of settings that a run of an algorithm has, with its defaults.

    Args:
        algo: The algorithm's name.
        settings: The run's settings. Only the switches, such as `ptmc`, are read.
    """
    learner_type = algorithm(algo)
    groups = [RunSettings(), learner_type.settings_type()]
    if not learner_type.methods:
        groups.append(Switches())
    methods = method_types(algo, settings or {})
    return groups + [method.default_settings(learner_type) for method in methods]


def names_in(groups: Iterable[Settings]) -> list[str]:
    """Return the names of the settings in some groups.

    Args:
        groups: The groups.
    """
    return [setting.name for group in groups for setting in dataclasses.fields(group)]


def unknown_setting(name: str, algo: str, valid: list[str]) -> InputError:
    """Return the error for a setting that a run does not have, which says where it does belong.

    Args:
        name: The setting.
        algo: The run's algorithm.
        valid: The settings that the run has.
    """
    learner_type = algorithm(algo)
    for switch in () if learner_type.methods else SWITCHES:
        method = _switch(switch)
        if not method.objection(learner_type) and name in names_in([method.default_settings(learner_type)]):
            return InputError(f"setting '{name}' applies to {algo} only with --{switch}")
    owners = [other for other in ALGORITHMS if name in names_in(setting_groups(other))]
    if owners and algo not in owners:
        return InputError(f"setting '{name}' does not apply to {algo}; it belongs to {', '.join(owners)}")
    return schema.unknown("setting", name, valid)


def families_of(task: TaskSpec) -> list[str]:
    """Return the entries of `Settings.by_family` that apply to a task, in the order in which they do.

    Args:
        task: What the task declares.
    """
    is_outside = task.family in OUTSIDE_FAMILIES
    applies = {
        "outside": is_outside,
        task.family: True,
        "drawn": bool(task.scenario.get("pool")) or task.scenario.get("family") == "generated",
        "pictures": is_outside and bool(Shape.of(task).grids),
        "engine": bool(task.engine),
        "large": bytes_per_step(task) > LARGE_STEP_BYTES,
        "huge": is_outside and bytes_per_step(task) > HUGE_STEP_BYTES,
        "undeclared": task.structure is None or not (task.structure.obs.units or Shape.of(task).grids),
        "asymmetric": task.structure is None or len(task.structure.symmetries) < len(TURNS),
    }
    return [name for name in applies if applies[name]]


def preset_names(preset: str | Sequence[str] | None) -> list[str]:
    """Return the presets that a user named, in order.

    Args:
        preset: None, a name, names joined by commas, or a list of any of these.
    """
    if preset is None:
        return []
    given = preset if isinstance(preset, list | tuple) else [preset]
    joined = ",".join(schema.check("preset", entry, str) for entry in given)
    return [name.strip() for name in joined.split(",") if name.strip()]


def default_network(
    algo: str,
    given: Mapping[str, Any],
    families: Sequence[str],
    presets: Sequence[str],
    env_args: Mapping[str, Any],
    edition: int = EDITION,
) -> dict[str, Any]:
    """Return the setting that gives a new run the units network, or nothing where it keeps the flat one.

    Presets, and code of the user's that bears on learning, were written for the flat network.

    Args:
        algo: The algorithm's name.
        given: The settings that the user gave.
        families: What `families_of` says of the task.
        presets: The names of the presets.
        env_args: The environment's keywords.
        edition: The edition of the defaults.
    """
    measured_better = algo in UNIT_ALGORITHMS and any(family in UNIT_FAMILIES for family in families)
    asks_for_flat = any(given.get(name, usual) != usual for name, usual in _AS_UNITS_NEED.items())
    keeps_flat = edition == 1 or presets or env_args.get("prior") or asks_for_flat or "undeclared" in families
    return {"network": "units"} if measured_better and not keeps_flat else {}


def resolve(
    algo: str,
    given: Mapping[str, Any],
    families: Sequence[str] = (),
    presets: Sequence[str] = (),
    edition: int = EDITION,
    suggested: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Return the checked value of every setting of a run.

    A later source wins: the defaults, the task's defaults, `suggested`, each preset in turn, and `given`.

    Args:
        algo: The algorithm's name.
        given: What the user gave.
        families: What `families_of` says of the task.
        presets: The names of the presets.
        edition: The edition of the defaults.
        suggested: Values that replace the defaults, such as those of a network that the run starts from.
    """
    groups = setting_groups(algo, given)
    valid = names_in(groups)
    for name in given:
        if name not in valid:
            raise unknown_setting(name, algo, valid)
    known_presets = [name for group in groups for name in group.presets_of_edition(edition)]
    for preset in presets:
        if preset not in known_presets:
            raise schema.unknown(f"preset for {algo}:", preset, known_presets)

    network = given.get("network") or (suggested or {}).get("network")
    if network in UNIT_NETWORKS:
        families = [*families, *(f"{family} units" for family in families)]

    resolved: dict[str, Any] = {}
    for group in groups:
        layers = [group.inherited("by_family").get(family, {}) for family in families]
        layers.append(group.defaults_of_edition(edition, list(families)))
        layers += [implied for name, implied in group.inherited("implies").items() if given.get(name)]
        layers.append(_own_part(group, suggested or {}))
        layers += [group.presets_of_edition(edition).get(preset, {}) for preset in presets]
        layers.append(_own_part(group, given))
        values = dataclasses.asdict(group)
        for layer in layers:
            values |= layer
        resolved |= dataclasses.asdict(schema.build(type(group), values, "setting"))
    return resolved


def _own_part(group: Settings, values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: values[name] for name in names_in([group]) if name in values}


@functools.cache
def _switch(name: str) -> Any:
    path, _ = SWITCHES[name]
    return pkgutil.resolve_name(path)
