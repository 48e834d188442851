"""TorchRL: MAPPO, with a masked policy and a critic that reads the global state."""

import numpy as np
import torch
from scoring import parser, report, score
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.collectors import Collector
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss, ValueEstimators

import ptmc_envs

TEAMS = 32
BATCH = 1024
MINIBATCH = 256
EPOCHS = 4

args = parser(__doc__).parse_args()
torch.manual_seed(args.seed)
env = ptmc_envs.torchrl_env(args.env, num_envs=TEAMS, seed=args.seed)
task = env.task

policy = ProbabilisticActor(
    TensorDictModule(
        MLP(task.obs.size, task.n_actions, num_cells=[64, 64]),
        in_keys=[("agents", "observation")],
        out_keys=[("agents", "logits")],
    ),
    in_keys={"logits": ("agents", "logits"), "mask": ("agents", "action_mask")},
    out_keys=[env.action_key],
    distribution_class=MaskedCategorical,
    return_log_prob=True,
)
values = nn.Sequential(MLP(task.state.size, task.n_agents, num_cells=[64, 64]), nn.Unflatten(-1, (-1, 1)))
critic = TensorDictModule(values, in_keys=["state"], out_keys=[("agents", "value")])

loss = ClipPPOLoss(policy, critic, entropy_coeff=0.01)
flags = {flag: ("agents", flag) for flag in ("done", "terminated")}
loss.set_keys(reward=env.reward_key, action=env.action_key, value=("agents", "value"), **flags)
loss.make_value_estimator(ValueEstimators.GAE, gamma=0.95, lmbda=0.95, average_gae=True)
optimiser = torch.optim.Adam(loss.parameters(), 2e-3)

for batch in Collector(env, policy, frames_per_batch=BATCH, total_frames=-(-args.steps // BATCH) * BATCH):
    for flag, key in flags.items():  # the team's flags, in the shape of the agents' rewards
        batch["next", key] = batch["next", flag].unsqueeze(-2).expand_as(batch["next", env.reward_key])
    with torch.no_grad():
        loss.value_estimator(
            batch, params=loss.critic_network_params, target_params=loss.target_critic_network_params
        )
    steps = batch.reshape(-1)
    for _ in range(EPOCHS):
        for rows in torch.randperm(BATCH).split(MINIBATCH):
            terms = loss(steps[rows])
            optimiser.zero_grad()
            (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
            optimiser.step()


@torch.no_grad()
def play(obs: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The policy's actions, [B, N].

    Args:
        obs: The observations, [B, N, obs_dim].
        mask: True for each available action, [B, N, A].
    """
    logits = policy.module[0].module(torch.as_tensor(obs))
    return MaskedCategorical(logits, mask=torch.as_tensor(mask)).sample().numpy()


report(args.env, score(args.env, play))
