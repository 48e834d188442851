"""What this computer offers a sweep, and the variables that its processes start with."""

import contextlib
import os
import sys
from collections.abc import Iterator

import joblib

from ptmc_agents.studies.file import at
from ptmc_agents.studies.jobs import Job
from ptmc_agents.trainers.memory import require_memory
from ptmc_envs import InputError


def given_cpus() -> int:
    """Return the CPUs that this process may use, by its affinity, container quota and Slurm task."""
    return min(joblib.cpu_count(), int(os.environ.get("SLURM_CPUS_PER_TASK") or sys.maxsize))


def require_hardware(jobs: list[Job]) -> None:
    """Refuse jobs for which this computer lacks the CPUs, the memory or the device.

    Args:
        jobs: The jobs that are about to start.
    """
    cpus = given_cpus()
    for job in jobs:
        if job.cpus > cpus:
            raise InputError(f"'threads' is {job.cpus}, but this process was given {cpus} CPU(s)")
        with at(f"{job.config.algo} on {job.config.env}"):
            require_memory(job.memory_needs)
    by_device = {job.config.settings["device"]: job.config for job in jobs}
    for config in by_device.values():
        with at("'device'"):
            config.device  # noqa: B018 - raises if it cannot be used


@contextlib.contextmanager
def environment(**variables: str) -> Iterator[None]:
    """Set environment variables for a while, for the processes that are started meanwhile.

    Args:
        **variables: Their values.
    """
    earlier = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(earlier)
