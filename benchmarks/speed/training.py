"""Jobs that train with our own loops. A tick is a whole short run, from making it to its last checkpoint."""

import itertools
import tempfile
import time
import warnings
from pathlib import Path
from statistics import median
from unittest import mock

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

import ptmc_agents
from benchmarks.speed.worker import Tick
from ptmc_agents.nets import sparse
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.runs.process import torch_options
from ptmc_agents.runs.run import Run
from ptmc_agents.trainers.collector import Collector

TACIT_STEPS = 2048
MATRIX_SIDE = 1024
FLAT = {"network": "mlp"}  # the network that the peers have


def settings(algo: str, env: str) -> dict:
    """The defaults, which the peers are given too.

    Args:
        algo: The algorithm.
        env: A registered id.
    """
    return RunConfig.create(algo, env, 10**7, 0, {}, FLAT, None).settings


def run(algo: str, env: str, steps: int) -> Tick:
    """For PTMC, `steps` of coordinated training from a tacit model that is made beforehand.

    Args:
        algo: The algorithm.
        env: A registered id.
        steps: Of each run.
    """
    folder = tempfile.TemporaryDirectory()
    seeds = itertools.count()
    given = {}
    if algo.startswith("ptmc"):
        with warnings.catch_warnings(action="ignore"):  # how well it has learned does not change its cost
            model = ptmc_agents.pretrain(algo, env, steps=TACIT_STEPS, out=Path(folder.name, "tacit"), **FLAT)
        given = {"tacit": model}
    budget = steps + TACIT_STEPS * bool(given)

    def tick() -> tuple[int, int, list[float]]:
        rows = []
        seed = next(seeds)
        options = {"evals": 1, "eval_episodes": 1, "on_row": rows.append, **FLAT, **given}
        ptmc_agents.train(algo, env, steps=budget, seed=seed, out=Path(folder.name, str(seed)), **options)
        norms = [row.get("train/grad_norm", 0) for row in rows]
        return steps, sum("train/return" in row for row in rows), [sum(norms)]

    return tick


def _collector(algo: str, env: str, **given: object) -> Collector:
    return Run(
        RunConfig.create(algo, env, 10**7, 0, {}, FLAT | given, None), RunFolder("unwritten")
    ).phase.collector


def _seconds(function, *args: object) -> float:
    start = time.perf_counter()
    function(*args)
    return time.perf_counter() - start


def flops(algo: str, env: str, rounds: int) -> dict[str, float]:
    """GFLOP/s of the updates and of one large product, and microseconds a step of acting and of updating.

    `done` counts the dense products that an update computes. `dense` also counts those whose zeros it skips.

    Args:
        algo: The algorithm.
        env: A registered id.
        rounds: How often to measure.
    """
    with torch_options(1, True):
        collector = _collector(algo, env)
        matrix = torch.randn(MATRIX_SIDE, MATRIX_SIDE)
        times = []
        update = collector.learner.update
        for _ in range(rounds + 2):
            start = time.perf_counter()
            rollout, _ = collector.collect(10**7)
            acting = time.perf_counter() - start
            times.append((acting, _seconds(update, rollout), _seconds(torch.mm, matrix, matrix)))
        acting, updating, product = map(median, zip(*times[2:], strict=True))
        counted = {}
        for name, fewest in (("done", sparse.MIN_FEATURES), ("dense", np.inf)):
            with mock.patch.object(sparse, "MIN_FEATURES", fewest), FlopCounterMode(display=False) as counter:
                update(rollout)
            counted[name] = counter.get_total_flops() / updating / 1e9
    each = 1e6 / rollout.valid.sum().item()
    peak = 2 * MATRIX_SIDE**3 / product / 1e9
    return counted | {"matmul": peak, "acting_us": acting * each, "updating_us": updating * each}


def full_replay(env: str, replay_steps: int, rounds: int) -> dict[str, float]:
    """The time of an update, and the size of replay, once it is full.

    Args:
        env: A registered id.
        replay_steps: The replay's capacity.
        rounds: How often to measure.
    """
    with torch_options(1, True):
        collector = _collector("qmix", env, replay_steps=replay_steps)
        learner = collector.learner
        rollout, _ = collector.collect(10**7)
        while len(learner.replay) < learner.replay.capacity:
            learner.replay.add(rollout)
        seconds = median(_seconds(learner.update, rollout) for _ in range(rounds))
    held = sum(array.nbytes for array in learner.replay.read(0, 1).values()) * learner.replay.capacity
    return {"ms": 1e3 * seconds, "megabytes": held / 1e6}
