"""The BenchMARL task: the TorchRL view, and which of its entries are observation, mask and state."""

from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarl.environments.common import TaskClass
from tensordict import TensorDictBase
from torchrl.data import Composite
from torchrl.envs import EnvBase
from typing_extensions import override

from ptmc_envs.views.torchrl import TeamTorchEnv


class TeamTask(TaskClass):
    """One of our environments as a BenchMARL task.

    Args:
        name: The name that BenchMARL logs.
        config: The keywords of the TorchRL view.
    """

    def __init__(self, name: str, config: dict[str, Any]) -> None:
        super().__init__(name, {"render_mode": "rgb_array"} | config)
        TeamTorchEnv(**self.config).close()  # refuses bad keywords before an experiment makes its folder

    @staticmethod
    @override
    def env_name() -> str:
        return "ptmc"

    @override
    def get_env_fun(
        self, num_envs: int, continuous_actions: bool, seed: int | None, device: Any
    ) -> Callable[[], EnvBase]:
        return partial(TeamTorchEnv, num_envs, seed, device, **self.config)

    @override
    def supports_continuous_actions(self) -> bool:
        return False

    @override
    def supports_discrete_actions(self) -> bool:
        return True

    @override
    def has_render(self, env: EnvBase) -> bool:
        return env.render_mode == "rgb_array"

    @override
    def max_steps(self, env: EnvBase) -> int:
        return env.episode_limit

    @override
    def group_map(self, env: EnvBase) -> dict[str, list[str]]:
        return env.group_map

    @override
    def observation_spec(self, env: EnvBase) -> Composite:
        return _observed(env, ("agents", "observation"))

    @override
    def action_mask_spec(self, env: EnvBase) -> Composite:
        return _observed(env, ("agents", "action_mask"))

    @override
    def state_spec(self, env: EnvBase) -> Composite:
        return _observed(env, "state")

    @override
    def info_spec(self, env: EnvBase) -> Composite:
        return _observed(env, "info")

    @override
    def action_spec(self, env: EnvBase) -> Composite:
        return env.full_action_spec_unbatched

    @staticmethod
    @override
    def log_info(batch: TensorDictBase) -> dict[str, float]:
        won = batch["next", "info", "battle_won"][batch["next", "done"]]
        return {"collection/info/win_rate": won.float().mean().item()} if len(won) else {}


def _observed(env: EnvBase, key: str | tuple[str, str]) -> Composite:
    spec = env.full_observation_spec_unbatched.clone()
    if isinstance(key, str):
        return Composite({key: spec[key]}, device=spec.device)
    group, name = key
    of_group = Composite({name: spec[key]}, shape=spec[group].shape)
    return Composite({group: of_group}, device=spec.device)
