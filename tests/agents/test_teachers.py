"""Starting from an actor that has learned a battle: by `--init`, or as PTMC's teacher."""

from math import log

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import ptmc_agents
from ptmc_agents.algorithms.ptmc.constraint import Constraint
from ptmc_agents.policy import VALUE_OF_A_LOGIT, fitted, frozen_network
from ptmc_agents.runs.config import RunConfig, task_of
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.trainers.anchor import Anchor
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.component import GradientStep
from ptmc_envs import InputError
from tests.agents.helpers import collector, quick, resumed_often, rows, stopped

TEACHER = "zoo:2s3z"
ENV = "ptmc/SMACSim-3s5z-v1"
SMALL = {"env": ENV, "steps": 300, "num_envs": 4, "rollout_steps": 8}


@torch.no_grad()
def scores(policy):
    rollout, _ = collector("mappo", ENV, num_envs=2).collect(100)
    return fitted(policy, task_of(ENV, {}))._net(rollout.inputs).scores.numpy()


@pytest.mark.parametrize(
    ("algo", "way", "factor"),
    [
        ("mappo", "init", 1),
        ("qmix", "init", VALUE_OF_A_LOGIT),
        ("ptmc-mappo", "tacit", 1),
        ("ptmc-qmix", "tacit", VALUE_OF_A_LOGIT),
    ],
)
def test_either_base_begins_with_the_teachers_preferences_and_is_charged_nothing(algo, way, factor, tmp_path):
    run = quick(algo, tmp_path / "run", **SMALL, **{way: TEACHER})
    expected = factor * scores(ptmc_agents.load(TEACHER))
    assert np.ptp(expected) > factor
    assert_allclose(scores(ptmc_agents.load(run, 0)), expected, atol=1e-4)
    assert rows(run)[1]["steps"] == 32
    settings = RunFolder(run).read_config().settings
    assert settings["warm_up_steps"] > 0 and settings.get("epsilon_start", 0) <= 0.1


@pytest.mark.parametrize("algo", ["mappo", "qmix"])
def test_all_but_the_actor_learn_in_the_warm_up(algo):
    batch = {"batch_chunks": 4} if algo == "qmix" else {}
    playing = collector(algo, ENV, num_envs=4, rollout_steps=8, warm_up_steps=40, **batch)
    learner = playing.learner

    def changed_by_an_update():
        before = {name: weights.clone() for name, weights in learner.named_parameters()}
        learner.learn_from(playing.collect(1000)[0])
        return {name.split(".")[0] for name, now in learner.named_parameters() if not now.equal(before[name])}

    helper = "critic" if algo == "mappo" else "mixer"
    assert changed_by_an_update() == {helper}
    assert changed_by_an_update() >= {helper, "actor"}


def test_the_anchor_on_paper():
    """At a temperature of 0.5 the first actor plays (3/4, 1/4), and the present one (1/2, 1/2)."""
    playing = collector("qmix", ENV, num_envs=1, anchor=3.0)
    learner = playing.learner
    learner.budget = 100
    batch = playing.collect(1)[0].map(lambda rows: rows[:1])
    batch.available = (torch.arange(14) < 2).expand(1, 1, 8, 14)
    batch.columns["first_values"] = torch.tensor([0.5 * log(3), 0] + 12 * [9]).expand(1, 1, 8, 14)
    step = GradientStep(batch, torch.zeros(1, 1, 8, 14), torch.zeros(1, 1, 1), torch.ones(()))
    terms = []
    for learner.steps in (0, 75, 100):
        terms.append(Anchor(learner.actor, learner, 0.5).loss(step, Averages()).item())
    divergence = 0.75 * log(1.5) + 0.25 * log(0.5)
    assert terms == pytest.approx([3 * divergence, 0.75 * divergence, 0], rel=1e-4)


def test_a_q_learner_resumes_with_its_anchor(tmp_path):
    started = SMALL | {"init": TEACHER, "batch_chunks": 4}
    whole = rows(quick("qmix", tmp_path / "whole", **started))
    assert whole[-1]["train/anchor_loss"] > 0
    assert rows(resumed_often(stopped("qmix", tmp_path / "broken", **started))) == whole


def test_a_teacher_reads_places_on_a_larger_map_as_it_does_under_init(tmp_path):
    hunt = {"env": "ptmc/SMACSim-2s3z-RandomStart-v1", "steps": 64, "num_envs": 4, "rollout_steps": 8}
    teacher = quick("mappo", tmp_path / "teacher", **hunt)
    hunt["env_args"] = {"terrain": "\n".join(48 * [48 * "."]), "episode_limit": 5}
    by_init = quick("mappo", tmp_path / "init", init=teacher, **hunt)
    by_tacit = quick("ptmc-mappo", tmp_path / "tacit", tacit=teacher, **hunt)
    first_actors = [ptmc_agents.load(run, 0)._net.state_dict() for run in (by_init, by_tacit)]
    torch.testing.assert_close(*first_actors)


def test_the_constraint_shows_a_teacher_its_enemies_and_covers_attacks():
    config = RunConfig.create("ptmc-mappo", ENV, 1000, 0, {}, {})
    network = frozen_network(fitted(ptmc_agents.load(TEACHER), config.task))
    settings = config.group(type(config.method_types[0].default_settings(config.learner_type)))
    components = lambda learner: [Constraint(network, learner.task, settings, True)]  # noqa: E731
    rollout, _ = collector("mappo", ENV, components=components, num_envs=2, rollout_steps=24).collect(100)
    assert rollout.available[:-1, ..., 6:].any()
    assert rollout.columns["constraint_support"][:-1].equal(rollout.available[:-1])
    assert_allclose(rollout.columns["constraint_scores"][:-1], network(rollout.inputs).scores[:-1], atol=1e-4)


def test_a_run_teaches_too_and_its_student_resumes_without_it(tmp_path):
    teacher = quick("mappo", tmp_path / "teacher", **SMALL)
    whole = quick("ptmc-mappo", tmp_path / "whole", **SMALL, tacit=teacher)
    broken = stopped("ptmc-mappo", tmp_path / "broken", **SMALL, tacit=teacher)
    teacher.rename(tmp_path / "gone")
    assert rows(resumed_often(broken)) == rows(whole)
    with pytest.raises(InputError, match=r"name that file, .*tacit\.safetensors"):
        quick("ptmc-mappo", tmp_path / "other", **SMALL, tacit=whole)


def test_the_tutor_refuses_a_trained_actor(tmp_path):
    with pytest.raises(InputError, match="is a trained actor"):
        quick("ptmc-mappo-plus", tmp_path / "run", **SMALL, tacit=TEACHER)
    assert not (tmp_path / "run").exists()
