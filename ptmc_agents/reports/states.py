"""The states that kept actors visit: their joint t-SNE, and their coverage of the final policy's."""

import contextlib
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.manifold import TSNE

from ptmc_agents import store
from ptmc_agents.evaluation import play
from ptmc_agents.policy import from_tree
from ptmc_agents.reports import figures
from ptmc_agents.reports.figures import Picture
from ptmc_agents.reports.groups import Methods, short
from ptmc_agents.reports.results import Result
from ptmc_agents.reports.sections import Section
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
    states: np.ndarray  # [n, state_dim], shuffled
    returns: np.ndarray  # [n]: that of each state's episode
    mean_return: float  # over episodes


def coverage(checkpoints: list[np.ndarray], held_out: np.ndarray) -> list[float]:
    """For each, the share of `held_out` that has one of its states within a radius.

    The last checkpoint is the final policy, and `held_out` its states on other episodes. The radius is the
    least at which the final policy covers 90% of them.
    """
    count = min(MAX_STATES, *map(len, checkpoints))  # or longer episodes would cover more
    groups = [states[:count] for states in checkpoints]
    scale = _ranges(np.concatenate([*groups, held_out]))
    gaps = [cdist(held_out[:MAX_STATES] / scale, states / scale).min(1) for states in groups]
    radius = np.percentile(gaps[-1], RADIUS_PERCENTILE, method="inverted_cdf")
    return [float((gap <= radius).mean()) for gap in gaps]


def _ranges(states: np.ndarray) -> np.ndarray:
    spans = np.ptp(states, axis=0).astype(float)
    return np.where(spans > 0, spans, 1)


def visit(folder: RunFolder, steps: int, first_seed: int) -> Visit:
    config, policy = (
        folder.read_config(),
        from_tree(store.load(folder.actors / f"{steps:013d}.safetensors", "actor")),
    )
    batch = ENGINE_ENVS if config.task.engine else EPISODES
    states, episodes, returns = [], [], np.zeros(EPISODES)
    with torch_options(1, False), contextlib.closing(config.make_envs(batch)) as envs:
        for start in range(0, EPISODES, batch):
            policy.reset(first_seed + start)
            for running, reward, info in play(policy.act, envs, first_seed + start):
                states.append(info["state"][running])
                episodes.append(start + np.flatnonzero(running))
                returns[episodes[-1]] += info.get("task_reward", reward)[running]
    order = np.random.default_rng(0).permutation(sum(map(len, states)))[:MAX_STATES]
    return Visit(
        np.concatenate(states)[order], returns[np.concatenate(episodes)[order]], float(returns.mean())
    )


def _replay(result: Result) -> tuple[dict[int, Visit], list[float]]:
    assert result.folder is not None
    folder, kept = RunFolder(result.folder), np.array(result.curve["steps"])
    chosen = sorted({int(kept[abs(kept - share * result.setup.budget).argmin()]) for share in SHARES})
    visits = {steps: visit(folder, steps, 0) for steps in chosen}
    held_out = visit(folder, chosen[-1], EPISODES).states
    return visits, coverage([each.states for each in visits.values()], held_out)


def section(task: str, name: str, methods: Methods, notes: list[str]) -> list[Section]:
    """Of one seed: the lowest that the most methods have. `name` begins the names of its files."""
    runs = {label: {r.seed: r for r in results if r.folder} for label, results in methods.items()}
    seeds = sorted(seed for own in runs.values() for seed in own)
    seed = max(seeds, key=seeds.count, default=None)
    replays: dict[str, tuple[dict[int, Visit], list[float]]] = {}
    for label, own in runs.items():
        try:
            if seed not in own:
                raise InputError("it has no run folder with the others' seed")
            if len(replays) == MAX_METHODS:
                raise InputError(f"the figure holds {MAX_METHODS} methods")
            replays[label] = _replay(own[seed])
        except InputError as error:
            notes.append(f"{task}: no states for {label}: {error}.")
    if not replays:
        return []
    visits = [each for found, _ in replays.values() for each in found.values()]
    count = min(MAX_EMBEDDED // len(visits), *(len(each.states) for each in visits))
    states = np.concatenate([each.states[:count] for each in visits])
    tsne = TSNE(perplexity=min(30, len(states) / 4), init="random", random_state=0)
    points = iter(tsne.fit_transform(states / _ranges(states)).reshape(len(visits), count, 2))
    returns = np.concatenate([[*each.returns, each.mean_return] for each in visits])
    low, span = returns.min(), np.ptp(returns) or 1
    clouds: dict[str, list[figures.Cloud]] = {}
    rows: list[list[Cell]] = []
    for label, (found, covered) in replays.items():
        for (steps, each), share in zip(found.items(), covered, strict=True):
            colours, mean = (each.returns[:count] - low) / span, (each.mean_return - low) / span
            clouds.setdefault(label, []).append(
                figures.Cloud(short(steps), next(points), colours, mean, share)
            )
            rows.append([task, label, str(seed), steps, each.mean_return, share])
    text = (
        f"Seed {seed}. Each checkpoint plays the same {EPISODES} episodes, and {count} of its states go into "
        f"one t-SNE. Colours run from a return of {low:.3g} to one of {returns.max():.3g}. Coverage is the "
        "share of the final policy's states, on other episodes, that have one of the checkpoint's nearby. It "
        "is measured on the states, not in the picture, and the final policy's own is 90% by construction."
    )
    items: list[Picture | Table] = [
        Picture(f"{name}-states", partial(figures.states, clouds, task, by_coverage=False)),
        Picture(f"{name}-coverage", partial(figures.states, clouds, task, by_coverage=True)),
        Table(f"{name}-coverage", ["task", "method", "seed", "steps", "mean return", "coverage"], rows),
    ]
    return [Section(f"Visited states on {task}", text, items)]
