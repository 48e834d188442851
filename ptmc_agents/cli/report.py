"""`ptmc report`."""

import json
import math
import sys
from pathlib import Path

import matplotlib

from ptmc_agents.cli.parser import Action, Arguments, Parser
from ptmc_agents.reports import curves, figures, groups, marl_eval, page, pretraining
from ptmc_agents.reports.results import METRICS, Result, read_folders
from ptmc_agents.reports.sections import Analysis, Section
from ptmc_envs import InputError, schema


def define(parser: Parser) -> Action:
    add = parser.add_argument
    add("sources", metavar="DIR", nargs="+", help="a study, a run, any folder of runs, or a curves.json")
    add("--out", metavar="DIR", help="where to write report.html (default: the first folder given)")
    add("--metric", choices=list(METRICS), help="default: win_rate in combat and football, else return")
    add(
        "--threshold",
        type=float,
        action="append",
        metavar="X",
        help="a score to reach; may be repeated (default: 80%% of each task's best final score)",
    )
    add("--tsne", action="store_true", help="replay the kept actors, for the t-SNE and state coverage")
    return lambda given: _run(parser, given)


def _run(parser: Parser, given: Arguments) -> None:
    metric, sources = given.get("metric"), [Path(source).expanduser() for source in given["sources"]]
    thresholds = sorted(
        {schema.check("--threshold", x, float, -math.inf) for x in given.get("threshold", [])}
    )
    folders = [source for source in sources if source.is_dir()]
    out = Path(given.get("out") or next(iter(folders), ".")).expanduser()
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is not a folder; choose another --out")

    notes: list[str] = []
    # Folders come first, so that a run which is also in a curves file keeps its actors.
    results = [result for path in sorted(sources, key=Path.is_file) for result in _read(path, notes)]
    suites, results = groups.group(results, notes)
    for suite in suites:
        if (metric or suite.metric) == "win_rate" and thresholds and thresholds[-1] > 1:
            raise InputError(f"{suite.title} is judged by win rate, so --threshold must be at most 1")
    exported = {
        "curves.json": curves.dumps(results).encode(),
        "marl-eval.json": json.dumps(marl_eval.export(suites, notes)).encode(),
    }
    with matplotlib.rc_context(figures.STYLE):
        parts = []
        for suite in suites:
            analysis = Analysis(suite, metric, thresholds, notes)
            sections = analysis.sections() + pretraining.section(suite)
            parts.append((suite, sections + (_states(analysis) if given["tsne"] else [])))
        summary = f"{len(results)} runs from {', '.join(source.resolve().name for source in sources)}."
        summary += "" if given["tsne"] else " For visited states and their coverage, add --tsne."
        path = page.write(out, page.render(parts, summary, notes) | exported)
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    print(f"{path}: {len(results)} runs; figures, tables and curves are in {out / page.FILES}")


def _read(path: Path, notes: list[str]) -> list[Result]:
    if not path.exists():
        raise InputError(f"{path}: no such folder or file")
    before = len(notes)
    results = read_folders(path, notes) if path.is_dir() else curves.load(path)
    if not results:
        hint = "ptmc sweep and ptmc train make them, and a curves file is named by its own path"
        raise InputError(f"{path} holds no complete run; {notes[before] if notes[before:] else hint}")
    return results


def _states(analysis: Analysis) -> list[Section]:
    from ptmc_agents.reports import states  # scikit-learn is slow to import

    sections, names = [], list[str]()
    for task in analysis.tasks:
        print(f"replaying and embedding {task.name}", file=sys.stderr)
        names.append(groups.unused(page.slug(task.name), names))
        sections += states.section(task.name, names[-1], analysis.main_methods(task), analysis.notes)
    return sections
