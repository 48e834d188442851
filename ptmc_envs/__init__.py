"""Fast cooperative multi-agent environments. Importing this package registers their ids."""

from ptmc_envs import registry
from ptmc_envs.factory import make, make_vec, parallel_env
from ptmc_envs.registry import env_ids
from ptmc_envs.schema import InputError
from ptmc_envs.spec import TaskSpec
from ptmc_envs.tacit.prior import Prior
from ptmc_envs.wrappers import Counterfactual, Masked, Shaped, Tacit

__all__ = [
    "Counterfactual",
    "InputError",
    "Masked",
    "Prior",
    "Shaped",
    "Tacit",
    "TaskSpec",
    "env_ids",
    "make",
    "make_vec",
    "parallel_env",
]

registry.register_all()
