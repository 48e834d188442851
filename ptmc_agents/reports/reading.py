"""Reading what a user points a report at. Whatever does not become a result gets a note."""

import os
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ptmc_agents import store
from ptmc_agents.reports import curves
from ptmc_agents.reports.page import FILES
from ptmc_agents.reports.results import Result, Setup, checked_number, with_defaults
from ptmc_agents.reports.sources import with_sources
from ptmc_agents.runs import config as run_config
from ptmc_agents.runs import plugin_code
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.runs.rows import Row, read_rows
from ptmc_agents.studies import record
from ptmc_agents.studies.file import at
from ptmc_agents.studies.folders import is_named_by_sweep
from ptmc_agents.studies.identity import as_swept
from ptmc_agents.studies.ids import split_id, without_folders
from ptmc_agents.studies.stale import SUPERSEDED
from ptmc_envs import InputError, schema

LEFT_OUT = "Left out: "
# A folder with any of these is taken for a run, however little else it has.
_SIGNS_OF_A_RUN = {"config.json", "metrics.jsonl", "checkpoint.safetensors", "actors", record.NAME}
_INSIDE_A_RUN = {"actors", "replay", "tensorboard"}
_WIN_RATE = "eval/win_rate"
_GATE_RATE = "tacit/gate_rate"
_MOST_REASONS = 3  # in the error for a report without runs


def read_sources(sources: list[Path], notes: list[str], metric: str = "return") -> list[Result]:
    """Return every complete run in some folders and curves files.

    Args:
        sources: The folders and files. One that does not exist is refused, and so is a lack of any run.
        notes: Gains a line for everything that is left out.
        metric: "return", "win_rate" or any logged key, which the curves gain. One that no run has is refused.
    """
    for source in sources:
        if not source.exists():
            raise InputError(f"{source}: no such folder or file")
    reader = _Reader(sources, notes, metric)
    results = []
    # Folders come first, so that a run which is also in a curves file keeps its actors.
    for source in sorted(sources, key=Path.is_file):
        results += reader.read_folder(source) if source.is_dir() else reader.read_file(source)
    if not results:
        reasons = [note.removeprefix(LEFT_OUT) for note in notes]
        more = [f"and {len(reasons) - _MOST_REASONS} more"] if len(reasons) > _MOST_REASONS else []
        raise InputError(f"what was given holds no complete run: {'; '.join(reasons[:_MOST_REASONS] + more)}")
    in_curves = {name for result in results for name in result.curve} - {"steps", "wall_s"}
    if in_curves and metric not in in_curves:
        raise schema.unknown("metric", metric, sorted((in_curves | reader.logged) - {metric}))
    return with_sources(results)


class _Reader:
    def __init__(self, sources: list[Path], notes: list[str], metric: str) -> None:
        self.logged: set[str] = set()  # every key of every run
        self._metric = metric
        self._given = {source.resolve() for source in sources}
        self._notes = notes

    def read_file(self, path: Path) -> list[Result]:
        try:
            results = curves.load(path, self._notes)
        except InputError as error:
            self._leave_out(error)
            return []
        if not results:
            self._leave_out(f"{path}: it has no runs")
        return results

    def read_folder(self, root: Path) -> list[Result]:
        """Return the runs in or below a folder, in the order of their study's arms."""
        notes_before = len(self._notes)
        found: list[tuple[float, Result]] = []
        shared_models: list[RunFolder] = []
        error_files: list[Path] = []
        folder_names = set()
        for path, names in self._walk(root):
            is_model = record.RECIPE in names or (is_named_by_sweep(path) and path.parent.name == "tacit")
            if is_model and record.NAME not in names:
                shared_models.append(RunFolder(path))
            elif is_model or names & _SIGNS_OF_A_RUN or is_named_by_sweep(path):
                folder_names.add(path.name)
                found += self._read_run(RunFolder(path), is_model)
            elif path.name == "errors":
                error_files += sorted(path.glob("*.txt"))
            elif path.name != FILES:
                self._note_curves_files(path, names)
        results = [result for _, result in sorted(found, key=lambda pair: (pair[0], pair[1].seed))]
        for model in shared_models:
            self._note_if_unused(model, results)
        for file in error_files:
            if is_named_by_sweep(file.with_suffix("")) and file.stem not in folder_names:
                self._leave_out(f"{file.stem}: it failed; see {file}")
        if not results and len(self._notes) == notes_before:
            self._leave_out(f"{root}: it has no run folder, such as ptmc sweep and ptmc train make")
        return results

    def _walk(self, root: Path) -> Iterator[tuple[Path, set[str]]]:
        """Yield each folder once, with the names in it. Links are followed."""

        def refused(error: OSError) -> None:
            self._leave_out(f"{error.filename}: cannot read the folder ({error.strerror})")

        visited = set()
        for parent, children, files in os.walk(root, onerror=refused, followlinks=True):
            path = Path(parent)
            if path.resolve() in visited:
                children.clear()
                continue
            visited.add(path.resolve())
            names = {*children, *files}
            if names & _SIGNS_OF_A_RUN or record.RECIPE in names:
                children[:] = set(children) - _INSIDE_A_RUN
            if SUPERSEDED in children and names & {"runs", "tacit"}:
                children.remove(SUPERSEDED)
                self._leave_out(f"{path / SUPERSEDED}: it holds runs that a sweep has set aside")
            children.sort()
            for file in (path / name for name in sorted(files)):
                if not file.exists():
                    self._leave_out(f"{file}: it is a link to nothing")
                elif is_named_by_sweep(file):
                    self._leave_out(f"{file}: it is a file, where a run has a folder")
            yield path, names

    def _read_run(self, folder: RunFolder, is_model: bool) -> list[tuple[float, Result]]:
        try:
            return [_read(folder, is_model, self._notes, self._metric, self.logged)]
        except InputError as error:
            self._leave_out(error)
        except OSError as error:
            self._leave_out(f"{error.filename or folder.path}: cannot read the file ({error.strerror})")
        return []

    def _note_curves_files(self, folder: Path, names: set[str]) -> None:
        for path in (folder / name for name in sorted(names) if name.endswith(".json")):
            if path.resolve() not in self._given and curves.looks_like_one(path):
                self._leave_out(f"{path}: a curves file counts only if it is named by its own path")

    def _note_if_unused(self, folder: RunFolder, results: list[Result]) -> None:
        """A shared tacit model is in the report through the runs that hold a copy of it."""
        try:
            model = _tacit_summary(folder)
        except InputError as error:
            self._leave_out(error)
            return
        if all(result.tacit != model for result in results):
            self._leave_out(f"{folder.path}: it has no {record.NAME}, and no complete run uses its model")

    def _leave_out(self, reason: object) -> None:
        self._notes.append(f"{LEFT_OUT}{reason}")


def _read(
    folder: RunFolder, is_model: bool, notes: list[str], metric: str, logged: set[str]
) -> tuple[float, Result]:
    """Return the place of a run's label in its study, and the run. `logged` gains the keys of its metrics."""
    config_file = folder.path / record.RECIPE if is_model else folder.config
    table = record.read_versioned(config_file, run_config.FORMAT)
    if table.get("imported"):
        raise InputError(f"{folder.path}: it is an imported policy, so it has no learning curve")
    with at(f"{config_file}: damaged"):
        config = schema.build(RunConfig, table)  # not `RunConfig.load`, which imports a user's algorithm
        plugin_code.check(config.code)
        settings = with_defaults(config.algo, config.settings, config.edition)

    study = record.Record.load(folder.path) if (folder.path / record.NAME).exists() else None
    is_swept = study is not None or is_named_by_sweep(folder.path.resolve())
    rows = [] if is_model else _complete_rows(folder, config.steps)
    with at(f"{folder.metrics}: damaged"):
        curve = {} if is_model else _curve(rows, study.tacit_wall_s if study else 0.0)
        keys = {key for key in set().union(*rows) if "/" in key}
        logged |= keys
        if metric in keys:
            curve[metric] = _at_evaluations(rows, metric)
        rates = [checked_number(_GATE_RATE, row[_GATE_RATE]) for row in rows if _GATE_RATE in row]

    tacit = None
    if is_model or folder.tacit_model.exists():
        tacit = _tacit_summary(folder)
    elif "pretrain_share" in settings:
        notes.append(f"{folder.tacit_model} is missing, so that run's pre-training is not shown.")
    if is_swept and not study:
        notes.append(
            f"{folder.path / record.NAME} is missing, so that run lacks its label; run its sweep again."
        )
    is_file = "scenario" in config.env_args and not split_id(config.env)
    setup = Setup(
        label=study.label if study else config.algo + (" with PTMC" if config.settings.get("ptmc") else ""),
        algo=config.algo,
        env=without_folders(config.env, config.env_args) if is_file else config.env,
        env_args=config.env_args,
        budget=config.steps,
        settings=as_swept(settings, config.edition) if is_swept else settings,
        given=[] if is_swept else [name for name in ("init", "tacit") if table.get(name)],
        version=str(config.versions.get("ptmc", "")),
        edition=config.edition,
        fingerprint=config.fingerprint,
        code=config.code,
        earlier_budgets=config.earlier_budgets,
        tuned=study.tuned if study else None,
    )
    gate_rate = statistics.fmean(rates) if rates else None
    order = study.order if study else float("inf")
    return order, Result(setup, config.seed, curve, tacit, gate_rate, folder.path)


def _complete_rows(folder: RunFolder, budget: int) -> list[Row]:
    if not folder.metrics.exists():
        raise InputError(f"{folder.metrics}: no such file")
    rows = read_rows(folder.metrics)
    evaluated = [row["steps"] for row in rows if "eval/return" in row]
    if evaluated[-1:] != [budget]:
        reached = rows[-1]["steps"] if rows else 0
        raise InputError(f"{folder.metrics}: unfinished or failed, at {reached:,} of {budget:,} steps")
    return rows


def _curve(rows: list[Row], tacit_wall_s: float) -> dict[str, list]:
    evaluations = [row for row in rows if "eval/return" in row]
    curve = {
        "steps": [row["steps"] for row in evaluations],
        "wall_s": [
            round(checked_number("wall_s", row.get("wall_s")) + (tacit_wall_s if row["steps"] else 0), 3)
            for row in evaluations
        ],
    }
    curve["return"] = [checked_number("eval/return", row["eval/return"]) for row in evaluations]
    # An outside task may show its win flag only on a win, so an evaluation without one won nothing.
    if any(_WIN_RATE in row for row in evaluations):
        curve["win_rate"] = [checked_number(_WIN_RATE, row.get(_WIN_RATE, 0.0)) for row in evaluations]
    return curve


def _at_evaluations(rows: list[Row], key: str) -> list[float | None]:
    """Return a key's mean over the rows that lead up to each evaluation, in that evaluation's phase."""
    means = []
    since_last: list[Row] = []
    for row in rows:
        if key in row:
            since_last.append(row)
        if "eval/return" in row:
            values = [
                checked_number(key, each[key]) for each in since_last if each.get("phase") == row.get("phase")
            ]
            means.append(statistics.fmean(values) if values else None)
            since_last = []
    return means


def _tacit_summary(folder: RunFolder) -> dict[str, Any]:
    model = store.load(folder.tacit_model, "tacit model")
    return {name: model[name] for name in ("steps", "learned", "metrics")}
