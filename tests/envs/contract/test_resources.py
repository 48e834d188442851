"""Memory and imports."""

import tracemalloc

import gymnasium
import numpy as np
import psutil
import pytest

from tests.envs.ids import BUILT_IN, STAND_IN, each
from tests.envs.playing import (
    run_python,
    sample,
    started,
)

pytestmark = pytest.mark.usefixtures("engine")


@each(BUILT_IN)
def test_13_thousands_of_resets_leave_nothing_behind(env_id):
    envs, rng = gymnasium.make_vec(env_id, 16), np.random.default_rng(0)

    def churn(rounds):
        for _ in range(rounds):
            envs.step(sample(envs.reset()[1]["action_mask"], rng))
        return tracemalloc.get_traced_memory()[0]

    envs.reset(seed=0)
    churn(2)
    tracemalloc.start()
    try:
        settled = churn(50)
        assert churn(150) - settled < 100_000
    finally:
        tracemalloc.stop()


@pytest.mark.full
@pytest.mark.parametrize("env_id", [STAND_IN, "ptmc/Football-3v1-v0"])
def test_13_an_engine_survives_thousands_of_resets(env_id):
    env, rng = started(env_id), np.random.default_rng(0)

    def churn(rounds):
        for _ in range(rounds):
            env.step(sample(env.reset()[1]["action_mask"], rng))
        return sum(p.memory_info().rss for p in (psutil.Process(), *psutil.Process().children()))

    settled = churn(400)
    assert churn(1600) - settled < 20_000_000


def test_15_import_is_light_and_tasks_need_no_trainer():
    run_python("""
import sys, ptmc_envs
assert "numba" not in sys.modules
ptmc_envs.make(ptmc_envs.env_ids()[0]).reset()
assert not {"torch", "ptmc_agents", "pygame"} & set(sys.modules)
""")
