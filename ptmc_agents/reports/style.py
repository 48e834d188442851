"""The style file: what a report's methods and tasks are called, how they look, and which of them it shows."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from matplotlib.colors import is_color_like
from matplotlib.mathtext import MathTextParser

from ptmc_agents.reports.groups import Suite
from ptmc_agents.reports.looks import LINES, MARKERS, Look, default_looks
from ptmc_agents.reports.tables import Typeset
from ptmc_agents.studies.file import at
from ptmc_envs import InputError, schema

FORMAT = 1
_Entry = TypeVar("_Entry")


@dataclass(frozen=True)
class _Method:
    label: str
    name: str = ""
    colour: str = ""
    line: str = ""
    marker: str = ""
    show: bool = True

    def __post_init__(self) -> None:
        if self.colour and not is_color_like(self.colour):
            raise InputError(f"'colour' must be a name or like \"#0072b2\", not {self.colour!r}")
        for key, value, valid in (("line", self.line, LINES), ("marker", self.marker, (*MARKERS, "none"))):
            if value and value not in valid:
                raise schema.unknown(key, value, valid)
        _require_mathtext(self.name)

    def over(self, look: Look) -> Look:
        marker = "" if self.marker == "none" else self.marker or look.marker
        return Look(self.colour or look.colour, self.line or look.line, marker)


@dataclass(frozen=True)
class _DeclaredSuite:
    title: str
    tasks: list


@dataclass(frozen=True)
class Style:
    """What a style file says. The defaults are those of a report without one."""

    width: float = schema.field(0.0, "of each figure, in inches; 0 suits it to its panels", 0, 30)
    panel_height: float = schema.field(3.0, "of each panel of curves, in inches", 1, 15)
    font_size: float = schema.field(9.0, "in points", 4, 30)
    others: Literal["show", "hide"] = schema.field("show", "what becomes of methods that are not listed")
    methods: list = field(default_factory=list)
    tasks: dict = field(default_factory=dict)
    suites: list = field(default_factory=list)

    @classmethod
    def load(cls, path: Path) -> "Style":
        """Read and check a style file.

        Args:
            path: The file.
        """
        with at(path):
            table = schema.read_table(path)
            if schema.check("format", table.pop("format", 1), int, 1) > FORMAT:
                raise InputError(f"this release reads a 'format' of up to {FORMAT}; upgrade ptmc")
            style = schema.build(cls, table, "key")
            if 0 < style.width < 2:
                raise InputError(f"'width' is in inches and must be at least 2, not {style.width:g}")
            methods = _entries("methods", style.methods, _Method)
            suites = _entries("suites", style.suites, _DeclaredSuite)
            for task, title in style.tasks.items():
                _require_mathtext(schema.check(f"tasks.{task}", title, str))
            pooled = [schema.check("suites.tasks", task, str) for suite in suites for task in suite.tasks]
            _require_once("'methods' lists", [method.label for method in methods])
            _require_once("'suites' lists", [_bare(task) for task in pooled])
            _require_once("'tasks' has the title", list(style.tasks.values()))
        tasks = {_bare(task): Typeset(title) for task, title in style.tasks.items()}
        return dataclasses.replace(style, methods=methods, tasks=tasks, suites=suites)

    @property
    def suite_of(self) -> dict[str, str]:
        """The title of the suite that each of some tasks is declared to be in."""
        return {_bare(task): suite.title for suite in self.suites for task in suite.tasks}

    @property
    def formulas(self) -> list[str]:
        """The names and titles that hold mathematics."""
        texts = [*(method.name for method in self.methods), *self.tasks.values()]
        return [text for text in texts if "$" in text]

    def apply(self, suites: list[Suite], notes: list[str]) -> tuple[list[Suite], dict[str, Look]]:
        """Rename, order and choose the methods of some suites, and give their tasks titles.

        Args:
            suites: The suites, which are left as they are.
            notes: Gains a line for what is hidden, and for names in the file that match nothing.

        Returns:
            The suites as they are shown, and the look of each method by its new name, in order.
        """
        tasks = [task for suite in suites for task in suite.tasks]
        labels = list(dict.fromkeys(label for task in tasks for label in task.methods | task.tacit))
        listed = {method.label: method for method in self.methods}
        self._note_unmatched(labels, [task.name for task in tasks], notes)
        unlisted = [_Method(label, show=self.others == "show") for label in labels if label not in listed]
        entries = [method for method in (*self.methods, *unlisted) if method.label in labels]
        if hidden := [method.label for method in entries if not method.show]:
            notes.append(f"Left out: {', '.join(hidden)}, which the style file hides.")
        shown = [method for method in entries if method.show]
        if not shown:
            raise InputError(f"the style file hides every method; the labels are {', '.join(labels)}")
        names = {method.label: Typeset(method.name) if method.name else method.label for method in shown}
        _require_once("with the style file, the report has the name", list(names.values()))
        defaults = default_looks(labels)
        looks = {names[method.label]: method.over(defaults[method.label]) for method in shown}
        styled = [self._styled(suite, names) for suite in suites]
        return [suite for suite in styled if suite.tasks], looks

    def _styled(self, suite: Suite, names: dict[str, str]) -> Suite:
        def chosen(methods: dict[str, _Entry]) -> dict[str, _Entry]:
            order = names if self.methods else methods
            return {names[label]: methods[label] for label in order if label in methods and label in names}

        tasks = []
        for task in suite.tasks:
            title = self.tasks.get(task.name, task.title)
            task = dataclasses.replace(
                task,
                title=title,
                methods=chosen(task.methods),
                tacit=chosen(task.tacit),
                trials=chosen(task.trials),
            )
            if task.methods or task.tacit:
                tasks.append(task)
        _require_once("with the style file, a suite has the title", [task.title for task in tasks])
        return dataclasses.replace(suite, tasks=tasks)

    def _note_unmatched(self, labels: list[str], task_names: list[str], notes: list[str]) -> None:
        """One file may serve several reports, so a name that this one lacks is no error."""
        ids = [name.split(" ")[0] for name in task_names]
        for kind, given, known in (
            ("label", [method.label for method in self.methods], labels),
            ("task", list(self.tasks), task_names),
            ("task", list(self.suite_of), ids + task_names),
        ):
            notes += [
                f"Style file: {schema.unknown(kind, name, known)}" for name in given if name not in known
            ]


def _bare(task: str) -> str:
    return task.removeprefix("ptmc/")


def _entries(key: str, tables: list[Any], kind: type[_Entry]) -> list[_Entry]:
    entries = []
    for index, table in enumerate(tables):
        with at(f"{key}[{index}]"):
            entries.append(schema.build(kind, schema.check(f"[[{key}]]", table, dict), "key"))
    return entries


def _require_once(what: str, names: list[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"{what} {name!r} twice")


def _require_mathtext(text: str) -> None:
    advice = "write a name that has a backslash in single quotes"
    if not text.isprintable():  # in double quotes, TOML reads \tau as a tab and "au"
        raise InputError(f"{text!r} has a control character; {advice}")
    try:
        if "$" in text:
            MathTextParser("path").parse(text)
    except ValueError as error:
        raise InputError(
            f"the mathematics in {text!r} cannot be typeset: {str(error).splitlines()[-1]}"
        ) from None
