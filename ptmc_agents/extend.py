"""What an algorithm, a method or a network of your own builds on. docs/your-algorithm.md explains it."""

from ptmc_agents.algorithms.air import Air, AirSettings
from ptmc_agents.algorithms.cds import Cds, CdsSettings
from ptmc_agents.algorithms.coma import Coma, ComaSettings
from ptmc_agents.algorithms.eoi import Eoi, EoiSettings
from ptmc_agents.algorithms.gomarl import Gomarl, GomarlSettings, GroupMixer
from ptmc_agents.algorithms.happo import Happo, HappoSettings
from ptmc_agents.algorithms.ippo import Ippo
from ptmc_agents.algorithms.iql import Iql
from ptmc_agents.algorithms.mappo import Mappo
from ptmc_agents.algorithms.mat import Mat, MatSettings
from ptmc_agents.algorithms.maven import Maven, MavenSettings
from ptmc_agents.algorithms.ptmc.method import Ptmc, PtmcMappo, PtmcQmix
from ptmc_agents.algorithms.ptmc.plus import PtmcMappoPlus, PtmcQmixPlus
from ptmc_agents.algorithms.ptmc.pretraining import TacitMethod
from ptmc_agents.algorithms.ptmc.settings import PtmcPPOSettings, PtmcQSettings
from ptmc_agents.algorithms.ptmc.views import HideOpponents
from ptmc_agents.algorithms.qmix import MonotoneMixer, Qmix, QmixSettings
from ptmc_agents.algorithms.qplex import DuplexMixer, Qplex, QplexSettings
from ptmc_agents.algorithms.vdn import SumMixer, Vdn
from ptmc_agents.losses import log_policy, masked_kl, masked_mean
from ptmc_agents.nets.distributions import greedy
from ptmc_agents.nets.interface import Inputs, Network, Outputs, Role, Viewed
from ptmc_agents.nets.shape import Shape
from ptmc_agents.policy import frozen_network, start_from
from ptmc_agents.runs.method import Method
from ptmc_agents.runs.phase import Phase
from ptmc_agents.settings import Settings, field
from ptmc_agents.trainers.acting import Decision
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.choice import Choice
from ptmc_agents.trainers.component import Column, Component, GradientStep
from ptmc_agents.trainers.learner import Learner
from ptmc_agents.trainers.on_policy import OnPolicyLearner
from ptmc_agents.trainers.ppo_settings import PPOSettings
from ptmc_agents.trainers.q_settings import QSettings
from ptmc_agents.trainers.replay import ReplayLearner
from ptmc_agents.trainers.rollout import Rollout

__all__ = [  # noqa: RUF022 - grouped by purpose
    # The two loops, and every built-in learner
    "Learner",
    "OnPolicyLearner",
    "ReplayLearner",
    "Air",
    "Cds",
    "Coma",
    "Eoi",
    "Gomarl",
    "Happo",
    "Ippo",
    "Iql",
    "Mappo",
    "Mat",
    "Maven",
    "PtmcMappo",
    "PtmcMappoPlus",
    "PtmcQmix",
    "PtmcQmixPlus",
    "Qmix",
    "Qplex",
    "Vdn",
    # Mixers
    "DuplexMixer",
    "GroupMixer",
    "MonotoneMixer",
    "SumMixer",
    # Settings
    "field",
    "Settings",
    "AirSettings",
    "CdsSettings",
    "ComaSettings",
    "EoiSettings",
    "GomarlSettings",
    "HappoSettings",
    "MatSettings",
    "MavenSettings",
    "PPOSettings",
    "PtmcPPOSettings",
    "PtmcQSettings",
    "QSettings",
    "QmixSettings",
    "QplexSettings",
    # What a loss is given, and what it is written with
    "Averages",
    "Choice",
    "GradientStep",
    "Rollout",
    "log_policy",
    "masked_kl",
    "masked_mean",
    # Methods
    "Column",
    "Component",
    "Decision",
    "HideOpponents",
    "Method",
    "Phase",
    "Ptmc",
    "TacitMethod",
    "frozen_network",
    "greedy",
    "start_from",
    # Networks
    "Inputs",
    "Network",
    "Outputs",
    "Role",
    "Shape",
    "Viewed",
]
