"""IPPO (de Witt et al. 2020): PPO in which each agent's critic sees only its own observation."""

from ptmc_agents.trainers.on_policy import OnPolicyLearner


class Ippo(OnPolicyLearner):
    """Independent PPO."""

    critic_sees_state = False
