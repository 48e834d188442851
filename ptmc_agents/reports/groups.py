"""What may be pooled: seeds into a method, methods onto a task, and tasks into a suite."""

import contextlib
import dataclasses
import warnings
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ptmc_agents.reports.names import differences, family_title, short, task_title, unused
from ptmc_agents.reports.results import Methods, Result, Setup
from ptmc_agents.studies.file import shown
from ptmc_agents.studies.identity import canonical, task_for
from ptmc_agents.studies.ids import split_id
from ptmc_agents.studies.record import Tuned
from ptmc_envs import InputError

SHAPED = " (Shaped)"  # after the label of a method that trains on that variant
_SHAPING = ("variant", "shaping", "scale", "gamma")
_SIMULATED = ("SMACSim", "SMACv2Sim")
_ON_THE_GAME = ("SMAC", "SMACv2", "smac", "smacv2")


class Trials(NamedTuple):
    """How many settings a method has tried on a task.

    Attributes:
        method: What its arms' labels have in common.
        total: The number of settings.
        tuned: The tuning that tried them, if any.
    """

    method: str
    total: int
    tuned: Tuned | None


@dataclass
class Task:
    """The runs on one task.

    Attributes:
        name: Its id, with any keywords.
        title: What figures call it.
        methods: The runs that have a learning curve.
        tacit: The runs that have a tacit model, whether they trained on or not.
        trials: For each label of `methods`, the trials of the method that it is an arm of.
    """

    name: str
    title: str
    methods: Methods = field(default_factory=dict)
    tacit: Methods = field(default_factory=dict)
    trials: dict[str, Trials] = field(default_factory=dict)


@dataclass
class Suite:
    """Tasks of one back end, id version and budget.

    Attributes:
        title: What the report calls it.
        budget: The steps of each run.
        metric: The metric by which its family is usually judged.
        simulated: Whether its tasks are the combat simulator's.
        tasks: Its tasks.
        declared: The title that a user has given it, if any.
        family: What figures call its tasks' family.
    """

    title: str
    budget: int
    metric: str
    simulated: bool
    tasks: list[Task]
    declared: str = ""
    family: str = ""

    @property
    def figure_title(self) -> str:
        """The title of a figure that pools its tasks."""
        tasks = [task for task in self.tasks if task.methods]
        return self.declared or (tasks[0].title if len(tasks) == 1 else f"{self.family}, {len(tasks)} tasks")


class Parts(NamedTuple):
    """A setup, split into what is evaluated and how it was trained.

    Attributes:
        family: The first word of its id.
        suite: The title of its suite.
        task: Its id, without the variant.
        world: The keywords that decide what is evaluated.
        fingerprint: The task's digest of its rules and unit data.
        method: The algorithm, the settings, and the keywords that bear only on training.
        label: What the method would be called, if no other had that name.
    """

    family: str
    suite: str
    task: str
    world: dict[str, Any]
    fingerprint: str
    method: dict[str, Any]
    label: str

    @property
    def task_key(self) -> str:
        """A text that the runs on one task share."""
        return canonical([self.task, self.world, self.fingerprint])

    @property
    def method_key(self) -> str:
        """A text that the runs of one method share."""
        return canonical(self.method)


def parts_of(setup: Setup) -> Parts:
    """Split a setup. Shaping and a prior belong to the method, since evaluation reports the task's reward.

    Args:
        setup: The setup.
    """
    world = dict(setup.env_args)
    named = split_id(setup.env)
    if named:
        if variant := world.pop("variant", named.variant):
            world["variant"] = variant
        family = named.name.split("-")[0]
        task = f"{named.name}-{named.version}"
        suite = f"{family} {named.version}"
    else:
        family = setup.env.partition(":")[0]
        task = suite = setup.env

    trained_on = ["prior", *_SHAPING] if world.get("variant") == "Shaped" else ["prior"]
    method = {name: world.pop(name) for name in trained_on if name in world}
    label = setup.label
    if "variant" in method and (label == setup.algo or (named and named.variant)):
        label += SHAPED
    if "gamma" in method:
        method["shaping gamma"] = method.pop("gamma")
    method |= {"algo": setup.algo} | setup.settings | dict.fromkeys(setup.given, "given") | setup.sources
    if setup.earlier_budgets:  # its schedules have been those of each budget in turn
        method["extended_from"] = "+".join(map(shown, setup.earlier_budgets))
    # A keyword can change anything, even the back end, so a suite's tasks all have the same ones.
    if world and named:
        suite += f" with {', '.join(sorted(world))}"
    return Parts(
        family, f"{suite}, {short(setup.budget)} steps", task, world, setup.fingerprint, method, label
    )


def group(
    results: list[Result], notes: list[str], declared: Mapping[str, str] | None = None
) -> tuple[list[Suite], list[Result]]:
    """Sort runs into suites. Of two copies of a run, the earlier is kept.

    Args:
        results: The runs.
        notes: Gains a line for what a reader should know of the grouping.
        declared: The title of the suite that a user has put each of some tasks in.

    Returns:
        The suites, and the runs that are in them.
    """
    by_suite: dict[str, list[tuple[Parts, Result]]] = defaultdict(list)
    kept: dict[str, Result] = {}
    repeats = []
    for result in sorted(_with_fingerprints(results), key=lambda result: not result.curve):
        parts = parts_of(result.setup)
        key = canonical([parts.suite, parts.task_key, parts.method, result.seed])
        if key in kept:
            repeats.append(result)
        else:
            kept[key] = result
            title = parts.suite
            if declared and parts.task in declared:
                title = f"{declared[parts.task]}, {short(result.setup.budget)} steps"
            by_suite[title].append((parts, result))

    if repeats:
        folders = ", ".join(str(result.folder) for result in repeats if result.folder)
        note = f"{len(repeats)} run(s) repeat another's settings and seed, and count once."
        notes.append(f"{note} Left out: {folders}" if folders else note)
    if len(by_suite) > 1:
        notes.append(f"Shown apart and never pooled: {'; '.join(by_suite)}.")
    versions = sorted({result.setup.version for result in kept.values()})
    if len(versions) > 1:
        notes.append(f"The runs come from several versions of ptmc: {', '.join(versions)}.")
    if any("tacit" in result.setup.given for result in kept.values()):
        notes.append("The wall time of a run that was given --tacit leaves out its model's pre-training.")
    if extended := sum(bool(result.setup.earlier_budgets) for result in kept.values()):
        notes.append(
            f"{extended} run(s) were extended, so their schedules are not those of a run of that budget."
        )
    suites = [_suite(title, members, declared or {}, notes) for title, members in by_suite.items()]
    return suites, list(kept.values())


def _with_fingerprints(results: list[Result]) -> list[Result]:
    """Give today's fingerprint to a run that has none, if others on its task have one to compare it with."""
    tasks = {parts_of(result.setup).task for result in results if result.setup.fingerprint}
    completed = []
    for result in results:
        setup = result.setup
        if not setup.fingerprint and parts_of(setup).task in tasks:
            keywords = {name: value for name, value in setup.env_args.items() if name != "prior"}
            # A task that cannot be made here stays apart. Its advice to new users is not for a reader.
            with contextlib.suppress(InputError), warnings.catch_warnings(action="ignore"):
                setup = dataclasses.replace(setup, fingerprint=task_for(setup.env, keywords).fingerprint)
        completed.append(dataclasses.replace(result, setup=setup))
    return completed


def _suite(
    title: str, members: list[tuple[Parts, Result]], declared: Mapping[str, str], notes: list[str]
) -> Suite:
    first: dict[tuple[str, str], Parts] = {}  # of each method on each task
    for parts, _ in members:
        first.setdefault((parts.task_key, parts.method_key), parts)
    labels = _labels(title, first, notes)
    tasks = _tasks({parts.task_key: parts for parts in first.values()}, notes)

    seeds: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for parts, result in members:
        seeds[parts.task_key, parts.method_key].append(result)
    for (task_key, method_key), results in seeds.items():
        label = labels[task_key, method_key]
        results.sort(key=lambda result: result.seed)
        if trained := [result for result in results if result.curve]:
            tasks[task_key].methods[label] = trained
        if pretrained := [result for result in results if result.tacit]:
            tasks[task_key].tacit[label] = pretrained

    simulated = any(map(_is_simulated, first.values()))
    if simulated and any(_is_combat(parts) and not _is_simulated(parts) for parts in first.values()):
        raise InputError(f"the suite {title!r} would pool the simulator with StarCraft II; declare two")
    is_won = all(_is_combat(parts) or parts.family == "Football" for parts in first.values())
    curves = [result.curve for _, result in members if result.curve]
    metric = "win_rate" if is_won and all("win_rate" in curve for curve in curves) else "return"
    parts, result = members[0]
    family = family_title(parts.family) if simulated == (parts.family in _SIMULATED) else parts.suite
    own_title = declared.get(parts.task, "")
    return Suite(title, result.setup.budget, metric, simulated, list(tasks.values()), own_title, family)


def _is_combat(parts: Parts) -> bool:
    return parts.family in (*_SIMULATED, *_ON_THE_GAME) or _scenario(parts).get("family") == "combat"


def _is_simulated(parts: Parts) -> bool:
    game_map = parts.world.get("game_map") or _scenario(parts).get("game_map")
    return _is_combat(parts) and parts.family not in _ON_THE_GAME and not game_map


def _labels(title: str, first: dict[tuple[str, str], Parts], notes: list[str]) -> dict[tuple[str, str], str]:
    """Return a name for each method on each task. Two that share one are told apart by their settings."""
    labels: dict[tuple[str, str], str] = {}
    for label in dict.fromkeys(parts.label for parts in first.values()):
        places = [place for place, parts in first.items() if parts.label == label]
        methods = {method: first[task, method].method for task, method in places}
        suffixes = dict.fromkeys(methods, "")
        if len({task for task, _ in places}) < len(places):
            suffixes = dict(zip(methods, differences(list(methods.values())), strict=True))
            notes.append(f"{title}: runs called {label!r} differ in their settings, and are shown apart.")
        elif len(methods) > 1:
            notes.append(f"{title}: {label!r} has other settings on some tasks than on others.")
        for task, method in places:
            taken = [name for (other, _), name in labels.items() if other == task]
            labels[task, method] = unused(f"{label} {suffixes[method]}".strip(), taken)
    return labels


def _tasks(parts_by_key: dict[str, Parts], notes: list[str]) -> dict[str, Task]:
    """A task's keywords are part of its name, and its fields or rules where they tell it from another."""
    tasks: dict[str, Task] = {}
    for key, parts in parts_by_key.items():
        namesakes = {other: each for other, each in parts_by_key.items() if each.task == parts.task}
        scenarios = [_scenario(each) for each in namesakes.values()]
        keywords = {name: value for name, value in parts.world.items() if value is not _scenario(parts)}
        words = [f"{name}={shown(value)}" for name, value in keywords.items()]
        words.append(differences(scenarios)[list(namesakes).index(key)])
        if sum(each.world == parts.world for each in namesakes.values()) > 1:
            words.append(f"rules={parts.fingerprint[:8] or 'unknown'}")
            notes.append(f"{parts.task} was run with several rules or unit data; {words[-1]} is shown apart.")
        words = [word for word in words if word]
        name = unused(" ".join([parts.task, *words]), [task.name for task in tasks.values()])
        title = " ".join([task_title(parts.task), *words])
        if parts.family in _SIMULATED and not _is_simulated(parts):
            title = name
        is_taken = any(task.title == title for task in tasks.values())
        tasks[key] = Task(name, name if is_taken else title)
    return tasks


def _scenario(parts: Parts) -> dict[str, Any]:
    scenario = parts.world.get("scenario")
    return scenario if isinstance(scenario, dict) else {}
