"""`--device` without a GPU: every algorithm trains and resumes on a device that is as strict as one."""

import numpy as np
import pytest
import torch
from pytest import approx
from torch.utils._python_dispatch import TorchDispatchMode

import ptmc_agents
from ptmc_agents.extend import Vdn
from ptmc_agents.registry import ALGORITHMS
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.collector import Collector
from tests.agents.helpers import is_replay, quick, rows, stopped
from tests.agents.stand_in_device import NAME, OnDevice, stand_in
from tests.marks import sampled

pytestmark = pytest.mark.filterwarnings("ignore:pre-training reached its cap")

TINY = {"steps": 64, "width": 8, "num_envs": 2, "rollout_steps": 8, "env_args": {"episode_limit": 5}}
MARINES = "ptmc/SMACSim-3m-v1"
RUNNING = {"input_scale": "running"}
RECURRENT = {"network": "gru", "agent_id": True, "last_action": True}
OWN = {
    "ippo": RECURRENT,
    "happo": RUNNING | RECURRENT,
    "coma": RUNNING | RECURRENT,
    "mat": RUNNING,
    "iql": {"network": "units"},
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
    settings = tiny(algo) | {"network": "mlp"} | own
    with stand_in():
        on_device = ptmc_agents.resume(stopped(algo, tmp_path / "device", device=NAME, **settings))
    on_cpu = quick(algo, tmp_path / "cpu", **settings)
    for row, expected in zip(rows(on_device), rows(on_cpu), strict=True):
        assert row.pop("phase") == expected.pop("phase")
        assert row == approx(expected, rel=1e-3, abs=1e-4)


class Reads(TorchDispatchMode):
    """Counts the times that a number or a tensor is fetched from the device."""

    count = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        is_fetched = operator is torch.ops.aten._local_scalar_dense.default or type(result) is torch.Tensor
        self.count += is_fetched and bool(args) and isinstance(args[0], OnDevice)
        return result


class AsksForANumber(Vdn):
    def bonus(self, choice, log):
        return choice.batch.reward.mean().item()


def reads_in_an_update(algo, gradient_steps, monkeypatch):
    settings = (
        {"updates": gradient_steps, "batch_chunks": 2} if is_replay(algo) else {"epochs": gradient_steps}
    )
    config = RunConfig.create(
        algo, MARINES, 1000, 0, {"episode_limit": 5}, {"num_envs": 2, "rollout_steps": 8} | settings
    )
    monkeypatch.setattr(Averages, "means", lambda log: {})  # the log is read once the update has ended
    with stand_in():
        learner = config.learner_type(config.task, config.learner_settings, 0, torch.device(NAME))
        rollout, _ = Collector(learner, config.make_envs(2), 0).collect(100)
        with Reads() as reads:
            learner.update(rollout)
    return reads.count


@pytest.mark.parametrize(
    "algo", sampled([name for name in ALGORITHMS if name != "coma" and "ptmc" not in name], ("qmix",))
)
def test_no_gradient_step_reads_from_the_device(algo, monkeypatch):
    assert reads_in_an_update(algo, 2, monkeypatch) == reads_in_an_update(algo, 1, monkeypatch)


def test_a_gradient_step_that_reads_from_the_device_is_caught(monkeypatch):
    algo = f"{__name__}:AsksForANumber"
    assert reads_in_an_update(algo, 2, monkeypatch) == reads_in_an_update(algo, 1, monkeypatch) + 1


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
