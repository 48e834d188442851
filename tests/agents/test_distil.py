"""`benchmarks/distil.py`: one pupil takes on the habits of teachers with other layouts."""

import numpy as np
import pytest
import torch

import ptmc_agents
import ptmc_envs
from benchmarks import add_to_zoo, distil
from ptmc_agents.nets.units.named import carry_over
from ptmc_agents.policy import fitted
from ptmc_agents.runs import zoo
from ptmc_envs import InputError
from tests.agents.helpers import quick

BATTLES = """format = 1
family = "generated"
ally_types = ["{0}"]
enemy_types = ["{0}"]
max_allies = 2
max_enemies = 2
ranges = ["smac"]
starts = ["stock"]
terrains = ["open"]
episode_limit = 20
"""


def battles_of(unit, folder):
    path = folder / f"{unit}.toml"
    path.write_text(BATTLES.format(unit))
    return str(path)


def test_the_weights_for_a_layout_are_those_that_a_refit_copies(tmp_path):
    generalist = ptmc_agents.load("zoo:generalist")
    layout = fitted(generalist, ptmc_envs.make(battles_of("marine", tmp_path)).unwrapped.task)._net
    assert layout is not generalist._net and carry_over(generalist._net, layout)
    torch.testing.assert_close(distil.weights_for(layout, generalist._net), dict(layout.named_parameters()))


def test_the_pupil_learns_to_fight_from_its_teacher_and_can_be_shipped(in_tmp, monkeypatch):
    monkeypatch.setattr(distil, "NUM_ENVS", 8)
    monkeypatch.setattr(distil, "MINIBATCHES", 8)
    courses = [["zoo:generalist", battles_of(unit, in_tmp)] for unit in ("marine", "zealot")]
    for name, steps in (("untaught", 0), ("pupil", 4000)):
        distil.distil(courses, in_tmp / name, steps, width=32, unit_width=16, seed=0)

    def returns(name):
        scores = [ptmc_agents.evaluate(name, env=file, episodes=16) for _, file in courses]
        return np.array([each["return"] for each in scores])

    assert (returns("pupil") > returns("untaught") + 3).all()

    monkeypatch.setattr(zoo, "ROOT", in_tmp / "zoo")
    monkeypatch.setattr(add_to_zoo, "EPISODES", 2)
    with pytest.raises(InputError, match="holds no training"):
        add_to_zoo.add("pupil", in_tmp / "pupil", command="distil")
    assert add_to_zoo.add("pupil", in_tmp / "pupil", command="distil", steps=4000).steps == 4000
    assert ptmc_agents.evaluate("zoo:pupil", episodes=2) == ptmc_agents.evaluate("pupil", episodes=2)


def test_a_q_learner_is_refused_as_a_teacher(in_tmp):
    battles = battles_of("marine", in_tmp)
    quick("qmix", "values", env=battles, network="units")
    with pytest.raises(InputError, match="values cannot teach"):
        distil.distil([["values", battles]], in_tmp / "pupil", 100, width=32, unit_width=16, seed=0)
