"""`--no-sharing`: each agent has networks of its own."""

import pytest
import torch
from torch import nn

import ptmc_agents
from ptmc_agents.extend import Network, Outputs
from ptmc_agents.registry import ALGORITHMS
from ptmc_envs import InputError
from tests.agents.helpers import ENV, collector, is_replay, play, quick, rows, stopped
from tests.marks import sampled

pytestmark = pytest.mark.filterwarnings("ignore:pre-training reached its cap")
ABLE = [algo for algo in ALGORITHMS if algo not in ("mat", "cds")]
WHOLE_TEAM = f"{__name__}:WholeTeam"


class WholeTeam(Network):
    """A user's network that works only on all N rows, and whose critic reads the other agents' too."""

    def __init__(self, shape, settings, role):
        super().__init__(shape, settings, role)
        self.body = nn.Linear(shape.obs_dim + shape.n_agents, settings.width)
        self.head = nn.Linear(settings.width, role.outputs)

    def forward(self, inputs):
        ids = torch.eye(self.shape.n_agents).expand(*inputs.first.shape, -1, -1)
        features = self.body(torch.cat([inputs.obs, ids], -1)).tanh()
        if self.role.kind == "critic":
            features = features + features.mean(-2, keepdim=True)
        return Outputs(self.head(features), features, features[..., :0])


def reached_by(module, outputs):
    """The weights that some outputs depend on, as one mask over all of a module's."""
    gradients = torch.autograd.grad(
        outputs.sum(), list(module.parameters()), retain_graph=True, materialize_grads=True
    )
    return torch.cat([gradient.flatten() != 0 for gradient in gradients])


@pytest.mark.parametrize(
    ("algo", "network"),
    [("mappo", "mlp"), ("ippo", "gru"), ("mappo", WHOLE_TEAM), ("gomarl", "mlp"), ("maven", "gru")],
)
@pytest.mark.parametrize("sharing", [True, False])
def test_two_agents_have_a_weight_in_common_only_with_sharing(algo, network, sharing):
    source = collector(algo, network=network, sharing=sharing, width=8, num_envs=2, rollout_steps=8)
    learner = source.learner
    rollout, _ = source.collect(100)
    outputs = {learner.actor: learner.actor(rollout.inputs).scores}
    if not is_replay(algo):
        outputs[learner.critic], _ = learner.predict(rollout, learner.critic_memory)
    for module, by_agent in outputs.items():
        first, second = (reached_by(module, by_agent[:, :, agent]) for agent in (0, 1))
        assert first.any() and second.any()
        assert (first & second).any() == sharing


@pytest.mark.parametrize("network", ["gru", WHOLE_TEAM])
@pytest.mark.parametrize("sharing", [True, False])
def test_an_agent_alone_gets_the_scores_that_it_got_in_the_team(network, sharing):
    settings = {"network": network, "agent_id": True, "last_action": True, "sharing": sharing}
    source = collector("happo", width=8, num_envs=2, rollout_steps=8, **settings)
    source.collect(100)
    own = source.collect(100)[0].of_agent(3)
    torch.testing.assert_close(source.learner.actor.act_as(3, own.inputs).scores[:-1], own.scores[:-1])


@pytest.mark.parametrize("algo", sampled(["ippo", "mappo", "coma", "vdn", "qmix"], ["mappo"]))
def test_agents_that_see_the_same_take_roles_only_without_sharing(algo, tmp_path):
    assert play(algo, "differ", tmp_path / "apart", steps=1500, sharing=False)[-1]["eval/return"] > 0.95
    assert play(algo, "differ", tmp_path / "shared", steps=1500)[-1]["eval/return"] < 0.65


@pytest.mark.parametrize("algo", sampled(ABLE, ["ptmc-qmix"]))
def test_a_run_resumes_exactly_and_plays_only_its_own_team(algo, tmp_path):
    settings = {"sharing": False, "steps": 300, "width": 8, "num_envs": 4, "rollout_steps": 8}
    if is_replay(algo):
        settings |= {"batch_chunks": 4, "updates": 1, "target_interval": 3}
    whole = quick(algo, tmp_path / "whole", **settings)
    resumed = ptmc_agents.resume(stopped(algo, tmp_path / "parts", after=5, **settings))
    assert rows(resumed) == rows(whole) and rows(whole)[-1]["train/grad_norm"] > 0
    assert ptmc_agents.evaluate(resumed, episodes=2) == ptmc_agents.evaluate(whole, episodes=2)
    with pytest.raises(InputError, match="weights for 5 agents and the task has 4"):
        ptmc_agents.evaluate(whole, env_args={"predators": 4})


@pytest.mark.parametrize(("algo", "reason"), [("mat", "one transformer"), ("cds", "identity")])
def test_a_method_that_needs_sharing_says_why(algo, reason, tmp_path):
    with pytest.raises(InputError, match=f"needs 'sharing'.*{reason}"):
        quick(algo, tmp_path, ENV, sharing=False)
