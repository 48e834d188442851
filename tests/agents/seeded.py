"""For tests that must hold on any seed. The default run tries one, and `--full` several."""

import pytest
import torch

from ptmc_agents.runs.config import RunConfig
from ptmc_agents.trainers.choice import Choice
from ptmc_agents.trainers.collector import Collector
from tests.agents.helpers import ENV, is_replay

SMALL = {"num_envs": 8, "rollout_steps": 8, "batch_chunks": 8, "width": 16}

each_seed = pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(1, 4))]
)


def seeded_collector(algo, seed, env=ENV, env_args=None, **settings):
    small = SMALL if is_replay(algo) else {"num_envs": 8, "rollout_steps": 8}
    config = RunConfig.create(algo, env, 1000, seed, env_args or {}, small | settings)
    learner = config.learner_type(config.task, config.learner_settings, seed, config.device)
    return Collector(learner, config.make_envs(learner.settings.num_envs), seed)


def viewed(source):
    """The actor's view of a fresh rollout."""
    batch, _ = source.collect(100_000)
    return Choice.of(source.learner.actor, batch, batch.actions)


def noise(shape, seed):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), requires_grad=True)
