"""`--device cuda` on a real GPU. test_device.py covers what can be checked without one."""

import copy

import pytest
import torch

import ptmc_agents
from ptmc_agents.registry import ALGORITHMS
from tests.agents.helpers import collector, quick, rows, stopped

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
    pytest.mark.filterwarnings("ignore:pre-training reached its cap"),
]
MEDIVACS = "ptmc/SMACSim-MMM-v1"


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_every_algorithm_trains_resumes_and_loads_on_the_cpu(algo, tmp_path):
    run = ptmc_agents.resume(stopped(algo, tmp_path, steps=5000, device="cuda"))
    assert rows(run)[-1]["steps"] == 5000
    assert ptmc_agents.evaluate(run, episodes=20)["length"] > 1


@pytest.mark.parametrize("algo", ["ptmc-mappo", "ptmc-qmix", "ptmc-qmix-plus"])
def test_a_recurrent_run_trains_resumes_and_loads_on_the_cpu(algo, tmp_path):
    run = ptmc_agents.resume(stopped(algo, tmp_path, steps=5000, device="cuda", network="gru"))
    assert rows(run)[-1]["steps"] == 5000
    assert ptmc_agents.evaluate(run, episodes=20)["return"] > 0


@pytest.mark.parametrize("network", ["units", "units-gru"])
def test_the_unit_network_has_the_scores_and_gradients_that_it_has_on_the_cpu(network):
    playing = collector("mappo", MEDIVACS, num_envs=4, rollout_steps=16, network=network)
    rollout, _ = playing.collect(64)
    on_cpu = playing.learner.actor
    on_gpu = copy.deepcopy(on_cpu).cuda()
    scores = [on_cpu(rollout.inputs).scores, on_gpu(rollout.to(torch.device("cuda")).inputs).scores]
    torch.testing.assert_close(scores[1].cpu(), scores[0], rtol=1e-3, atol=1e-6)

    for each in scores:
        each.square().sum().backward()
    # Rows that tie for a maximum share its gradient on a GPU, so the two agree only in their direction.
    gradients = [torch.cat([w.grad.flatten().cpu() for w in net.parameters()]) for net in (on_cpu, on_gpu)]
    assert torch.cosine_similarity(*gradients, dim=0) > 0.99


@pytest.mark.parametrize(
    ("algo", "start"), [("mappo", "init"), ("qmix", "init"), ("ptmc-mappo", "tacit"), ("ptmc-qmix", "tacit")]
)
def test_a_shipped_actor_starts_a_run_on_another_map(algo, start, tmp_path):
    settings = {start: "zoo:2s3z", "env_args": {}, "eval_episodes": 64, "device": "cuda"}
    run = quick(algo, tmp_path, "ptmc/SMACSim-3s5z-v1", steps=4000, **settings)
    assert rows(run)[0]["eval/return"] > 14  # an untrained team returns about 5
