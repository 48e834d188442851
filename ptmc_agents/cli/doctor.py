"""`ptmc doctor`: what is installed and missing for the real engines and the GPU, with each remedy."""

import importlib.metadata
import importlib.util

from ptmc_agents.cli.parser import Action, Arguments, Parser
from ptmc_agents.errors import MissingExtra, require_extra
from ptmc_envs import EngineError, check_engines


def _trainers() -> str:
    require_extra()
    return f"torch {importlib.metadata.version('torch')}"


def _gpu() -> str:
    if importlib.util.find_spec("torch") is None:
        raise MissingExtra("it is reached through torch; install the trainers first")
    import torch

    if torch.version.cuda is None:
        raise MissingExtra("this torch is a CPU build; for --device cuda see https://pytorch.org/get-started")
    if not torch.cuda.is_available():
        raise MissingExtra("torch finds no CUDA device; check nvidia-smi and CUDA_VISIBLE_DEVICES")
    return ", ".join(torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count()))


def _print_row(name: str, status: str, summary: str) -> None:
    print(f"{name:<9} {status:<8} {summary}", flush=True)


def define(parser: Parser) -> Action:
    """Return what does the command, which has no arguments.

    Args:
        parser: The command's parser.
    """
    return _check


def _check(given: Arguments) -> None:
    """Print every check. What is missing is only reported, but a game that misbehaves is an error."""
    for name, check in (("trainers", _trainers), ("GPU", _gpu)):
        try:
            _print_row(name, "ok", check())
        except MissingExtra as error:
            _print_row(name, "missing", str(error))
    wrong = []
    for finding in check_engines():
        if finding.details:
            print(f"\n{finding.name}, {finding.summary}", *finding.details, sep="\n  ", flush=True)
        else:
            _print_row(finding.name, finding.status, finding.summary)
        if finding.status == "wrong":
            wrong.append(finding.name)
    if wrong:
        raise EngineError(f"the game does not play {', '.join(wrong)} as expected; please report the above")
