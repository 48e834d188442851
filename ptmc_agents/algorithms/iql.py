"""IQL (Tan 1993): each agent's Q-value is trained on its own."""

from ptmc_agents.trainers.replay import ReplayLearner


class Iql(ReplayLearner):
    def make_mixer(self) -> None:
        return None
