"""Flags derived from the settings dataclasses, and those that several commands share."""

import argparse
import dataclasses
import tomllib
from collections.abc import Callable
from typing import Any, get_args

from ptmc_agents.cli.main import Parser
from ptmc_agents.registry import ALGORITHMS
from ptmc_agents.runs.resolving import names_in, setting_groups, unknown_setting
from ptmc_envs import InputError


def number(text: str) -> int | float:
    """Reads 500000, 500_000 and 5e5 alike. The setting's own check decides if it must be whole."""
    try:
        return int(text)
    except ValueError:
        return float(text)


class _EnvArg(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, pair: Any, option: Any = None) -> None:
        name, equals, text = pair.partition("=")
        if not equals:
            parser.error(f"--env-arg takes NAME=VALUE, not {pair!r}")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        namespace.env_args = {**(namespace.env_args or {}), name: value}


def add_env(parser: Parser, help: str) -> None:
    parser.add_argument("--env", help=help)
    parser.add_argument(
        "--env-arg",
        action=_EnvArg,
        dest="env_args",
        metavar="NAME=VALUE",
        help="a keyword of the environment, such as episode_limit=100; may be repeated",
    )


class TrainingParser(Parser):
    """Has the settings of the algorithm that `argv` names, or of all if it names none."""

    def __init__(self, command: str, argv: list[str]) -> None:
        super().__init__(command)
        peek = Parser(command, add_help=False)
        peek.add_argument("--algo")
        peek.add_argument("--ptmc", action=argparse.BooleanOptionalAction, default=False)
        known = peek.parse_known_args(argv)[0]
        self.algo, self.ptmc = known.algo, known.ptmc
        self.add_argument(
            "--algo", help=f"{', '.join(ALGORITHMS)} or module:name; with --help, shows only its settings"
        )
        add_env(
            self, "an id from ptmc list, a scenario file ending in .toml, or a PettingZoo module:function"
        )
        self.add_argument("--seed", type=number, help="decides every random draw (default: 0)")
        self.add_argument(
            "--prior", metavar="MODULE:NAME", help="a ptmc_envs.Prior in place of the task's own"
        )
        self.add_argument(
            "--preset", help="a paper's settings: mappo-paper, pymarl, pymarl2, cds-corridor..."
        )

    def add_settings(self, pretrain_only: bool = False, keep: Callable[[str], bool] = bool) -> None:
        algos = [self.algo] if self.algo else list(ALGORITHMS)
        users: dict[str, dict[str, Any]] = {}  # setting -> algorithm -> its default
        fields: dict[str, dataclasses.Field] = {}
        for algo in algos:
            for group in setting_groups(algo, {"ptmc": bool(self.algo) and (pretrain_only or self.ptmc)}):
                for f in dataclasses.fields(group):
                    users.setdefault(f.name, {})[algo] = getattr(group, f.name)
                    fields.setdefault(f.name, f)
        sections: dict[str, Any] = {}
        for name in filter(keep, fields):
            f, defaults = fields[name], users[name]
            title = "settings" + ("" if len(defaults) == len(algos) else f" of {', '.join(defaults)}")
            if title not in sections:
                sections[title] = self.add_argument_group(title)
            shown = " or ".join(map(str, dict.fromkeys(defaults.values()))) or "none"
            how: dict[str, Any] = {"metavar": "|".join(get_args(f.type)) or "NAME"}
            if f.type is bool:
                how = {"action": argparse.BooleanOptionalAction}
            elif f.type in (int, float):
                how = {"type": number, "metavar": "N" if f.type is int else "X"}
            sections[title].add_argument(_flag(name), help=f"{f.metadata['help']} (default: {shown})", **how)
        self.epilog = "The defaults shown are Predator-Prey's. A run's config.json holds the values it used."

    def unknown_flag(self, flag: str) -> InputError:
        name = flag.removeprefix("--").removeprefix("no-").replace("-", "_")
        if self.algo and _flag(name) not in self._option_string_actions:
            own = names_in(setting_groups(self.algo, {"ptmc": self.ptmc}))
            if name not in own and any(name in names_in(setting_groups(algo)) for algo in ALGORITHMS):
                return unknown_setting(name, self.algo, own)
        return super().unknown_flag(flag)

    def require(self, given: dict[str, Any], *names: str) -> None:
        if missing := [_flag(name) for name in names if name not in given]:
            self.error(f"missing {', '.join(missing)}")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
