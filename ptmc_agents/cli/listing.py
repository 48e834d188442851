"""`ptmc list`."""

import json

import ptmc_envs
from ptmc_agents.cli.parser import Action, Arguments, Parser
from ptmc_agents.registry import ALGORITHMS


def define(parser: Parser) -> Action:
    """Add the command's arguments, and return what does it.

    Args:
        parser: The command's parser.
    """
    parser.add_argument("--json", action="store_true", help='print {"envs": [...], "algorithms": [...]}')
    return _list


def _list(given: Arguments) -> None:
    names = {"envs": ptmc_envs.env_ids(), "algorithms": list(ALGORITHMS)}
    if given["json"]:
        print(json.dumps(names))
    else:
        print("Environments:", *names["envs"], sep="\n  ")
        print("Algorithms:", *names["algorithms"], sep="\n  ")
