"""The plus methods' use of a tacit model."""

from math import exp, log

import numpy as np
import pytest
import torch

import ptmc_agents
import ptmc_envs
from ptmc_agents.algorithms.ptmc.advice import advice, advice_by_sight
from ptmc_agents.algorithms.ptmc.model import TacitModel, reward_per_score
from ptmc_agents.algorithms.ptmc.settings import PtmcQSettings, PtmcSettings
from ptmc_agents.algorithms.ptmc.sight import Sight
from ptmc_agents.algorithms.ptmc.tutor import Tutor
from ptmc_agents.algorithms.ptmc.views import MirrorOpponents
from ptmc_agents.nets.interface import Inputs
from ptmc_agents.policy import frozen_network
from ptmc_agents.runs.config import RunConfig, task_of
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.component import GradientStep
from ptmc_envs import InputError
from tests.agents.helpers import ENV, collector, quick, resumed_often, rows, stopped
from tests.agents.test_ptmc import other_policy
from tests.marks import sampled

pytestmark = pytest.mark.filterwarnings("ignore:pre-training reached its cap")


def tutored(algo, settings):
    tacit = frozen_network(other_policy(algo))
    return collector(algo, num_envs=1, rollout_steps=8, components=lambda it: [Tutor(tacit, it, settings)])


def observation(task, **blocks):
    obs = torch.zeros(task.obs.size)
    for name, values in blocks.items():
        obs[task.obs[name]] = torch.as_tensor(values, dtype=torch.float32)
    return obs


def plane(*cells):
    return [cell in cells for cell in range(49)]


def test_the_mirror_shows_prey_in_place_of_allies_only_to_who_sees_prey():
    task = task_of(ENV, {})
    rest = {"walls": plane(0), "position": [0.5, 1]}
    alone = observation(task, allies=plane(3), **rest)
    hunting = observation(task, allies=plane(3), stags=plane(7, 8), hares=plane(30), **rest)
    shown = MirrorOpponents(task)(torch.stack([alone, hunting]))
    torch.testing.assert_close(shown, torch.stack([alone, observation(task, allies=plane(7, 8, 30), **rest)]))


def test_the_mirror_shows_the_enemies_in_sight_as_one_ally_at_their_centre():
    task = task_of("ptmc/SMACSim-3m-v1", {})
    rest = {"ally_1_offset": [0.1, 0.1], "own_health": [1]}
    obs = observation(task, enemy_0_offset=[0.2, -0.4], enemy_2_offset=[0.6, 0.2], ally_0_health=[1], **rest)
    torch.testing.assert_close(
        MirrorOpponents(task)(obs), observation(task, ally_0_offset=[0.4, -0.1], **rest)
    )


@pytest.mark.parametrize(("engage", "catch"), [(0, 1 / 3), (log(6), 3 / 4)])
def test_the_advice_on_paper(engage, catch):
    logits = advice(np.float32([[5, 1, 9]]), np.array([[True, True, False]]), engage)  # standardised: 1, -1
    odds, better = np.exp(logits[0]) / np.exp(logits[0]).sum(), 1 / (1 + exp(-2))
    assert odds == pytest.approx([(1 - catch) * better, (1 - catch) * (1 - better), catch], rel=1e-5)


WEIGHTS = PtmcSettings(gather=2, approach=5, engage=4, retreat=10)


def advised(task, obs, acts=(), tacit_reward=0.0):
    can = np.isin(np.arange(task.n_actions), acts)
    return advice_by_sight(np.full(task.n_actions, tacit_reward), Sight(task).read(obs.numpy()), can, WEIGHTS)


def test_the_advice_on_a_grid():
    """The actions are right, down, left, up, stay and catch. Cell 24 is the agent's, and a row has 7."""
    task = task_of(ENV, {})
    blind = observation(task, allies=plane(25))
    assert advised(task, blind, tacit_reward=0.25) == pytest.approx([0.5] * 6)
    hare_is_nearer = observation(task, stags=plane(27), hares=plane(10))
    assert advised(task, hare_is_nearer, tacit_reward=0.25) == pytest.approx([0, -5, 0, 5, 0, 0])
    among_three = observation(task, stags=plane(23, 0, 48))
    assert advised(task, among_three, acts=[5]) == pytest.approx([0, 0, 0, 0, 0, 4])


def test_the_advice_in_a_battle():
    """The actions are no-op, stop, north, south, east, west and three attacks."""
    task = task_of("ptmc/SMACSim-3m-v1", {})
    two = dict(enemy_0_offset=[-0.6, 0], enemy_0_health=[1], enemy_2_offset=[0.3, 0.4], enemy_2_health=[0.5])
    alone = observation(task, **two)
    two_against_two = observation(task, ally_1_health=[1], **two)
    three_against_two = observation(task, ally_0_health=[1], ally_1_health=[1], **two)
    assert advised(task, alone) == pytest.approx([0, 0, 4, -4, 3, -3, 0, 0, 0])
    assert advised(task, three_against_two, acts=[6, 8]) == pytest.approx([0, 0, 0, 0, 0, 0, 0, 0, 4])
    assert advised(task, three_against_two, acts=[6]) == pytest.approx([0, 0, 0, 0, 0, 0, 4, 0, 0])
    for pressed in (alone, two_against_two):
        assert advised(task, pressed, acts=[6, 8]) == pytest.approx([0, 0, -8, 8, -6, 6, 0, 0, 2])


@pytest.mark.parametrize("algo", ["ptmc-mappo", "ptmc-qmix-plus"])
def test_a_fitted_model_expects_what_the_prior_pays(algo, tmp_path):
    """By Eq. 27-35, one of two predators that stand two cells apart is paid 0.5 for closing in."""
    pair = {"predators": 2}
    path = ptmc_agents.pretrain(algo, ENV, out=tmp_path / "model", env_args=pair, pretrain_fit_steps=4096)
    model = TacitModel.load(path)
    assert model.steps <= 4096
    env = ptmc_envs.make(ENV, variant="Tacit", **pair)
    obs, _ = env.reset(seed=0, options={"predators": [[1, 2], [3, 2]]})
    step = Inputs(torch.from_numpy(obs)[None, None], *torch.zeros(2, 1, 1, 1).bool(), torch.zeros(1, 2, 0))
    expected = reward_per_score(model.policy) * frozen_network(model.policy)(step).scores[0, 0]
    right_left_stay = expected[:, [0, 2, 4]].numpy()
    assert right_left_stay == pytest.approx(np.array([[0.5, -0.5, 0], [-0.5, 0.5, 0]]), abs=0.15)


@pytest.mark.parametrize("algo", sampled(["ptmc-mappo-plus", "ptmc-qmix-plus"], ["ptmc-mappo-plus"]))
def test_the_lesson_is_charged_and_hands_over_a_team_that_hunts(algo, tmp_path):
    env = "ptmc/PredatorPrey-10v5-v0"
    log = []

    def stop_in_training(row):
        log.append(row)
        if row["phase"] == "train" and "eval/return" in row:
            raise StopIteration

    with pytest.raises(StopIteration):
        ptmc_agents.train(algo, env, steps=42_000, out=tmp_path, on_row=stop_in_training, eval_episodes=8)
    ends = {row["phase"]: row["steps"] for row in log}
    assert 900 < ends["pretrain"] <= 1024 and ends["lesson"] == ends["pretrain"] + 1024
    assert log[-1]["steps"] == 2100 and log[-1]["eval/return"] > 20  # random play returns 0.4


def test_a_run_that_stops_before_its_lesson_resumes_exactly(tmp_path):
    small = {"steps": 700, "network": "gru", "width": 8, "num_envs": 4, "rollout_steps": 16}
    whole = quick("ptmc-mappo-plus", tmp_path / "whole", **small)
    broken = stopped("ptmc-mappo-plus", tmp_path / "broken", after=2, **small)
    assert rows(resumed_often(broken)) == rows(whole)


@pytest.mark.parametrize(
    ("given", "implied"),
    [
        ({"mirror": True}, "approach"),
        ({"warm_start": 0.5}, "lesson_steps"),
        ({"pretrain_lr": 0.1}, "pretrain_fit_steps"),
    ],
)
def test_an_older_flag_turns_off_what_replaced_it(given, implied):
    assert RunConfig.create("ptmc-qmix-plus", ENV, 1000, 0, {}, {}).settings[implied] > 0
    assert RunConfig.create("ptmc-qmix-plus", ENV, 1000, 0, {}, given).settings[implied] == 0


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"mirror": True, "approach": 1}, "choose one"),
        ({"warm_start": 1, "lesson_steps": 9}, "'warm_start' to be 0"),
    ],
)
def test_parts_that_exclude_each_other_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        RunConfig.create("ptmc-mappo-plus", ENV, 1000, 0, {}, given)


@pytest.mark.parametrize(
    ("algo", "kind", "score"), [("mappo", PtmcSettings, log(3)), ("qmix", PtmcQSettings, 0.1 * log(3))]
)
def test_imitation_on_paper(algo, kind, score):
    """The tutor plays (3/4, 1/4). Agent 0 plays (1/4, 3/4) and 1 agrees; 2 and 3 see no prey; 4 is dead."""
    source = tutored(algo, kind(alpha_tac=0, imitation=2, tutor_steps=100))
    batch = source.collect(100)[0].map(lambda rows: rows[:1])
    batch.available = torch.tensor([True, False, False, False, False, True]).expand(1, 1, 5, 6)
    batch.columns["advice"] = torch.tensor([log(3), 9, 9, 9, 9, 0]).expand(1, 1, 5, 6)
    batch.alive = torch.tensor([[[1, 1, 1, 1, 0]]]).bool()
    batch.obs[..., 98:196] = 0
    batch.obs[0, 0, [0, 1, 4], 100] = 1
    scores = torch.zeros(1, 1, 5, 6)
    scores[0, 0, 0, 5] = scores[0, 0, 1, 0] = score
    terms = []
    for source.learner.steps in (0, 75, 100, 200):
        step = GradientStep(batch, scores, torch.zeros(1, 1, 1), torch.ones(()))
        terms.append(float(source.learner.components[0].loss(step, Averages())))
    mean = (0.75 * log(3) - 0.25 * log(3)) / 2
    assert terms == pytest.approx([2 * mean, 0.5 * mean, 0, 0], rel=1e-4)


def test_the_tutor_guides_until_its_steps_are_over():
    settings = PtmcQSettings(alpha_tac=0, guided=True, engage=20, tutor_steps=80)
    source = tutored("qmix", settings)

    def catch_rate():
        rollouts = [source.collect(100)[0] for _ in range(9)]
        return torch.cat([r.actions[r.acting & r.available[..., 5]] == 5 for r in rollouts]).float().mean()

    assert catch_rate() > 0.98
    source.learner.steps = 80
    assert catch_rate() < 0.5


@pytest.mark.parametrize("algo", sampled(["ptmc-mappo-plus", "ptmc-qmix-plus"], ["ptmc-mappo-plus"]))
def test_each_ingredient_changes_the_run(algo, tmp_path):
    arms = [{}, {"imitation": 0}, {"tutor_steps": 1000}, {"mirror": True}, {"engage": 0}, {"approach": 1}]
    arms += [{"gather": 0}, {"lesson_steps": 0}]
    small = {"steps": 2000, "num_envs": 8, "width": 16}
    ends = [rows(quick(algo, tmp_path / str(i), **small, **arm))[-1] for i, arm in enumerate(arms)]
    assert len({row["train/grad_norm"] for row in ends}) == len(arms)
    assert ["tacit/imitation" in row for row in ends] == [True, False, False, True, True, True, True, True]


def test_pretraining_is_tested_at_its_interval_and_at_its_cap(tmp_path):
    run = quick("ptmc-mappo-plus", tmp_path, steps=3000, pretrain_share=0.5, pretrain_checks=9, evals=1)
    log = [row for row in rows(run) if row["phase"] == "pretrain"]
    assert [row["steps"] for row in log[:3]] == [0, 256, 512]
    first_past = min(row["steps"] for row in log if row["steps"] >= 1000)
    assert [row["steps"] for row in log if "tacit/reward" in row] == [first_past, 1500]


def test_imitation_beside_the_constraint_is_refused(tmp_path):
    with pytest.raises(InputError, match="'imitation' replaces the constraint"):
        quick("ptmc-mappo", tmp_path, imitation=1)
