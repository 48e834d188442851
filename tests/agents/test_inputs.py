"""Observations as outside tasks give them, and evaluation in proportion to the budget."""

import json

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from pettingzoo import ParallelEnv
from torch.testing import assert_close

import ptmc_agents
from ptmc_agents.evaluation import play_episodes
from ptmc_agents.nets.convolution import ConvolutionEncoder
from ptmc_agents.nets.scaling import BoundsScale, RunningScale
from ptmc_agents.nets.shape import Shape
from ptmc_agents.runs.config import RunConfig
from ptmc_envs import InputError
from ptmc_envs.structure import Arrangement, Feature, Structure
from tests.agents.helpers import ENV, quick, resumed_often, rows, stopped
from tests.marks import sampled

SPACES = {
    "uint8 picture": Box(0, 255, (4, 4, 3), np.uint8),
    "channels first": Box(0, 255, (3, 4, 4), np.uint8),
    "far from zero": Box(1000, 1010, (2,)),
    "tiny": Box(0, 1e-4, (2,)),
    "unbounded": Box(-np.inf, np.inf, (2,)),
}


class Lamp(ParallelEnv):
    """Each agent is paid 1 for saying which half of its observation is bright. Guessing earns half."""

    metadata, possible_agents, played = {}, ["a", "b"], 0

    def __init__(self, kind="uint8 picture", length=4):
        self.space, self.length = SPACES[kind], length
        self.low, self.high = (3000, 9000) if kind == "unbounded" else (self.space.low, self.space.high)

    def observation_space(self, agent):
        return Dict(view=self.space)

    def action_space(self, agent):
        return Discrete(2)

    def each(self, value):
        return dict.fromkeys(self.possible_agents, value)

    def look(self):
        self.lit, shares = self.rng.integers(2), self.rng.uniform(0.3, 0.5, self.space.shape)
        shares.reshape(2, -1)[self.lit] += 0.4
        return self.each({"view": (self.low + shares * (self.high - self.low)).astype(self.space.dtype)})

    def reset(self, seed=None, options=None):
        if seed is not None or not hasattr(self, "rng"):
            self.rng = np.random.default_rng(seed)
        self.t, self.agents = 0, list(self.possible_agents)
        return self.look(), self.each({})

    def step(self, actions):
        Lamp.played += 1
        self.t += 1
        paid = {agent: float(action == self.lit) for agent, action in actions.items()}
        over = self.t == self.length
        self.agents = [] if over else self.agents
        return self.look(), paid, self.each(over), self.each(False), self.each({})


def test_bounds_on_paper():
    scale = BoundsScale(6)
    scale.declare(np.array([0, -8, 10, -np.inf, 0, -3e38]), np.array([255, 2, 20, 5, 0, 3e38]))
    assert_close(scale(torch.tensor([51.0, -4, 12, -70, 0, 9])), torch.tensor([0.2, -0.5, 0.2, -70, 0, 9]))
    assert not scale(torch.zeros(6)).any()  # an absent agent


def test_running_statistics_are_those_of_all_the_rows_that_count():
    rows_seen = torch.from_numpy(np.random.default_rng(0).normal(50, 7, (3, 40, 2))).float()
    counted, scale = torch.arange(40) % 4 > 0, RunningScale(2)
    for shift, part in enumerate(rows_seen):
        scale.observe(part.add_(10 * shift), counted)
    kept = rows_seen[:, counted].flatten(0, 1).numpy()
    assert scale(torch.tensor([60.0, 1e6])).tolist() == pytest.approx(
        [(60 - kept[:, 0].mean()) / kept[:, 0].std(), 10], abs=1e-3
    )


@pytest.mark.parametrize(
    ("algo", "kind", "settings"),
    [
        ("mappo", "uint8 picture", {}),
        ("qmix", "channels first", {}),
        ("mappo", "far from zero", {}),
        pytest.param("qmix", "tiny", {}, marks=pytest.mark.full),
        ("mappo", "unbounded", {"input_scale": "running"}),
        pytest.param("qmix", "unbounded", {"input_scale": "running"}, marks=pytest.mark.full),
    ],
)
def test_any_range_of_observations_is_learned_and_the_loaded_policy_scales_it_too(
    algo, kind, settings, tmp_path
):
    settings = settings | {"num_envs": 8, "rollout_steps": 8, "width": 16, "lr": 5e-3, "evals": 1}
    settings |= {"epsilon_steps": 500, "batch_chunks": 8, "gamma": 0.0} if algo == "qmix" else {}
    run = quick(algo, tmp_path, Lamp, steps=1500, env_args={"kind": kind}, **settings)
    assert ptmc_agents.evaluate(run, episodes=20)["return"] > 3.7
    assert ("Conv2d" in str(ptmc_agents.load(run)._net)) == (len(SPACES[kind].shape) == 3)


@pytest.mark.filterwarnings("ignore:pre-training reached its cap")
@pytest.mark.parametrize("algo", sampled(["ptmc-mappo", "ptmc-qmix-plus"], ["ptmc-qmix-plus"]))
def test_running_statistics_and_convolutions_resume_exactly(algo, tmp_path):
    settings = {"input_scale": "running", "convolve": True, "steps": 500, "num_envs": 4, "width": 4}
    settings |= {"rollout_steps": 16} | ({"batch_chunks": 4, "updates": 1} if "qmix" in algo else {})
    whole = quick(algo, tmp_path / "whole", **settings)
    assert rows(resumed_often(stopped(algo, tmp_path / "parts", after=2, **settings))) == rows(whole)


@pytest.mark.parametrize(("height", "width"), [(3, 3), (5, 20), (84, 84), (210, 160)])
def test_a_picture_is_read_the_same_in_either_channel_order(height, width):
    picture, plain = torch.rand(2, 3, height, width), torch.rand(2, 1)
    outputs = []
    for last, cells in ((False, picture), (True, picture.movedim(1, -1))):
        grid = Feature(
            "it", 1, 3 * height * width, "grid", shape=(height, width), channels=3, channels_last=last
        )
        shape = Shape([["all", 1 + grid.size]], ["go"], 1, Structure(obs=Arrangement(features=(grid,))))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            encoder = ConvolutionEncoder(shape, 8)
        outputs.append(encoder(torch.cat([plain, cells.flatten(1)], 1)))
    assert_close(*outputs)
    assert encoder.output.in_features <= 32 * 8 * 8 + 1


def test_a_users_encoder_still_gets_the_observations_as_they_are():
    settings = RunConfig.create("mappo", Lamp, 100, 0, {}, {"encoder": torch.nn.Linear}).settings
    assert (settings["input_scale"], settings["convolve"]) == ("none", False)
    with pytest.raises(InputError, match="'convolve' needs a picture or a grid"):
        quick("mappo", "unwritten", Lamp, env_args={"kind": "tiny"}, convolve=True)


def evaluation_steps(out, length, **settings):
    Lamp.played = 0
    keywords = {"kind": "tiny", "length": length}
    ptmc_agents.train("ippo", Lamp, out=out, steps=1000, env_args=keywords, width=4, num_envs=20, **settings)
    return Lamp.played - 1000


def test_default_evaluation_takes_at_most_the_budget(tmp_path):
    assert evaluation_steps(tmp_path / "capped", length=20) == 21 * 2 * 20
    assert {row["eval/episodes"] for row in rows(tmp_path / "capped") if "eval/return" in row} == {2}
    assert evaluation_steps(tmp_path / "short", length=1, evals=2) == 3 * 32
    assert evaluation_steps(tmp_path / "asked", length=100, evals=2, eval_episodes=7) == 3 * 7 * 100
    assert json.loads((tmp_path / "asked/config.json").read_text())["settings"]["eval_share"] == 0


def test_episodes_too_long_for_the_budget_get_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="takes about 60 steps, more than the 48 .* lower 'evals'"):
        assert evaluation_steps(tmp_path, length=60) == 21 * 60


def test_a_win_flag_that_stays_up_counts_once(tmp_path):
    run = quick("ippo", tmp_path, steps=20)
    config = RunConfig.create("ippo", ENV, 20, 0, {"episode_limit": 8}, {})

    def make_envs(count):
        envs = config.make_envs(count)
        step = envs.step

        def step_and_cheer(actions):
            *rest, info = step(actions)
            return *rest, info | {"battle_won": np.arange(count) == 0}

        envs.step = step_and_cheer
        return envs

    assert play_episodes(ptmc_agents.load(run), make_envs, 4, 0).scores()["win_rate"] == 0.25
