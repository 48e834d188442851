"""`ptmc train` and `ptmc pretrain`."""

import functools
import re
import shlex
from pathlib import Path

from ptmc_agents import api
from ptmc_agents.algorithms.ptmc.model import TacitModel
from ptmc_agents.algorithms.ptmc.pretraining import describe_metrics
from ptmc_agents.algorithms.ptmc.settings import is_pretraining_setting
from ptmc_agents.cli.flags import add_experiment, add_settings
from ptmc_agents.cli.parser import Action, Arguments, Parser, Stopped, flag_of
from ptmc_agents.cli.progress import show_progress
from ptmc_agents.cli.values import number
from ptmc_agents.runs.config import WITHOUT_EFFECT
from ptmc_agents.runs.folder import RunFolder, unused_path
from ptmc_agents.studies.record import final_scores

_WITH_RESUME = ("steps", *WITHOUT_EFFECT)
_RESUME_FLAGS = ", ".join(map(flag_of, _WITH_RESUME))


def define_train(parser: Parser) -> Action:
    """Add the arguments of `ptmc train`, and return what does it.

    Args:
        parser: The command's parser.
    """
    parser.usage = "%(prog)s --algo ALGO --env ENV [options]\n       %(prog)s --resume DIR [--steps N]"
    group = parser.add_argument_group("the run")
    add_experiment(group)
    group.add_argument("--steps", type=number, help=f"budget, pre-training included (default: {api.STEPS})")
    group.add_argument("--out", metavar="DIR", help="a new run folder (default: runs/ALGO, runs/ALGO-2...)")
    group.add_argument("--tacit", metavar="FILE", help="a tacit model or zoo:NAME, in place of pre-training")
    group.add_argument("--init", metavar="DIR", help="a run or zoo:NAME, whose actor to start from")
    group.add_argument(
        "--resume", metavar="DIR", help=f"continue this run, or extend it; takes only {_RESUME_FLAGS}"
    )
    add_settings(parser)
    return functools.partial(_train, parser)


def define_pretrain(parser: Parser) -> Action:
    """Add the arguments of `ptmc pretrain`, and return what does it.

    Args:
        parser: The command's parser.
    """
    parser.usage = "%(prog)s --algo ALGO --env ENV --out FILE [options]"
    group = parser.add_argument_group("the model")
    add_experiment(group)
    group.add_argument("--steps", type=number, help=f"cut off after this many (default: {api.PRETRAIN_CAP})")
    group.add_argument("--out", metavar="FILE", help="a new file for the tacit model")
    add_settings(parser, keep=is_pretraining_setting, with_ptmc=True)
    return functools.partial(_pretrain, parser)


def _train(parser: Parser, given: Arguments) -> None:
    if "resume" in given:
        source = given.pop("resume")
        folder = RunFolder(source)
        if given.keys() - set(_WITH_RESUME):
            parser.error(f"--resume takes no other option but {_RESUME_FLAGS}: a run keeps its settings")
        config = folder.read_config()
        progress = show_progress(config.algo, given.get("steps", config.steps))
        work = functools.partial(api.resume, source, **given)
    else:
        parser.require(given, "algo", "env")
        name = re.sub(r"[:/\\]", "-", given["algo"])  # Windows allows no colon in a folder's name
        folder = RunFolder(given.setdefault("out", unused_path(Path("runs", name))))
        progress = show_progress(given["algo"], given.get("steps", api.STEPS))
        work = functools.partial(api.train, **given)
    try:
        with progress as on_row:
            work(on_row=on_row)
    except (KeyboardInterrupt, Stopped) as stop:
        if folder.config.exists():
            stop.add_note(f"continue with: ptmc train --resume {shlex.quote(str(folder.path))}")
        raise
    steps = folder.read_config().steps
    print(f"{folder.path}: complete after {steps:,} steps, {final_scores(folder, steps)}")


def _pretrain(parser: Parser, given: Arguments) -> None:
    parser.require(given, "algo", "env", "out")
    with show_progress(given["algo"], None) as on_row:
        path = api.pretrain(**given, on_row=on_row)
    model = TacitModel.load(path)
    if not model.metrics:
        print(f"{path}: fitted to {model.steps:,} steps")
        return
    reason = "thresholds met" if model.learned else "cut off"
    print(f"{path}: {reason} after {model.steps:,} steps ({describe_metrics(model.metrics)})")
