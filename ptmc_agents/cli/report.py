"""`ptmc report`."""

import functools
import json
import math
import sys
from pathlib import Path

import matplotlib

from ptmc_agents.cli.parser import Action, Arguments, Parser
from ptmc_agents.reports import (
    aggregates,
    arms,
    curves,
    figures,
    groups,
    marl_eval,
    page,
    pretraining,
    scores,
    thresholds,
    tuning,
)
from ptmc_agents.reports.analysis import Analysis
from ptmc_agents.reports.groups import Suite
from ptmc_agents.reports.lines import Size
from ptmc_agents.reports.names import slug, unused
from ptmc_agents.reports.page import Section
from ptmc_agents.reports.plugin_versions import with_versions_apart
from ptmc_agents.reports.reading import read_sources
from ptmc_agents.reports.results import METRICS, Result, having
from ptmc_agents.reports.style import Style
from ptmc_envs import InputError, schema


def define(parser: Parser) -> Action:
    """Add the command's arguments, and return what does it.

    Args:
        parser: The command's parser.
    """
    add = parser.add_argument
    add("sources", metavar="DIR", nargs="+", help="a study, a run, any folder of runs, or a curves.json")
    add("--out", metavar="DIR", help="where to write report.html (default: the first folder given)")
    add("--style", metavar="FILE.toml", help="names, order, colours, sizes and suites, for a paper")
    add(
        "--metric",
        metavar="KEY",
        help="any key of metrics.jsonl (default: win_rate in combat and football, else return)",
    )
    add("--minimise", action="store_true", help="a lower value of the metric is the better")
    add(
        "--threshold",
        type=float,
        action="append",
        metavar="X",
        help="a score to reach; may be repeated (default: 80%% of each task's best final score)",
    )
    add("--best-arm", action="store_true", help="show only the best of each method's trials or grid points")
    add("--tsne", action="store_true", help="replay the kept actors, for the t-SNE and state coverage")
    return _report


def _report(given: Arguments) -> None:
    sources = [Path(source).expanduser() for source in given["sources"]]
    levels = sorted({schema.check("--threshold", x, float, -math.inf) for x in given.get("threshold", [])})
    first_folder = next((source for source in sources if source.is_dir()), ".")
    out = Path(given.get("out") or first_folder).expanduser()
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is not a folder; choose another --out")

    style = Style.load(Path(given["style"]).expanduser()) if "style" in given else Style()
    metric = {f"eval/{name}": name for name in METRICS}.get(given.get("metric", ""), given.get("metric"))

    notes: list[str] = []
    results = with_versions_apart(read_sources(sources, notes, metric or "return"), notes)
    all_suites, results = groups.group(results, notes, style.suite_of)
    measured = all_suites
    if metric:
        measured, _ = groups.group(having(metric, results, notes), [], style.suite_of)
    measured = [arms.with_trials(suite) for suite in measured]
    if given["best_arm"]:
        measured = [arms.best_alone(suite, metric, given["minimise"], notes) for suite in measured]
    suites, looks = style.apply(measured, notes)
    size = Size(style.width, style.panel_height)
    analyses = [Analysis(suite, metric, given["minimise"], looks, size, notes) for suite in suites]
    for analysis in analyses:
        if analysis.metric == "win_rate" and max(levels, default=0) > 1:
            raise InputError(
                f"{analysis.suite.title} is judged by win rate, so --threshold must be at most 1"
            )
    page.require_writable(out)

    exported = _exports(all_suites, results, notes)
    summary = f"{len(results)} runs from {', '.join(source.resolve().name for source in sources)}."
    if not given["tsne"]:
        summary += " For visited states and their coverage, add --tsne."
    parts = [(analysis.suite, _sections(analysis, levels, given["tsne"])) for analysis in analyses]
    for _, sections in parts:
        _finish(sections, style, metric)
    with matplotlib.rc_context(figures.STYLE | {"font.size": style.font_size}):
        path = page.write(out, page.render(parts, summary, notes) | exported)
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    print(f"{path}: {len(results)} runs; figures, tables and curves are in {out / page.FILES}")


def _exports(suites: list[Suite], results: list[Result], notes: list[str]) -> dict[str, bytes]:
    """These have every run under its own label, whatever the style and the metric."""
    return {
        "curves.json": curves.dumps(results).encode(),
        "curves.csv": curves.as_table(suites).csv().encode(errors="replace"),
        "marl-eval.json": json.dumps(marl_eval.export(suites, notes)).encode(),
    }


def _finish(sections: list[Section], style: Style, metric: str | None) -> None:
    for item in (item for section in sections for item in section.items):
        if isinstance(item, figures.Picture):
            item.draw = functools.partial(figures.finished, item.draw, style.width, style.formulas)
        elif metric and metric not in METRICS:  # whose values may be of any size
            item.number_format = "z,.4g"


def _sections(analysis: Analysis, levels: list[float], with_states: bool) -> list[Section]:
    if not analysis.tasks:
        return pretraining.sections(analysis.suite)
    return [
        *scores.learning_curves(analysis),
        *scores.final_scores(analysis),
        *tuning.sections(analysis),
        *aggregates.interquartile_means(analysis),
        *aggregates.performance_profiles(analysis),
        *aggregates.improvements(analysis),
        *thresholds.sections(analysis, levels),
        *scores.ablations(analysis),
        *scores.alpha_sweep(analysis),
        *pretraining.sections(analysis.suite),
        *(_states(analysis) if with_states else []),
    ]


def _states(analysis: Analysis) -> list[Section]:
    from ptmc_agents.reports import states  # scikit-learn is slow to import

    sections = []
    names: list[str] = []
    for task in analysis.tasks:
        print(f"replaying and embedding {task.name}", file=sys.stderr)
        names.append(unused(slug(task.name), names))
        sections += states.sections(task, names[-1], analysis.main_methods(task), analysis.notes)
    return sections
