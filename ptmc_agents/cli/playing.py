"""`ptmc eval` and `ptmc watch`."""

import functools
import json
from pathlib import Path

from ptmc_agents import api, pictures
from ptmc_agents.cli.flags import add_env
from ptmc_agents.cli.parser import Action, Arguments, Parser
from ptmc_agents.cli.values import number
from ptmc_agents.runs.folder import RunFolder
from ptmc_envs import InputError, route_keywords, schema

_RUN_HELP = "a run folder; its latest actor plays"


def define_eval(parser: Parser) -> Action:
    """Add the arguments of `ptmc eval`, and return what does it.

    Args:
        parser: The command's parser.
    """
    parser.add_argument("run", metavar="DIR", help=_RUN_HELP)
    _add_task(parser)
    parser.add_argument("--episodes", type=number, help=f"how many to play (default: {api.EPISODES})")
    parser.add_argument("--json", action="store_true", help="print return, win_rate and episodes as JSON")
    return _evaluate


def define_watch(parser: Parser) -> Action:
    """Add the arguments of `ptmc watch`, and return what does it.

    Args:
        parser: The command's parser.
    """
    parser.add_argument("run", metavar="DIR", nargs="?", help=f"{_RUN_HELP}; with none, play is random")
    _add_task(parser)
    parser.add_argument("--out", metavar="FILE.gif", help="where to write (default: DIR/team.gif)")
    parser.add_argument("--prior", metavar="MODULE:NAME", help="show this prior's rewards and cases")
    parser.add_argument("--overlay", action="store_true", help="show those of the run's or the task's prior")
    return functools.partial(_watch, parser)


def _add_task(parser: Parser) -> None:
    add_env(parser, "an id, a scenario file or module:function to play in place of the run's own")
    parser.add_argument("--seed", type=number, default=0, help="of the first episode (default: 0)")


def _evaluate(given: Arguments) -> None:
    as_json = given.pop("json")
    result = api.evaluate(**given)
    if as_json:
        print(json.dumps(result))
    else:
        print("return {return:.2f}, win rate {win_rate:.0%}, over {episodes} episodes".format_map(result))


def _watch(parser: Parser, given: Arguments) -> None:
    if "run" not in given and not {"env", "out"} <= given.keys():
        parser.error("give a run folder, or --env and --out for random play")
    path = Path(given.get("out") or Path(given["run"], "team.gif")).expanduser()
    if path.suffix.lower() != ".gif":
        raise InputError(f"--out must end in .gif, not {path.name!r}")
    seed = schema.check("seed", given["seed"], int)
    env = given.get("env")
    env_args = given.get("env_args", {})
    if "prior" in given:
        # Routed first, since an outside environment may have a keyword of its own called "prior".
        source = env or RunFolder(given["run"]).read_config().source
        env_args = route_keywords(source, env_args) | {"prior": given["prior"]}
    policy = None
    if "run" in given:
        policy, env, env_args = api.load_for(given["run"], env, env_args)
    env_args = route_keywords(env, env_args)
    overlay = given["overlay"] or "prior" in given
    total, steps = pictures.record_gif(policy, env, env_args, seed, path, overlay)
    print(f"{path}: {steps} steps, return {total:.2f}")
