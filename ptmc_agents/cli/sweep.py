"""`ptmc sweep`."""

import contextlib
import functools
import shlex
import warnings
from pathlib import Path

from ptmc_agents.cli.columns import print_columns
from ptmc_agents.cli.parser import Action, Arguments, Parser, Stopped
from ptmc_agents.cli.sweep_progress import title_of, watching
from ptmc_agents.studies import cluster, computer, local, schedule
from ptmc_agents.studies.jobs import Job, Pool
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
    parser.add_argument("--jobs", type=int, metavar="N", help="the most runs at a time (default: every CPU)")
    parser.add_argument("--ray", metavar="ADDRESS", help="run on this Ray cluster; 'local' starts one")
    parser.add_argument("--index", type=int, metavar="I", help="do only this line of --dry-run, from 0")
    return functools.partial(_sweep, parser)


def _sweep(parser: Parser, given: Arguments) -> None:
    if "index" in given and given.keys() & {"ray", "jobs"}:
        parser.error("--index does one run in this process, so it takes neither --ray nor --jobs")
    if "jobs" in given:
        schema.check("--jobs", given["jobs"], int, 1)
    study = Path(given["study"]).expanduser()
    out = Path(given.get("out") or Path("runs", study.stem)).expanduser()

    with cluster.before_import(given["ray"]) if "ray" in given else contextlib.nullcontext():
        listed = dict(enumerate(plan(study, out.resolve())))
        if "index" in given:
            index = schema.check("--index", given["index"], int, 0, len(listed) - 1)
            listed = {index: listed[index]}
        if given["dry_run"]:
            _list(listed)
            return
        elements = list(listed.values())
        done_before = [element for element in elements if element.job.done]
        failed = _complete(elements, given)

    for element, reason in failed.items():
        print(f"failed: {title_of(element.label, element.job)}; {reason}")
    already = sum(element not in failed for element in done_before)
    print(f"{out}: {len(elements) - len(failed)} of {len(elements)} runs complete ({already} already were)")
    if failed:
        raise SystemExit(1)
    if "index" not in given:
        print(f"next: ptmc report {shlex.quote(str(out))}")


def _complete(elements: list[Element], given: Arguments) -> dict[Element, str]:
    """Do what is missing, and return why each run that is still not usable is not."""
    jobs = schedule.missing(elements)
    if "ray" in given:
        _warn_of_numbered_gpus(jobs)
    if given.get("ray", cluster.LOCAL) == cluster.LOCAL:
        computer.require_hardware(jobs)
    schedule.require_writable(jobs)
    damaged = schedule.check_finished(elements)
    if not jobs:
        return damaged
    try:
        with contextlib.closing(_pool(given)) as pool, watching(elements, jobs) as watch:
            return damaged | schedule.run_missing(elements, pool, watch)
    except (KeyboardInterrupt, Stopped) as stop:
        stop.add_note("the same command continues the study")
        raise


def _pool(given: Arguments) -> Pool:
    if "index" in given:
        return local.ThisProcess()
    if "ray" in given:
        return cluster.Cluster(given["ray"], given.get("jobs"))
    return local.Workers(given.get("jobs"))


def _warn_of_numbered_gpus(jobs: list[Job]) -> None:
    for device in sorted({job.config.settings["device"] for job in jobs}):
        if device.startswith("cuda:"):
            warnings.warn(f"Ray gives each run any free GPU, so {device!r} is read as 'cuda'", stacklevel=2)


def _list(listed: dict[int, Element]) -> None:
    rows: list[tuple[str, ...]] = [("index", "status", "label", "task", "seed", "steps", "folder")]
    for index, element in listed.items():
        job = element.job
        steps = f"at most {job.budget:,}" if job.is_tacit else f"{job.budget:,}"
        folder = f"{job.path.parent.name}/{job.path.name}"
        seed = str(job.config.seed)
        rows.append((str(index), _status(job), element.label, job.config.env, seed, steps, folder))
    print_columns(rows)
    left = [element.job for element in listed.values() if not element.job.done]
    models = sum(job.is_tacit for job in schedule.missing(list(listed.values())))
    print(
        f"{len(listed)} runs; to do: {len(left)}, with {sum(job.budget for job in left):,} steps "
        f"and {models} tacit models"
    )


def _status(job: Job) -> str:
    if job.done:
        return "done"
    return "begun" if job.folder.config.exists() else "new"
