"""The flags that several commands share, and those derived from the settings dataclasses."""

import argparse
import dataclasses
import functools
from collections import defaultdict
from collections.abc import Callable
from typing import Any, get_args

from typing_extensions import override

from ptmc_agents.algorithms.ptmc.settings import PretrainingSettings
from ptmc_agents.cli.parser import Parser, flag_of
from ptmc_agents.cli.values import keyword_value, number
from ptmc_agents.registry import ALGORITHMS, SWITCHES
from ptmc_agents.runs import resolving
from ptmc_agents.runs.config import task_of
from ptmc_agents.settings import LearnerSettings, NetworkSettings, RunSettings, Settings
from ptmc_envs import InputError, route_keywords

# A setting is listed under the first of these groups that has it.
_HEADINGS = {
    "evaluation, checkpoints and hardware": RunSettings,
    "network": NetworkSettings,
    "learning": LearnerSettings,
}


class _EnvArg(argparse.Action):
    @override
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        name, equals, text = values.partition("=")
        name = name.strip()
        if not equals or not name:
            parser.error(f"--env-arg takes NAME=VALUE, not {values!r}")
        namespace.env_args = {**(namespace.env_args or {}), name: keyword_value(name, text)}


def add_env(parser: Any, help: str) -> None:
    """Add `--env` and `--env-arg`.

    Args:
        parser: A parser, or a group of its arguments.
        help: The help of `--env`.
    """
    parser.add_argument("--env", help=help)
    parser.add_argument(
        "--env-arg",
        action=_EnvArg,
        dest="env_args",
        metavar="NAME=VALUE",
        help="a keyword of the environment, such as episode_limit=100; may be repeated",
    )


def add_checkpoint(parser: Parser) -> None:
    """Add `--checkpoint`.

    Args:
        parser: The command's parser.
    """
    parser.add_argument(
        "--checkpoint",
        type=_checkpoint,
        default="last",
        metavar="best|last|STEPS",
        help="the evaluation whose actor is used (default: last)",
    )


def _checkpoint(text: str) -> int | float | str:
    try:
        return number(text)
    except ValueError:
        return text


def add_experiment(parser: Any) -> None:
    """Add the flags that say what is trained, and on what.

    Args:
        parser: A parser, or a group of its arguments.
    """
    parser.add_argument(
        "--algo", help=f"{', '.join(ALGORITHMS)} or module:name; with --help, shows only its settings"
    )
    add_env(parser, "an id from ptmc list, a scenario file, or module:function; --help shows its defaults")
    parser.add_argument("--seed", type=number, help="decides every random draw (default: 0)")
    parser.add_argument("--prior", metavar="MODULE:NAME", help="a ptmc_envs.Prior in place of the task's own")
    parser.add_argument(
        "--preset",
        action="append",
        metavar="NAME",
        help="a paper's settings, such as mappo-paper or pymarl2; of several (a,b), the later wins",
    )


def add_settings(parser: Parser, keep: Callable[[str], bool] = bool, with_ptmc: bool = False) -> None:
    """Add a flag for each setting of the algorithm that the command line names, or of all if it names none.

    Args:
        parser: The command's parser.
        keep: Says which settings the command has.
        with_ptmc: Whether `--ptmc` is implied.
    """
    named = _peek(parser)
    algos = [named.algo] if named.algo else list(ALGORITHMS)
    switches = {name: True for name in SWITCHES if getattr(named, name) or (with_ptmc and name == "ptmc")}
    switches = switches if named.algo else {}
    # Only the help needs the task, and making it takes time.
    on_task = named.help and named.env
    families = ["predator_prey"]
    if on_task:
        env_args = route_keywords(named.env, named.env_args or {})
        families = resolving.families_of(task_of(named.env, env_args))
    presets = resolving.preset_names(named.preset) if named.help and named.algo else []

    fields: dict[str, dataclasses.Field] = {}
    defaults: dict[str, dict[str, Any]] = defaultdict(dict)  # of each setting, by algorithm
    for algo in algos:
        groups = resolving.setting_groups(algo, switches)
        given = {name: True for name in switches if name in resolving.names_in(groups)}
        if named.help and named.network:
            given["network"] = named.network
        network = resolving.default_network(algo, given, families, presets, {})
        values = resolving.resolve(algo, given, families, presets, suggested=network)
        for group in groups:
            for field in dataclasses.fields(group):
                fields.setdefault(field.name, field)
                defaults[field.name][algo] = values[field.name]

    section = functools.cache(parser.add_argument_group)
    for name in filter(keep, fields):
        help = f"{fields[name].metadata.get('help', '')} (default: {_shown(defaults[name])})"
        heading = _heading(name, list(defaults[name]))
        section(heading).add_argument(flag_of(name), help=help.replace("%", "%%"), **_reading(fields[name]))
    whose = f"those for {named.env}" if on_task else "Predator-Prey's; add --env to see another task's"
    parser.epilog = f"The defaults shown are {whose}. A run's config.json holds the values that it used."
    if named.algo:
        parser.explain_flag = functools.partial(_misplaced, named.algo, list(fields))


def _peek(parser: Parser) -> argparse.Namespace:
    """Return those arguments of the command line that decide which settings there are."""
    peek = Parser(parser.prog.removeprefix("ptmc "), add_help=False)
    add_experiment(peek)
    peek.add_argument("--network")
    peek.add_argument("-h", "--help", action="store_true")
    for name in SWITCHES:
        peek.add_argument(flag_of(name), action=argparse.BooleanOptionalAction)
    return peek.parse_known_args(parser.words)[0]


def _heading(name: str, algos: list[str]) -> str:
    for heading, group in _HEADINGS.items():
        if _has(group, name):
            return heading
    if name in SWITCHES:
        return "methods to add"
    if _has(PretrainingSettings, name) or name.startswith("pretrain_"):
        return "tacit pre-training"
    return f"settings of {', '.join(algos)}"


def _has(group: type[Settings], name: str) -> bool:
    return any(field.name == name for field in dataclasses.fields(group))


def _shown(defaults: dict[str, Any]) -> str:
    """Return a setting's default in words, with the algorithms that depart from the usual one."""
    algos_with: dict[str, list[str]] = defaultdict(list)
    for algo, value in defaults.items():
        algos_with[str(value) or "none"].append(algo)
    usual = max(algos_with, key=lambda value: len(algos_with[value]))
    others = [f"{value} for {', '.join(algos)}" for value, algos in algos_with.items() if value != usual]
    return "; ".join([usual, *others])


def _reading(field: dataclasses.Field) -> dict[str, Any]:
    """Return the keywords of `add_argument` that suit a setting's type."""
    if field.type is bool:
        return {"action": argparse.BooleanOptionalAction}
    if field.type in (int, float):
        return {"type": number, "metavar": "N" if field.type is int else "X"}
    return {"metavar": "|".join(get_args(field.type)) or "NAME"}


def _misplaced(algo: str, own: list[str], flag: str) -> InputError | None:
    """Return the error for a flag that is another algorithm's setting."""
    name = flag.removeprefix("--").removeprefix("no-").replace("-", "_")
    is_known = any(name in resolving.names_in(resolving.setting_groups(other)) for other in ALGORITHMS)
    return resolving.unknown_setting(name, algo, own) if is_known and name not in own else None
