"""What a report makes of the source of the runs' plug-ins: stale runs, and seeds whose sources differ."""

import dataclasses
import functools
from collections import Counter, defaultdict

from ptmc_agents.reports.arms import method_of
from ptmc_agents.reports.groups import parts_of
from ptmc_agents.reports.results import Result, Setup
from ptmc_agents.runs import plugin_code
from ptmc_agents.studies.identity import canonical

_SHOWN_DIGITS = 6


def with_versions_apart(results: list[Result], notes: list[str]) -> list[Result]:
    """Return the runs, with a method split by its source if some seed of it was trained with two.

    Other seeds stay pooled, since an edit to a file need not have changed the method.

    Args:
        results: Every run of the report.
        notes: Gains a line for each method that is stale, or whose runs do not all have one source.
    """
    _note_stale(results, notes)
    by_method: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        if result.setup.code:
            by_method[_pool_of(result)].append(result)
    split = set()
    for method, members in by_method.items():
        versions = {(result.seed, canonical(result.setup.code)) for result in members}
        if len(versions) > len({result.seed for result in members}):
            split.add(method)
    completed = [_named(result) if split and _pool_of(result) in split else result for result in results]
    _note_mixed(completed, notes)
    return completed


def _pool_of(result: Result) -> str:
    parts = parts_of(result.setup)
    return canonical([parts.suite, parts.task_key, parts.method])


def _named(result: Result) -> Result:
    setup = result.setup
    digests = [digest[:_SHOWN_DIGITS] for kind in sorted(setup.code) for digest in setup.code[kind]]
    sources = setup.sources | {"source": "+".join(dict.fromkeys(digests)) or "unknown"}
    return dataclasses.replace(result, setup=dataclasses.replace(setup, sources=sources))


def _plugins(setup: Setup) -> dict[str, str]:
    return plugin_code.plugins_of(setup.algo, setup.env, setup.env_args, setup.settings)


def _note_stale(results: list[Result], notes: list[str]) -> None:
    """Only a source that can be found from here is compared. `__main__` was another program."""
    digest_of = functools.cache(plugin_code.digest_of)
    counts: Counter[str] = Counter()
    for result in results:
        for kind, name in _plugins(result.setup).items():
            module = name.partition(":")[0]
            if kind in result.setup.code and module != "__main__" and digest_of(module):
                counts[f"{kind} {name}"] += result.setup.code[kind] != [digest_of(module)]
    for plugin, count in (+counts).items():
        notes.append(f"Stale: {count} run(s) were trained with another source of the {plugin} than today's.")


def _note_mixed(results: list[Result], notes: list[str]) -> None:
    versions: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for result in results:
        setup = result.setup
        for kind, name in _plugins(setup).items():
            place = method_of(setup.label), setup.sources.get("source", ""), f"{kind} {name}"
            versions[place].update(setup.code.get(kind, ()))
    for (label, _, plugin), digests in versions.items():
        if len(digests) > 1:
            notes.append(f"Mixed: the runs of {label!r} have used {len(digests)} sources of the {plugin}.")
