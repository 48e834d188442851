"""A user's own algorithm, network and callback: the example, and the rest of docs/your-algorithm.md."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

import ptmc_agents
from ptmc_agents.extend import OnPolicyLearner, ReplayLearner
from ptmc_envs import InputError
from tests.agents.helpers import play, quick, rows, stopped

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "own_algorithm"
HERE = "tests.agents.test_plugins"


class Paid(ReplayLearner):
    def make_mixer(self):
        return None

    def build(self):
        super().build()
        self.extra = nn.Parameter(torch.zeros(1))

    def bonus(self, choice, log):
        return torch.full_like(choice.state[..., :1], 3)

    def side_loss(self, choice, log):
        log.add("mine/extra", self.extra)
        return (self.extra - 0.2).square().sum()


class Noisy(OnPolicyLearner):
    total = 0.0

    def loss(self, batch, log, **known):
        self.total += self.rng.random()
        log.add("mine/total", self.total)
        return super().loss(batch, log, **known)

    def save_state(self):
        return super().save_state() | {"total": self.total}

    def load_state(self, state):
        super().load_state(state)
        self.total = state["total"]


def words(row, policy):
    return {"mood": "fine"}


def test_the_example_installs_on_its_own_and_the_pages_commands_run(tmp_path):
    install, *lines = re.search(r"```sh\n(.*?)```", (ROOT / "docs/your-algorithm.md").read_text(), re.S)[
        1
    ].splitlines()
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}

    def run(*words, cwd=tmp_path):
        command = [sys.executable, "-m", *map(str, words)]
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(*install.split(), "--no-deps", "--no-build-isolation", "--target", tmp_path / "site", cwd=ROOT)
    for line in lines:
        small = "--steps 1300 --evals 1 --eval-episodes 2" if " train " in line else "--episodes 2"
        assert "return" in run("ptmc_agents", *line.split()[1:], *small.split())
    assert json.loads((tmp_path / "runs/weighted/config.json").read_text())["settings"]["temperature"] == 2
    assert 1 <= rows(tmp_path / "runs/mappo")[-1]["user/variety"] <= 6


@pytest.mark.parametrize("algo", ["weighted:Weighted", Noisy])
def test_it_resumes_exactly_with_its_own_network(algo, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    settings = {"encoder": "weighted:Normalised", "num_envs": 8, "steps": 2000}
    resumed = ptmc_agents.resume(stopped(algo, tmp_path / "parts", after=2, **settings))
    assert rows(resumed) == rows(quick(algo, tmp_path / "whole", **settings))
    assert isinstance(ptmc_agents.load(resumed)._net.from_obs[1], nn.LayerNorm)


def test_a_bonus_is_paid_and_a_side_loss_minimised(tmp_path):
    last = play(f"{HERE}:Paid", "constant", tmp_path, gamma=0.5)[-1]
    assert (last["train/value"], last["mine/extra"]) == pytest.approx(((1 + 3) / 0.5, 0.2), rel=0.03)


@pytest.mark.parametrize(
    ("algo", "settings", "message"),
    [
        ("nowhere:Mine", {}, "cannot import algorithm 'nowhere:Mine'"),
        ("json:dumps", {}, "not a subclass of Learner"),
        ("ptmc_agents.extend:ReplayLearner", {}, "must define make_mixer"),
        ("mappo", {"encoder": "torch.nn:Identity"}, r"must map \[..., 198\] to \[..., 64\]"),
        ("mappo", {"callback": words}, "must return a dict of numbers"),
        ("mappo", {"callback": lambda row, policy: None}, "at the top of a module"),
    ],
)
def test_a_wrong_plugin_is_named(algo, settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        quick(algo, tmp_path, steps=100, **settings)
