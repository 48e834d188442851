from math import log, tanh

import numpy as np
import pytest
import torch

import ptmc_agents
from ptmc_agents import store
from ptmc_agents.algorithms.ptmc.constraint import Constraint
from ptmc_agents.algorithms.ptmc.settings import PtmcPPOSettings, PtmcQSettings, PtmcSettings
from ptmc_agents.algorithms.ptmc.stopping import has_learned, tacit_metric
from ptmc_agents.policy import frozen_network, live_policy, start_from
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.component import GradientStep
from ptmc_envs import InputError
from ptmc_envs.views.vector import TeamVectorEnv
from tests.agents.helpers import ENV, collector, learner_of, quick, rows

pytestmark = pytest.mark.filterwarnings("ignore:pre-training reached its cap")


def test_the_metric_is_per_case_and_counts_zero_as_success():
    reward, case = np.array([1, 0, -1, -1, 1, -5]), np.array([0, 0, 0, 0, 2, -1])
    assert tacit_metric(reward, case, 3) == [0.5, None, 1.0]


@pytest.mark.parametrize(
    ("metric", "reward", "uniform", "stops"),
    [
        ([0.8, 0.9], 0.1, -0.1, True),
        ([0.8, None], 0.1, -0.1, True),
        ([0.8, 0.89], 0.1, -0.1, False),
        ([1.0, 1.0], 0.0, -0.1, False),  # standing still
        ([1.0, 1.0], 0.1, 0.2, False),
    ],
)
def test_when_pretraining_stops(metric, reward, uniform, stops):
    assert has_learned(metric, (0.75, 0.9), reward, uniform) is stops


def other_policy(algo, **network):
    """A policy whose weights are not those of `learner_of`."""
    learner, _ = learner_of(algo, **network)
    learner.actor = learner.make_actor(learner.shape, learner.settings)
    return live_policy(algo, learner)


def constrained(algo, settings, **network):
    tacit = frozen_network(other_policy(algo, **network))

    def components(learner):
        return [Constraint(tacit, learner.task, settings)]

    source = collector(algo, num_envs=1, rollout_steps=8, components=components, **network)
    return source, tacit, source.learner.components[0]


def test_hand_over_copies_the_actor_and_its_target_only():
    (learner, _), tacit = learner_of("qmix"), other_policy("iql")
    mixer = [p.clone() for p in learner.mixer.parameters()]
    assert not torch.equal(learner.actor.head.weight, tacit._net.head.weight)
    start_from(learner, tacit)
    for net in (learner.actor, learner.target_actor):
        torch.testing.assert_close(net.state_dict(), tacit._net.state_dict())
    torch.testing.assert_close(list(learner.mixer.parameters()), mixer)


def test_a_partial_warm_start_blends_the_weights():
    (learner, _), tacit = learner_of("mappo"), other_policy("ippo")
    expected = 0.6 * tacit._net.from_obs.weight + 0.4 * learner.actor.from_obs.weight
    start_from(learner, tacit, 0.6)
    torch.testing.assert_close(learner.actor.from_obs.weight, expected)


def test_the_tacit_model_reads_masked_inputs_with_a_memory_of_its_own():
    source, tacit, _ = constrained("mappo", PtmcSettings(), network="gru")
    rollout, _ = source.collect(100)
    assert rollout.obs[..., 98:196].any()
    rollout.obs[..., 98:196] = 0
    torch.testing.assert_close(rollout.columns["constraint_scores"][:-1], tacit(rollout.inputs).scores[:-1])
    assert rollout.available[..., 5].any() and not rollout.columns["constraint_support"][..., 5].any()


KL = 0.75 * log(1.5) + 0.25 * log(0.5)


@pytest.mark.parametrize(("unit", "scale"), [("terms", 10), ("mean", 0.1)])
def test_the_weight_is_a_share_of_the_chosen_main_loss(unit, scale):
    """The constraint's loss is 0.13. The surrogate's terms have size 0.8, and their mean is -0.01."""
    source, _, constraint = constrained("mappo", PtmcPPOSettings(gate="always", alpha_tac=2, alpha_unit=unit))
    batch = source.collect(100)[0].map(lambda rows: rows[:1])
    batch.columns["constraint_support"] = (torch.arange(6) < 2).expand(1, 1, 5, 6)
    batch.columns["constraint_scores"] = torch.tensor([log(3), 0, 9, 9, 9, 9]).expand(1, 1, 5, 6)
    step = GradientStep(batch, torch.zeros(1, 1, 5, 6), torch.zeros(1, 1, 1), *torch.tensor([0.8, -0.01]))
    assert constraint.loss(step, Averages()).item() == pytest.approx(2 * scale * KL, rel=1e-4)


@pytest.mark.parametrize(
    ("gate", "reward", "opened"), [("advantage", 1, 1), ("reward", 1, 0), ("reward", -1, 2), ("always", 1, 4)]
)
def test_the_constraint_on_paper(gate, reward, opened):
    """The tacit model plays (3/4, 1/4) and the student (1/2, 1/2), so rho is 2/3 or 2. Of five agents,
    0 has a negative advantage, 1 a positive one, 2 took an opponent action, 3 agrees and 4 is dead."""
    source, _, constraint = constrained("mappo", PtmcSettings(gate=gate, alpha_tac=0.01))
    batch = source.collect(100)[0].map(lambda rows: rows[:1])
    batch.columns["constraint_support"] = torch.tensor([True, True, False, False, False, False]).expand(
        1, 1, 5, 6
    )
    batch.columns["constraint_scores"] = torch.tensor([log(3), 0, 9, 9, 9, 9]).expand(1, 1, 5, 6)
    batch.actions, batch.alive = torch.tensor([[[0, 1, 5, 0, 0]]]), torch.tensor([[[1, 1, 1, 1, 0]]]).bool()
    batch.reward = torch.tensor([[[float(reward)]]])
    scores = torch.zeros(1, 1, 5, 6)
    scores[0, 0, 3, 0] = log(3)
    averages = Averages()
    advantage = torch.tensor([[[-1.0, 1, -1, -1, -1]]])
    term = constraint.loss(GradientStep(batch, scores, advantage, torch.tensor(4.0)), averages)
    loss = KL * min(opened, 3) / 4  # 0.033, 0.065 or 0.098: the nearest power of ten to 4 / loss is 100 or 10
    assert term.item() == pytest.approx(0.01 * (10 if opened == 4 else 100) * loss, rel=1e-4)
    assert averages.means()["tacit/gate_rate"] == opened / 4


@pytest.mark.parametrize(("given", "pulls"), [({}, True), ({"constraint_scale": "differentiated"}, False)])
def test_the_constraint_pulls_two_q_values_into_the_tacit_models_order(given, pulls):
    """Two standardised values are always 1 and -1, so a gradient through their deviation is zero.

    With the deviation held constant, it is (student - tacit model) / deviation for each action.
    """
    source, _, constraint = constrained("qmix", PtmcQSettings(gate="always", alpha_tac=1, **given))
    batch = source.collect(100)[0].map(lambda rows: rows[:1])
    batch.columns["constraint_support"] = torch.tensor([True, True] + [False] * 4).expand(1, 1, 5, 6)
    batch.columns["constraint_scores"] = torch.tensor([3.0, 1, 0, 0, 0, 0]).expand(1, 1, 5, 6)
    q = torch.tensor([0.0, 4, 0, 0, 0, 0], requires_grad=True)
    step = GradientStep(batch, q.expand(1, 1, 5, 6), torch.zeros(1, 1, 1), torch.tensor(1.5))
    constraint.loss(step, Averages()).backward()
    assert q.grad[:2].tolist() == pytest.approx([-tanh(1) / 2 * pulls, tanh(1) / 2 * pulls], abs=1e-5)


@pytest.mark.parametrize(
    ("given", "epsilon"), [({}, 0.3), ({"handover_epsilon": 1}, 0.99), ({"warm_start": 0}, 0.99)]
)
def test_epsilon_stays_low_after_a_warm_start(given, epsilon, tmp_path):
    run = quick("ptmc-qmix", tmp_path, steps=800, epsilon_steps=50_000, **given)
    assert rows(run)[-1]["train/epsilon"] == pytest.approx(epsilon, abs=0.005)


@pytest.mark.parametrize("algo", ["ptmc-mappo", "ptmc-qmix"])
def test_every_step_that_decides_when_to_stop_is_counted(algo, tmp_path, monkeypatch):
    played, step = [], TeamVectorEnv.step

    def counting_step(envs, actions):
        played.append(envs.num_envs)
        return step(envs, actions)

    monkeypatch.setattr(TeamVectorEnv, "step", counting_step)
    model = store.load(ptmc_agents.pretrain(algo, ENV, out=tmp_path / "model", steps=3200), "tacit model")
    # An episode of 25 steps is followed by one that only resets.
    assert model["steps"] <= sum(played) <= model["steps"] * 26 / 25 + 32
    assert model["metrics"]["tacit/reward"] > model["metrics"]["tacit/uniform_reward"]


@pytest.mark.parametrize("algo", ["ptmc-mappo-plus", "ptmc-qmix-plus"])
@pytest.mark.parametrize("fit_steps", [0, 256])
def test_pretrain_makes_the_model_that_train_makes(algo, fit_steps, tmp_path):
    shared = {"pretrain_fit_steps": fit_steps, "fast_matmul": False}
    inline = quick(algo, tmp_path / "inline", steps=3000, pretrain_share=0.8, evals=1, **shared)
    seen = []
    alone = ptmc_agents.pretrain(algo, ENV, out=tmp_path / "model", steps=2400, on_row=seen.append, **shared)
    expected = [row for row in rows(inline)[1:] if row["phase"] == "pretrain"]  # after that of step 0
    assert [{key: row[key] for key in row if key != "wall_s"} for row in seen] == expected
    checks = sum("tacit/reward" in row for row in seen)
    assert (checks, len(seen)) == (0, 1) if fit_steps else 0 < checks < len(seen)
    weights = [
        store.load(path, "tacit model")["policy"]["weights"] for path in (alone, inline / "tacit.safetensors")
    ]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def training_rows(run, offset=0):
    kept = [row for row in rows(run) if row["phase"] == "train" and any(k.startswith("train/") for k in row)]
    return [
        {k: v - offset if k == "steps" else v for k, v in row.items() if "eval/" not in k} for row in kept
    ]


@pytest.mark.parametrize("base", ["mappo", "qmix"])
def test_without_warm_start_and_constraint_it_is_its_base(base, tmp_path):
    ablated = quick(f"ptmc-{base}", tmp_path / "ablated", steps=4000, num_envs=12, warm_start=0, alpha_tac=0)
    spent = max(row["steps"] for row in rows(ablated) if row["phase"] == "pretrain")
    expected = training_rows(quick(base, tmp_path / "base", steps=4000 - spent, num_envs=12))
    assert len(expected) >= 3 and training_rows(ablated, spent) == expected


@pytest.mark.parametrize("algo", ["ptmc-mappo", "ptmc-qmix"])
def test_each_part_changes_the_run(algo, tmp_path):
    arms = [{}, {"alpha_tac": 0}, {"warm_start": 0}, {"gate": "always"}, {"gate": "reward"}]
    whole, unconstrained, cold, always, by_reward = (
        rows(quick(algo, tmp_path / str(i), steps=4000, **arm))[-1] for i, arm in enumerate(arms)
    )
    assert len({row["train/grad_norm"] for row in (whole, unconstrained, cold, always)}) == 4
    assert 0 < whole["tacit/gate_rate"] < always["tacit/gate_rate"] == 1
    assert by_reward["tacit/gate_rate"] == 0  # this task never pays a negative reward
    assert by_reward["train/grad_norm"] == unconstrained["train/grad_norm"]


def test_the_cap_ends_pretraining_with_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="cap of 500 steps"):
        quick("ptmc-mappo", tmp_path, steps=2000)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("tacit") / "model.safetensors"
    return ptmc_agents.pretrain("ptmc-qmix", "ptmc/PredatorPrey-10v5-v0", out=path, steps=60_000)


def test_one_model_meets_its_thresholds_and_serves_other_tasks(model, tmp_path):
    saved = store.load(model, "tacit model")
    assert saved["learned"]
    assert all(
        saved["metrics"][f"tacit/metric_{c}"] >= t for c, t in zip("abc", (0.75, 0.9, 0.85), strict=True)
    )
    for i, env in enumerate((ENV, "ptmc/PredatorPrey-10v7s3h-20x20-v0")):
        log = rows(quick("ptmc-qmix-plus", tmp_path / str(i), env, steps=saved["steps"] + 500, tacit=model))
        assert {row["phase"] for row in log} == {"lesson", "train"}
        assert (log[0]["steps"], log[-1]["steps"]) == (0, saved["steps"] + 500)
        assert log[1]["steps"] > saved["steps"]


def test_a_reused_model_gives_the_run_that_made_it(tmp_path):
    inline = quick("ptmc-mappo", tmp_path / "inline", steps=4000, fast_matmul=True)
    alone = ptmc_agents.pretrain("mappo", ENV, out=tmp_path / "model", steps=1000)
    reused = quick("ptmc-mappo", tmp_path / "reused", steps=4000, tacit=alone, fast_matmul=True)
    assert rows(reused)[1:] == [row for row in rows(inline) if row["phase"] == "train"]


@pytest.mark.parametrize(
    ("algo", "settings", "message"),
    [
        ("ptmc-qmix", {"env_args": {"sight": 2}}, "layout has 198 features and the task's 102"),
        ("ptmc-qmix", {"network": "gru"}, "its 'network' is 'units'"),
        ("ptmc-mappo", {}, "trained by iql, not ippo"),
        ("ptmc-qmix", {"prior": "tests.envs.test_input:Eastward"}, "its prior is predator_prey"),
        ("ptmc-qmix", {"steps": 100}, "leave none of 100"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_by_name(model, tmp_path, algo, settings, message):
    with pytest.raises(InputError, match=rf"model\.safetensors: .*{message}"):
        quick(algo, tmp_path / "run", tacit=model, **{"steps": 100_000} | settings)
    assert not (tmp_path / "run").exists()
