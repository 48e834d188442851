"""`ptmc sweep`."""

import functools
import shlex
import warnings
from pathlib import Path

from ptmc_agents.cli import study_running
from ptmc_agents.cli.columns import print_columns
from ptmc_agents.cli.parser import Action, Arguments, Parser
from ptmc_agents.cli.sweep_progress import title_of
from ptmc_agents.studies import extension, schedule, stale
from ptmc_agents.studies.plan import Element, plan
from ptmc_envs import schema


def define(parser: Parser) -> Action:
    """Add the command's arguments, and return what does it.

    Args:
        parser: The command's parser.
    """
    parser.add_argument("study", metavar="STUDY.toml", help="the study file")
    parser.add_argument("--out", metavar="DIR", help="the study's folder (default: runs/STUDY)")
    parser.add_argument("--dry-run", action="store_true", help="check the file and list its runs")
    study_running.add_flags(parser)
    parser.add_argument("--extend", action="store_true", help="where 'steps' was raised, go on from the runs")
    parser.add_argument("--index", type=int, metavar="I", help="do only this line of --dry-run, from 0")
    return functools.partial(_sweep, parser)


def _sweep(parser: Parser, given: Arguments) -> None:
    if "index" in given and given.keys() & {"ray", "jobs"}:
        parser.error("--index does one run in this process, so it takes neither --ray nor --jobs")
    study = Path(given["study"]).expanduser()
    out = Path(given.get("out") or Path("runs", study.stem)).expanduser()

    def planned() -> dict[int, Element]:
        listed = dict(enumerate(plan(study, out.resolve(), given.get("logger"))))
        if "index" not in given:
            return listed
        index = schema.check("--index", given["index"], int, 0, len(listed) - 1)
        return {index: listed[index]}

    with study_running.running(given) as runner:
        listed = planned()
        if given["dry_run"]:
            _list(listed)
            return
        elements = list(listed.values())
        if given["redo_stale"] and study_running.set_aside_stale(elements):
            elements = list(planned().values())
        if _extend(elements, given["extend"]):
            elements = list(planned().values())
        done_before = [element for element in elements if element.job.done]
        failed = runner.complete(elements)

    remark = study_running.print_faults(elements, failed)
    already = sum(element not in failed for element in done_before)
    complete = len(elements) - len(failed)
    print(f"{out}: {complete} of {len(elements)} runs complete ({already} already were){remark}")
    if failed:
        raise SystemExit(1)
    if "index" not in given:
        print(f"next: ptmc report {shlex.quote(str(out))}")


def _extend(elements: list[Element], is_asked_for: bool) -> bool:
    """Begin runs from their shorter versions, or say that this could be done. Return whether any began."""
    shorter = {element: element.shorter for element in elements if element.shorter}
    if shorter and not is_asked_for:
        warnings.warn(
            f"{len(shorter)} run(s) are here with a smaller budget, and are trained anew; --extend would go "
            "on from those instead",
            stacklevel=2,
        )
        return False
    fresh = sum(not (element.shorter or element.job.config_file.exists()) for element in elements)
    if fresh and is_asked_for:
        warnings.warn(f"{fresh} run(s) have no shorter version to extend, and begin anew", stacklevel=2)
    for element, path in shorter.items():
        moved = extension.begin_from(path, element.job)
        remark = f"; what it had begun is now {moved}" if moved else ""
        print(f"extending: {title_of(element.label, element.job)}, from a copy of {path.name}{remark}")
    return bool(shorter)


def _list(listed: dict[int, Element]) -> None:
    rows: list[tuple[str, ...]] = [("index", "status", "label", "task", "seed", "steps", "folder")]
    for index, element in listed.items():
        job = element.job
        steps = f"at most {job.budget:,}" if job.is_tacit else f"{job.budget:,}"
        folder = f"{job.path.parent.name}/{job.path.name}"
        seed = str(job.config.seed)
        rows.append((str(index), _status(element), element.label, job.config.env, seed, steps, folder))
    print_columns(rows)
    left = [element.job for element in listed.values() if not element.job.done]
    models = sum(job.is_tacit for job in schedule.missing(list(listed.values())))
    print(
        f"{len(listed)} runs; to do: {len(left)}, with {sum(job.budget for job in left):,} steps "
        f"and {models} tacit models"
    )


def _status(element: Element) -> str:
    job = element.job
    if stale.changes_of(job):
        return "stale"
    if element.shorter:
        return "extendable"
    if job.done:
        return "done"
    return "begun" if job.folder.config.exists() else "new"
