"""`ptmc tune`."""

import math
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from ptmc_agents import store
from ptmc_agents.cli import study_running
from ptmc_agents.cli.columns import print_columns
from ptmc_agents.cli.parser import Action, Arguments, Parser
from ptmc_agents.errors import require_modules
from ptmc_agents.reports.tables import Cell, Table
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.studies.file import shown
from ptmc_agents.studies.jobs import Ended, Event, Job
from ptmc_envs import schema

if TYPE_CHECKING:
    from ptmc_agents.studies.tuning.rounds import Tuning

TRIALS = "trials.csv"
MAX_TRIALS = 1000


def define(parser: Parser) -> Action:
    """Add the command's arguments, and return what does it.

    Args:
        parser: The command's parser.
    """
    add = parser.add_argument
    add("study", metavar="STUDY.toml", help="a study file with ranges")
    add("--trials", type=int, required=True, metavar="N", help="the trials of each method, in all")
    add("--out", metavar="DIR", help="the tuning's folder (default: runs/STUDY)")
    add("--dry-run", action="store_true", help="check the file and say what the tuning will cost")
    study_running.add_flags(parser)
    return _tune


def _tune(given: Arguments) -> None:
    require_modules("tune", "optuna", "tomli_w")
    from ptmc_agents.studies.tuning.rounds import Tuning

    trials = schema.check("--trials", given["trials"], int, 1, MAX_TRIALS)
    study = Path(given["study"]).expanduser()
    out = Path(given.get("out") or Path("runs", study.stem)).expanduser()
    with study_running.running(given) as runner:
        tuning = Tuning(study, out.resolve(), trials, given.get("logger"))
        if given["dry_run"]:
            _list(tuning, trials)
            return
        with RunFolder(out).locked():
            if given["redo_stale"]:
                tuning.forget(study_running.set_aside_stale(tuning.elements))
            _train(tuning, runner, trials)
            winners = out / _conclude(tuning, out).name
    remark = study_running.print_faults(tuning.elements, {})
    print(f"{out}: {trials} trials of each of {len(tuning.searches)} method(s), listed in {TRIALS}{remark}")
    print(f"next: ptmc sweep {shlex.quote(str(winners))} --out {shlex.quote(f'{out.resolve()}-winners')}")


def _train(tuning: "Tuning", runner: study_running.Runner, trials: int) -> None:
    """A divergence is a trial's result. Any other failure stops the tuning, or its method would lose."""

    def note_divergence(job: Job, event: Event) -> None:
        if isinstance(event, Ended) and event.diverged and not job.is_tacit:
            tuning.note_divergence(job)

    for numbers, elements in tuning.rounds():
        if not all(element.job.done for element in elements):
            print(f"trials {numbers.start + 1} to {numbers.stop} of {trials}", flush=True)
        ended = runner.complete(elements, note_divergence)
        if failed := {element: why for element, why in ended.items() if not tuning.has_diverged(element.job)}:
            study_running.print_faults([], failed)
            print(f"{len(failed)} run(s) failed, so no winner was chosen; the same command tries them again")
            raise SystemExit(1)


def _conclude(tuning: "Tuning", out: Path) -> Path:
    """Write the table of trials and the study of winners, show the winners, and return that study's path."""
    names = sorted({name for search in tuning.searches for name in search.arm.ranges})
    rows: list[list[Cell]] = []
    for search in tuning.searches:
        for number, trial in enumerate(search.trials, 1):
            score = math.nan if trial.score is None else trial.score
            state = "diverged" if math.isnan(score) else "complete"
            rows.append([search.name, number, state, score, *(trial.point.get(name, "") for name in names)])
    table = Table("trials", ["method", "trial", "state", tuning.options.metric, *names], rows)
    store.write_atomically(out / TRIALS, table.csv().encode(errors="replace"))

    lines: list[tuple[str, ...]] = [("method", "best trial", tuning.options.metric, "settings")]
    for search in tuning.searches:
        best = search.best()
        settings = " ".join(f"{name}={shown(value)}" for name, value in best.point.items())
        lines.append((search.name, str(search.trials.index(best) + 1), f"{best.score:.4g}", settings))
    print_columns(lines)
    return tuning.write_winners()


def _list(tuning: "Tuning", trials: int) -> None:
    rows: list[tuple[str, ...]] = [("method", "trials", "drawn", "runs", "steps", "ranges")]
    for search in tuning.searches:
        arm = search.arm
        runs = trials * len(arm.envs) * len(arm.seeds)
        counts = (trials, len(search.trials), runs, runs * arm.steps)
        rows.append((search.name, *(f"{count:,}" for count in counts), ", ".join(arm.ranges)))
    print_columns(rows)
