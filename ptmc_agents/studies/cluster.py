"""Running jobs on Ray, with no shared disk.

Each job is an actor that trains in a temporary folder of its node. It hands over what changed at each
checkpoint, so the study's folder is never far behind, and a job whose node dies goes on elsewhere.
"""

import contextlib
import dataclasses
import importlib.metadata
import importlib.util
import site
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from typing_extensions import override

from ptmc_agents.errors import MissingExtra
from ptmc_agents.studies import mirror, node
from ptmc_agents.studies.computer import environment, given_cpus
from ptmc_agents.studies.jobs import Ended, Event, Job, Pool, Watcher, failure
from ptmc_envs import InputError

LOCAL = "local"
ATTEMPTS = 3  # in a row that end with the worker's death and no new checkpoint


@contextlib.contextmanager
def before_import(address: str) -> Iterator[None]:
    """Set the variables that Ray reads on import, which the study's own modules may be the first to do.

    Args:
        address: The cluster's address, or "local".
    """
    if importlib.util.find_spec("ray") is None:
        raise MissingExtra("--ray needs the extra ptmc[ray]: run pip install '.[agents,ray]' in a checkout")
    # Without the first, Ray swaps 127.0.0.1 for the computer's network address, on Linux too.
    private = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with environment(**private) if address == LOCAL else contextlib.nullcontext():
        yield


@contextlib.contextmanager
def without_metadata_requests() -> Iterator[None]:
    """Keep a Ray that is started meanwhile from asking cloud metadata addresses where it is running.

    It does so even with statistics off, unless the home folder has a cluster file. So it gets a temporary
    home with an empty one.
    """
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        with environment(HOME=home, USERPROFILE=home, PYTHONUSERBASE=site.getuserbase()):
            yield


@dataclass
class _Running:
    job: Job
    lock: contextlib.ExitStack
    actor: Any = None
    deaths: int = 0
    checkpoints: int = 0  # from this actor; the first is only where it began


class Cluster(Pool):
    """A Ray cluster.

    Args:
        address: Its address, or "local" to start one on this computer.
        most: The most jobs at a time, or None for as many as its CPUs allow.
    """

    def __init__(self, address: str, most: int | None) -> None:
        import ray

        self._ray = ray
        self._most = most
        self._running: dict[Any, _Running] = {}  # by the message that is awaited
        self._refused: list[tuple[Job, Ended]] = []
        self._environ: dict[str, str] = {}
        with contextlib.ExitStack() as stack:
            options: dict[str, Any] = {}
            if address == LOCAL:
                # The jobs get the real home back, where a game may be installed.
                self._environ = dict.fromkeys(("HOME", "USERPROFILE"), str(Path.home()))
                stack.enter_context(without_metadata_requests())
                options = {
                    "num_cpus": given_cpus(),
                    "include_dashboard": False,
                    "_node_ip_address": "127.0.0.1",
                    "resources": {"TPU": 0},  # Ray asks a metadata address about a TPU that it finds
                }
            stack.callback(ray.shutdown)
            try:
                ray.init(address, logging_level="error", **options)
            except Exception as error:  # Ray raises a bare one when it is too slow to start
                raise ConnectionError(f"cannot use Ray at {address!r}: {failure(error).error}") from None
            self._stack = stack.pop_all()
        self._worker = ray.remote(node.Worker)

    @override
    def has_room(self, job: Job) -> bool:
        """One job more than fits is left with Ray, so that a cluster that can grow does."""
        if self._most:
            return len(self._running) < self._most
        reserved = sum(running.job.cpus for running in self._running.values())
        return reserved <= self._ray.cluster_resources().get("CPU", 0)

    @override
    def start(self, job: Job) -> None:
        lock = contextlib.ExitStack()
        try:
            lock.enter_context(job.folder.locked())
            self._launch(_Running(job, lock))
        except (InputError, OSError) as error:
            lock.close()
            self._refused.append((job, failure(error)))

    @override
    def wait(self, tell: Watcher) -> None:
        while self._refused:
            tell(*self._refused.pop())
        if not self._running:
            return
        ready, _ = self._ray.wait(list(self._running), timeout=1)
        for awaited in ready:
            running = self._running.pop(awaited)
            try:
                event = self._receive(running, awaited)
            except (InputError, OSError) as error:  # the study's folder could not be brought up to date
                event = failure(error)
            if isinstance(event, Ended):
                self._ray.kill(running.actor)
                running.lock.close()
            tell(running.job, event)

    @override
    def close(self) -> None:
        with self._stack:
            for running in self._running.values():
                running.lock.close()

    def _launch(self, running: _Running) -> None:
        job = running.job
        files = [mirror.Source(each.path).changes() for each in (job, job.needs) if each]
        running.actor = self._worker.options(num_cpus=job.cpus, num_gpus=int(node.uses_gpu(job))).remote()
        running.checkpoints = 0
        version = importlib.metadata.version("ptmc")
        self._running[running.actor.begin.remote(job, files, version, self._environ)] = running

    def _receive(self, running: _Running, awaited: Any) -> Event:
        """Take in a job's message, and unless it is the last, await the next."""
        errors = self._ray.exceptions
        try:
            event, changes = self._ray.get(awaited)
        except errors.RayTaskError as error:
            return failure(error.cause)._replace(details=str(error))
        except errors.RayError as error:
            running.deaths += 1
            if running.deaths == ATTEMPTS:
                return Ended(f"its worker died {ATTEMPTS} times in a row", str(error))
            self._ray.kill(running.actor)
            self._launch(running)
            if running.job.folder.checkpoint.exists():
                return "its worker died, so it goes on from its last checkpoint"
            return "its worker died before any checkpoint, so it begins again"
        if changes:
            _keep(changes, running.job)
            running.checkpoints += 1
            if running.checkpoints > 1:
                running.deaths = 0
        if not isinstance(event, Ended):
            self._running[running.actor.fetch.remote()] = running
        return event


def _keep(changes: mirror.Changes, job: Job) -> None:
    mirror.apply(changes, job.path)
    if job.needs and job.folder.config.name in changes.written:  # which names the node's copy of the model
        config = dataclasses.replace(job.folder.read_config(), tacit=str(job.needs.folder.tacit_model))
        config.save(job.folder.config)
