"""IQL (Tan 1993): each agent's Q-value is trained on its own."""

from typing_extensions import override

from ptmc_agents.trainers.replay import ReplayLearner


class Iql(ReplayLearner):
    """Independent Q-learning: the replay loop without a mixer."""

    needs_team_reward = False

    @override
    def make_mixer(self) -> None:
        return None
