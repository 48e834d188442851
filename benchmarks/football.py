"""What our layer costs on Google Research Football, what workers gain, and the learning curves.

python benchmarks/football.py overhead
python benchmarks/football.py workers
python benchmarks/football.py curves RUN... --out docs/images/football-3v1.png
"""

import argparse
import contextlib
import itertools
import json
import os
import statistics
import time
from pathlib import Path

import numpy as np
import psutil

import ptmc_envs
from ptmc_envs.families.football.core import ENGINE_SEEDS
from ptmc_envs.families.football.layout import ACTIONS

ENV = "ptmc/Football-3v1-v0"
WINDOW = 25_000  # steps over which a training curve is averaged


def cpu_seconds() -> float:
    """Of this process and its workers. Linux's scheduler counts nanoseconds where psutil has 10 ms."""
    workers = (Path(f"/proc/{worker.pid}/schedstat") for worker in psutil.Process().children())
    return time.process_time() + sum(int(path.read_text().split()[0]) / 1e9 for path in workers)


def overhead(episodes: int) -> None:
    """The same episodes three ways, in turn. Only steps are timed."""
    from gfootball.env import config, football_env_core

    from ptmc_envs.families.football.match import BUTTONS, Match

    env = ptmc_envs.make(ENV, switching=True)
    s = env.unwrapped.task.scenario
    bare = Match(s["roles"], False, True)
    settings = config.Config({"level": "academy_3_vs_1_with_keeper", "players": ["agent:left_players=3"]})
    theirs = football_env_core.FootballEnvCore(settings)
    seconds, steps = np.zeros((episodes, 3)), 0
    for episode in range(episodes):
        plan = np.random.default_rng(episode).integers(len(ACTIONS), size=(s["episode_limit"], 3)).tolist()
        seed = int(np.random.default_rng(episode).integers(ENGINE_SEEDS))
        env.reset(seed=episode)
        env.step(plan[0])  # each way's first step also waits for the whistle, and is left out
        began, length = cpu_seconds(), 2
        while not any(env.step(plan[length - 1])[2:4]):
            length += 1
        seconds[episode, 0] = cpu_seconds() - began
        steps += length - 1

        bare.reset(seed, s["attackers"], s["defenders"], s["ball"])
        bare.step(plan[0])
        began = time.process_time()
        for actions in plan[1:length]:
            for controller, action in enumerate(actions):
                bare._game.perform_action(BUTTONS[action], True, controller)
            bare._game.step()
        seconds[episode, 1] = time.process_time() - began

        settings.update({"game_engine_random_seed": seed, "reverse_team_processing": bool(seed % 2)})
        theirs.reset()
        theirs.step(plan[0])
        began = time.process_time()
        for actions in plan[1:length]:
            theirs.step(actions)
        seconds[episode, 2] = time.process_time() - began
    env.close()
    print(f"{episodes} episodes, {steps} steps; CPU time a step, workers included")
    names = "ptmc", "compiled engine alone", "gfootball's core environment"
    for name, total in zip(names, seconds.sum(0), strict=True):
        print(f"{name:<30}{1000 * total / steps:6.2f} ms  {total / seconds[:, 1].sum() - 1:+.0%}")


def workers(num_envs: int, rounds: int = 5, steps: int = 40) -> None:
    """Wall time, so it needs an idle machine. Resets are included."""
    counts, rng = sorted({1, os.cpu_count() or 1}), np.random.default_rng(0)
    batches = {count: ptmc_envs.make_vec(ENV, num_envs, workers=count) for count in counts}
    results: dict[int, list[tuple[float, float]]] = {count: [] for count in counts}
    for turn in range(rounds):
        plan = rng.integers(len(ACTIONS), size=(steps, num_envs, 3))
        for count, envs in batches.items():
            envs.reset(seed=turn * num_envs)
            began, cpu = time.perf_counter(), cpu_seconds()
            for actions in plan:
                envs.step(actions)
            wall = time.perf_counter() - began
            results[count].append((steps * num_envs / wall, (cpu_seconds() - cpu) / wall))
    for count, envs in batches.items():
        with contextlib.closing(envs):
            speed, cores = map(statistics.median, zip(*results[count], strict=True))
            print(f"{num_envs} environments on {count} workers: {speed:.0f} steps/s, {cores:.2f} cores busy")


def curves(runs: list[Path], out: Path) -> None:
    """An episode returns 100 or -1, so a mean return is a goal rate."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter, PercentFormatter

    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    for run, marker in zip(runs, itertools.cycle("ox+")):
        algo = json.loads((run / "config.json").read_text())["algo"]
        rows = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
        windows: dict[int, list[tuple[int, float]]] = {}
        for row in rows:
            if "train/return" in row:
                point = row["steps"], (row["train/return"] + 1) / 101
                windows.setdefault((row["steps"] - 1) // WINDOW, []).append(point)
        middles, rates = np.transpose([np.mean(points, axis=0) for points in windows.values()])
        (line,) = axes.plot(middles, rates, label=f"{algo}, training")
        evals = [(row["steps"], row["eval/win_rate"]) for row in rows if "eval/win_rate" in row]
        label = f"{algo}, evaluation"
        axes.plot(*zip(*evals, strict=True), marker, color=line.get_color(), label=label, clip_on=False)
        print(algo, "training", np.round(rates, 3).tolist(), "evaluation", evals)
    axes.set(title=ENV, xlabel="environment steps", ylabel="episodes with a goal", xlim=0, ylim=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter(PercentFormatter(1, 1))
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(out, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    (command := commands.add_parser("overhead")).set_defaults(run=overhead)
    command.add_argument("--episodes", type=int, default=30)
    (command := commands.add_parser("workers")).set_defaults(run=workers)
    command.add_argument("--num-envs", type=int, default=8)
    (command := commands.add_parser("curves")).set_defaults(run=curves)
    command.add_argument("runs", type=Path, nargs="+")
    command.add_argument("--out", type=Path, required=True)
    arguments = vars(parser.parse_args())
    arguments.pop("run")(**arguments)
