"""Draw where each agent goes in Pac-Men: one heat map an agent, one row a run.

    python benchmarks/pacmen_visits.py runs/cds runs/qmix --out visits.png

Each run is a folder made by `ptmc train`. Its latest policy plays its own layout, as in evaluation.
"""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

import ptmc_agents
import ptmc_envs
from ptmc_agents.evaluation import play
from ptmc_agents.runs.folder import RunFolder
from ptmc_envs import schema
from ptmc_envs.families.pacmen.maze import build_maze
from ptmc_envs.families.pacmen.rules import AGENTS

WALL_COLOUR = "#c4c7cf"
FLOOR_COLOUR = "white"
RAREST = 0.001  # smaller shares get the palest colour
MAX_EPISODES = 10_000


class Visits(NamedTuple):
    """Where one run's agents go.

    Attributes:
        label: The run's algorithm, seed and mean return.
        floor: [height, width], true where an agent can stand.
        shares: [N, height, width], the share of its steps that each agent ends on each cell.
    """

    label: str
    floor: np.ndarray
    shares: np.ndarray


def measure(run: Path, episodes: int, seed: int) -> Visits:
    """Play a run's latest policy, and count where its agents stand.

    Args:
        run: The run folder.
        episodes: How many to play.
        seed: The seed of the first of them.
    """
    config = RunFolder(run).read_config()
    if config.task.family != "pacmen":
        raise ptmc_envs.InputError(f"{run} was trained on {config.env}, not on Pac-Men")
    policy = ptmc_agents.load(run)
    policy.reset(seed)
    envs: Any = config.make_envs(episodes)
    floor = build_maze(config.task.scenario["layout"]).floor
    counts = np.zeros((AGENTS, *floor.shape))
    total_reward = 0.0
    for running, reward, info in play(policy.act, envs, seed):
        total_reward += info.get("task_reward", reward)[running].sum()
        positions = envs.positions()[running].astype(int)
        x, y = np.moveaxis(positions, -1, 0)  # each [B, N]
        np.add.at(counts, (np.arange(AGENTS), y, x), 1)
    label = f"{policy.algo}, seed {config.seed}\nmean return {total_reward / episodes:.1f}"
    return Visits(label, floor, counts / counts[0].sum())


def draw(runs: list[Visits], episodes: int, path: Path) -> None:
    """Write the heat maps.

    Args:
        runs: One for each row.
        episodes: How many each was measured on, for the title.
        path: The PNG to write.
    """
    figure = Figure(figsize=(11, 2.4 * len(runs) + 0.6), layout="constrained")
    grid = figure.subplots(len(runs), AGENTS, squeeze=False)
    maze_colours = ListedColormap([WALL_COLOUR, FLOOR_COLOUR])
    heat_colours = ListedColormap(colormaps["inferno_r"](np.linspace(0.05, 1, 256)))
    for row, run in zip(grid, runs, strict=True):
        row[0].set_ylabel(run.label)
        for axes, shares in zip(row, run.shares, strict=True):
            axes.imshow(run.floor, maze_colours, interpolation="nearest")
            visited = np.ma.masked_equal(shares, 0)
            image = axes.imshow(visited, heat_colours, LogNorm(RAREST, 1), interpolation="nearest")
            axes.set(xticks=[], yticks=[])
    for agent, axes in enumerate(grid[0]):
        axes.set_title(f"agent {agent}")
    figure.suptitle(f"Where each agent goes in {episodes} episodes; white cells are never visited")
    percent = PercentFormatter(1, decimals=1)
    figure.colorbar(image, ax=grid, label="share of the agent's steps", format=percent, aspect=15 * len(runs))
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, format="png", dpi=130)


def main() -> None:
    """Draw the runs that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runs", nargs="+", type=Path, help="run folders")
    parser.add_argument("--out", type=Path, default=Path("pacmen_visits.png"), help="the PNG to write")
    parser.add_argument("--episodes", type=int, default=100, help="for each run")
    parser.add_argument("--seed", type=int, default=0, help="of the first episode")
    args = parser.parse_args()
    torch.set_num_threads(1)
    try:
        schema.check("--episodes", args.episodes, int, 1, MAX_EPISODES)
        schema.check("--seed", args.seed, int)
        runs = [measure(run, args.episodes, args.seed) for run in args.runs]
    except ptmc_envs.InputError as error:
        raise SystemExit(f"error: {error}") from None
    draw(runs, args.episodes, args.out)
    for folder, run in zip(args.runs, runs, strict=True):
        print(f"{folder}:", run.label.replace("\n", ", "))


if __name__ == "__main__":
    main()
