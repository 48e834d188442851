"""A trained team, and how it is stored."""

import copy
import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ptmc_agents.nets.interface import Network, Viewed
from ptmc_agents.nets.scaling import FeatureScale, make_scale
from ptmc_agents.nets.shape import Shape
from ptmc_agents.nets.units.agent import UnitNetwork
from ptmc_agents.nets.units.refitting import refitted
from ptmc_agents.registry import algorithm
from ptmc_agents.settings import LearnerSettings, NetworkSettings
from ptmc_agents.trainers.acting import Stepper
from ptmc_agents.trainers.learner import Learner
from ptmc_envs import InputError, TaskSpec, schema

VALUE_OF_A_LOGIT = 0.05  # in reward: what a Q-learner that starts from logits takes each of them for
NETWORK_SETTINGS = tuple(field.name for field in dataclasses.fields(NetworkSettings))


class Policy:
    """Acts as in evaluation: PPO policies sample, Q-learning ones are greedy. `ptmc_agents.load` makes one.

    Call `reset` when an episode begins, then `act` at each step.

    Args:
        algo: The name of the algorithm that trained it.
        net: The actor.
        obs_scale: What observations pass through before the actor.
        settings: The settings of the learner that trained it.
        seed: The seed of its random choices.

    Attributes:
        run: The folder that it was loaded from, or None.
        steps: The step of that run at which it was kept, or None.
    """

    run: Path | None = None
    steps: int | None = None
    _first: np.ndarray  # [B], true where the next observation begins an episode

    def __init__(
        self, algo: str, net: Network, obs_scale: FeatureScale, settings: LearnerSettings, seed: int = 0
    ) -> None:
        self.algo = algo
        self._net = net
        self._obs_scale = obs_scale
        self._settings = settings
        self._exploit = algorithm(algo).exploit
        self.reset(seed)

    def reset(self, seed: int | None = None, *, where: np.ndarray | None = None) -> None:
        """Forget the episode so far.

        Args:
            seed: If given, the policy's random choices restart from it.
            where: [B] booleans, true for the environments that begin an episode. The others go on. By
                default all begin, and their number may change.
        """
        if where is None:
            self._stepper: Stepper | None = None
        elif self._stepper is not None:
            where = np.asarray(where)
            if where.dtype != bool or where.shape != self._first.shape:
                raise InputError(f"'where' must be {len(self._first)} booleans, one for each environment")
            self._first = self._first | where
        if seed is not None:
            self._rng = np.random.default_rng(seed)

    def act(self, obs: np.ndarray, action_mask: np.ndarray) -> np.ndarray:
        """Choose each agent's action.

        Args:
            obs: The agents' observations, [N, obs_dim] or, for B environments, [B, N, obs_dim].
            action_mask: [N, A] or [B, N, A], not 0 for the actions that may be taken.

        Returns:
            The actions, [N] or [B, N]. Continuous ones have a further axis of A entries.
        """
        obs = np.asarray(obs, np.float32, order="C")
        available = np.asarray(action_mask, bool)
        self._require_fit(obs.shape, available.shape)
        agents = obs.shape[:-1]
        obs = obs.reshape(-1, *obs.shape[-2:])
        teams = obs.shape[:2]
        if self._stepper is None:
            device = next(self._net.parameters()).device
            self._stepper = Stepper(self._net, teams, device, self._obs_scale)
            self._previous = np.zeros(teams, np.int64)
            self._first = np.ones(len(obs), bool)
        elif self._previous.shape != teams:
            raise InputError("the number of agents or environments changed; call reset() first")
        now = {
            "obs": obs,
            "previous": self._previous,
            "first": self._first,
            "available": available.reshape(*teams, -1),
        }
        with torch.no_grad():
            actions = self._exploit(self._stepper.step(now), self._rng)
        self._previous = self._net.shape.remembered(actions)
        self._first = np.zeros(len(obs), bool)
        return self._net.shape.playable(actions).reshape(*agents, *actions.shape[2:])

    def _require_fit(self, obs_shape: tuple[int, ...], mask_shape: tuple[int, ...]) -> None:
        shape = self._net.shape
        agents = obs_shape[:-1]
        fits = obs_shape == (*agents, shape.obs_dim) and mask_shape == (*agents, shape.n_actions)
        if len(obs_shape) not in (2, 3) or not fits:
            raise InputError(
                f"this policy takes observations [N, {shape.obs_dim}] and masks [N, {shape.n_actions}], "
                f"not {list(obs_shape)} and {list(mask_shape)}"
            )
        if self._net.per_agent and agents[-1] != shape.n_agents:
            raise InputError(f"this policy plays {shape.n_agents} agents, not {agents[-1]}")


def live_policy(algo: str, learner: Learner, seed: int = 0) -> Policy:
    """Return a policy that shares a learner's actor, and so follows its training.

    Args:
        algo: The name of the learner's algorithm.
        learner: The learner.
        seed: The seed of the policy's random choices.
    """
    return Policy(algo, learner.actor, learner.obs_scale, learner.settings, seed)


def settings_of(policy: Policy) -> dict[str, Any]:
    """Return the settings of the learner that trained a policy.

    Args:
        policy: The policy.
    """
    return dataclasses.asdict(policy._settings)


def frozen_network(policy: Policy) -> Network:
    """Return a copy of a policy's network that does not learn, to run beside an actor.

    Args:
        policy: The policy. The copy reads unscaled observations, as the policy does.
    """
    return copy.deepcopy(Viewed(policy._net, policy._obs_scale)).requires_grad_(False)


def start_from(learner: Learner, policy: Policy, share: float = 1.0) -> None:
    """Start a learner's actor from a policy's. Everything else in the learner stays fresh.

    Args:
        learner: A learner with the policy's network settings.
        policy: The policy.
        share: The policy's share in the new weights. The rest is the learner's own.
    """
    if share == 0:
        return
    learner.actor.move_towards(_network_for(learner, policy), share)
    learner.obs_scale.load_state_dict(policy._obs_scale.state_dict())
    learner.actor_replaced()


def copy_actor(learner: Learner, policy: Policy) -> str | None:
    """Give a learner an exact copy of a policy's actor, or return why its layers do not allow that.

    Args:
        learner: A learner with the policy's network settings.
        policy: The policy.
    """
    weights = _network_for(learner, policy).state_dict()
    if _sizes(weights) != _sizes(learner.actor.state_dict()):
        return f"its network, trained by {policy.algo}, has other layers"
    learner.actor.load_state_dict(weights)
    learner.obs_scale.load_state_dict(policy._obs_scale.state_dict())
    learner.actor_replaced()
    return None


def unlike_scores(policy: Policy, algo: str) -> str | None:
    """Return why an algorithm cannot take over a policy's scores, or None if it can.

    Args:
        policy: The policy.
        algo: The algorithm's name.
    """
    given = algorithm(policy.algo).score_kind
    converts = given == "logits" and isinstance(policy._net, UnitNetwork)
    if converts or given == algorithm(algo).score_kind:
        return None
    return f"{policy.algo} and {algo} give their outputs different meanings"


def _network_for(learner: Learner, policy: Policy) -> Network:
    """Return a copy of a policy's network, whose scores have the size that a learner's have."""
    network = copy.deepcopy(policy._net).to(learner.device)
    if isinstance(network, UnitNetwork) and algorithm(policy.algo).score_kind != learner.score_kind:
        network.scale_scores(VALUE_OF_A_LOGIT)
    return network


def fitted(policy: Policy, task: TaskSpec) -> Policy:
    """Return a policy laid out for a task's units if its network can play them, and otherwise as it is.

    Args:
        policy: The policy.
        task: The task to be played.
    """
    make_actor = functools.partial(algorithm(policy.algo).make_actor, settings=policy._settings)
    net = refitted(policy._net, Shape.of(task), make_actor)
    if net is policy._net:
        return policy
    laid_out = Policy(policy.algo, net, FeatureScale(), policy._settings)
    laid_out.run = policy.run
    laid_out.steps = policy.steps
    return laid_out


def mismatch(policy: Policy, task: TaskSpec, settings: Mapping[str, Any]) -> str | None:
    """Return why a policy's weights do not fit a task or a run, or None if they do.

    Args:
        policy: The policy.
        task: The task to be played.
        settings: The run's settings. Only those of the network are compared, and only if they are there.
    """
    if reason := policy._net.shape.mismatch(Shape.of(task), policy._net.per_agent):
        return reason
    own = settings_of(policy)
    for name in NETWORK_SETTINGS:
        if name in settings and settings[name] != own[name]:
            return f"its '{name}' is {own[name]!r} and the run's {settings[name]!r}"
    return None


def to_tree(policy: Policy, steps: int | None = None) -> dict[str, Any]:
    """Return a policy as `store.save` takes it.

    Args:
        policy: The policy.
        steps: The step of its run at which it is kept.
    """
    return {
        "algo": policy.algo,
        "steps": steps,
        "shape": policy._net.shape.to_table(),
        "settings": settings_of(policy),
        "weights": policy._net.state_dict(),
        "obs_scale": policy._obs_scale.state_dict(),
    }


def from_tree(tree: Mapping[str, Any]) -> Policy:
    """Return the policy in a stored tree. A setting that did not exist yet takes its former default.

    Args:
        tree: As `to_tree` gives it.
    """
    learner_type = algorithm(tree["algo"])
    settings_type = learner_type.settings_type
    values = settings_type.defaults_of_edition(1, []) | tree["settings"]
    settings = schema.build(settings_type, values, "setting")
    shape = Shape.from_table(tree["shape"])
    with torch.random.fork_rng(devices=[]):
        net = learner_type.make_actor(shape, settings)
    net.load_state_dict(tree["weights"])
    obs_scale = make_scale(settings.input_scale, shape.obs_dim)
    obs_scale.load_state_dict(tree["obs_scale"])
    return Policy(tree["algo"], net, obs_scale, settings)


def _sizes(weights: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tensor.shape for name, tensor in weights.items()}
