"""`ptmc eval` and `ptmc watch`."""

import functools
import json
from pathlib import Path

from ptmc_agents import api, pictures
from ptmc_agents.cli.columns import print_columns
from ptmc_agents.cli.flags import add_checkpoint, add_env
from ptmc_agents.cli.parser import Action, Arguments, Parser
from ptmc_agents.cli.values import number
from ptmc_agents.evaluation import ERROR_SUFFIX, play_episodes
from ptmc_agents.runs import zoo
from ptmc_agents.runs.folder import RunFolder
from ptmc_envs import InputError, make_vec, route_keywords, schema

_RUN_HELP = "a run folder, or zoo:NAME"
_SEEDS_TO_TRY = 20


def define_eval(parser: Parser) -> Action:
    """Add the arguments of `ptmc eval`, and return what does it.

    Args:
        parser: The command's parser.
    """
    parser.add_argument(
        "run", metavar="DIR", nargs="+", help=f"{_RUN_HELP}; several share the agents evenly, in order"
    )
    _add_task(parser)
    parser.add_argument("--seed", type=number, help="of the first episode (default: 0)")
    parser.add_argument("--episodes", type=number, help=f"how many to play (default: {api.EPISODES})")
    parser.add_argument("--json", action="store_true", help="print the scores as one JSON object")
    parser.add_argument("--out", metavar="FILE.csv", help="a new file, with a row for each episode")
    return _evaluate


def define_watch(parser: Parser) -> Action:
    """Add the arguments of `ptmc watch`, and return what does it.

    Args:
        parser: The command's parser.
    """
    parser.add_argument("run", metavar="DIR", nargs="?", help=f"{_RUN_HELP}; with none, play is random")
    _add_task(parser)
    parser.add_argument("--seed", type=number, help="of the episode (default: 0; for zoo:NAME, a win's)")
    parser.add_argument("--out", metavar="FILE.gif", help="where to write (default: DIR/team.gif, NAME.gif)")
    parser.add_argument("--prior", metavar="MODULE:NAME", help="show this prior's rewards and cases")
    parser.add_argument("--overlay", action="store_true", help="show those of the run's or the task's prior")
    return functools.partial(_watch, parser)


def _add_task(parser: Parser) -> None:
    add_checkpoint(parser)
    add_env(parser, "an id, a scenario file or module:function to play in place of the run's own")


def _evaluate(given: Arguments) -> None:
    as_json = given.pop("json")
    checkpoint = given.pop("checkpoint")
    names = given.pop("run")
    loaded = {name: api.load(name, checkpoint) for name in names}
    policies = [loaded[name] for name in names]
    scores = api.evaluate(policies, **given)
    steps = [policy.steps for policy in policies]
    if as_json:
        print(json.dumps({**scores, "win_rate": scores.get("win_rate"), "actor_steps": steps}))
        return
    wins = f", win rate {scores['win_rate']:.0%}" if "win_rate" in scores else ""
    print(f"return {scores['return']:.2f}{wins}, over {scores['episodes']} episodes\n")
    means = [name for name in scores if name != "episodes" and not name.endswith(ERROR_SUFFIX)]
    print_columns([("", "mean", "standard error"), *(_score_row(name, scores) for name in means)])
    print()
    for name, policy in loaded.items():
        choice = ", its best in training; these episodes are fresh" if checkpoint == "best" else ""
        print(f"{name}: the actor of step {policy.steps:,}{choice}")


def _score_row(name: str, scores: dict[str, float]) -> tuple[str, str, str]:
    form = ".1%" if name.endswith("_rate") else ".2f"
    error = scores.get(name + ERROR_SUFFIX)
    return name.replace("_", " "), format(scores[name], form), "-" if error is None else format(error, form)


def _watch(parser: Parser, given: Arguments) -> None:
    run = given.get("run")
    if run is None and not {"env", "out"} <= given.keys():
        parser.error("give a run folder, or --env and --out for random play")
    if run is None and given["checkpoint"] != "last":
        parser.error("--checkpoint needs a run folder")
    path = Path(given.get("out") or _default_gif(given["run"])).expanduser()
    if path.suffix.lower() != ".gif":
        raise InputError(f"--out must end in .gif, not {path.name!r}")
    seed = schema.check("seed", given.get("seed", 0), int)
    env = given.get("env")
    env_args = given.get("env_args", {})
    if "prior" in given:
        # Routed first, since an outside environment may have a keyword of its own called "prior".
        source = env or RunFolder(given["run"]).read_config().source
        env_args = route_keywords(source, env_args) | {"prior": given["prior"]}
    policy = None
    note = ""
    if run is not None:
        policy, env, env_args = api.load_for(run, env, env_args, given["checkpoint"])
        if zoo.is_name(run) and not given.keys() & {"seed", "env", "env_args"}:
            seed, note = _typical_seed(zoo.card(run, "actor"), policy, env_args)
    env_args = route_keywords(env, env_args)
    overlay = given["overlay"] or "prior" in given
    total, steps = pictures.record_gif(policy, env, env_args, seed, path, overlay)
    print(f"{path}: {steps} steps, return {total:.2f}{note}")


def _default_gif(run: str) -> Path:
    return Path(f"{zoo.card(run, 'actor').name}.gif") if zoo.is_name(run) else Path(run, "team.gif")


def _typical_seed(card: zoo.Card, policy: api.Policy, env_args: Arguments) -> tuple[int, str]:
    """Return the first seed that a shipped policy wins, if it mostly does, and a note that says so."""
    win_rate = card.scores.get("win_rate", 0)
    make_envs = functools.partial(make_vec, card.env, **env_args)
    for seed in range(_SEEDS_TO_TRY if win_rate > 0.5 else 0):
        if play_episodes(policy, make_envs, 1, seed).columns["won"][0]:
            return seed, f" (seed {seed}, the first that it wins; it wins {win_rate:.0%} of episodes)"
    return 0, ""
