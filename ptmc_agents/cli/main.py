"""The entry point: picks a command, and turns every expected failure into one line."""

import argparse
import importlib.metadata
import json
import signal
import sys
import warnings
from pathlib import Path
from typing import Any, NoReturn

import ptmc_envs
from ptmc_agents.errors import Diverged, MissingExtra, require_extra
from ptmc_agents.registry import ALGORITHMS
from ptmc_envs import InputError, schema

# All but `list` and `doctor` need the agents extra.
COMMANDS = {
    "list": "print the environment ids and the algorithms",
    "demo": "train MAPPO and PTMC-MAPPO on Predator-Prey and compare them",
    "train": "train an algorithm, or resume a run",
    "pretrain": "train a tacit model alone, for reuse with train --tacit",
    "eval": "measure a trained team",
    "watch": "record a trained or a random team as a GIF, with a prior's rewards if asked",
    "sweep": "run a study: algorithms x tasks x seeds x settings",
    "report": "turn run folders into figures, tables and one page",
    "doctor": "say what is installed and missing for the real engines and the GPU",
}
OWN_MODULES = ("sweep", "report", "doctor")  # the others live in `ptmc_agents.cli.commands`


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, add_help: bool = True) -> None:
        super().__init__(
            f"ptmc {command}", description=COMMANDS[command], allow_abbrev=False, add_help=add_help
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")

    def parse(self, argv: list[str]) -> dict[str, Any]:
        """The arguments that were given or have a default."""
        for word in argv:
            flag = word.split("=")[0]
            if flag.startswith("--") and flag not in self._option_string_actions:
                raise self.unknown_flag(flag)
        return {name: value for name, value in vars(self.parse_args(argv)).items() if value is not None}

    def unknown_flag(self, flag: str) -> InputError:
        return schema.unknown("option", flag, [f for f in self._option_string_actions if f.startswith("--")])


class Stopped(BaseException):
    """Ctrl-C or SIGTERM. Its argument is the signal's number."""


def list_names(argv: list[str]) -> None:
    parser = Parser("list")
    parser.add_argument("--json", action="store_true", help='print {"envs": [...], "algorithms": [...]}')
    names = {"envs": ptmc_envs.env_ids(), "algorithms": list(ALGORITHMS)}
    if parser.parse(argv)["json"]:
        print(json.dumps(names))
    else:
        print("Environments:", *names["envs"], sep="\n  ")
        print("Algorithms:", *names["algorithms"], sep="\n  ")


def _dispatch(argv: list[str]) -> None:
    if not argv or argv[0] in ("-h", "--help"):
        print("usage: ptmc COMMAND [--help]\n")
        print("\n".join(f"  {name:10}{summary}" for name, summary in COMMANDS.items()))
    elif argv[0] == "--version":
        print("ptmc", importlib.metadata.version("ptmc"))
    elif argv[0] not in COMMANDS:
        raise schema.unknown("command", argv[0], COMMANDS)
    elif argv[0] == "list":
        list_names(argv[1:])
    else:
        if argv[0] != "doctor":
            require_extra()
        sys.path.append(str(Path.cwd()))  # so that `module:name` finds the user's own files
        if argv[0] in OWN_MODULES:
            importlib.import_module(f"ptmc_agents.cli.{argv[0]}").run(argv[1:])
        else:
            importlib.import_module("ptmc_agents.cli.commands").RUN[argv[0]](argv[1:])


def _stop(number: int, frame: Any) -> NoReturn:
    raise Stopped(number)


def main(argv: list[str] | None = None) -> int:
    before = signal.signal(signal.SIGTERM, _stop)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)
            _dispatch(sys.argv[1:] if argv is None else argv)
    except (KeyboardInterrupt, Stopped) as stop:
        print("stopped", *getattr(stop, "__notes__", ()), sep="; ", file=sys.stderr)
        return 128 + (stop.args[0] if isinstance(stop, Stopped) else signal.SIGINT)
    except BrokenPipeError:
        return 128 + 13
    except (InputError, MissingExtra, OSError, Diverged) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    finally:
        signal.signal(signal.SIGTERM, before)
    return 0
