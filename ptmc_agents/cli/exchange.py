"""`ptmc import`, `ptmc export` and `ptmc record`."""

import argparse
import functools

from ptmc_agents import api, datasets, exchange, onnx_export
from ptmc_agents.cli.flags import add_checkpoint, add_env
from ptmc_agents.cli.parser import Action, Arguments, Parser
from ptmc_agents.cli.values import number
from ptmc_agents.trainers.on_policy import OnPolicyLearner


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
    parser.add_argument("run", metavar="DIR", help="a run folder, or zoo:NAME")
    parser.add_argument("--out", metavar="FILE", help="a new file: .onnx, or .th for PyMARL")
    add_checkpoint(parser)
    add_env(parser, "for ONNX, the task that the model is to play, in place of the run's own")
    return functools.partial(_export, parser)


def define_record(parser: Parser) -> Action:
    """Add the arguments of `ptmc record`, and return what does it.

    Args:
        parser: The command's parser.
    """
    parser.add_argument("run", metavar="DIR", help="a run folder, or zoo:NAME")
    parser.add_argument("--episodes", type=number, metavar="N", help="how many to record")
    parser.add_argument("--out", metavar="FILE.h5", help="a new file, in the layout that OffPyMARL reads")
    add_checkpoint(parser)
    add_env(parser, "a task to play in place of the run's own")
    parser.add_argument("--seed", type=number, default=0, help="of the first episode (default: 0)")
    return functools.partial(_record, parser)


def _import(parser: Parser, given: Arguments) -> None:
    parser.require(given, "env", "out")
    config = exchange.import_agent(**given)
    settings = config.settings
    inputs = ["observation"]
    if settings["last_action"]:
        inputs.append("last action")
    if settings["agent_id"]:
        inputs.append("id")
    manner = "by sampling" if issubclass(config.learner_type, OnPolicyLearner) else "greedily"
    print(
        f"{given['out']}: network {settings['network']} of width {settings['width']}, which reads its "
        f"{', '.join(inputs)} and plays {manner}"
    )


def _export(parser: Parser, given: Arguments) -> None:
    parser.require(given, "out")
    if given["out"].lower().endswith(".onnx"):
        ports = onnx_export.export_onnx(*_loaded(given), given["out"])
        print(f"{given['out']}: one step of the team, checked with onnxruntime")
        for side, described in ports.items():
            print(f"{side}:", *described, sep="\n  ")
        return
    if given.keys() & {"env", "env_args"}:
        parser.error("--env and --env-arg apply only to a .onnx file")
    needed = exchange.export_agent(**given)
    print(f"{given['out']}: load it with", *(f"{name}={value}" for name, value in needed.items()))
    print("EPyMARL calls rnn_hidden_dim hidden_dim. Only it has use_rnn; the others are always recurrent.")


def _record(parser: Parser, given: Arguments) -> None:
    parser.require(given, "episodes", "out")
    recorded = datasets.record(*_loaded(given), given["episodes"], given["seed"], given["out"])
    print(
        f"{given['out']}: {given['episodes']:,.0f} episodes, {recorded.steps:,} steps, "
        f"mean return {recorded.mean_return:.2f}"
    )


def _loaded(given: Arguments) -> tuple[api.Policy, api.Env, Arguments]:
    return api.load_for(given["run"], given.get("env"), given.get("env_args"), given["checkpoint"])
