"""`ptmc list`."""

import contextlib
import json
import warnings
from collections.abc import Iterable

import ptmc_envs
from ptmc_agents.cli.columns import print_columns
from ptmc_agents.cli.parser import Action, Arguments, Parser
from ptmc_agents.registry import ALGORITHMS
from ptmc_agents.studies.ids import split_id
from ptmc_envs import TaskSpec, schema

_HEADINGS = ("id", "agents", "actions", "observation", "state", "steps", "needs")


def define(parser: Parser) -> Action:
    """Add the command's arguments, and return what does it.

    Args:
        parser: The command's parser.
    """
    parser.add_argument("words", metavar="WORD", nargs="*", help="show only names that hold every word")
    parser.add_argument("--all", action="store_true", help="show variants and earlier versions too")
    parser.add_argument(
        "--json", action="store_true", help='print every match as {"envs": [...], "algorithms": [...]}'
    )
    return _list


def _list(given: Arguments) -> None:
    env_ids = _matching(ptmc_envs.env_ids(), given["words"])
    algorithms = _matching(ALGORITHMS, given["words"])
    if given["json"]:
        print(json.dumps({"envs": env_ids, "algorithms": algorithms}))
        return
    base_ids = _base_ids()
    if not env_ids and not algorithms:
        raise schema.unknown("task or algorithm", " ".join(given["words"]), [*base_ids, *ALGORITHMS])
    matching_base_ids = [env_id for env_id in env_ids if env_id in base_ids]
    # Words that only a variant or an earlier version matches must mean those.
    shown = env_ids if given["all"] else matching_base_ids or env_ids
    if shown:
        print_columns([_HEADINGS, *map(_row, shown)])
    if len(shown) < len(env_ids):
        print(f"\n--all adds {len(env_ids) - len(shown)} ids of variants and earlier versions.")
    if algorithms:
        print("\nAlgorithms:" if shown else "Algorithms:", *algorithms, sep="\n  ")


def _matching(names: Iterable[str], words: list[str]) -> list[str]:
    return [name for name in names if all(word.lower() in name.lower() for word in words)]


def _base_ids() -> list[str]:
    """Return the newest id of each task, without a variant. Later versions are registered later."""
    newest = {}
    for env_id in ptmc_envs.env_ids():
        parts = split_id(env_id)
        if parts and not parts.variant:
            newest[parts.name] = env_id
    return list(newest.values())


def _row(env_id: str) -> tuple[str, ...]:
    parts = split_id(env_id)
    if parts and parts.variant:  # there are too many to make each
        return (env_id, *[""] * (len(_HEADINGS) - 1))
    # No engine is started by this, and nobody is using an old version by listing it.
    with warnings.catch_warnings(action="ignore"), contextlib.closing(ptmc_envs.make_vec(env_id, 1)) as envs:
        task: TaskSpec = envs.unwrapped.task  # type: ignore[attr-defined]
    sizes = (task.n_agents, task.n_actions, task.obs.size, task.state.size, task.episode_limit)
    return (env_id, *map(str, sizes), task.engine or "-")
