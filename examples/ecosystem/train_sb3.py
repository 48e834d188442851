"""Stable-Baselines3: one policy shared by all agents, or with --joint one policy for the whole team."""

import numpy as np
from sb3_contrib import MaskablePPO
from scoring import parser, report, score
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env

import ptmc_envs

TEAMS = 16
ON_POLICY = {"n_steps": 64, "n_epochs": 4, "learning_rate": 2e-3, "ent_coef": 0.01, "gamma": 0.95}
REPLAY = {"learning_rate": 1e-3, "batch_size": 128, "train_freq": 1, "gamma": 0.95, "buffer_size": 200_000}

arguments = parser(__doc__)
arguments.add_argument("--algo", choices=["maskable-ppo", "ppo", "dqn"], default="maskable-ppo")
arguments.add_argument("--joint", action="store_true")
args = arguments.parse_args()

if args.joint and args.algo == "dqn":
    arguments.error("DQN cannot choose a joint action; leave out --joint")
if args.joint:
    env = make_vec_env(lambda: ptmc_envs.make(args.env), TEAMS)
else:
    env = ptmc_envs.sb3_vec_env(args.env, num_envs=TEAMS)

if args.algo == "dqn":
    model = DQN("MlpPolicy", env, seed=args.seed, exploration_fraction=0.4, **REPLAY)
else:
    algorithm = PPO if args.algo == "ppo" else MaskablePPO
    model = algorithm("MlpPolicy", env, seed=args.seed, batch_size=env.num_envs * 16, **ON_POLICY)
model.learn(args.steps * env.num_envs // TEAMS)  # Stable-Baselines3 counts a step for every slot


def play(obs: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The policy's actions, [B, N].

    Args:
        obs: The observations, [B, N, obs_dim].
        mask: True for each available action, [B, N, A].
    """
    rows = obs.reshape(-1, *env.observation_space.shape)
    masks = {"action_masks": mask.reshape(len(rows), -1)} if args.algo == "maskable-ppo" else {}
    return model.predict(rows, **masks)[0].reshape(obs.shape[:2])


report(args.env, score(args.env, play))
