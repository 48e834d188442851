"""What runs on a node of a Ray cluster: one job, in a temporary folder."""

import dataclasses
import importlib.metadata
import os
import queue
import tempfile
import threading
import time
from pathlib import Path

from ptmc_agents.studies import mirror
from ptmc_agents.studies.jobs import Ended, Event, Job, execute, failure

_PROGRESS_SECONDS = 2
Message = tuple[Event, mirror.Changes | None]


def uses_gpu(job: Job) -> bool:
    """Return whether a job needs a GPU of its node.

    Args:
        job: The job.
    """
    return job.config.settings["device"].startswith("cuda")


def placed(job: Job, root: Path) -> Job:
    """Return a job as it runs on a node.

    Ray shows a worker only the GPU that it has reserved for it, so there that one is "cuda".

    Args:
        job: The job, as the study has it.
        root: A folder of the node.
    """
    config = job.config
    if uses_gpu(job):
        config = dataclasses.replace(config, settings=config.settings | {"device": "cuda"})
    needs = job.needs and dataclasses.replace(job.needs, path=root / "tacit")
    return dataclasses.replace(job, config=config, path=root / "job", needs=needs)


class Worker:
    """The actor. Its job runs in a thread, which waits for each message to be fetched."""

    def begin(self, job: Job, files: list[mirror.Changes], version: str, environ: dict[str, str]) -> Message:
        """Start a job, and return its first message.

        Args:
            job: The job.
            files: The contents of its folder, and then those of its tacit model's, if it has one.
            version: The sweep's version of ptmc.
            environ: Environment variables to set.
        """
        own_version = importlib.metadata.version("ptmc")
        if own_version != version:
            reason = f"its node has ptmc {own_version} and this computer {version}; install the same"
            return Ended(reason), None
        os.environ.update(environ)
        self._scratch = tempfile.TemporaryDirectory(prefix="ptmc-")
        self._job = placed(job, Path(self._scratch.name).resolve())
        self._study_paths: dict[str, str] = {}  # by the path of the copy here
        pairs = zip((job, job.needs), (self._job, self._job.needs), files, strict=False)
        for original, copy, changes in pairs:
            if original and copy:
                mirror.apply(changes, copy.path)
                self._study_paths[str(copy.path)] = str(original.path)
        self._source = mirror.Source(self._job.path)
        self._source.changes()  # the sweep has these already
        self._told_at = 0.0
        self._messages: queue.Queue[Message] = queue.Queue(1)
        threading.Thread(target=self._work, daemon=True).start()
        return self.fetch()

    def fetch(self) -> Message:
        """Wait for the job's next event, and return it with any files that go with it."""
        event, changes = self._messages.get()
        if isinstance(event, Ended):
            event = event._replace(error=self._with_study_paths(event.error))
        elif isinstance(event, str):
            event = self._with_study_paths(event)
        return event, changes

    def _with_study_paths(self, text: str) -> str:
        for here, there in self._study_paths.items():
            text = text.replace(here, there)
        return text

    def _work(self) -> None:
        try:
            last: Message = execute(self._job, self._tell), self._source.changes()
        except BaseException as error:  # such as sys.exit() in a user's code
            last = failure(error), None
        self._scratch.cleanup()
        self._messages.put(last)

    def _tell(self, event: Event) -> None:
        changes = self._source.changes() if self._source.has_new_checkpoint() else None
        if changes or isinstance(event, str) or time.monotonic() - self._told_at > _PROGRESS_SECONDS:
            self._messages.put((event, changes))
            self._told_at = time.monotonic()
