"""The states that kept actors visit: their joint t-SNE, and their coverage of the final policy's."""

import contextlib
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.manifold import TSNE

from ptmc_agents.evaluation import play
from ptmc_agents.reports import figures
from ptmc_agents.reports.figures import Picture
from ptmc_agents.reports.groups import Task
from ptmc_agents.reports.names import short
from ptmc_agents.reports.page import Section
from ptmc_agents.reports.results import Methods, Result
from ptmc_agents.reports.tables import Cell, Table
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.runs.process import torch_options
from ptmc_agents.settings import ENGINE_ENVS
from ptmc_envs import InputError

SHARES = (0.2, 0.4, 0.8, 1.0)  # of the budget, as the paper's 2M, 4M, 8M and 10M
EPISODES = 32
MAX_METHODS = 6
MAX_STATES = 1000  # of a checkpoint, for coverage
MAX_EMBEDDED = 4000  # in all
RADIUS_PERCENTILE = 90


class Visit(NamedTuple):
    """Where one actor goes.

    Attributes:
        states: Up to `MAX_STATES` of its global states, shuffled, [n, state_dim].
        returns: The return of each state's episode, [n].
        mean_return: The mean over its episodes.
    """

    states: np.ndarray
    returns: np.ndarray
    mean_return: float


class _Checkpoint(NamedTuple):
    label: str
    steps: int
    visit: Visit
    coverage: float


def coverage(checkpoints: list[np.ndarray], held_out: np.ndarray) -> list[float]:
    """Return for each checkpoint the share of some held-out states that have one of its states nearby.

    Nearby is within the least radius at which the final policy covers 90% of them.

    Args:
        checkpoints: The states of each checkpoint, [n, state_dim]. The last is the final policy.
        held_out: The final policy's states on other episodes, [m, state_dim].
    """
    count = min(MAX_STATES, *map(len, checkpoints))  # or longer episodes would cover more
    groups = [states[:count] for states in checkpoints]
    scale = _ranges(np.concatenate([*groups, held_out]))
    gaps = [cdist(held_out[:MAX_STATES] / scale, states / scale).min(1) for states in groups]
    radius = np.percentile(gaps[-1], RADIUS_PERCENTILE, method="inverted_cdf")
    return [float((gap <= radius).mean()) for gap in gaps]


def visit(folder: RunFolder, steps: int, first_seed: int) -> Visit:
    """Play `EPISODES` episodes with a kept actor.

    Args:
        folder: The run's folder.
        steps: The step at which the actor was kept.
        first_seed: Episode i starts from first_seed + i.
    """
    config = folder.read_config()
    policy = folder.load_actor(steps)
    batch = ENGINE_ENVS if config.task.engine else EPISODES
    states = []
    episodes = []  # of each state
    returns = np.zeros(EPISODES)
    with torch_options(1, False), contextlib.closing(config.make_envs(batch)) as envs:
        for start in range(0, EPISODES, batch):
            policy.reset(first_seed + start)
            for running, reward, info in play(policy.act, envs, first_seed + start):
                states.append(info["state"][running])
                episodes.append(start + np.flatnonzero(running))
                returns[episodes[-1]] += info.get("task_reward", reward)[running]
    all_states = np.concatenate(states)
    chosen = np.random.default_rng(0).permutation(len(all_states))[:MAX_STATES]
    return Visit(all_states[chosen], returns[np.concatenate(episodes)[chosen]], float(returns.mean()))


def sections(task: Task, name: str, methods: Methods, notes: list[str]) -> list[Section]:
    """Return the section on one task's states, for the lowest seed that the most methods have.

    Args:
        task: The task.
        name: What the names of the section's files begin with.
        methods: The methods to show.
        notes: Gains a line for each that cannot be shown.
    """
    seeds = sorted(result.seed for results in methods.values() for result in results if result.folder)
    seed = max(seeds, key=seeds.count, default=None)
    checkpoints = _checkpoints(task.name, methods, seed, notes)
    if not checkpoints:
        return []
    visits = [checkpoint.visit for checkpoint in checkpoints]
    points = _embedded(visits)
    count = points.shape[1]
    returns = np.concatenate([[*each.returns, each.mean_return] for each in visits])
    low = returns.min()
    span = np.ptp(returns) or 1

    clouds: dict[str, list[figures.Cloud]] = {}
    rows: list[list[Cell]] = []
    for (label, steps, visited, covered), own_points in zip(checkpoints, points, strict=True):
        colours = (visited.returns[:count] - low) / span
        cloud = figures.Cloud(short(steps), own_points, colours, (visited.mean_return - low) / span, covered)
        clouds.setdefault(label, []).append(cloud)
        rows.append([task.name, label, str(seed), steps, visited.mean_return, covered])
    text = (
        f"Seed {seed}. Each checkpoint plays the same {EPISODES} episodes, and {count} of its states go into "
        f"one t-SNE. Colours run from a return of {low:.3g} to one of {returns.max():.3g}. Coverage is the "
        "share of the final policy's states, on other episodes, that have one of the checkpoint's nearby. It "
        "is measured on the states, not in the picture, and the final policy's own is 90% by construction."
    )
    items: list[Picture | Table] = [
        Picture(f"{name}-states", partial(figures.states, clouds, task.title, by_coverage=False)),
        Picture(f"{name}-coverage", partial(figures.states, clouds, task.title, by_coverage=True)),
        Table(f"{name}-coverage", ["task", "method", "seed", "steps", "mean return", "coverage"], rows),
    ]
    return [Section(f"Visited states on {task.title}", text, items)]


def _checkpoints(task: str, methods: Methods, seed: int | None, notes: list[str]) -> list[_Checkpoint]:
    replays: list[list[_Checkpoint]] = []
    for label, results in methods.items():
        result = next((result for result in results if result.seed == seed), None)
        try:
            if result is None or result.folder is None:
                raise InputError("it has no run folder with the others' seed")
            if len(replays) == MAX_METHODS:
                raise InputError(f"the figure holds {MAX_METHODS} methods")
            replays.append(_replay(label, result, result.folder))
        except InputError as error:
            notes.append(f"{task}: no states for {label}: {error}.")
    return [checkpoint for replay in replays for checkpoint in replay]


def _replay(label: str, result: Result, path: Path) -> list[_Checkpoint]:
    folder = RunFolder(path)
    kept = np.array([steps for steps in result.curve["steps"] if steps])
    chosen = sorted({int(kept[abs(kept - share * result.setup.budget).argmin()]) for share in SHARES})
    visits = [visit(folder, steps, 0) for steps in chosen]
    held_out = visit(folder, chosen[-1], EPISODES).states
    covered = coverage([each.states for each in visits], held_out)
    return [_Checkpoint(label, *columns) for columns in zip(chosen, visits, covered, strict=True)]


def _embedded(visits: list[Visit]) -> np.ndarray:
    """Return equally many states of each visit in one t-SNE, [visits, count, 2]."""
    count = min(MAX_EMBEDDED // len(visits), *(len(each.states) for each in visits))
    states = np.concatenate([each.states[:count] for each in visits])
    tsne = TSNE(perplexity=min(30, len(states) / 4), init="random", random_state=0)
    return tsne.fit_transform(states / _ranges(states)).reshape(len(visits), count, 2)


def _ranges(states: np.ndarray) -> np.ndarray:
    spans = np.ptp(states, axis=0).astype(float)
    return np.where(spans > 0, spans, 1)
