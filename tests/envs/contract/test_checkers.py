"""Gymnasium's and PettingZoo's own checks."""

import types
import warnings

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo import test as zoo
from pettingzoo.utils import parallel_to_aec

import ptmc_envs
from tests.envs.ids import every_id

pytestmark = pytest.mark.usefixtures("engine")


def fail_on_warnings():
    """But for the notices that an id has a newer version, which are meant."""
    warnings.simplefilter("error")
    warnings.filterwarnings("ignore", ".*is out of date")
    warnings.filterwarnings("ignore", "version 0 of the combat rules")


@every_id
def test_gymnasium_accepts_it(env_id):
    with warnings.catch_warnings():
        fail_on_warnings()
        check_env(gymnasium.make(env_id).unwrapped)


@every_id
def test_pettingzoo_accepts_it(env_id):
    def parallel(**kwargs):
        return ptmc_envs.parallel_env(env_id, **kwargs)

    def aec(**kwargs):
        return parallel_to_aec(parallel(**kwargs))

    with warnings.catch_warnings():
        fail_on_warnings()
        zoo.parallel_api_test(parallel(), num_cycles=50)
    zoo.parallel_seed_test(parallel, num_cycles=50)
    zoo.state_test(aec(), parallel())
    zoo.max_cycles_test(types.SimpleNamespace(env=aec, parallel_env=parallel))
    zoo.render_test(aec)
