"""What an algorithm of your own builds on. docs/your-algorithm.md says which methods it may override."""

from ptmc_agents.trainers.on_policy import OnPolicyLearner, PPOSettings
from ptmc_agents.trainers.q_settings import QSettings
from ptmc_agents.trainers.replay import Choice, ReplayLearner
from ptmc_envs.schema import field

__all__ = ["Choice", "OnPolicyLearner", "PPOSettings", "QSettings", "ReplayLearner", "field"]
