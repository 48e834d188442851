"""Jobs that train in other libraries on our tasks, with our networks, batches and numbers of updates.

A tick is a whole short run, with no evaluation, logger or checkpoint.
"""

import contextlib
import io
import itertools
import tempfile
import warnings

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector

import ptmc_envs
from benchmarks.speed.worker import Tick

torch.set_num_threads(1)
warnings.simplefilter("ignore")


def benchmarl(algo: str, env: str, steps: int, settings: dict) -> Tick:
    """BenchMARL's MAPPO or QMIX.

    Args:
        algo: The algorithm.
        env: A registered id.
        steps: Of each run.
        settings: Ours, which it copies.
    """
    from benchmarl.algorithms import MappoConfig, QmixConfig
    from benchmarl.experiment import Callback, Experiment, ExperimentConfig
    from benchmarl.models import MlpConfig

    algorithm = {"mappo": MappoConfig, "qmix": QmixConfig}[algo].get_from_yaml()
    seeds = itertools.count()
    model = MlpConfig.get_from_yaml()
    config = ExperimentConfig.get_from_yaml()
    model.num_cells = [settings["width"]] * 2
    model.activation_class = torch.nn.ReLU
    config.max_n_frames = steps
    config.lr = settings["lr"]
    config.gamma = settings["gamma"]
    config.loggers = []
    config.evaluation = config.create_json = False
    frames = settings["num_envs"] * settings["rollout_steps"]
    if algo == "mappo":
        config.on_policy_n_envs_per_worker = settings["num_envs"]
        config.on_policy_collected_frames_per_batch = frames
        config.on_policy_n_minibatch_iters = settings["epochs"]
        config.on_policy_minibatch_size = frames // settings["minibatches"]
    else:
        algorithm.mixing_embed_dim = settings["mixer_width"]
        config.off_policy_n_envs_per_worker = settings["num_envs"]
        config.off_policy_collected_frames_per_batch = frames
        config.off_policy_n_optimizer_steps = settings["updates"]
        config.off_policy_train_batch_size = settings["batch_chunks"] * settings["rollout_steps"]
        config.off_policy_memory_size = settings["replay_steps"]

    class Episodes(Callback):
        ended = 0

        def on_batch_collected(self, batch) -> None:
            self.ended += int(batch["next", "done"].sum())

    def tick() -> tuple[int, int, np.ndarray]:
        task = ptmc_envs.benchmarl_task(env, render_mode=None)
        episodes = Episodes()
        with tempfile.TemporaryDirectory() as config.save_folder, contextlib.redirect_stderr(io.StringIO()):
            experiment = Experiment(task, algorithm, model, next(seeds), config)
            experiment.callbacks.append(episodes)  # afterwards, because set-up pickles them
            before = _weights(experiment.policy)
            experiment.run()
        return experiment.total_frames, episodes.ended, _weights(experiment.policy) - before

    return tick


def sb3(env: str, steps: int, settings: dict) -> Tick:
    """MaskablePPO with one policy for all agents, which is IPPO.

    Args:
        env: A registered id.
        steps: Of each run.
        settings: Ours, which it copies.
    """
    from sb3_contrib import MaskablePPO
    from stable_baselines3.common.logger import Logger
    from stable_baselines3.common.vec_env import VecMonitor

    def tick() -> tuple[int, int, np.ndarray]:
        envs = VecMonitor(ptmc_envs.sb3_vec_env(env, num_envs=settings["num_envs"]))
        agents = envs.num_envs // settings["num_envs"]
        model = MaskablePPO(
            "MlpPolicy",
            envs,
            n_steps=settings["rollout_steps"],
            n_epochs=settings["epochs"],
            batch_size=envs.num_envs * settings["rollout_steps"] // settings["minibatches"],
            policy_kwargs={"net_arch": [settings["width"]] * 2, "activation_fn": torch.nn.ReLU},
        )
        model.set_logger(Logger(None, []))
        before = _weights(model.policy)
        model.learn(steps * agents)
        return model.num_timesteps // agents, envs.episode_count, _weights(model.policy) - before

    return tick


def _weights(module: torch.nn.Module) -> np.ndarray:
    return parameters_to_vector(module.parameters()).detach().numpy()
