"""BenchMARL: its MAPPO or QMIX, with masks and the global state."""

import tempfile

import numpy as np
import torch
from benchmarl.algorithms import MappoConfig, QmixConfig
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import MlpConfig
from scoring import parser, report, score
from tensordict import TensorDict
from torchrl.envs import ExplorationType, set_exploration_type

import ptmc_envs

arguments = parser(__doc__)
arguments.add_argument("--algo", choices=["mappo", "qmix"], default="mappo")
args = arguments.parse_args()

algorithm = (MappoConfig if args.algo == "mappo" else QmixConfig).get_from_yaml()
model = MlpConfig.get_from_yaml()
model.num_cells = [64, 64]
config = ExperimentConfig.get_from_yaml()
config.max_n_frames = args.steps
config.lr = 2e-3
config.gamma = 0.95
config.on_policy_n_envs_per_worker = config.off_policy_n_envs_per_worker = 32
config.on_policy_collected_frames_per_batch = config.off_policy_collected_frames_per_batch = 1024
config.on_policy_n_minibatch_iters = 4
config.on_policy_minibatch_size = 256
config.off_policy_n_optimizer_steps = 32
config.off_policy_memory_size = 50_000
config.polyak_tau = 0.02
config.loggers = []
config.evaluation = False
config.create_json = False

with tempfile.TemporaryDirectory() as config.save_folder:
    experiment = Experiment(ptmc_envs.benchmarl_task(args.env), algorithm, model, args.seed, config)
    experiment.run()


@torch.no_grad()
@set_exploration_type(ExplorationType.RANDOM if args.algo == "mappo" else ExplorationType.DETERMINISTIC)
def play(obs: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The policy's actions, [B, N].

    Args:
        obs: The observations, [B, N, obs_dim].
        mask: True for each available action, [B, N, A].
    """
    agents = TensorDict({"observation": obs, "action_mask": mask}, obs.shape[:2])
    return experiment.policy(TensorDict({"agents": agents}, len(obs)))["agents", "action"].numpy()


report(args.env, score(args.env, play))
