"""The seams of `ptmc_agents.extend`: a method, a phase, a component and a network of one's own."""

import ast
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch

import ptmc_agents
from ptmc_agents import extend, store
from ptmc_agents.registry import ALGORITHMS, algorithm
from ptmc_envs import InputError
from tests.agents.helpers import ENV, collector, play, quick, resumed_often, rows, stopped
from tests.marks import sampled

pytestmark = pytest.mark.filterwarnings("ignore:pre-training reached its cap")
EXAMPLES = Path(__file__).parents[2] / "examples"
HERE = "tests.agents.test_methods"


@pytest.fixture(autouse=True)
def _examples(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES / "own_method")
    monkeypatch.syspath_prepend(EXAMPLES / "own_algorithm")


def test_the_rival_imports_nothing_of_ours_but_extend():
    tree = ast.parse((EXAMPLES / "own_method" / "jump_start.py").read_text())
    imports = [ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert [line for line in imports if "ptmc" in line] == ["from ptmc_agents import extend"]


@pytest.mark.parametrize(
    "algo", sampled(["jump_start:JumpStartMappo", "jump_start:JumpStartQmix"], ["jump_start:JumpStartQmix"])
)
def test_the_rival_pretrains_fades_and_resumes_exactly(algo, tmp_path):
    settings = {"steps": 2400, "num_envs": 8, "rollout_steps": 16, "network": "gru", "width": 8}
    settings |= {"fade_steps": 1200} | ({"batch_chunks": 8} if "Qmix" in algo else {})
    whole = rows(quick(algo, tmp_path / "whole", **settings))
    assert rows(resumed_often(stopped(algo, tmp_path / "parts", after=1, **settings))) == whole
    assert whole[0]["phase"] == "pretrain"
    taught = [row["jump_start/taught"] for row in whole if "jump_start/taught" in row]
    assert taught[0] == pytest.approx(10 / 16, abs=0.1) and taught[-1] < 0.3
    assert "jump_start/taught" not in whole[-1]


def test_the_rival_takes_ptmcs_tacit_model(tmp_path):
    model = ptmc_agents.pretrain("ptmc-mappo", ENV, out=tmp_path / "model", steps=300, width=8)
    run = quick("jump_start:JumpStartMappo", tmp_path / "run", steps=500, tacit=model)
    assert {row["phase"] for row in rows(run)} == {"train"}
    assert json.loads((run / "config.json").read_text())["settings"]["width"] == 8


class StandStill(extend.Component):
    def act(self, decision):
        decision.overrule(np.arange(5) < 2, np.zeros((1, 5), int))


def test_ppo_does_not_learn_from_actions_that_it_did_not_choose():
    def gradient(advantage_of_the_overruled):
        source = collector("mappo", num_envs=1, rollout_steps=4, components=lambda _: [StandStill()])
        batch, _ = source.collect(100)
        assert batch.overruled[0, 0].tolist() == [True, True, False, False, False]
        assert not batch.actions[..., :2].any() and batch.actions[..., 2:].any()
        known = source.learner._targets(batch, extend.Averages())
        known["advantage"][..., :2] = advantage_of_the_overruled
        source.learner.loss(batch, extend.Averages(), **known).backward()
        return source.learner.actor.head.weight.grad

    assert gradient(0).any() and torch.equal(gradient(0), gradient(100))


@dataclass(frozen=True)
class WarmUpSettings(extend.Settings):
    warm_up: int = extend.field(600, "steps of IPPO before MAPPO")


class WarmUp(extend.Method):
    settings_type = WarmUpSettings

    def earlier_phases(self):
        return {"alone": self.make_phase}

    def make_phase(self):
        config = self.config
        learner = extend.Ippo(config.task, config.learner_settings, config.stream("alone"), config.device)
        envs = config.make_envs(learner.settings.num_envs)
        return extend.Phase("ippo", learner, envs, self.settings.warm_up, config.stream("alone envs"))

    def components(self, learner):
        extend.start_from(learner, self.policy_after("alone"))
        return []


class WarmedUp(extend.Mappo):
    methods = (WarmUp,)


def test_a_phase_of_ones_own_is_counted_kept_and_resumed(tmp_path):
    settings = {"steps": 1500, "num_envs": 4, "width": 8}
    run = quick(WarmedUp, tmp_path / "whole", **settings)
    assert max(row["steps"] for row in rows(run) if row["phase"] == "alone") == 600
    assert (rows(run)[-1]["phase"], rows(run)[-1]["steps"]) == ("train", 1500)
    assert store.load(run / "phase-alone.safetensors", "actor")["algo"] == "ippo"
    assert rows(resumed_often(stopped(WarmedUp, tmp_path / "parts", after=1, **settings))) == rows(run)
    with pytest.raises(InputError, match="'alone' may take 600 steps, which leaves none of 600"):
        quick(WarmedUp, tmp_path / "short", steps=600)


def test_extend_offers_every_learner_and_its_settings():
    offered = [getattr(extend, name) for name in extend.__all__]
    for name in ALGORITHMS:
        assert algorithm(name) in offered and algorithm(name).settings_type in offered


def test_a_built_in_class_is_stored_under_its_short_name(tmp_path):
    assert json.loads((quick(extend.Qmix, tmp_path, steps=20) / "config.json").read_text())["algo"] == "qmix"


@pytest.mark.parametrize("algo", sampled(["mappo", "qmix"], ["mappo"]))
def test_a_network_of_ones_own_remembers(algo, tmp_path):
    patient = {"entropy": 0.1} if algo == "mappo" else {"epsilon_end": 0.5, "steps": 8000}
    assert play(algo, "memory", tmp_path, network="weighted:Fading", **patient)[-1]["eval/return"] > 0.95


@pytest.mark.parametrize(
    "algo", sampled(["ptmc-mappo", "cds", "maven", "gomarl", "air"], ["ptmc-mappo", "cds"])
)
def test_a_network_of_ones_own_serves_any_base_and_resumes(algo, tmp_path):
    settings = {"network": "weighted:Fading", "steps": 700, "width": 8, "num_envs": 8, "rollout_steps": 16}
    settings |= {} if algo == "ptmc-mappo" else {"batch_chunks": 8}
    run = ptmc_agents.resume(stopped(algo, tmp_path / "parts", **settings))
    assert rows(run) == rows(quick(algo, tmp_path / "whole", **settings))
    assert "Fading" in str(ptmc_agents.load(run)._net)


class OneScore(extend.Network):
    def forward(self, inputs):
        return extend.Outputs(inputs.obs[..., :1], inputs.obs[..., :64], inputs.obs[..., :0])


class BonusForEach(extend.Qmix):
    def bonus(self, choice, log):
        return torch.ones_like(choice.utilities)


class UnreducedLoss(extend.Qmix):
    def side_loss(self, choice, log):
        return choice.utilities.square()


class FlatMixer(extend.Qmix):
    def make_mixer(self):
        return Squeezed()


class Squeezed(torch.nn.Module):
    def forward(self, choice):
        return choice.utilities.sum(-1)


@pytest.mark.parametrize(
    ("algo", "settings", "message"),
    [
        ("qmix", {"network": f"{HERE}:OneScore"}, r"as actor, must give scores of shape \[2, 3, 5, 6\]"),
        ("qmix", {"network": "torch.nn:Linear"}, "not a subclass of Network"),
        ("mat", {"network": "weighted:Fading"}, "mat is a network of its own"),
        (BonusForEach, {}, r"BonusForEach.bonus must return shape \[21, 32, 1\], not shape \[21, 32, 5\]"),
        (UnreducedLoss, {}, "UnreducedLoss.side_loss must return one number"),
        (FlatMixer, {}, r"the mixer Squeezed must return shape \[21, 32, 1\]"),
    ],
)
def test_a_result_of_the_wrong_shape_is_an_error(algo, settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        quick(algo, tmp_path, steps=700, **settings)
