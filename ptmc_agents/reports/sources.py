"""What runs were started from, with `--init` or `--tacit`. Runs from different sources are different methods.

The exception is a pipeline that is repeated for each seed: sources that differ only in their seed count as
one, if each is used by runs of that seed alone.
"""

import dataclasses
import hashlib
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from ptmc_agents import store
from ptmc_agents.reports.results import Result, with_defaults
from ptmc_agents.runs import config as run_config
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.studies.identity import canonical
from ptmc_agents.studies.record import read_versioned
from ptmc_envs import InputError


class _Source(NamedTuple):
    name: str  # of its file or folder, with a digest of the whole path
    recipe: str = ""  # how it was made, its seed aside; empty if that is not known
    seed: int | None = None


def with_sources(results: list[Result]) -> list[Result]:
    """Return runs with the `sources` of their setups filled in.

    Args:
        results: Every run of the report. Those from curves files have theirs already.
    """
    sources = [_sources_of(result) for result in results]
    seeds_using: dict[_Source, set[int]] = defaultdict(set)
    for result, own in zip(results, sources, strict=True):
        for source in own.values():
            seeds_using[source].add(result.seed)
    alike: dict[str, list[_Source]] = defaultdict(list)
    for source, seeds in seeds_using.items():
        if seeds == {source.seed}:
            alike[source.recipe].append(source)

    names = {source: source.name for source in seeds_using}
    for recipe, members in alike.items():
        if len({source.seed for source in members}) == len(members) > 1:
            names |= dict.fromkeys(members, f"own seed of {recipe}")
    completed = []
    for result, own in zip(results, sources, strict=True):
        named = {flag: names[source] for flag, source in own.items()}
        setup = dataclasses.replace(result.setup, sources=result.setup.sources | named)
        completed.append(dataclasses.replace(result, setup=setup))
    return completed


def _sources_of(result: Result) -> dict[str, _Source]:
    if result.folder is None or not result.setup.given:
        return {}
    folder = RunFolder(result.folder)
    config = read_versioned(folder.config, run_config.FORMAT)
    sources = {}
    for flag in result.setup.given:
        path = Path(config[flag])
        name = f"{path.name}@{_digest(config[flag])}"
        try:
            recipe, seed = _run_recipe(path) if flag == "init" else _model_recipe(folder.tacit_model)
            sources[flag] = _Source(name, recipe, seed)
        except (InputError, LookupError, TypeError):  # it is gone, so only its path tells it from another
            sources[flag] = _Source(name)
    return sources


def _run_recipe(path: Path) -> tuple[str, int]:
    config = read_versioned(RunFolder(path).config, run_config.FORMAT)
    settings = with_defaults(config["algo"], config["settings"], config.get("edition", 1))
    details = [config.get(name) or None for name in ("env", "env_args", "steps", "init", "tacit", "imported")]
    return f"{config['algo']}@{_digest([settings, details])}", int(config["seed"])


def _model_recipe(path: Path) -> tuple[str, int]:
    model = store.load(path, "tacit model")
    policy = model["policy"]
    return f"{policy['algo']}@{_digest([policy['settings'], model['env'], model['prior']])}", model["seed"]


def _digest(value: Any) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()[:6]
