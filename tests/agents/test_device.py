"""`--device` without a GPU: every algorithm trains and resumes on a device that is as strict as one."""

import numpy as np
import pytest
import torch
from pytest import approx

import ptmc_agents
from ptmc_agents.extend import Vdn
from ptmc_agents.registry import ALGORITHMS
from tests.agents.helpers import is_replay, quick, rows, stopped
from tests.agents.stand_in_device import NAME, stand_in

pytestmark = pytest.mark.filterwarnings("ignore:pre-training reached its cap")

TINY = {"steps": 64, "width": 8, "num_envs": 2, "rollout_steps": 8, "env_args": {"episode_limit": 5}}
RUNNING = {"input_scale": "running"}
RECURRENT = {"network": "gru", "agent_id": True, "last_action": True}
OWN = {
    "ippo": RECURRENT,
    "happo": RUNNING | RECURRENT,
    "coma": RUNNING | RECURRENT,
    "mat": RUNNING,
    "vdn": {"optimiser": "rmsprop", "input_scale": "bounds"},
    "qmix": RECURRENT | {"priority": 0.6},
    "qplex": {"transformation": "attention"},
    "gomarl": RUNNING | {"regroup_steps": 40, "regroup_share": 1.0},
    "cds": RUNNING | {"action_estimator": "variational"},
    "maven": RUNNING,
    "eoi": {"eoi_episodes": 1.0, "eoi_chance": 0.5},
    "ptmc-mappo": RUNNING,
    "ptmc-qmix-plus": RUNNING | RECURRENT,
}
SAMPLED = ("maven", "ptmc-mappo")
CASES = [
    *(
        pytest.param(algo, OWN.get(algo, {}), id=algo, marks=() if algo in SAMPLED else pytest.mark.full)
        for algo in ALGORITHMS
    ),
    pytest.param(
        "cds",
        {"action_estimator": "team", "obs_estimator": "backward"},
        id="cds-team",
        marks=pytest.mark.full,
    ),
]


def tiny(algo):
    if is_replay(algo):
        return TINY | {"batch_chunks": 2, "updates": 1, "target_interval": 2}
    if algo == "coma":
        return TINY | {"target_interval": 3}
    return TINY | {"epochs": 1, "minibatches": 1}


@pytest.mark.parametrize(("algo", "own"), CASES)
def test_a_run_on_the_device_resumes_and_is_the_run_on_the_cpu(algo, own, tmp_path):
    settings = tiny(algo) | own
    with stand_in():
        on_device = ptmc_agents.resume(stopped(algo, tmp_path / "device", device=NAME, **settings))
    on_cpu = quick(algo, tmp_path / "cpu", **settings)
    for row, expected in zip(rows(on_device), rows(on_cpu), strict=True):
        assert row.pop("phase") == expected.pop("phase")
        assert row == approx(expected, rel=1e-3, abs=1e-4)


class MixesDevices(Vdn):
    def bonus(self, choice, log):
        return choice.batch.reward + torch.zeros(choice.batch.reward.shape)


class CallsNumpy(Vdn):
    def bonus(self, choice, log):
        return float(choice.batch.reward.numpy().mean())


@pytest.mark.parametrize(("algo", "message"), [(MixesDevices, "two devices"), (CallsNumpy, "to numpy")])
def test_a_learner_that_works_only_on_the_cpu_is_caught(algo, message, tmp_path):
    quick(algo, tmp_path / "cpu", **tiny("vdn"))
    with stand_in(), pytest.raises((RuntimeError, TypeError), match=message):
        quick(algo, tmp_path / "device", device=NAME, **tiny("vdn"))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there, here: torch.cat([there, here]),
        lambda there, here: here[there > 0],
        lambda there, here: here[0].add_(there[0]),
        lambda there, here: there.index_select(0, here.long()),
        lambda there, here: np.asarray(there),
    ],
)
def test_the_stand_in_refuses_what_a_gpu_does(mistake):
    here = torch.ones(2)
    mistake(here, here)
    with stand_in(), pytest.raises((RuntimeError, TypeError), match=r"two devices|numpy"):
        mistake(here.to(NAME), here)
