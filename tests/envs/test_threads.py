import multiprocessing
import threading

import numpy as np
import pytest

import ptmc_envs
from ptmc_envs import InputError
from ptmc_envs.task import threads


def play(env_id, count, steps=30):
    envs, rng = ptmc_envs.make_vec(env_id, 101, threads=count, episode_limit=12), np.random.default_rng(0)
    info, rows = envs.reset(seed=0)[1], []
    for _ in range(steps):
        mask = info["action_mask"]
        rows.append(envs.step((rng.random(mask.shape) * mask).argmax(-1)))
        info = rows[-1][-1]
    return rows


@pytest.mark.parametrize(
    "name", ["PredatorPrey-5v4s3h-6x6", "PredatorPrey-10v5-Tacit", "SMACSim-2s3z", "PacMen"]
)
def test_results_do_not_depend_on_the_threads(name):
    np.testing.assert_equal(play(f"ptmc/{name}-v0", 3), play(f"ptmc/{name}-v0", 1))


def test_each_thread_gets_its_own_rows_and_its_error_is_raised():
    together, seen = threading.Barrier(3, timeout=30), []

    @threads.split("rows")
    def kernel(shared, rows):
        together.wait()
        seen.append((len(shared), rows[0], rows[-1]))
        if rows[-1] == 99:
            raise ZeroDivisionError

    before = threads.thread_count.set(8)
    with pytest.raises(ZeroDivisionError):
        kernel(np.arange(100), np.arange(100))
    threads.thread_count.reset(before)
    assert sorted(seen) == [(100, 0, 32), (100, 33, 65), (100, 66, 99)]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_can_use_threads_after_its_parent():
    arguments = "ptmc/PredatorPrey-10v5-v0", 2, 2
    expected = play(*arguments)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_equal(pool.apply_async(play, arguments).get(60), expected)


@pytest.mark.parametrize("count", [0, 257, 1.5, "all"])
def test_a_bad_thread_count_is_refused(count):
    with pytest.raises(InputError, match="threads"):
        ptmc_envs.make_vec("ptmc/PredatorPrey-10v5-v0", 2, threads=count)
