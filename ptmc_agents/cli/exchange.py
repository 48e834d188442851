"""`ptmc import` and `ptmc export`."""

import argparse
import functools

from ptmc_agents import exchange
from ptmc_agents.cli.flags import add_env
from ptmc_agents.cli.parser import Action, Arguments, Parser


def define_import(parser: Parser) -> Action:
    """Add the arguments of `ptmc import`, and return what does it.

    Args:
        parser: The command's parser.
    """
    parser.add_argument("checkpoint", metavar="CHECKPOINT", help="an agent.th, or the folder that holds it")
    add_env(parser, "the task that it plays")
    parser.add_argument("--out", metavar="DIR", help="a new run folder")
    parser.add_argument("--algo", help="qmix plays its scores greedily, and mappo samples (default: qmix)")
    for flag, reads in (("--agent-id", "its id"), ("--last-action", "its last action")):
        text = f"whether it reads {reads} (default: worked out from its size)"
        parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=text)
    return functools.partial(_import, parser)


def define_export(parser: Parser) -> Action:
    """Add the arguments of `ptmc export`, and return what does it.

    Args:
        parser: The command's parser.
    """
    parser.add_argument("run", metavar="DIR", help="a run folder; its latest actor is written")
    parser.add_argument("--out", metavar="FILE.th", help="a new file")
    return functools.partial(_export, parser)


def _import(parser: Parser, given: Arguments) -> None:
    parser.require(given, "env", "out")
    config = exchange.import_agent(**given)
    settings = config.settings
    inputs = ["observation"]
    if settings["last_action"]:
        inputs.append("last action")
    if settings["agent_id"]:
        inputs.append("id")
    manner = "greedily" if config.learner_type.score_kind == "values" else "by sampling"
    print(
        f"{given['out']}: network {settings['network']} of width {settings['width']}, which reads its "
        f"{', '.join(inputs)} and plays {manner}"
    )


def _export(parser: Parser, given: Arguments) -> None:
    parser.require(given, "out")
    needed = exchange.export_agent(**given)
    print(f"{given['out']}: load it with", *(f"{name}={value}" for name, value in needed.items()))
    print("EPyMARL calls rnn_hidden_dim hidden_dim. Only it has use_rnn; the others are always recurrent.")
