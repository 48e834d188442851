"""MAPPO (Yu et al. 2022): PPO in which each agent's critic sees the state beside its own observation.

Departures: no LayerNorm, no value clipping, and a dead agent's critic still sees the state.
"""

from ptmc_agents.trainers.on_policy import OnPolicyLearner


class Mappo(OnPolicyLearner):
    """PPO with a centralised critic."""

    critic_sees_state = True
