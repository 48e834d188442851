"""RLlib: PPO with one masked policy for all agents and a critic that reads the global state."""

from local_ray import local_ray  # isort: split

from typing import Any

import numpy as np
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core import Columns
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.tune import register_env
from scoring import parser, report, score
from torch import nn
from typing_extensions import override

import ptmc_envs

BATCH = 1024


def mlp(inputs: int, outputs: int) -> nn.Module:
    """A network with two hidden layers.

    Args:
        inputs: The length of its input.
        outputs: The length of its output.
    """
    return nn.Sequential(
        nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, outputs)
    )


class MaskedActorCritic(TorchRLModule, ValueFunctionAPI):
    """An actor that reads an agent's observation and mask, and a critic that reads the state."""

    @override
    def setup(self) -> None:
        self.actor = mlp(self.observation_space["observations"].shape[0], int(self.action_space.n))
        self.critic = mlp(self.observation_space["state"].shape[0], 1)

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, torch.Tensor]:
        obs = batch[Columns.OBS]
        logits = self.actor(obs["observations"]).masked_fill(obs["action_mask"] == 0, -1e9)
        return {Columns.ACTION_DIST_INPUTS: logits}

    @override
    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> torch.Tensor:
        return self.critic(batch[Columns.OBS]["state"]).squeeze(-1)


args = parser(__doc__).parse_args()
register_env("ptmc", lambda config: ptmc_envs.rllib_env(**config))
config = (
    PPOConfig()
    .environment("ptmc", env_config={"env": args.env})
    .env_runners(num_env_runners=0, num_envs_per_env_runner=16)
    .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
    .rl_module(rl_module_spec=RLModuleSpec(MaskedActorCritic))
    .training(train_batch_size_per_learner=BATCH, minibatch_size=512, num_epochs=4, lr=2e-3, gamma=0.95)
    .training(lambda_=0.95, clip_param=0.2, vf_clip_param=1000, use_kl_loss=False, entropy_coeff=0.01)
    .debugging(seed=args.seed)
)
with local_ray():
    algorithm = config.build_algo()
    for _ in range(-(-args.steps // BATCH)):
        algorithm.train()
    module = algorithm.get_module("shared")
    algorithm.stop()


@torch.no_grad()
def play(obs: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The policy's actions, [B, N].

    Args:
        obs: The observations, [B, N, obs_dim].
        mask: True for each available action, [B, N, A].
    """
    batch = {Columns.OBS: {"observations": torch.as_tensor(obs), "action_mask": torch.as_tensor(mask)}}
    logits = module.forward_inference(batch)[Columns.ACTION_DIST_INPUTS]
    return torch.distributions.Categorical(logits=logits).sample().numpy()


report(args.env, score(args.env, play))
