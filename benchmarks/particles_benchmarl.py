"""BenchMARL's side of `benchmarks.particles`. It trains on mpe2 through TorchRL, with no code of ours."""

import functools
import pkgutil
import tempfile
from collections.abc import Callable

import numpy as np
import torch
from benchmarl.algorithms import MappoConfig
from benchmarl.environments.pettingzoo.common import PettingZooClass
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import MlpConfig
from tensordict import TensorDict
from torchrl.envs import ExplorationType, PettingZooWrapper, set_exploration_type

MAX_CYCLES = 25  # mpe2's default


class Particles(PettingZooClass):
    """BenchMARL's own PettingZoo task, on mpe2: it looks for these environments in PettingZoo itself."""

    def get_env_fun(self, num_envs: int, continuous_actions: bool, seed: int, device: str) -> Callable:
        """Return what makes one environment. The arguments are BenchMARL's."""
        return functools.partial(_wrapped, self.config["env"], continuous_actions, seed)


def _wrapped(env: str, continuous: bool, seed: int) -> PettingZooWrapper:
    game = pkgutil.resolve_name(env)(continuous_actions=continuous)
    return PettingZooWrapper(game, categorical_actions=True, return_state=True, seed=seed)


def train_mappo(env: str, continuous: bool, steps: int, seed: int) -> Callable:
    """Train BenchMARL's MAPPO with its default settings and networks, and no evaluation or logger.

    Args:
        env: The function that makes the environment, as `module:name`.
        continuous: Whether to use continuous actions.
        steps: The budget, in joint environment steps.
        seed: The run's seed.

    Returns:
        A function from padded observations and masks to padded actions. Like our policies, it draws discrete
        actions and plays the mean of continuous ones. BenchMARL's own evaluation plays the likeliest discrete
        action, which after a short training scores below random play.
    """
    torch.set_num_threads(1)
    config = ExperimentConfig.get_from_yaml()
    config.max_n_frames = steps
    config.prefer_continuous_actions = continuous
    config.loggers = []
    config.evaluation = config.create_json = False
    name = "SIMPLE_SPREAD" if "spread" in env else "SIMPLE_SPEAKER_LISTENER"
    task = Particles(name, {"env": env, "max_cycles": MAX_CYCLES})
    with tempfile.TemporaryDirectory() as config.save_folder:
        experiment = Experiment(task, MappoConfig.get_from_yaml(), MlpConfig.get_from_yaml(), seed, config)
        experiment.run()
    agents = pkgutil.resolve_name(env)().possible_agents
    return functools.partial(_act, experiment, agents, continuous)


@torch.no_grad()
def _act(
    experiment: Experiment, agents: list[str], continuous: bool, obs: np.ndarray, mask: np.ndarray
) -> np.ndarray:
    rows_of = {group: list(map(agents.index, names)) for group, names in experiment.group_map.items()}
    step = TensorDict(batch_size=[len(obs)])
    for group, rows in rows_of.items():
        size = experiment.observation_spec[group, "observation"].shape[-1]
        own_obs = torch.from_numpy(obs[:, rows, :size])
        step[group] = TensorDict({"observation": own_obs}, batch_size=own_obs.shape[:2])
    with set_exploration_type(ExplorationType.DETERMINISTIC if continuous else ExplorationType.RANDOM):
        experiment.policy(step)

    actions = np.zeros(mask.shape, np.float32) if continuous else np.zeros(mask.shape[:2], np.int64)
    for group, rows in rows_of.items():
        chosen = step[group, "action"].numpy()
        if continuous:
            actions[:, rows, : chosen.shape[-1]] = chosen
        else:
            actions[:, rows] = chosen
    return actions
