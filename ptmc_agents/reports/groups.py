"""What may be pooled: seeds into a method, methods onto a task, and tasks into a suite."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ptmc_agents.reports.results import Result, Setup
from ptmc_agents.studies.file import shown
from ptmc_agents.studies.identity import canonical, split_id

SHAPING = ("variant", "shaping", "scale", "gamma")
SIMULATED = ("SMACSim", "SMACv2Sim")
BY_WIN_RATE = (*SIMULATED, "SMAC", "SMACv2", "smac", "smacv2", "Football")
Methods = dict[str, list[Result]]  # each label's seeds


@dataclass
class Task:
    name: str
    methods: Methods = field(default_factory=dict)
    tacit: Methods = field(default_factory=dict)  # those with a tacit model, whether they trained on or not


@dataclass
class Suite:
    """Tasks of one back end, id version and budget."""

    title: str
    budget: int
    metric: str  # by which its family is usually judged
    simulated: bool
    tasks: list[Task]


class Parts(NamedTuple):
    """A setup, split into what is evaluated and how it was trained."""

    family: str
    suite: str
    task: str
    world: dict[str, Any]
    method: dict[str, Any]
    label: str


def short(steps: int) -> str:
    """Exactly."""
    for unit, size in (("M", 10**6), ("k", 10**3)):
        if steps % size == 0:
            return f"{steps // size:,}{unit}"
    return f"{steps:,}"


def parts_of(setup: Setup) -> Parts:
    """Shaping and a prior belong to the method, since evaluation reports the task's own reward."""
    world, named, label = dict(setup.env_args), split_id(setup.env), setup.label
    family, suite, task = setup.env.split(":")[0], setup.env, setup.env
    if named:
        variant = world.pop("variant", named.variant)
        world |= {"variant": variant} if variant else {}
        family, task = named.name.split("-")[0], f"{named.name}-{named.version}"
        suite = f"{family} {named.version}"
    trained_on = ["prior", *(SHAPING if world.get("variant") == "Shaped" else ())]
    method = {name: world.pop(name) for name in trained_on if name in world}
    if "variant" in method and (label == setup.algo or (named and named.variant)):
        label += " (Shaped)"
    if "gamma" in method:
        method["shaping gamma"] = method.pop("gamma")
    method |= {"algo": setup.algo} | setup.settings | dict.fromkeys(setup.given, "given")
    # A keyword can change anything, even the back end, so a suite's tasks all have the same ones.
    suite += f" with {', '.join(sorted(world))}" if world and named else ""
    return Parts(family, f"{suite}, {short(setup.budget)} steps", task, world, method, label)


def differences(tables: list[dict[str, Any]]) -> list[str]:
    """For each table, its entries on which they do not all agree."""
    names = dict.fromkeys(name for table in tables for name in table)
    varied = [name for name in names if len({canonical(table.get(name)) for table in tables}) > 1]
    # What only some algorithms have adds nothing to their names.
    varied = ["algo"] if len({t.get("algo") for t in tables}) == len(tables) > 1 else varied
    return [" ".join(f"{name}={shown(table[name])}" for name in varied if name in table) for table in tables]


def group(results: list[Result], notes: list[str]) -> tuple[list[Suite], list[Result]]:
    """The suites, and the results in them. Of two copies of a run, the earlier is kept."""
    by_suite: dict[str, list[tuple[Parts, Result]]] = defaultdict(list)
    seen, kept = set(), []
    for result in sorted(results, key=lambda result: not result.curve):
        parts = parts_of(result.setup)
        key = canonical([parts.suite, parts.task, parts.world, parts.method, result.seed])
        if key not in seen:
            seen.add(key)
            kept.append(result)
            by_suite[parts.suite].append((parts, result))
    if len(kept) < len(results):
        notes.append(f"{len(results) - len(kept)} run(s) repeat another's settings and seed, and count once.")
    if len(by_suite) > 1:
        notes.append(f"Shown apart and never pooled: {'; '.join(by_suite)}.")
    if len(versions := sorted({result.setup.version for result in kept})) > 1:
        notes.append(f"The runs come from several versions of ptmc: {', '.join(versions)}.")
    if any("tacit" in result.setup.given for result in kept):
        notes.append("The wall time of a run that was given --tacit leaves out its model's pre-training.")
    return [_suite(title, members, notes) for title, members in by_suite.items()], kept


def _suite(title: str, members: list[tuple[Parts, Result]], notes: list[str]) -> Suite:
    by_task: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    first: dict[tuple[str, str], Parts] = {}  # of each method on each task
    for parts, result in members:
        task, method = canonical([parts.task, parts.world]), canonical(parts.method)
        by_task[task][method].append(result)
        first.setdefault((task, method), parts)
    labels, names = (
        _labels(title, first, notes),
        _task_names({task: parts for (task, _), parts in first.items()}),
    )
    tasks = []
    for task, methods in by_task.items():
        tasks.append(Task(names[task]))
        for method, results in methods.items():
            for into, wanted in ((tasks[-1].methods, "curve"), (tasks[-1].tacit, "tacit")):
                if chosen := [result for result in results if getattr(result, wanted)]:
                    into[labels[task, method]] = sorted(chosen, key=lambda result: result.seed)
    parts, result = members[0]
    metric = "win_rate" if parts.family in BY_WIN_RATE else "return"
    simulated = parts.family in SIMULATED and "game_map" not in parts.world
    return Suite(title, result.setup.budget, metric, simulated, tasks)


def _labels(title: str, first: dict[tuple[str, str], Parts], notes: list[str]) -> dict[tuple[str, str], str]:
    labels: dict[tuple[str, str], str] = {}
    for label in dict.fromkeys(parts.label for parts in first.values()):
        places = [place for place, parts in first.items() if parts.label == label]
        methods = {method: first[task, method].method for task, method in places}
        suffix = dict.fromkeys(methods, "")
        if len({task for task, _ in places}) < len(places):
            suffix = dict(zip(methods, differences(list(methods.values())), strict=True))
            notes.append(f"{title}: runs called {label!r} differ in their settings, and are shown apart.")
        elif len(methods) > 1:
            notes.append(f"{title}: {label!r} has other settings on some tasks than on others.")
        for task, method in places:
            wanted = f"{label} {suffix[method]}".strip()
            taken = [name for (other, _), name in labels.items() if other == task]
            labels[task, method] = unused(wanted, taken)
    return labels


def _task_names(tasks: dict[str, Parts]) -> dict[str, str]:
    """A task's keywords are part of its name; a scenario's fields only where they tell it from another."""
    names: dict[str, str] = {}
    for key, parts in tasks.items():
        alike = {k: p.world.get("scenario", {}) for k, p in tasks.items() if p.task == parts.task}
        words = [f"{name}={shown(value)}" for name, value in parts.world.items() if name != "scenario"]
        words.append(dict(zip(alike, differences(list(alike.values())), strict=True))[key])
        names[key] = unused(" ".join([parts.task, *words]).strip(), names.values())
    return names


def unused(name: str, taken: Iterable[str]) -> str:
    """`name`, numbered if it is taken in any case of letters."""
    lowered, found, number = {other.lower() for other in taken}, name, 1
    while found.lower() in lowered:
        number += 1
        found = f"{name}-{number}"
    return found
