"""A run's evaluations."""

import warnings
from typing import Any

from ptmc_agents import plugins
from ptmc_agents.evaluation import Episodes, Scores, play_episodes
from ptmc_agents.policy import Policy
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.settings import RunSettings
from ptmc_envs import InputError


class Evaluator:
    """Scores a run's policy on fresh episodes of its task, keeps the actor, and calls the user's callback.

    Args:
        config: The run's config.
        folder: The run's folder.
        episode_length: The mean length of the last evaluation's episodes, or 0 before the first.
    """

    def __init__(self, config: RunConfig, folder: RunFolder, episode_length: float = 0.0) -> None:
        self.episode_length = episode_length
        self._config = config
        self._folder = folder
        self._settings = config.group(RunSettings)
        self._callback = self._settings.callback and plugins.load("callback", self._settings.callback)
        self._has_warned = False

    def evaluate(self, policy: Policy, phase: str, steps: int) -> dict[str, float]:
        """Evaluate a policy, and return the metrics.

        Args:
            policy: The run's present policy.
            phase: The name of the phase that the run is in.
            steps: The step that the evaluation counts for, which also decides its episodes.
        """
        episodes = self._play(policy, self._config.stream("eval", steps))
        self._folder.save_actor(steps, policy)
        metrics = {f"eval/{name}": value for name, value in episodes.scores().items()}
        if self._settings.eval_share:
            metrics["eval/episodes"] = len(episodes)
        if self._callback:
            policy.reset(self._config.stream("callback", steps))
            added = self._callback(Scores(phase=phase, steps=steps, **metrics), policy)
            metrics |= _user_metrics(self._settings.callback, added)
        return metrics

    def _play(self, policy: Policy, seed: int) -> Episodes:
        config = self._config
        most = self._settings.eval_episodes
        if not self._settings.eval_share:
            return play_episodes(policy, config.make_envs, most, seed)

        allowance = self._settings.eval_share * config.steps / len(config.eval_steps)
        parts = []
        if not self.episode_length and most * config.task.episode_limit > allowance:
            # Nothing says yet how long episodes are, so one is played first.
            parts.append(play_episodes(policy, config.make_envs, 1, seed))
            self.episode_length = float(parts[0].lengths[0])
        affordable = int(allowance // self.episode_length) if self.episode_length else most
        if affordable == 0:
            self._warn_of_cost(allowance)
        if remaining := min(max(affordable, 1), most) - len(parts):
            parts.append(play_episodes(policy, config.make_envs, remaining, seed + len(parts)))
        episodes = Episodes.joined(parts)
        self.episode_length = float(episodes.lengths.mean())
        return episodes

    def _warn_of_cost(self, allowance: float) -> None:
        if not self._has_warned:
            warnings.warn(
                f"one episode takes about {self.episode_length:,.0f} steps, more than the {allowance:,.0f} "
                "that each evaluation has of this budget; lower 'evals' to spend less on evaluation",
                stacklevel=2,
            )
        self._has_warned = True


def _user_metrics(callback: str, added: Any) -> dict[str, float]:
    if added is None:
        return {}
    try:
        return {f"user/{name}": float(value) for name, value in added.items()}
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"callback {callback!r} must return a dict of numbers, not {added!r}") from None
