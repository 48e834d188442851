"""Each algorithm's estimate of its memory, against what its networks really hold."""

from types import SimpleNamespace

import psutil
import pytest
import torch

from ptmc_agents.trainers.memory import GIB
from ptmc_envs import InputError
from tests.agents.helpers import quick
from tests.agents.seeded import seeded_collector

COPIES_IN_TRAINING = 4  # of each weight: itself, its gradient and two moments


@pytest.mark.parametrize(
    ("algo", "settings", "named"),
    [
        ("qmix", {"mixer_width": 4096, "hypernet_width": 4096}, "mixer_width"),
        ("eoi", {"mixer_width": 4096, "batch_chunks": 1000}, "mixer_width"),
        ("qplex", {"advantage_heads": 100, "advantage_layers": 10}, "advantage_heads"),
        ("cds", {"advantage_heads": 100, "advantage_layers": 10}, "advantage_heads"),
        ("cds", {"mixer": "qmix", "mixer_width": 4096, "hypernet_width": 4096}, "mixer_width"),
        ("cds", {"model_width": 4096, "batch_chunks": 100}, "model_width"),
        ("maven", {"latents": 256, "batch_chunks": 1000}, "latents"),
        ("gomarl", {"batch_chunks": 3000}, "batch_chunks"),
        ("mat", {"blocks": 16, "width": 1024}, "blocks"),
    ],
)
def test_a_part_that_cannot_fit_is_refused_by_name(algo, settings, named, tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=GIB))
    with pytest.raises(InputError, match=f"would take about [0-9.,]+ GiB.*lower .*'{named}'"):
        quick(algo, tmp_path / "run", network="mlp", **settings)


@pytest.mark.parametrize(
    ("algo", "settings"),
    [
        ("qmix", {"mixer_width": 512, "hypernet_width": 256}),
        ("vdn", {"network": "units", "unit_width": 128, "env": "ptmc/SMACSim-6h_vs_8z-v1"}),
        ("qplex", {"advantage_heads": 20, "advantage_layers": 4}),
        ("cds", {"model_width": 768}),
        ("maven", {"latents": 256, "width": 64}),
        ("gomarl", {"num_envs": 32, "batch_chunks": 32}),
        ("air", {"num_envs": 32, "batch_chunks": 32}),
        ("mat", {"blocks": 4, "width": 64, "epochs": 1, "minibatches": 1}),
    ],
)
def test_the_estimate_is_near_the_weights_and_what_a_gradient_step_keeps(algo, settings):
    settings = {"network": "mlp"} | settings
    source = seeded_collector(algo, 0, **settings if algo == "mat" else settings | {"updates": 1})
    learner = source.learner
    kept = {}

    def keep(tensor):
        storage = tensor.untyped_storage()
        kept[storage.data_ptr()] = storage  # holding it stops its address from being used again
        return tensor

    rollout, _ = source.collect(100_000)
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        learner.update(rollout)
    weights = sum(each.nbytes for each in learner.parameters() if each.requires_grad)
    measured = COPIES_IN_TRAINING * weights + sum(storage.nbytes() for storage in kept.values())
    estimate = sum(need.size for need in learner.memory_needs(learner.task, learner.settings, 0))
    assert 0.8 < estimate / measured < 3
