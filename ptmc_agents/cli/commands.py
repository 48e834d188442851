"""The commands that need the agents extra."""

import json
import shlex
from pathlib import Path

from ptmc_agents import api, pictures, store
from ptmc_agents.algorithms.ptmc.settings import is_pretraining_setting
from ptmc_agents.cli.demo import demo
from ptmc_agents.cli.flags import TrainingParser, add_env, number
from ptmc_agents.cli.main import Parser, Stopped
from ptmc_agents.cli.progress import show_progress
from ptmc_agents.runs.folder import RunFolder, unused_path
from ptmc_agents.runs.rows import read_rows
from ptmc_envs import InputError, schema


def train(argv: list[str]) -> None:
    parser = TrainingParser("train", argv)
    parser.add_argument("--steps", type=number, help=f"budget, pre-training included (default: {api.STEPS})")
    parser.add_argument("--out", metavar="DIR", help="a new run folder (default: runs/ALGO, runs/ALGO-2...)")
    parser.add_argument("--tacit", metavar="FILE", help="a tacit model to use in place of pre-training")
    parser.add_argument("--init", metavar="DIR", help="a run whose actor to start from")
    parser.add_argument("--resume", metavar="DIR", help="continue this run; takes no other option")
    parser.add_settings()
    given = parser.parse(argv)
    if "resume" not in given:
        parser.require(given, "algo", "env")
        given.setdefault("out", unused_path(Path("runs", given["algo"])))
    elif len(given) > 1:
        parser.error("--resume takes no other option: a run keeps the settings it began with")
    folder = RunFolder(given.get("resume") or given["out"])
    try:
        if "resume" in given:
            config = folder.read_config()
            with show_progress(config.algo, config.steps) as on_row:
                api.resume(folder.path, on_row=on_row)
        else:
            with show_progress(given["algo"], given.get("steps", api.STEPS)) as on_row:
                api.train(**given, on_row=on_row)
    except (KeyboardInterrupt, Stopped) as stop:
        if folder.config.exists():
            stop.add_note(f"continue with: ptmc train --resume {shlex.quote(str(folder.path))}")
        raise
    last = read_rows(folder.metrics)[-1]
    print(
        f"{folder.path}: complete after {last['steps']:,} steps, "
        f"return {last['eval/return']:.2f}, win rate {last['eval/win_rate']:.0%}"
    )


def pretrain(argv: list[str]) -> None:
    parser = TrainingParser("pretrain", argv)
    parser.add_argument("--steps", type=number, help=f"cut off after this many (default: {api.PRETRAIN_CAP})")
    parser.add_argument("--out", metavar="FILE", help="a new file for the tacit model")
    parser.add_settings(pretrain_only=True, keep=is_pretraining_setting)
    given = parser.parse(argv)
    parser.require(given, "algo", "env", "out")
    with show_progress(given["algo"], None) as on_row:
        path = api.pretrain(**given, on_row=on_row)
    model = store.load(path, "tacit model")
    shown = ", ".join(
        f"{name.removeprefix('tacit/')} {value:.2f}" for name, value in model["metrics"].items()
    )
    reason = "thresholds met" if model["learned"] else "cut off"
    print(f"{path}: {reason} after {model['steps']:,} steps ({shown})")


def _playing_parser(command: str, run_optional: bool = False) -> Parser:
    parser = Parser(command)
    help = "a run folder; its latest actor plays" + "; with none, the actions are random" * run_optional
    parser.add_argument("run", metavar="DIR", nargs="?" if run_optional else None, help=help)
    add_env(parser, "an id, a scenario file or module:function to play in place of the run's own")
    parser.add_argument("--seed", type=number, default=0, help="of the first episode (default: 0)")
    return parser


def evaluate(argv: list[str]) -> None:
    parser = _playing_parser("eval")
    parser.add_argument("--episodes", type=number, help=f"how many to play (default: {api.EPISODES})")
    parser.add_argument("--json", action="store_true", help="print return, win_rate and episodes as JSON")
    given = parser.parse(argv)
    as_json = given.pop("json")
    result = api.evaluate(**given)
    text = "return {return:.2f}, win rate {win_rate:.0%}, over {episodes} episodes"
    print(json.dumps(result) if as_json else text.format_map(result))


def watch(argv: list[str]) -> None:
    parser = _playing_parser("watch", run_optional=True)
    parser.add_argument("--out", metavar="FILE.gif", help="where to write (default: DIR/team.gif)")
    parser.add_argument("--prior", metavar="MODULE:NAME", help="show this prior's rewards and cases")
    parser.add_argument("--overlay", action="store_true", help="show those of the run's or the task's prior")
    given = parser.parse(argv)
    if "run" not in given and not {"env", "out"} <= given.keys():
        parser.error("give a run folder, or --env and --out for random play")
    path = Path(given.get("out") or Path(given["run"], "team.gif")).expanduser()
    if path.suffix.lower() != ".gif":
        raise InputError(f"--out must end in .gif, not {path.name!r}")
    seed, overlay = schema.check("seed", given["seed"], int), given["overlay"] or "prior" in given
    env_args = given.get("env_args", {}) | ({"prior": given["prior"]} if "prior" in given else {})
    policy, env = None, given.get("env")
    if "run" in given:
        policy, env, env_args = api.load_for(given["run"], env, env_args)
    total, steps = pictures.record_gif(policy, env, env_args, seed, path, overlay)
    print(f"{path}: {steps} steps, return {total:.2f}")


RUN = {"demo": demo, "train": train, "pretrain": pretrain, "eval": evaluate, "watch": watch}
