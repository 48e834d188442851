"""Agents that others trained in StarCraft II, played unchanged in each version of the simulator.

    python -m benchmarks.combat_fidelity PYMARL_RL_PROJECT MARL_ALGORITHMS

The arguments are checkouts of miruyoun/PyMARL_RL_Project (b901bde) and starry-sky6688/MARL-Algorithms
(e9e32e1). It prints the tables of docs/combat-fidelity.md, and writes fidelity.json and fidelity.png.
"""

import argparse
import itertools
import json
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import mean

import numpy as np
from matplotlib.figure import Figure

import ptmc_agents
import ptmc_envs
from ptmc_agents.exchange import import_agent

VERSIONS = ("v0", "v1")
CALIBRATION = ("qmix", "vdn", "coma")  # the agents of MARL-Algorithms that version 1 was calibrated on
# Each log of PyMARL_RL_Project, and the folder of models whose steps and sizes show them to be its own.
PYMARL_RUNS = {
    "2s3z_qmix": "qmix__2025-04-17_11-56-00",
    "2s3z_relaxed": "relaxed_qmix__2025-04-27_20-03-00",
    "8m_qmix": "qmix__2025-04-17_11-47-49",
    "8m_relaxed": "relaxed_qmix__2025-04-27_18-24-55",
    "MMM2_qmix": "qmix__2025-04-19_05-52-46",
    "MMM2_relaxed": "relaxed_qmix__2025-04-27_19-53-39",
    "corridor_qmix": "corridor__2025-04-23_22-02-35",
    "corridor_relaxed": "relaxed_qmix__2025-04-27_17-29-30",
    "corridor_relaxed2": "relaxed_qmix_corridor__2025-04-27_23-34-04",
}
NEARBY_STEPS = 25_000  # PyMARL tests 32 episodes every 10,000 steps; those this near a checkpoint are pooled
LAST_SHARE = 20  # MARL-Algorithms keeps only a last model, so it gets the last twentieth of the tests
MOST_MEAN_DISTANCE = 8  # points
MOST_MAP_DISTANCE = 15


@dataclass
class Checkpoint:
    """One trained agent.

    Attributes:
        map: The SMAC map that it was trained on.
        run: The method that trained it.
        path: Its weights.
        game: Its logged win rate in StarCraft II, in %.
        game_return: Its logged return there.
        here: Its win rate in each version of the simulator that has the map, in %.
        here_return: Its return in each, with SMAC's reward.
    """

    map: str
    run: str
    path: Path
    game: float
    game_return: float
    here: dict[str, float] = field(default_factory=dict)
    here_return: dict[str, float] = field(default_factory=dict)


def pymarl_checkpoints(root: Path) -> Iterator[Checkpoint]:
    """The trained checkpoints of each run that has a log.

    Args:
        root: A checkout of PyMARL_RL_Project.
    """
    results = root / "pymarl" / "results"
    for log_name, folder in PYMARL_RUNS.items():
        log = json.loads((results / "sacred" / log_name / "info.json").read_text())
        steps, wins, returns = (
            np.array([entry["value"] if isinstance(entry, dict) else entry for entry in log[key]])
            for key in ("test_return_mean_T", "test_battle_won_mean", "test_return_mean")
        )
        name, run = log_name.split("_")
        for path in _saved_by(results / "models" / folder, steps):
            nearby = abs(steps - int(path.parent.name)) < NEARBY_STEPS
            yield Checkpoint(name, f"PyMARL {run}", path, 100 * wins[nearby].mean(), returns[nearby].mean())


def _saved_by(folder: Path, tests: np.ndarray) -> list[Path]:
    """Two runs share one folder. A run's untrained model bears the step of its first test, and its size."""
    size = (folder / str(tests[0]) / "agent.th").stat().st_size
    saved = sorted(folder.glob("*/agent.th"), key=lambda path: int(path.parent.name))
    return [
        path
        for path in saved
        if path.stat().st_size == size and tests[0] < int(path.parent.name) <= tests[-1]
    ]


def marl_checkpoints(root: Path, methods: list[str]) -> Iterator[Checkpoint]:
    """Each last model, with the mean of its method's runs on its map. Which run it is from is not recorded.

    Args:
        root: A checkout of MARL-Algorithms.
        methods: The folders of `model/` to take.
    """
    for method in methods:
        for path in sorted(root.glob(f"model/{method}/*/rnn*params.pkl")):
            name = path.parent.name
            logs = root / "result" / method / name
            wins, returns = (_final(logs, kind) for kind in ("win_rates", "episode_rewards"))
            yield Checkpoint(name, method, path, 100 * wins, returns)


def _final(logs: Path, kind: str) -> float:
    curves = [np.load(path) for path in logs.glob(f"{kind}_*.npy")]
    return mean(float(curve[-max(len(curve) // LAST_SHARE, 1) :].mean()) for curve in curves)


def play(checkpoint: Checkpoint, episodes: int, seed: int) -> None:
    """Import a checkpoint, and fill in its results here.

    Args:
        checkpoint: The agent.
        episodes: In each version.
        seed: Of the first episode.
    """
    with tempfile.TemporaryDirectory() as folder:
        import_agent(checkpoint.path, f"ptmc/SMACSim-{checkpoint.map}-v1", folder)
        for version in VERSIONS:
            env = f"ptmc/SMACSim-{checkpoint.map}-{version}"
            if env in ptmc_envs.env_ids():
                options = {"env": env, "env_args": {"damage_reward": "smac"}, "episodes": episodes}
                scores = ptmc_agents.evaluate(folder, seed=seed, **options)
                checkpoint.here[version] = 100 * scores["win_rate"]
                checkpoint.here_return[version] = scores["return"]


def _groups(checkpoints: list[Checkpoint], key: Callable) -> list[tuple]:
    return [(name, list(group)) for name, group in itertools.groupby(sorted(checkpoints, key=key), key)]


def _distance(checkpoints: list[Checkpoint], version: str) -> float:
    gaps = [abs(one.here[version] - one.game) for one in checkpoints if version in one.here]
    return mean(gaps) if gaps else np.nan


def _row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)).replace("nan", "") + " |"


def tables(checkpoints: list[Checkpoint]) -> Iterator[str]:
    """The lines of two Markdown tables: the mean results of each run, and the distances on each map.

    Args:
        checkpoints: After `play`.
    """
    yield _row("Map", "Agent", "Checkpoints", "Game", *VERSIONS, "Return, game", "Return, v1")
    yield "|---" * 8 + "|"
    for (name, run), group in _groups(checkpoints, lambda one: (one.map, one.run)):
        rates = [mean(one.game for one in group)]
        rates += [np.mean([one.here.get(version, np.nan) for one in group]) for version in VERSIONS]
        returns = mean(one.game_return for one in group), mean(one.here_return["v1"] for one in group)
        cells = [f"{rate:.0f}" for rate in rates] + [f"{value:.1f}" for value in returns]
        yield _row(f"`{name}`", run, len(group), *cells)
    yield ""
    yield _row("Map", "Checkpoints", *(f"Mean distance, {version}" for version in VERSIONS), "Target")
    yield "|---" * 5 + "|"
    for name, group in [*_groups(checkpoints, lambda one: one.map), ("all", checkpoints)]:
        most = MOST_MEAN_DISTANCE if name == "all" else MOST_MAP_DISTANCE
        verdict = f"at most {most}" + (", MISSED" if _distance(group, "v1") > most else "")
        yield _row(name, len(group), *(f"{_distance(group, version):.1f}" for version in VERSIONS), verdict)


def draw(checkpoints: list[Checkpoint], path: Path) -> None:
    """Each checkpoint's win rate here against that in the game, with a panel for each version.

    Args:
        checkpoints: After `play`.
        path: Of the picture.
    """
    figure = Figure((9, 4.2), layout="constrained")
    for axes, version in zip(figure.subplots(1, 2, sharey=True), VERSIONS, strict=True):
        axes.plot([0, 100], [0, 100], color="0.7", linewidth=1, zorder=0)
        for marker, (name, group) in zip(
            itertools.cycle("osD^vP<X"), _groups(checkpoints, lambda one: one.map)
        ):
            here = [one.here.get(version, np.nan) for one in group]
            axes.scatter([one.game for one in group], here, 26, marker=marker, alpha=0.75, label=name)
        title = f"-{version}: {_distance(checkpoints, version):.1f} points from the game"
        axes.set(title=title, xlabel="win rate in StarCraft II (%)", aspect="equal")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("win rate in the simulator (%)")
    figure.legend(*figure.axes[1].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    """Play every checkpoint, and report."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pymarl", type=Path)
    parser.add_argument("marl", type=Path)
    parser.add_argument("--methods", nargs="+", default=CALIBRATION, help="the agents of MARL-Algorithms")
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--seed", type=int, default=10_000, help="calibration used those below 1,000")
    parser.add_argument("--out", type=Path, default=Path("runs/fidelity"))
    args = parser.parse_args()
    for needed in (
        args.pymarl / "pymarl" / "results",
        *(args.marl / "model" / name for name in args.methods),
    ):
        if not needed.is_dir():
            parser.error(f"there is no {needed}; give the two checkouts in this order")
    checkpoints = [*pymarl_checkpoints(args.pymarl), *marl_checkpoints(args.marl, args.methods)]
    args.out.mkdir(parents=True, exist_ok=True)
    for checkpoint in checkpoints:
        play(checkpoint, args.episodes, args.seed)
    (args.out / "fidelity.json").write_text(json.dumps(list(map(asdict, checkpoints)), indent=1, default=str))
    print(*tables(checkpoints), sep="\n")
    draw(checkpoints, args.out / "fidelity.png")


if __name__ == "__main__":
    main()
