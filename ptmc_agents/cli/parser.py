"""The argument parser that every command fills in, and the signal that stops one."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from typing_extensions import override

from ptmc_envs import InputError, schema

Arguments = dict[str, Any]
Action = Callable[[Arguments], None]  # does a command, given what `Parser.parse` returns


class Stopped(BaseException):
    """Ctrl-C or SIGTERM. Its argument is the signal's number."""


class Parser(argparse.ArgumentParser):
    """A command's parser. A mistake raises a one-line `InputError`.

    Args:
        command: The command's name.
        summary: What it does, in one line.
        words: The command line after the command's name. Some flags, and their defaults, depend on it.
        add_help: Whether it has `--help`.

    Attributes:
        explain_flag: Given a flag that it does not have, returns a better error than the usual one, or None.
    """

    def __init__(
        self, command: str, summary: str = "", words: Sequence[str] = (), add_help: bool = True
    ) -> None:
        super().__init__(f"ptmc {command}", description=summary, allow_abbrev=False, add_help=add_help)
        self.words = list(words)
        self.explain_flag: Callable[[str], InputError | None] = lambda flag: None

    @override
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")

    def parse(self, words: Sequence[str]) -> Arguments:
        """Return the arguments that were given or have a default.

        Args:
            words: The command line after the command's name.
        """
        known = [flag for flag in self._option_string_actions if flag.startswith("--")]
        for word in words:
            flag = word.split("=")[0]
            if flag.startswith("--") and flag not in known:
                raise self.explain_flag(flag) or schema.unknown("option", flag, known)
        parsed = vars(self.parse_intermixed_args(words))
        return {name: value for name, value in parsed.items() if value is not None}

    def require(self, given: Arguments, *names: str) -> None:
        """Refuse a command line that lacks some flags.

        Args:
            given: What `parse` returned.
            *names: The flags, as keys of `given`.
        """
        if missing := [flag_of(name) for name in names if name not in given]:
            self.error(f"missing {', '.join(missing)}")


def flag_of(name: str) -> str:
    """Return the flag for a keyword.

    Args:
        name: Such as "num_envs".
    """
    return "--" + name.replace("_", "-")
