"""One engine for each environment of a batch, started on demand and restarted when it fails."""

import time
import warnings
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ptmc_envs.schema import EngineError, InputError, field
from ptmc_envs.task.engines.hosts import Calls, Crash, Make, Process, Thread

MAX_ENGINES = 256

Host = Process | Thread


@dataclass(frozen=True, kw_only=True)
class Patience:
    """The fields that every scenario on an outside engine has."""

    timeout: float = field(120.0, "seconds for one reset or step, launch included", 0.1, 86_400)
    max_restarts: int = field(3, "restarts in a row with no whole episode between them", 0, 1000)


class Pool:
    """Environment b lives on host b % `hosts`. Hosts work side by side; a crash ends all their episodes."""

    def __init__(
        self,
        name: str,
        make: Make,
        size: int,
        hosts: int,
        patience: Patience,
        host: Callable[[Make], Host] = Process,
    ) -> None:
        if size > MAX_ENGINES:
            raise InputError(f"{size:,} copies of {name} are over the limit of {MAX_ENGINES}")
        self._name, self._make, self._patience, self._host = name, make, patience, host
        self._strikes = [0] * min(size, hosts)
        self._playing: set[int] = set()  # those whose engine holds their episode
        self._stepped: set[int] = set()  # and has made a step in it
        self.failed = np.zeros(size, bool)  # this episode was cut short by its engine
        self._own_hosts()

    def _own_hosts(self) -> None:
        self._hosts: dict[int, Host] = {}
        weakref.finalize(self, _close, self._hosts)

    def __getstate__(self) -> dict[str, Any]:
        if self._hosts:
            raise InputError(f"{self._name} holds this episode, so it cannot be copied; copy before reset()")
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._own_hosts()

    @property
    def playing(self) -> list[int]:
        return sorted(self._playing)

    def reset(self, calls: Calls) -> dict[int, Any]:
        """Every engine's answer, after as many restarts as that takes and `max_restarts` allows."""
        for index in self._stepped & calls.keys():
            self._strikes[index % len(self._strikes)] = 0
        self._stepped -= calls.keys()
        answers: dict[int, Any] = {}
        while waiting := {index: args for index, args in calls.items() if index not in answers}:
            answers |= self._call("reset", waiting)
        self._playing |= calls.keys()
        self.failed[list(calls)] = False
        return answers

    def step(self, calls: Calls) -> dict[int, Any]:
        """The answers of the engines that still work. The others are marked in `failed`."""
        answers = self._call("step", {index: args for index, args in calls.items() if index in self._playing})
        self._stepped |= answers.keys()
        for index in calls.keys() - answers.keys():
            self.failed[index] = True
        return answers

    def save_replays(self) -> list[Any]:
        if not self._playing:
            raise InputError(
                f"no copy of {self._name} is running; save replays after reset(), before close()"
            )
        return list(self._call("save_replay", dict.fromkeys(self.playing, ())).values())

    def _call(self, method: str, calls: Calls) -> dict[int, Any]:
        shares: dict[int, dict[int, tuple]] = {}
        for index, args in calls.items():
            shares.setdefault(index % len(self._strikes), {})[index] = args
        answers: dict[int, Any] = {}
        try:
            for number, share in shares.items():
                if number not in self._hosts:
                    self._hosts[number] = self._host(self._make)
                self._hosts[number].send(method, share)
            sent = time.monotonic()
            for number, share in shares.items():
                left = sent + self._patience.timeout * len(share) - time.monotonic()
                reply = self._hosts[number].receive(max(left, 0))
                if isinstance(reply, Exception):
                    raise reply
                if isinstance(reply, Crash):
                    self._discard(number, reply.reason)
                else:
                    answers |= reply
        except BaseException:  # Ctrl-C too: a reply that is still on its way would answer the next call
            self.close()
            raise
        return answers

    def _discard(self, number: int, reason: str) -> None:
        self._hosts.pop(number).close(patient=False)
        lost = range(number, len(self.failed), len(self._strikes))
        self._playing.difference_update(lost)
        self._stepped.difference_update(lost)
        self._strikes[number] += 1
        strikes, allowed = self._strikes[number], self._patience.max_restarts
        if strikes > allowed:
            raise EngineError(f"{self._name} failed again after {allowed} restarts (max_restarts): {reason}")
        warnings.warn(f"{self._name} failed ({reason}); restart {strikes} of {allowed}", stacklevel=2)

    def close(self) -> None:
        self._playing.clear()
        self._stepped.clear()
        self._strikes = [0] * len(self._strikes)
        _close(self._hosts)


def _close(hosts: dict[int, Host]) -> None:
    for host in hosts.values():
        host.hang_up()
    while hosts:
        hosts.popitem()[1].close(patient=True)
