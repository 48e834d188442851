"""Teach one unit network to play as several teachers do, each on battles of its own.

    python -m benchmarks.distil --course RUN BATTLES.toml --course ... --steps 3000000 --out runs/pupil

The pupil plays, and learns the teacher's probabilities in the states that it reaches itself, as in DAgger
(Ross et al. 2011). Every course has the same share of the steps.
"""

import argparse
import dataclasses
import functools
import sys
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ptmc_agents import losses
from ptmc_agents.nets.interface import Network
from ptmc_agents.nets.scaling import FeatureScale
from ptmc_agents.nets.shape import Shape
from ptmc_agents.nets.units.named import NamedLinear, carry_over
from ptmc_agents.policy import Policy, fitted, frozen_network, settings_of
from ptmc_agents.registry import algorithm
from ptmc_agents.runs.config import MIN_STEPS, RunConfig
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.runs.process import torch_options
from ptmc_agents.trainers.collector import Collector
from ptmc_agents.trainers.rollout import Rollout
from ptmc_envs import InputError

EVERY_BATTLE = "ptmc/SMACSim-Generated-v1"
NUM_ENVS = 64
ROLLOUT_STEPS = 32
MINIBATCHES = 16
LEARNING_RATE = 3e-3
MAX_GRAD_NORM = 1.0
REPORTS = 10


class Course:
    """One teacher's battles, which the pupil plays through a network that is laid out for them.

    Args:
        teacher: A run folder or `zoo:NAME`, whose actor gives logits with a feed-forward unit network.
        battles: A scenario file of generated battles.
        pupil: The pupil's network, which knows every type.
        pupil_config: Gives the settings of that network, and the seed.
    """

    def __init__(self, teacher: str, battles: str, pupil: Network, pupil_config: RunConfig) -> None:
        self.name = Path(battles).stem
        config = RunConfig.create("mappo", battles, MIN_STEPS, 0, {}, {})
        seed = pupil_config.stream(f"course {self.name}")
        self._teacher = frozen_network(fitted(_load_teacher(teacher), config.task))
        self._pupil = pupil
        settings = pupil_config.learner_settings
        self._player = pupil_config.learner_type(config.task, settings, seed, pupil_config.device)
        self._collector = Collector(self._player, config.make_envs(NUM_ENVS), seed)

    @property
    def steps(self) -> int:
        """The steps that the pupil has played here."""
        return self._player.steps

    def play(self) -> list[Rollout]:
        """Let the pupil play one rollout, and return its steps in minibatches."""
        carry_over(self._pupil, self._player.actor)
        rollout, _ = self._collector.collect(NUM_ENVS * ROLLOUT_STEPS)
        steps = rollout.map(lambda rows: rows.flatten(0, 1)[None])
        shuffled = torch.from_numpy(self._player.rng.permutation(np.flatnonzero(steps.valid)))
        return [
            steps.map(functools.partial(torch.index_select, dim=1, index=picked))
            for picked in shuffled.tensor_split(MINIBATCHES)
        ]

    def divergence(self, batch: Rollout) -> Tensor:
        """Return the mean KL from the teacher's policy to the pupil's, with gradient.

        Args:
            batch: One of the minibatches of `play`.
        """
        layout = self._player.actor
        outputs = torch.func.functional_call(layout, weights_for(layout, self._pupil), (batch.inputs,))
        taught = self._teacher(batch.inputs).scores
        return losses.masked_mean(losses.kl_of_logits(taught, outputs.scores, batch.available), batch.acting)


def _load_teacher(source: str) -> Policy:
    teacher = RunFolder(source).latest_actor()
    if algorithm(teacher.algo).score_kind != "logits" or settings_of(teacher)["network"] != "units":
        raise InputError(f"{source} cannot teach: that takes an actor of a PPO method with --network units")
    return teacher


def weights_for(layout: Network, source: Network) -> Mapping[str, Tensor]:
    """Return a network's weights as another task's network would hold them. Gradients flow back.

    Args:
        layout: A network for the other task, all of whose inputs `source` has too.
        source: The network that has the weights.
    """
    weights: dict[str, Tensor] = {name: source.get_parameter(name) for name, _ in layout.named_parameters()}
    for path, layer in layout.named_modules():
        if isinstance(layer, NamedLinear):
            known = source.get_submodule(path)
            assert isinstance(known, NamedLinear)
            rows = torch.tensor([known.names.index(name) for name in layer.names])
            weights[f"{path}.weight"] = known.weight.index_select(0, rows)
    return weights


def teach(pupil: Network, courses: list[Course], steps: int) -> None:
    """Train the pupil, on each course in turn, and print its divergences along the way.

    Args:
        pupil: The network that the courses were made with.
        courses: What it learns.
        steps: How many it plays in all the courses together. The last round may go over.
    """
    optimiser = torch.optim.Adam(pupil.parameters(), fused=True)
    began = time.monotonic()
    reported = 0
    while (played := sum(course.steps for course in courses)) < steps:
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - played / steps)
        divergences = np.zeros(len(courses))
        for batches in zip(*(course.play() for course in courses), strict=True):
            for index, batch in enumerate(batches):
                divergence = courses[index].divergence(batch)
                optimiser.zero_grad()
                divergence.backward()
                torch.nn.utils.clip_grad_norm_(pupil.parameters(), MAX_GRAD_NORM)
                optimiser.step()
                divergences[index] += divergence.item() / MINIBATCHES
        if REPORTS * played >= reported * steps:
            reported += 1
            means = zip(courses, divergences, strict=True)
            listed = ", ".join(f"{course.name} {mean:.3f}" for course, mean in means)
            print(f"{played:>10,} steps {time.monotonic() - began:5.0f} s  KL: {listed}", flush=True)


def distil(course: list[list[str]], out: Path, steps: int, width: int, unit_width: int, seed: int) -> None:
    """Write a run folder that holds the pupil, as an actor of MAPPO that has not been trained there.

    Args:
        course: For each course, its teacher and its scenario file.
        out: The new folder.
        steps: How many the pupil plays.
        width: Of its network.
        unit_width: Of its network.
        seed: Decides its first weights and its battles.
    """
    folder = RunFolder(out)
    folder.require_unused()
    network = dict(network="units", width=width, unit_width=unit_width, layer_norm=True, compass=True)
    playing = dict(num_envs=NUM_ENVS, rollout_steps=ROLLOUT_STEPS)
    config = RunConfig.create("mappo", EVERY_BATTLE, MIN_STEPS, seed, {}, network | playing)
    torch.manual_seed(seed)
    pupil = config.learner_type.make_actor(Shape.of(config.task), config.learner_settings)
    courses = [Course(teacher, battles, pupil, config) for teacher, battles in course]
    with torch_options(threads=1, fast_matmul=True):
        teach(pupil, courses, steps)
    with folder.locked():
        folder.save_actor(0, Policy(config.algo, pupil, FeatureScale(), config.learner_settings))
        dataclasses.replace(config, steps=0, imported="a distillation").save(folder.config)


def main() -> None:
    """Distil the teachers that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--course", nargs=2, action="append", required=True, metavar=("RUN", "FILE"))
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--unit-width", type=int, default=48)
    parser.add_argument("--seed", type=int, default=0)
    try:
        distil(**vars(parser.parse_args()))
    except InputError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
