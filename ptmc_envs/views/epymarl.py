"""Train an unmodified EPyMARL checkout on a ptmc environment, with true masks and the true state.

Other arguments go to EPyMARL's main.py, as in: --config=qmix with t_max=50000 env_args.episode_limit=100
"""

import argparse
import pkgutil
import runpy
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from typing_extensions import override

from ptmc_envs.assembly.sources import env_spec, is_scenario_file
from ptmc_envs.schema import InputError, unknown
from ptmc_envs.views.libraries import require_extra
from ptmc_envs.views.smac import SmacEnv


class EpymarlEnv(SmacEnv):
    """EPyMARL's form of the SMAC view: its keywords, and Gymnasium's results from `reset` and `step`.

    Args:
        map_name: An id or a scenario file.
        common_reward: Whether `step` gives the team's reward, or a list with each agent's.
        reward_scalarisation: Ignored, because the common reward is the team's own.
        **kwargs: The keywords of `SmacEnv`.
    """

    def __init__(
        self, map_name: str, common_reward: bool = True, reward_scalarisation: str = "sum", **kwargs: Any
    ) -> None:
        super().__init__(**env_spec(map_name).kwargs | kwargs)
        self._common_reward = common_reward

    @override
    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        obs, _ = super().reset(seed, options)
        return obs, {}

    @override
    def step(self, actions: Any) -> tuple[Any, ...]:
        reward, done, info = super().step(actions)
        if not self._common_reward:
            reward = list(self._info.get("tacit_reward", [reward] * self.n_agents))
        truncated = info["episode_limit"]
        return self.get_obs(), reward, done and not truncated, truncated, info


def launch(checkout: Path, env: str, algorithm: str, arguments: Sequence[str]) -> None:
    """Run an EPyMARL checkout's main.py in this process.

    Args:
        checkout: The folder that holds EPyMARL's `src`.
        env: An id or a scenario file.
        algorithm: The name of one of EPyMARL's algorithm configs.
        arguments: Further arguments for its main.py.
    """
    source = checkout.resolve() / "src"
    if not all((source / name).is_file() for name in ("main.py", "envs/gymma.py")):
        raise InputError(f"{checkout} is not an EPyMARL checkout: it lacks src/main.py or src/envs/gymma.py")
    algorithms = [path.stem for path in source.glob("config/algs/*.yaml")]
    if algorithm not in algorithms:
        raise unknown("EPyMARL config", algorithm, algorithms)
    require_extra("epymarl")
    import yaml
    from sacred.arg_parser import get_config_updates

    # EPyMARL names a folder after it, which a relative path could lead out of.
    name = str(Path(env).resolve()) if is_scenario_file(env) else env
    updates, _ = get_config_updates([word for word in arguments if word.startswith("env_args.")])
    env_args = {"map_name": name} | updates.get("env_args", {})
    EpymarlEnv(**env_args).close()  # an error in one of EPyMARL's worker processes would hang it

    # The schedule of tests and logs is the one that the checkout uses for SMAC.
    config = yaml.safe_load((source / "config/envs/sc2.yaml").read_text())
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "ptmc.yaml").write_text(yaml.dump(config | {"env": "ptmc", "env_args": env_args}))
        # EPyMARL imports SMAClite whether or not it is used. This empty module is found only without it.
        Path(folder, "smaclite.py").touch()
        sys.path[:] = [str(source), *sys.path, folder]
        # By name, so that a spawned worker can import the class when this file is the main module.
        env_class = pkgutil.resolve_name("ptmc_envs.views.epymarl:EpymarlEnv")
        pkgutil.resolve_name("envs:REGISTRY")["ptmc"] = env_class
        sys.argv[1:] = [f"--config={algorithm}", f"--env-config={Path(folder, 'ptmc')}", *arguments]
        runpy.run_path(str(source / "main.py"), run_name="__main__")


def main() -> None:
    """The command `ptmc-epymarl`."""
    parser = argparse.ArgumentParser("ptmc-epymarl", description=__doc__, allow_abbrev=False)
    parser.add_argument("checkout", type=Path, help="the folder that holds EPyMARL's src")
    parser.add_argument("--env", required=True, help="an id or a scenario file")
    parser.add_argument("--config", required=True, help="one of EPyMARL's algorithms, such as qmix")
    args, arguments = parser.parse_known_args()
    try:
        if any(word.startswith("--env-config") for word in arguments):
            raise InputError("--env takes the place of --env-config")
        launch(args.checkout, args.env, args.config, arguments)
    except (InputError, ModuleNotFoundError) as error:
        sys.exit(f"ptmc-epymarl: {error}")


if __name__ == "__main__":
    main()
