"""Fast cooperative multi-agent environments. Importing this package registers their ids."""

from ptmc_envs import registry, schema, structure
from ptmc_envs.checkup import check_engines
from ptmc_envs.factory import make, make_vec, parallel_env, wrap_smac
from ptmc_envs.families.outside.keywords import route_keywords
from ptmc_envs.registry import env_ids
from ptmc_envs.schema import EngineError, InputError
from ptmc_envs.task.prior import Prior
from ptmc_envs.task.spec import TaskSpec
from ptmc_envs.views import libraries
from ptmc_envs.views.libraries import aec_env, benchmarl_task, rllib_env, sb3_vec_env, smac_env, torchrl_env
from ptmc_envs.wrappers import Counterfactual, Masked, Shaped, Tacit

__all__ = [
    "Counterfactual",
    "EngineError",
    "InputError",
    "Masked",
    "Prior",
    "Shaped",
    "Tacit",
    "TaskSpec",
    "aec_env",
    "benchmarl_task",
    "check_engines",
    "env_ids",
    "make",
    "make_vec",
    "parallel_env",
    "rllib_env",
    "route_keywords",
    "sb3_vec_env",
    "schema",
    "smac_env",
    "structure",
    "torchrl_env",
    "wrap_smac",
]

registry.register_all()
libraries.register_aec()
