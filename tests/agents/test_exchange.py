"""`ptmc import` and `ptmc export`, against an agent written out as PyMARL defines it."""

import os

import numpy as np
import pytest
import torch
from torch import nn

import ptmc_agents
import ptmc_envs
from ptmc_agents.cli.main import main
from ptmc_envs import InputError
from tests.agents.helpers import ENV, quick

BATTLE = "ptmc/SMACSim-3m-v1"  # 30 features, 9 actions, 3 agents


class TheirAgent(nn.Module):
    def __init__(self, inputs=42, actions=9, width=12, recurrent=True):
        super().__init__()
        torch.manual_seed(0)
        self.fc1 = nn.Linear(inputs, width)
        self.rnn = nn.GRUCell(width, width) if recurrent else nn.Linear(width, width)
        self.fc2 = nn.Linear(width, actions)
        for layer in (self.fc1, self.fc2):
            nn.init.normal_(layer.weight)

    def forward(self, inputs, hidden):
        x = self.fc1(inputs).relu()
        hidden = self.rnn(x, hidden) if isinstance(self.rnn, nn.GRUCell) else self.rnn(x).relu()
        return self.fc2(hidden), hidden


@pytest.fixture(autouse=True)
def _own_generator(in_tmp):
    with torch.random.fork_rng(devices=[]):
        yield


def assert_same_play(agent, policy, last_action, agent_id):
    env = ptmc_envs.make(BATTLE)
    obs, info = env.reset(seed=0)
    hidden, previous, taken = torch.zeros(3, agent.fc1.out_features), torch.zeros(3, 9), set()
    for _ in range(12):
        inputs = [torch.from_numpy(obs)] + [previous] * last_action + [torch.eye(3)] * agent_id
        q, hidden = agent(torch.cat(inputs, 1), hidden)
        theirs = np.where(info["action_mask"], q.detach(), -np.inf).argmax(1)
        assert policy.act(obs, info["action_mask"]).tolist() == theirs.tolist()
        previous, taken = torch.eye(9)[theirs], taken | set(theirs)
        obs, *_, info = env.step(theirs)
    return taken


@pytest.mark.parametrize(
    ("last_action", "agent_id", "recurrent"), [(1, 1, True), (1, 0, True), (0, 1, False), (0, 0, True)]
)
def test_an_imported_agent_plays_as_it_did(last_action, agent_id, recurrent):
    agent = TheirAgent(30 + 9 * last_action + 3 * agent_id, recurrent=recurrent)
    torch.save(agent.state_dict(), "agent.th")
    assert main(f"import . --env {BATTLE} --out run".split()) == 0
    assert len(assert_same_play(agent, ptmc_agents.load("run"), last_action, agent_id)) > 1


def test_eval_watch_and_init_accept_an_imported_agent(capsys):
    torch.save(TheirAgent().state_dict(), "agent.th")
    assert main(f"import agent.th --env {BATTLE} --out run".split()) == 0
    assert main(["watch", "run", "--env-arg", "episode_limit=2"]) == 0
    further = quick("vdn", "further", BATTLE, steps=20, init="run", lr=0.0, env_args={})
    assert ptmc_agents.evaluate(further, episodes=4) == ptmc_agents.evaluate("run", episodes=4)
    assert "warning" not in capsys.readouterr().err
    with pytest.raises(InputError, match=r"was imported.*--init"):
        ptmc_agents.resume("run")


def test_an_exported_actor_loads_in_their_agent(capsys):
    run = quick("qmix", "run", BATTLE, steps=300, network="gru", width=12, num_envs=4, batch_chunks=4, lr=0.1)
    assert main(["export", "run", "--out", "out/agent.th"]) == 0
    assert "rnn_hidden_dim=12" in capsys.readouterr().out
    agent = TheirAgent()
    agent.load_state_dict(torch.load("out/agent.th", weights_only=True))
    assert agent.fc1.weight[:, 30:39].any()
    assert_same_play(agent, ptmc_agents.load(run), last_action=1, agent_id=1)


class RunsCode:
    def __reduce__(self):
        return os.mkdir, ("it_ran",)


@pytest.mark.parametrize(
    ("content", "env", "message"),
    [
        (
            lambda: TheirAgent(50).state_dict(),
            BATTLE,
            "it reads 50 inputs, and the task gives 30 or 33 or 39 or 42",
        ),
        (lambda: TheirAgent(actions=14).state_dict(), BATTLE, "it has 14 actions and the task has 9"),
        (
            lambda: TheirAgent(204, 6).state_dict(),
            f"{ENV} --env-arg predators=6",
            "--agent-id or --last-action",
        ),
        (lambda: TheirAgent().state_dict() | {"layer_norm.bias": torch.ones(1)}, BATTLE, "layer_norm"),
        (lambda: TheirAgent().state_dict() | {"fc2.bias": torch.ones(4)}, BATTLE, "do not fit each other"),
        (lambda: TheirAgent().state_dict() | {"fc2.bias": torch.ones(9) / 0}, BATTLE, "NaN or infinite"),
        (lambda: {"state": {}, "param_groups": []}, BATTLE, "not a network's weights"),
        (lambda: {"fc1.weight": RunsCode()}, BATTLE, "could run code"),
        (lambda: TheirAgent().state_dict(), f"{BATTLE} --algo cds", "import it as qmix or mappo"),
    ],
)
def test_a_misfit_is_named_and_nothing_is_written(content, env, message, capsys):
    torch.save(content(), "agent.th")
    assert main(f"import agent.th --env {env} --out run".split()) == 2
    assert message in capsys.readouterr().err
    assert os.listdir() == ["agent.th"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("algo", "settings", "message"),
    [("cds", {}, "cds adds layers"), ("qmix", {"input_scale": "running"}, "--input-scale none")],
)
def test_an_actor_that_their_agent_cannot_hold_is_refused(algo, settings, message, capsys):
    quick(algo, "run", steps=20, network="gru", width=4, **settings)
    assert main(["export", "run", "--out", "agent.th"]) == 2
    assert message in capsys.readouterr().err
