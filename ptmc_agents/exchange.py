"""Agents of PyMARL, PyMARL2 and EPyMARL: reading one into a run folder, and writing a run's actor as one.

Their agent is `fc1`, ReLU, `rnn`, `fc2`, which is our flat network under other names. `fc1` reads the
observation, then the last action's one-hot if it is on, then the agent's id if it is on.
"""

import dataclasses
import io
import itertools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ptmc_agents import store
from ptmc_agents.nets.flat import FlatNetwork
from ptmc_agents.nets.scaling import FeatureScale
from ptmc_agents.nets.shape import Shape
from ptmc_agents.policy import Policy, settings_of, to_tree
from ptmc_agents.runs.config import MIN_STEPS, RunConfig
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.settings import NETWORKS
from ptmc_envs import InputError

FILE_NAME = "agent.th"
MAX_FILE_BYTES = 2**30
Weights = dict[str, Tensor]

_OUTER_LAYERS = {"fc1.weight", "fc1.bias", "fc2.weight", "fc2.bias"}
_MIDDLE_LAYERS = {
    "gru": {"rnn.weight_ih", "rnn.weight_hh", "rnn.bias_ih", "rnn.bias_hh"},
    "mlp": {"rnn.weight", "rnn.bias"},  # EPyMARL's use_rnn=False
}
_OUR_NAMES = {"fc1": "from_obs", "rnn": "middle", "fc2": "head"}


def import_agent(
    checkpoint: str | os.PathLike[str],
    env: Any,
    out: str | os.PathLike[str],
    *,
    algo: str = "qmix",
    env_args: Mapping[str, Any] | None = None,
    agent_id: bool | None = None,
    last_action: bool | None = None,
) -> RunConfig:
    """Write a run folder whose actor is an agent of PyMARL, PyMARL2 or EPyMARL. No code in the file is run.

    Args:
        checkpoint: Its `agent.th`, or the folder that holds it.
        env: The task that it plays.
        out: The run folder, which must be new or empty.
        algo: The algorithm that it counts as. A Q-learner plays greedily, and a PPO method samples.
        env_args: Keywords for the environment.
        agent_id: Whether it reads its id. With None that is worked out from its size.
        last_action: Whether it reads its last action. With None that is worked out from its size.

    Returns:
        The config of the new folder.
    """
    path = Path(checkpoint).expanduser()
    if path.is_dir():
        path /= FILE_NAME
    folder = RunFolder(out)
    folder.require_unused()
    weights = _read_weights(path)
    bare = RunConfig.create(algo, env, MIN_STEPS, 0, env_args or {}, {})
    shape = Shape.of(bare.task)
    try:
        settings = _network_settings(weights, shape, agent_id, last_action)
    except InputError as error:
        raise InputError(f"{path} does not fit {bare.env}: {error}") from None

    config = RunConfig.create(algo, env, MIN_STEPS, 0, env_args or {}, settings)
    config = dataclasses.replace(config, steps=0, imported=str(path.resolve()))
    with torch.random.fork_rng(devices=[]):
        network = config.learner_type.make_actor(shape, config.learner_settings)
    if type(network) is not FlatNetwork:
        raise InputError(f"{config.algo} has layers that such an agent lacks; import it as qmix or mappo")
    try:
        network.load_state_dict(_with_our_names(weights, shape, settings))
    except RuntimeError as error:
        raise InputError(
            f"{path}: its layers do not fit each other ({' '.join(str(error).split())})"
        ) from None
    with folder.locked():
        folder.save_actor(0, Policy(config.algo, network, FeatureScale(), config.learner_settings))
        config.save(folder.config)
    return config


def export_agent(
    run: str | os.PathLike[str], out: str | os.PathLike[str], checkpoint: int | str = "last"
) -> dict[str, Any]:
    """Write a run's actor as an `agent.th` that PyMARL and its descendants load.

    Args:
        run: The run folder, or `zoo:NAME`.
        out: The new file, whose name ends in `.th`.
        checkpoint: "last", "best", or the step of an evaluation.

    Returns:
        The settings that their configuration needs for it, under their names.
    """
    path = Path(out).expanduser()
    if path.suffix.lower() != ".th":
        raise InputError(f"--out must end in .th, as {FILE_NAME} does, or in .onnx, not {path.name!r}")
    if path.exists():
        raise InputError(f"{path} already exists; choose another --out")
    policy = RunFolder(run).chosen_actor(checkpoint)
    settings = settings_of(policy)
    weights = to_tree(policy)["weights"]
    if reason := _export_obstacle(policy.algo, settings, weights):
        raise InputError(f"{run}: PyMARL's agent cannot hold this actor, because {reason}")
    store.require_writable(path)
    content = io.BytesIO()
    # The older container: PyTorch before 1.6, on which PyMARL is often run, cannot read the zip one.
    torch.save(_with_their_names(weights), content, _use_new_zipfile_serialization=False)
    store.write_atomically(path, content.getvalue())
    return {
        "rnn_hidden_dim": settings["width"],
        "obs_agent_id": settings["agent_id"],
        "obs_last_action": settings["last_action"],
        "use_rnn": settings["network"] == "gru",
    }


def _read_weights(path: Path) -> Weights:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: the file is over the limit of {MAX_FILE_BYTES:,} bytes")
    try:
        weights = torch.load(path, map_location="cpu", weights_only=True)
    except Exception:  # a damaged pickle can fail in any way
        raise InputError(
            f"{path}: damaged, or it holds more than weights (such a file could run code, so it is not read)"
        ) from None
    if not isinstance(weights, Mapping) or not all(isinstance(value, Tensor) for value in weights.values()):
        raise InputError(f"{path}: it is not a network's weights; give the {FILE_NAME} of a checkpoint")
    if not any(set(weights) == _OUTER_LAYERS | middle for middle in _MIDDLE_LAYERS.values()):
        layers = ", ".join(dict.fromkeys(str(name).split(".")[0] for name in weights))
        raise InputError(
            f"{path}: its layers are {layers or 'none'}, and only one shared agent with just fc1, rnn and "
            f"fc2 can be imported; give the {FILE_NAME} of a checkpoint"
        )
    if weights["fc1.weight"].ndim != 2 or weights["fc2.weight"].ndim != 2:
        raise InputError(f"{path}: its fc1 and fc2 are not linear layers")
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise InputError(f"{path}: some of its weights are NaN or infinite")
    return dict(weights)


def _network_settings(
    weights: Weights, shape: Shape, agent_id: bool | None, last_action: bool | None
) -> dict[str, Any]:
    """Work out from an agent's sizes which of our networks it is."""
    width, inputs = weights["fc1.weight"].shape
    outputs = len(weights["fc2.weight"])
    if outputs != shape.n_actions:
        raise InputError(f"it has {outputs} actions and the task has {shape.n_actions}")
    id_choices = (False, True) if agent_id is None else (agent_id,)
    action_choices = (False, True) if last_action is None else (last_action,)
    sizes = {
        (reads_id, reads_action): shape.obs_dim + reads_action * shape.n_actions + reads_id * shape.n_agents
        for reads_id, reads_action in itertools.product(id_choices, action_choices)
    }
    fitting = [choice for choice, size in sizes.items() if size == inputs]
    if not fitting:
        possible = " or ".join(map(str, sorted(set(sizes.values()))))
        raise InputError(
            f"it reads {inputs} inputs, and the task gives {possible} "
            f"({shape.obs_dim} observation features, {shape.n_actions} more with the last action, and "
            f"{shape.n_agents} more with the id)"
        )
    if len(fitting) > 1:
        raise InputError(
            f"its {shape.n_agents} inputs after the observation could be the id or the last action; "
            "say which with --agent-id or --last-action"
        )
    reads_id, reads_action = fitting[0]
    return {
        "network": "gru" if "rnn.weight_hh" in weights else "mlp",
        "width": width,
        "agent_id": reads_id,
        "last_action": reads_action,
        "input_scale": "none",
        "convolve": False,
    }


def _with_our_names(weights: Weights, shape: Shape, settings: Mapping[str, Any]) -> Weights:
    ours = {}
    for name, tensor in weights.items():
        layer, part = name.split(".")
        ours[f"{_OUR_NAMES[layer]}.{part}"] = tensor
    first_layer = weights["fc1.weight"]
    ours["from_obs.weight"] = first_layer[:, : shape.obs_dim]
    if settings["last_action"]:
        ours["from_action"] = first_layer[:, shape.obs_dim : shape.obs_dim + shape.n_actions].T
    if settings["agent_id"]:
        ours["from_id"] = first_layer[:, -shape.n_agents :].T
    return ours


def _with_their_names(weights: Weights) -> Weights:
    theirs = {}
    for their_layer, our_layer in _OUR_NAMES.items():
        for name, tensor in weights.items():
            if name.startswith(f"{our_layer}."):
                theirs[their_layer + name.removeprefix(our_layer)] = tensor.clone()
    one_hots = [weights[name].T for name in ("from_action", "from_id") if name in weights]
    theirs["fc1.weight"] = torch.cat([weights["from_obs.weight"], *one_hots], 1)
    return theirs


def _export_obstacle(algo: str, settings: Mapping[str, Any], weights: Weights) -> str | None:
    if settings["network"] not in NETWORKS:
        return f"its network is {settings['network']}; train with --network gru"
    if settings["encoder"] or settings["convolve"]:
        return "its first layer is not linear"
    if settings["input_scale"] != "none":
        return "it scales its observations; train with --input-scale none"
    layers = {name.split(".")[0] for name in weights}
    if layers - {*_OUR_NAMES.values(), "from_action", "from_id"}:
        return f"{algo} adds layers of its own"
    return None
