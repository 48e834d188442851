"""Running jobs on Ray, with no shared disk.

Each job is an actor that trains in a temporary folder of its node. It hands over what changed at each
checkpoint, so the study's folder is never far behind, and a job whose node dies goes on elsewhere.
"""

import contextlib
import dataclasses
import importlib.metadata
import importlib.util
import os
import queue
import site
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

from ptmc_agents.errors import MissingExtra
from ptmc_agents.studies import mirror
from ptmc_agents.studies.jobs import Ended, Event, Job, Watcher, execute, failure
from ptmc_agents.studies.local import given_cpus
from ptmc_envs import InputError

LOCAL = "local"
ATTEMPTS = 3  # in a row that end with the worker's death and no new checkpoint
PROGRESS_SECONDS = 2
Message = tuple[Event, mirror.Changes | None]


@contextlib.contextmanager
def before_import(address: str) -> Iterator[None]:
    """Ray reads these on import, which the study's own modules may be the first to do."""
    if importlib.util.find_spec("ray") is None:
        raise MissingExtra("--ray needs the extra ptmc[ray]: run pip install '.[agents,ray]' in a checkout")
    # Without the first, Ray swaps 127.0.0.1 for the computer's network address, on Linux too.
    private = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with mock.patch.dict(os.environ, private if address == LOCAL else {}):
        yield


@contextlib.contextmanager
def without_metadata_requests() -> Iterator[None]:
    """Even with statistics off, a new Ray asks cloud metadata addresses where it is running, unless the home
    folder has a cluster file. So it gets a temporary home with an empty one.
    """
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        with mock.patch.dict(os.environ, HOME=home, USERPROFILE=home, PYTHONUSERBASE=site.getuserbase()):
            yield


class Worker:
    """The actor. Its job runs in a thread, which waits for each message to be fetched."""

    def begin(self, job: Job, files: list[mirror.Changes], version: str, environ: dict[str, str]) -> Message:
        if (here := importlib.metadata.version("ptmc")) != version:
            return Ended(f"its node has ptmc {here} and this computer {version}; install the same"), None
        os.environ.update(environ)
        self._scratch = tempfile.TemporaryDirectory(prefix="ptmc-")
        root = Path(self._scratch.name)
        for name, changes in zip(("job", "tacit"), files, strict=False):
            mirror.apply(changes, root / name)
        needs = job.needs and dataclasses.replace(job.needs, path=root / "tacit")
        self._job = dataclasses.replace(job, path=root / "job", needs=needs)
        self._source, self._told = mirror.Source(self._job.path), 0.0
        self._source.changes()
        self._messages: queue.Queue[Message] = queue.Queue(1)
        threading.Thread(target=self._work, daemon=True).start()
        return self.fetch()

    def fetch(self) -> Message:
        return self._messages.get()

    def _work(self) -> None:
        try:
            last: Message = execute(self._job, self._tell), self._source.changes()
        except BaseException as error:  # such as sys.exit() in a user's code
            last = failure(error), None
        self._scratch.cleanup()
        self._messages.put(last)

    def _tell(self, event: Event) -> None:
        changes = self._source.changes() if self._source.has_new_checkpoint() else None
        if changes or isinstance(event, str) or time.monotonic() - self._told > PROGRESS_SECONDS:
            self._messages.put((event, changes))
            self._told = time.monotonic()


@dataclass
class _Running:
    job: Job
    lock: contextlib.ExitStack
    actor: Any = None
    deaths: int = 0
    checkpoints: int = 0  # from this actor; the first is only where it began


class Cluster:
    def __init__(self, address: str, most: int | None) -> None:
        import ray

        self._ray, self._most = ray, most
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
                }
                options["resources"] = {"TPU": 0}  # Ray asks a metadata address about a TPU that it finds
            stack.callback(ray.shutdown)
            try:
                ray.init(address, logging_level="error", **options)
            except Exception as error:  # Ray raises a bare one when it is too slow to start
                raise ConnectionError(f"cannot use Ray at {address!r}: {failure(error).error}") from None
            self._stack = stack.pop_all()
        self._worker = ray.remote(Worker)

    def has_room(self, job: Job) -> bool:
        """One job more than fits is left with Ray, so that a cluster that can grow does."""
        if self._most:
            return len(self._running) < self._most
        return sum(r.job.cpus for r in self._running.values()) <= self._ray.cluster_resources().get("CPU", 0)

    def start(self, job: Job) -> None:
        lock = contextlib.ExitStack()
        try:
            lock.enter_context(job.folder.locked())
        except InputError as error:
            self._refused.append((job, failure(error)))
        else:
            self._launch(_Running(job, lock))

    def _launch(self, running: _Running) -> None:
        job = running.job
        gpus = int(job.config.settings["device"].startswith("cuda"))
        running.actor, running.checkpoints = (
            self._worker.options(num_cpus=job.cpus, num_gpus=gpus).remote(),
            0,
        )
        files = [mirror.Source(each.path).changes() for each in (job, job.needs) if each]
        version = importlib.metadata.version("ptmc")
        self._running[running.actor.begin.remote(job, files, version, self._environ)] = running

    def wait(self, tell: Watcher) -> None:
        while self._refused:
            tell(*self._refused.pop())
        for awaited in self._ray.wait(list(self._running), timeout=1)[0] if self._running else []:
            running = self._running.pop(awaited)
            tell(running.job, self._receive(running, awaited))

    def _receive(self, running: _Running, awaited: Any) -> Event:
        job, errors = running.job, self._ray.exceptions
        try:
            event, changes = self._ray.get(awaited)
        except errors.RayTaskError as error:
            event, changes = failure(error.cause)._replace(details=str(error)), None
        except errors.RayError as error:
            running.deaths += 1
            if running.deaths < ATTEMPTS:
                self._ray.kill(running.actor)
                self._launch(running)
                return "its worker died, so it goes on from its last checkpoint"
            event, changes = Ended(f"its worker died {ATTEMPTS} times in a row", str(error)), None
        if changes:
            mirror.apply(changes, job.path)
            if job.needs and job.folder.config.name in changes.written:
                config = dataclasses.replace(
                    job.folder.read_config(), tacit=str(job.needs.folder.tacit_model)
                )
                config.save(job.folder.config)  # it named the node's copy
            running.checkpoints += 1
            if running.checkpoints > 1:
                running.deaths = 0
        if isinstance(event, Ended):
            self._ray.kill(running.actor)
            running.lock.close()
        else:
            self._running[running.actor.fetch.remote()] = running
        return event

    def close(self) -> None:
        with self._stack:
            for running in self._running.values():
                running.lock.close()
