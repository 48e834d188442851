"""An actor as an ONNX model of one step, which needs neither ptmc nor PyTorch to play.

Shapes: B environments, N agents, A actions.
"""

import contextlib
import logging
import os
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import ptmc_envs
from ptmc_agents import store
from ptmc_agents.algorithms.coma import Coma
from ptmc_agents.errors import require_modules
from ptmc_agents.nets.distributions import Categorical, Gaussian
from ptmc_agents.nets.interface import Inputs, Network
from ptmc_agents.nets.shape import Shape
from ptmc_agents.policy import Policy, frozen_network
from ptmc_agents.registry import algorithm
from ptmc_agents.runs.process import torch_options
from ptmc_agents.trainers.on_policy import OnPolicyLearner
from ptmc_agents.trainers.replay import ReplayLearner
from ptmc_envs import InputError

MAX_ENVS = 65_536  # without a limit, the exporter bounds the sizes of packed rows beyond 64 bits
CHECKED_ENVS = 3
CHECKED_STEPS = 20
TOLERANCE = 1e-3  # of a score, by which onnxruntime's rounding may differ from PyTorch's
_ONLY_FATAL = 4  # its other errors are raised too
_TRACED_ENVS = 2  # with 1, the exporter would take B for a constant


class _Step(nn.Module):
    """One step of a team, from observations to actions."""

    def __init__(self, network: Network, samples: bool) -> None:
        super().__init__()
        self.network = network
        self.samples = samples
        bounds = network.shape.bounds
        self.bounds = None if bounds is None else nn.Buffer(torch.tensor(bounds))

    def example(self, teams: int, n_agents: int) -> dict[str, Tensor]:
        """Return the inputs of an episode's first step, in order, with blank observations.

        Args:
            teams: B.
            n_agents: N.
        """
        shape = self.network.shape
        agents = (teams, n_agents)
        inputs = {
            "obs": torch.zeros(*agents, shape.obs_dim),
            "action_mask": torch.ones(*agents, shape.n_actions, dtype=torch.bool),
            "previous": torch.zeros(agents, dtype=torch.int64),
            "first": torch.ones(teams, dtype=torch.bool),
        }
        if self.network.memory_size:
            inputs["memory"] = torch.zeros(*agents, self.network.memory_size)
        if self.samples:
            inputs["noise"] = torch.zeros(*agents, shape.n_actions)
        return inputs

    @property
    def output_names(self) -> list[str]:
        """The names of what `forward` returns."""
        return ["actions", "scores", *["next_memory"] * bool(self.network.memory_size)]

    def forward(self, given: dict[str, Tensor]) -> tuple[Tensor, ...]:
        """Return the actions, the scores and, from a recurrent network, the next memory.

        Args:
            given: What `example` lists.
        """
        obs = given["obs"]
        memory = given.get("memory", obs[..., :0])
        outputs = self.network(Inputs(obs[None], given["previous"][None], given["first"][None], memory))
        scores = outputs.scores[0]
        if self.bounds is None:
            noisy = scores + given["noise"] if self.samples else scores
            actions = noisy.masked_fill(~given["action_mask"], -torch.inf).argmax(-1)
        else:
            means = scores[..., : self.network.shape.n_actions] * given["action_mask"]
            actions = means.clamp(self.bounds[0], self.bounds[1])
        return (actions, scores, outputs.memory[0])[: len(self.output_names)]


def export_onnx(
    policy: Policy, env: Any, env_args: Mapping[str, Any], out: str | os.PathLike[str]
) -> dict[str, list[str]]:
    """Write an actor as ONNX, once onnxruntime has been seen to give it the same scores.

    Args:
        policy: The actor.
        env: The task, which fixes the size of the team and is played for the check.
        env_args: Its keywords.
        out: The new file, whose name ends in `.onnx`.

    Returns:
        The model's "inputs" and "outputs", each as a name with its type and shape.
    """
    require_modules("onnx", "onnx", "onnxscript", "onnxruntime")
    learner_type = algorithm(policy.algo)
    network = frozen_network(policy)
    if not _chooses_as_usual(learner_type, network.shape):
        raise InputError(f"{policy.algo} chooses its actions with code of its own, which ONNX cannot hold")
    path = store.new_file(out, ".onnx")
    samples = issubclass(learner_type, OnPolicyLearner) and not network.shape.continuous
    step = _Step(network, samples).eval()

    import onnxruntime

    with (
        torch_options(1, False),
        contextlib.closing(ptmc_envs.make_vec(env, CHECKED_ENVS, **env_args)) as envs,
    ):
        task: Any = envs.unwrapped
        content = _traced(step, task.n_agents)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = _ONLY_FATAL
        session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        _require_same_scores(session, step, envs)
    store.write_atomically(path, content)
    return {
        "inputs": list(map(_described, session.get_inputs())),
        "outputs": list(map(_described, session.get_outputs())),
    }


def _chooses_as_usual(learner_type: Any, shape: Shape) -> bool:
    """Return whether an algorithm gets from its scores to its actions in one of the ways of `_Step`."""
    owner = next(base for base in learner_type.__mro__ if "exploit" in vars(base))
    if owner is OnPolicyLearner:
        return learner_type.distribution_for(shape) in (Categorical, Gaussian)
    return owner in (ReplayLearner, Coma)


def _traced(step: _Step, n_agents: int) -> bytes:
    inputs = step.example(_TRACED_ENVS, n_agents)
    teams = torch.export.Dim("B", max=MAX_ENVS)
    try:
        with _quiet_exporter():
            program: Any = torch.onnx.export(
                step,
                kwargs={"given": inputs},
                input_names=list(inputs),
                output_names=step.output_names,
                dynamic_shapes={"given": {name: {0: teams} for name in inputs}},
                dynamo=True,
                optimize=False,  # it takes `x + 1e-8` for x; a runtime optimises the graph anyway
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise InputError(f"PyTorch cannot write this network as ONNX: {cause}") from None
    model = program.model_proto
    for graph in (model.graph, *model.functions):
        for node in graph.node:
            del node.metadata_props[:]  # stack traces, with this computer's paths
    return model.SerializeToString()


@contextlib.contextmanager
def _quiet_exporter() -> Iterator[None]:
    """Hide the exporter's remarks on its own internals, on which a user cannot act."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


@torch.no_grad()
def _require_same_scores(session: Any, step: _Step, envs: Any) -> None:
    """Compare the model with the network in play. A trace keeps only one side of a Python `if`."""
    obs, info = envs.reset(seed=0)
    given = step.example(envs.num_envs, envs.unwrapped.n_agents)
    ended = np.zeros(envs.num_envs, bool)
    for _ in range(CHECKED_STEPS):
        given["obs"] = torch.from_numpy(obs)
        given["action_mask"] = torch.from_numpy(info["action_mask"].astype(bool))
        actions, *expected = step(given)
        try:
            _, *found = session.run(None, {name: value.numpy() for name, value in given.items()})
        except Exception as error:  # onnxruntime's have no base class of their own
            raise InputError(
                f"onnxruntime cannot play this network, so it was not written: {error}"
            ) from None
        for ours, theirs in zip(expected, found, strict=True):
            if not np.allclose(theirs, ours.numpy(), TOLERANCE, TOLERANCE):
                raise InputError("the ONNX model's scores differ from this network's, so it was not written")
        given["previous"] = torch.from_numpy(step.network.shape.remembered(actions.numpy()))
        given["first"] = torch.from_numpy(ended)  # an environment resets on the step after its last
        if "memory" in given:
            given["memory"] = expected[-1]
        obs, _, terminated, truncated, info = envs.step(actions.numpy())
        ended = terminated | truncated


def _described(port: Any) -> str:
    """Return an input or an output as `obs float[B, 5, 80]`."""
    kind = port.type.removeprefix("tensor(").removesuffix(")")
    return f"{port.name} {kind}[{', '.join(map(str, port.shape))}]"
