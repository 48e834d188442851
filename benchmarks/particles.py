"""MAPPO on three of mpe2's particle tasks, in this package and in BenchMARL, which keeps its own defaults.

    python -m benchmarks.particles random
    python -m benchmarks.particles ptmc
    python -m benchmarks.particles ptmc --algo happo --tasks continuous --settings '{"lr": 0.001}'
    make .venv-benchmarl/.ready && .venv-benchmarl/bin/python -m benchmarks.particles benchmarl
    python -m benchmarks.particles report

Every team is scored by the same loop on the same episodes. Each run adds its result to the file `--results`,
and a run that is already there is not repeated.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from gymnasium.vector import VectorEnv

import ptmc_envs

EPISODES = 500
FIRST_EPISODE_SEED = 1_000_000
BATCH = 6000  # BenchMARL collects this many steps at a time
RESULTS = Path(__file__).parent / "curves" / "peers" / "particles.json"

Act = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from observations and masks to actions


class Task(NamedTuple):
    """One comparison.

    Attributes:
        env: The function that makes the environment, as `module:name`.
        continuous: Whether its actions are.
        own_rewards: Whether the agents' rewards differ. BenchMARL always learns from each agent's own.
    """

    env: str
    continuous: bool = False
    own_rewards: bool = False


SPEAKER_LISTENER = "mpe2.simple_speaker_listener_v4:parallel_env"
TASKS = {
    "unequal": Task(SPEAKER_LISTENER),
    "own-rewards": Task("mpe2.simple_spread_v4:parallel_env", own_rewards=True),
    "continuous": Task(SPEAKER_LISTENER, continuous=True),
}


def train_ptmc(task: Task, algo: str, settings: dict, steps: int, seed: int) -> Act:
    """Train a team in this package.

    Args:
        task: The task.
        algo: The algorithm.
        settings: Settings in place of its defaults.
        steps: The budget, in joint environment steps.
        seed: The run's seed.
    """
    import ptmc_agents  # here, because BenchMARL's environment lacks what it needs

    keywords = {"own_rewards": task.own_rewards, "evals": 1, "eval_episodes": 1} | settings
    env_args = {"continuous_actions": task.continuous}
    with tempfile.TemporaryDirectory() as folder:
        run = ptmc_agents.train(
            algo, task.env, env_args=env_args, steps=steps, seed=seed, out=folder, **keywords
        )
        return ptmc_agents.load(run).act


def random_play(envs: VectorEnv, seed: int) -> Act:
    """Return a team that acts uniformly.

    Args:
        envs: Where it will play.
        seed: The seed of its choices.
    """
    rng = np.random.default_rng(seed)
    envs.action_space.seed(seed)
    if envs.unwrapped.task.action_box is not None:
        return lambda obs, mask: envs.action_space.sample()
    return lambda obs, mask: (rng.random(mask.shape) * mask).argmax(-1)


def score(act: Act, envs: VectorEnv) -> dict[str, float]:
    """Return the mean over episodes of the agents' mean return, and its standard error.

    Args:
        act: The team.
        envs: One environment for each episode. Their episodes are equally long.
    """
    obs, info = envs.reset(seed=FIRST_EPISODE_SEED)
    returns = np.zeros(envs.num_envs)
    is_over = False
    while not is_over:
        obs, reward, terminated, truncated, info = envs.step(act(obs, info["action_mask"]))
        returns += reward
        is_over = (terminated | truncated).all()
    error = returns.std(ddof=1) / np.sqrt(len(returns))
    return {"return": round(returns.mean(), 2), "error": round(error, 2)}


def _read(path: Path) -> list[dict]:
    return json.loads(path.read_text()) if path.exists() else []


def _measure(args: argparse.Namespace, name: str, seed: int) -> None:
    """Add one run to the file of results, unless it is there."""
    identity = {"task": name, "library": args.what, "algo": args.algo, "settings": args.settings}
    identity |= {"steps": args.steps, "seed": seed}
    if args.what == "random":
        identity |= {"algo": "", "steps": 0}
    if any(identity.items() <= run.items() for run in _read(args.results)):
        return
    task = TASKS[name]
    envs = ptmc_envs.make_vec(task.env, args.episodes, continuous_actions=task.continuous)
    before = time.process_time()
    if args.what == "random":
        act = random_play(envs, seed)
    elif args.what == "ptmc":
        act = train_ptmc(task, args.algo, args.settings, args.steps, seed)
    else:
        from benchmarks.particles_benchmarl import train_mappo

        act = train_mappo(task.env, task.continuous, args.steps, seed)
    cost = {"cpu_seconds": round(time.process_time() - before), "episodes": args.episodes}
    finished = identity | cost | score(act, envs)
    lines = [json.dumps(run) for run in [*_read(args.results), finished]]
    args.results.write_text("[\n" + ",\n".join(lines) + "\n]\n")


def table(runs: list[dict]) -> str:
    """Return a Markdown table with a row for each run.

    Args:
        runs: The entries of the file of results.
    """
    rows = [["Task", "Team", "Settings", "Steps", "Seed", "Return", "CPU seconds"], ["---"] * 7]
    for run in sorted(runs, key=lambda run: (list(TASKS).index(run["task"]), run["steps"], run["library"])):
        result = f"{run['return']:.1f} ± {run['error']:.1f}"
        if run["library"] == "random":
            rows.append([run["task"], "random play", "", "", "", result, ""])
            continue
        team = f"{run['algo'].upper()}, {run['library']}"
        settings = ", ".join(f"`{name}={value}`" for name, value in run["settings"].items()) or "defaults"
        budget = [f"{run['steps']:,}", str(run["seed"])]
        rows.append([run["task"], team, settings, *budget, result, str(run["cpu_seconds"])])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    """Run what the command line asks for, and print the table of every run so far."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["random", "ptmc", "benchmarl", "report"])
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--algo", default="mappo")
    parser.add_argument("--settings", type=json.loads, default={}, help="for ptmc, as a JSON object")
    parser.add_argument("--seeds", nargs="+", type=int, default=[5])
    parser.add_argument("--steps", type=int, default=36_000)
    parser.add_argument("--episodes", type=int, default=EPISODES)
    parser.add_argument("--results", type=Path, default=RESULTS)
    args = parser.parse_args()
    if args.what == "benchmarl" and (args.settings or args.algo != "mappo" or args.steps % BATCH):
        parser.error(f"benchmarl runs mappo with no --settings, for a multiple of {BATCH:,} steps")
    if args.what != "report":
        for seed in args.seeds:
            for name in args.tasks:
                _measure(args, name, seed)
    print(table(_read(args.results)))


if __name__ == "__main__":
    main()
