"""The entry point: picks a command, and turns every expected failure into one line."""

import importlib.metadata
import pkgutil
import signal
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from ptmc_agents.cli.parser import Action, Parser, Stopped
from ptmc_agents.errors import Diverged, MissingExtra, require_extra
from ptmc_envs import InputError, schema

_SIGNAL_STATUS = 128  # a shell adds the number of the signal that ended a program
_SIGPIPE = 13


class Command(NamedTuple):
    """A row of the table of commands.

    Attributes:
        define: `module:function` in this package, imported only when needed. The function takes a `Parser`,
            adds the command's arguments, and returns the `Action` that does the command.
        summary: What the command does, in one line.
        needs_extra: Whether it needs the extra `ptmc[agents]`.
    """

    define: str
    summary: str
    needs_extra: bool = True


COMMANDS = {
    "list": Command("listing:define", "show the tasks and the algorithms", needs_extra=False),
    "demo": Command("demo:define", "train MAPPO and PTMC-MAPPO on Predator-Prey and compare them"),
    "train": Command("training:define_train", "train an algorithm, or resume a run"),
    "pretrain": Command("training:define_pretrain", "train a tacit model alone, for train --tacit"),
    "eval": Command("playing:define_eval", "measure a trained team"),
    "watch": Command("playing:define_watch", "record a trained or a random team as a GIF"),
    "zoo": Command("zoo:define", "show the shipped policies, which zoo:NAME names", needs_extra=False),
    "sweep": Command("sweep:define", "run a study: algorithms x tasks x seeds x settings"),
    "tune": Command("tune:define", "give each method of a study equally many trials, and pick the winners"),
    "report": Command("report:define", "turn run folders into figures, tables and one page"),
    "import": Command("exchange:define_import", "turn an agent of PyMARL or its kin into a run folder"),
    "export": Command("exchange:define_export", "write a run's actor as ONNX, or as an agent.th for PyMARL"),
    "record": Command("exchange:define_record", "write a trained team's episodes as an offline data set"),
    "doctor": Command("doctor:define", "say what is missing for the real engines and GPU", needs_extra=False),
}


def parsers() -> dict[str, Parser]:
    """Return each command's parser, by the command's name. No command is run."""
    return {name: _defined(name, [])[0] for name in COMMANDS}


def main(argv: Sequence[str] | None = None) -> int:
    """Do a command.

    Args:
        argv: The command line after `ptmc`. By default it is this process's.

    Returns:
        The exit status: 2 for a mistake in the input, 1 for another failure, 128 + N after signal N.
    """
    earlier_handler = signal.signal(signal.SIGTERM, _stop)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)
            _dispatch(sys.argv[1:] if argv is None else argv)
    except (KeyboardInterrupt, Stopped) as stop:
        print("stopped", *getattr(stop, "__notes__", ()), sep="; ", file=sys.stderr)
        return _SIGNAL_STATUS + (stop.args[0] if isinstance(stop, Stopped) else signal.SIGINT)
    except BrokenPipeError:
        return _SIGNAL_STATUS + _SIGPIPE
    except (InputError, MissingExtra, OSError, Diverged) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    finally:
        signal.signal(signal.SIGTERM, earlier_handler)
    return 0


def _dispatch(argv: Sequence[str]) -> None:
    name, *words = argv or ["--help"]
    if name in ("-h", "--help"):
        print("usage: ptmc COMMAND [--help]\n")
        for each, command in COMMANDS.items():
            print(f"  {each:10}{command.summary}")
    elif name == "--version":
        print("ptmc", importlib.metadata.version("ptmc"))
    elif name not in COMMANDS:
        raise schema.unknown("command", name, COMMANDS)
    else:
        sys.path.append(str(Path.cwd()))  # so that `module:name` finds the user's own files
        parser, action = _defined(name, words)
        action(parser.parse(words))


def _defined(name: str, words: Sequence[str]) -> tuple[Parser, Action]:
    command = COMMANDS[name]
    if command.needs_extra:
        require_extra()
    parser = Parser(name, command.summary, words)
    define = pkgutil.resolve_name(f"ptmc_agents.cli.{command.define}")
    return parser, define(parser)


def _stop(number: int, frame: Any) -> NoReturn:
    raise Stopped(number)
