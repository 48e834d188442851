"""The Python calls. The `ptmc` command is a thin layer over them."""

import copy
import dataclasses
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from pettingzoo import ParallelEnv

import ptmc_envs
from ptmc_agents import store
from ptmc_agents.algorithms.ptmc.model import TacitModel
from ptmc_agents.algorithms.ptmc.pretraining import pretrain_alone, pretraining_settings
from ptmc_agents.algorithms.ptmc.settings import is_pretraining_setting
from ptmc_agents.evaluation import Player, Scores, play_episodes
from ptmc_agents.policy import NETWORK_SETTINGS, Policy, fitted, mismatch, settings_of
from ptmc_agents.registry import algorithm, algorithm_name
from ptmc_agents.runs import zoo
from ptmc_agents.runs.config import RunConfig, task_of
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.runs.launch import begin_run, continue_run
from ptmc_agents.runs.process import torch_options
from ptmc_agents.runs.run import OnRow
from ptmc_agents.runs.teams import MixedTeam
from ptmc_envs import InputError, schema

__all__ = ["Policy", "evaluate", "load", "pretrain", "resume", "train"]

PathLike = str | os.PathLike[str]
Env: TypeAlias = PathLike | Callable[..., ParallelEnv] | ParallelEnv
Member: TypeAlias = PathLike | Player
STEPS = 500_000
PRETRAIN_CAP = 1_000_000
EPISODES = 100
MAX_EPISODES = 10**7


def train(
    algo: str | type,
    env: Env,
    *,
    out: PathLike,
    steps: int = STEPS,
    seed: int = 0,
    env_args: Mapping[str, Any] | None = None,
    prior: str | type[ptmc_envs.Prior] | None = None,
    preset: str | Sequence[str] | None = None,
    tacit: PathLike | None = None,
    init: PathLike | None = None,
    on_row: OnRow | None = None,
    **settings: Any,
) -> Path:
    """Train an algorithm in a new run folder.

    Args:
        algo: An algorithm's name, or your own learner as a class or `module:name`.
        env: An id, a scenario file, or an outside environment: `module:function`, a function or an object.
        out: The run folder, which must be new or empty.
        steps: The whole budget in joint environment steps, pre-training included.
        seed: Decides every random draw.
        env_args: Keywords for the environment.
        prior: A `ptmc_envs.Prior`, or its `module:name`, in place of the task's own.
        preset: A paper's settings by name. Of several, the later wins where they disagree.
        tacit: A tacit model, a run whose actor is to teach, or `zoo:NAME`, in place of pre-training. The run
            takes its network settings.
        init: A run, or `zoo:NAME`, whose actor to start from. The run takes its network settings.
        on_row: Called with each row of metrics.
        **settings: Any setting that `ptmc train --algo ALGO --help` lists, with underscores for dashes.

    Returns:
        The run folder.
    """
    env_args = _with_prior(env, env_args, prior)
    create = functools.partial(RunConfig.create, algo, env, steps, seed, env_args, settings, preset)
    config = create()
    has_tacit_model = pretraining_settings(config) is not None
    if tacit is not None and not has_tacit_model:
        raise InputError(f"{config.algo} does not use a tacit model; add --ptmc or choose a ptmc-* algorithm")
    if init is not None and has_tacit_model:
        raise InputError("PTMC starts from its tacit model, so it cannot start from --init; use its base")
    if tacit is not None:
        tacit = zoo.find_teacher(tacit) if zoo.is_name(tacit) else tacit
        model = TacitModel.load(Path(tacit).expanduser())
        config = create(suggested=_network_settings(model.policy), starts_trained=model.is_trained_actor)
    if init is not None:
        config = create(suggested=_network_settings(load(init)), starts_trained=True)
    folder = RunFolder(out)
    begin_run(dataclasses.replace(config, tacit=_absolute(tacit), init=_absolute(init)), folder, on_row)
    return folder.path


def resume(
    run: PathLike,
    *,
    steps: int | None = None,
    env: Env | None = None,
    on_row: OnRow | None = None,
    **settings: Any,
) -> Path:
    """Continue a run from its checkpoint, as if it had never stopped. A finished run is left as it is.

    Args:
        run: The run folder.
        steps: A larger budget, in all, to which a stopped or a finished run is extended.
        env: The environment, only if the run began with an object or a function that has no name.
        on_row: Called with each row of metrics.
        **settings: Another `device`, `threads`, `checkpoint_seconds` or `logger`. Those that decide the
            results stay.

    Returns:
        The run folder.
    """
    folder = RunFolder(run)
    continue_run(folder, on_row, env, settings, steps)
    return folder.path


def pretrain(
    algo: str | type,
    env: Env,
    *,
    out: PathLike,
    steps: int = PRETRAIN_CAP,
    seed: int = 0,
    env_args: Mapping[str, Any] | None = None,
    prior: str | type[ptmc_envs.Prior] | None = None,
    preset: str | Sequence[str] | None = None,
    on_row: OnRow | None = None,
    **settings: Any,
) -> Path:
    """Train on its own the tacit model that `train` would make with the same seed.

    Args:
        algo: The algorithm that will use the model.
        env: As for `train`.
        out: The model's file, which must be new.
        steps: The steps after which it is cut off, with a warning, if it has not met the prior's thresholds.
        seed: Decides every random draw.
        env_args: Keywords for the environment.
        prior: A `ptmc_envs.Prior`, or its `module:name`, in place of the task's own.
        preset: A paper's settings by name. Of several, the later wins where they disagree.
        on_row: Called with each row of metrics.
        **settings: The settings of the network and of pre-training, which `ptmc pretrain --help` lists.

    Returns:
        The model's file.
    """
    switch = {} if algorithm(algorithm_name(algo)).methods else {"ptmc": True}
    config = RunConfig.create(
        algo, env, steps, seed, _with_prior(env, env_args, prior), settings | switch, preset
    )
    for name in settings:
        if not is_pretraining_setting(name):
            raise InputError(f"setting '{name}' has no effect on pre-training")
    path = Path(out).expanduser()
    if path.exists():
        raise InputError(f"{path} already exists; choose another --out")
    store.require_writable(path)
    pretrain_alone(config, config.steps, on_row).save(path)
    return path


def load(
    run: PathLike,
    checkpoint: int | str = "last",
    *,
    env: Env | None = None,
    env_args: Mapping[str, Any] | None = None,
) -> Policy:
    """Return the policy of one of a run's evaluations.

    Args:
        run: The run folder, or `zoo:NAME`.
        checkpoint: "last", "best", or the step of an evaluation. The best has the highest win rate in combat
            and football, and elsewhere the highest return.
        env: A task that it is to play in place of the run's own. A `units` network is laid out for it.
        env_args: Keywords for the environment. On the run's own task they are laid over the run's.
    """
    if env is None and env_args is None:
        return RunFolder(run).chosen_actor(checkpoint)
    policy, _, _ = load_for(run, env, env_args, checkpoint)
    return policy


def evaluate(
    run: Member | Sequence[Member],
    *,
    env: Env | None = None,
    env_args: Mapping[str, Any] | None = None,
    episodes: int = EPISODES,
    seed: int = 0,
    checkpoint: int | str = "last",
    out: PathLike | None = None,
) -> dict[str, float]:
    """Measure a team, on other episodes than those of a run's own evaluations.

    Args:
        run: A run folder, `zoo:NAME`, a `Policy`, or any object with its `reset` and `act`. A list of these
            is a mixed team: they share the agents evenly, in order.
        env: A task to play in place of the run's own, or of that of a mixed team's first run.
        env_args: Keywords for the environment. On the run's own task they are laid over the run's.
        episodes: How many episodes to play.
        seed: Episode i starts from seed + i.
        checkpoint: Which actor of a run folder plays, as for `load`.
        out: A new `.csv` file, which gets a row for each episode.

    Returns:
        The means of the task's `return`, `win_rate`, `length`, `timeout_rate` and own counts, their standard
        errors as `return_se` and so on, and the number of `episodes`. A task that cannot be won has no
        `win_rate`; reading it with `[]` gives 0 and a warning.
    """
    episodes = schema.check("episodes", episodes, int, 1, MAX_EPISODES)
    seed = schema.check("seed", seed, int)
    team, env, env_args = load_for(run, env, env_args, checkpoint)
    path = None if out is None else store.new_file(out, ".csv")
    make_envs = functools.partial(ptmc_envs.make_vec, env, **env_args)
    with torch_options(1, False):
        played = play_episodes(team, make_envs, episodes, seed)
    if path:
        store.write_atomically(path, played.as_csv().encode())
    return Scores(played.scores(with_errors=True), episodes=episodes)


def load_for(
    run: Member | Sequence[Member],
    env: Env | None,
    env_args: Mapping[str, Any] | None,
    checkpoint: int | str = "last",
) -> tuple[Any, Env, dict[str, Any]]:
    """Load a team, and check that it fits the task that it is to play.

    Args:
        run: As for `evaluate`.
        env: A task to play in place of the first run's own.
        env_args: Keywords for the environment. On the run's own task they are laid over the run's.
        checkpoint: Which actor of a run folder plays.

    Returns:
        The team, which is a `Policy` for a single run; the environment; and its keywords.
    """
    given = list(run) if isinstance(run, list | tuple) else [run]
    if not given:
        raise InputError("a mixed team needs at least one member")
    if checkpoint != "last" and not any(isinstance(member, str | os.PathLike) for member in given):
        raise InputError("'checkpoint' chooses among a run folder's actors; give it to load() instead")
    players = [_player(member, checkpoint) for member in given]
    own_keywords = {}
    if env is None:
        folders = [player.run for player in players if isinstance(player, Policy) and player.run]
        if not folders:
            raise InputError("this team was not loaded from a run, so it has no task of its own; pass env=")
        config = RunFolder(folders[0]).read_config()
        env = config.source
        own_keywords = config.env_args
    keywords = own_keywords | ptmc_envs.route_keywords(env, env_args or {})
    task = task_of(env, keywords)
    members = [_ready_for(task, env, player) for player in players]
    team = members[0] if len(members) == 1 else MixedTeam(members, task.n_agents)
    return team, env, keywords


def _player(member: Any, checkpoint: int | str) -> Player:
    if isinstance(member, str | os.PathLike):
        return load(member, checkpoint)
    if isinstance(member, Policy):
        return copy.copy(member)  # so that the caller's running episode is left alone
    if not isinstance(member, Player):
        raise InputError(f"expected a run folder, a Policy, or an object with reset and act, not {member!r}")
    return member


def _ready_for(task: ptmc_envs.TaskSpec, env: Env, player: Player) -> Player:
    """Return a player laid out for a task, or refuse it. A user's own object is taken on trust."""
    if not isinstance(player, Policy):
        return player
    policy = fitted(player, task)
    if reason := mismatch(policy, task, {}):
        raise InputError(f"{policy.run or policy.algo}: its policy does not fit {env}: {reason}")
    return policy


def _with_prior(env: Env, env_args: Mapping[str, Any] | None, prior: object) -> dict[str, Any]:
    keywords = ptmc_envs.route_keywords(env, env_args or {})
    if prior is not None:
        keywords["prior"] = prior
    return keywords


def _network_settings(policy: Policy) -> dict[str, Any]:
    settings = settings_of(policy)
    return {name: settings[name] for name in NETWORK_SETTINGS}


def _absolute(path: PathLike | None) -> str:
    if path is None or zoo.is_name(path):
        return os.fspath(path or "")
    return str(Path(path).expanduser().resolve())
