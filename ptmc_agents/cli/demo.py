"""`ptmc demo`: MAPPO, PTMC and the plus method on a task where a prior pays, on one seed."""

from pathlib import Path

from rich.console import Console
from rich.table import Table

from ptmc_agents import api, pictures
from ptmc_agents.cli.parser import Action, Arguments, Parser
from ptmc_agents.cli.progress import show_progress
from ptmc_agents.cli.values import number
from ptmc_agents.runs.folder import RunFolder, unused_path
from ptmc_agents.runs.rows import Row, read_rows
from ptmc_agents.runs.run import MAIN_PHASE

ENV = "ptmc/PredatorPrey-10v5-Miscapture-v0"
ALGOS = ("mappo", "ptmc-mappo", "ptmc-mappo-plus")
FILMED = ("mappo", "ptmc-mappo-plus")
FILMED_EPISODE = 0  # its seed
GOOD_RETURN = 30


def define(parser: Parser) -> Action:
    """Add the command's arguments, and return what does it.

    Args:
        parser: The command's parser.
    """
    parser.add_argument("--out", metavar="DIR", help="a new folder (default: runs/demo, runs/demo-2...)")
    parser.add_argument("--steps", type=number, default=100_000, help="for each (default: %(default)s)")
    parser.add_argument("--seed", type=number, default=5, help="of every run (default: %(default)s)")
    return _demo


def _demo(given: Arguments) -> None:
    out = RunFolder(given.pop("out", unused_path(Path("runs", "demo"))))
    out.require_unused()

    print(f"Training {', '.join(ALGOS)} on {ENV}, {given['steps']:,.0f} steps each.", flush=True)
    runs = {}
    for algo in ALGOS:
        with show_progress(algo, given["steps"]) as on_row:
            run = api.train(algo, ENV, out=out.path / algo, on_row=on_row, **given)
        runs[algo] = read_rows(RunFolder(run).metrics)

    curves = out.path / "curves.png"
    gif = out.path / "team.gif"
    best = RunFolder(run).read_config().task.max_return
    pictures.plot_curves(runs, f"{ENV}, seed {given['seed']}", best, curves)
    teams = {algo: api.load(out.path / algo) for algo in FILMED}
    pictures.record_side_by_side(teams, ENV, FILMED_EPISODE, curves, gif)
    Console().print(_comparison(runs))
    print(f"The maximum return is {best:g}. This is one seed; docs/results.md says where no prior pays.")
    print(f"Learning curves: {curves}\nThe teams side by side: {gif}")


def _comparison(runs: dict[str, list[Row]]) -> Table:
    table = Table("algorithm")
    for heading in ("final return", "wins", f"steps to {GOOD_RETURN}", "pre-training", "time"):
        table.add_column(heading, justify="right")
    for name, rows in runs.items():
        good_steps = [row["steps"] for row in rows if row.get("eval/return", 0) >= GOOD_RETURN]
        pretraining_steps = max((row["steps"] for row in rows if row["phase"] != MAIN_PHASE), default=0)
        last = rows[-1]
        table.add_row(
            name,
            f"{last['eval/return']:.1f}",
            f"{last['eval/win_rate']:.0%}",
            f"{good_steps[0]:,}" if good_steps else "not reached",
            f"{pretraining_steps:,}",
            f"{last['wall_s']:.0f} s",
        )
    return table
