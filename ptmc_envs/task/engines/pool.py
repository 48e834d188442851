"""One engine for each environment of a batch, started on demand and restarted when it fails."""

import time
import warnings
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ptmc_envs.schema import EngineError, InputError, field
from ptmc_envs.task.engines.hosts import Calls, Crash, Host, Make, Process

MAX_ENGINES = 256


@dataclass(frozen=True, kw_only=True)
class Patience:
    """The fields that every scenario on an outside engine has."""

    timeout: float = field(120.0, "seconds for one reset or step, launch included", 0.1, 86_400)
    max_restarts: int = field(3, "restarts in a row with no whole episode between them", 0, 1000)


class Pool:
    """The engines of a batch. Hosts work side by side, and a crash ends all the episodes on its host.

    Args:
        name: The engine's name, for messages.
        make: Makes one engine.
        size: The number of environments, B.
        hosts: The most hosts to start. Environment b lives on host b % `hosts`.
        patience: How long to wait, and how often to restart.
        host_type: Starts one host.

    Attributes:
        failed: Where the engine cut the present episode short: [B] bool.
    """

    def __init__(
        self,
        name: str,
        make: Make,
        size: int,
        hosts: int,
        patience: Patience,
        host_type: Callable[[Make], Host] = Process,
    ) -> None:
        if size > MAX_ENGINES:
            raise InputError(f"{size:,} copies of {name} are over the limit of {MAX_ENGINES}")
        self._name = name
        self._make = make
        self._patience = patience
        self._host_type = host_type
        self._n_hosts = min(size, hosts)
        self._strikes = [0] * self._n_hosts  # each host's crashes since its last whole episode
        self._playing: set[int] = set()  # the environments whose engine holds their episode
        self._stepped: set[int] = set()  # those of them that have made a step in it
        self.failed = np.zeros(size, bool)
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
        """The environments whose engine holds an episode."""
        return sorted(self._playing)

    def reset(self, calls: Calls) -> dict[int, Any]:
        """Begin episodes, after as many restarts as that takes and `max_restarts` allows.

        Args:
            calls: The arguments of `reset` for each environment that begins one.

        Returns:
            The answer of every one of those engines.
        """
        for index in self._stepped & calls.keys():
            self._strikes[index % self._n_hosts] = 0
        self._stepped -= calls.keys()
        answers: dict[int, Any] = {}
        while len(answers) < len(calls):
            waiting = {index: args for index, args in calls.items() if index not in answers}
            answers |= self._call("reset", waiting)
        self._playing |= calls.keys()
        self.failed[list(calls)] = False
        return answers

    def step(self, calls: Calls) -> dict[int, Any]:
        """Step the engines.

        Args:
            calls: The arguments of `step` for each active environment.

        Returns:
            The answers of the engines that still work. The others are marked in `failed`.
        """
        playable = {index: args for index, args in calls.items() if index in self._playing}
        answers = self._call("step", playable)
        self._stepped |= answers.keys()
        for index in calls.keys() - answers.keys():
            self.failed[index] = True
        return answers

    def save_replays(self) -> list[Any]:
        """Call `save_replay` of each running engine, and return their answers."""
        if not self._playing:
            raise InputError(
                f"no copy of {self._name} is running; save replays after reset(), before close()"
            )
        answers = self._call("save_replay", dict.fromkeys(self.playing, ()))
        return list(answers.values())

    def _call(self, method: str, calls: Calls) -> dict[int, Any]:
        shares: dict[int, dict[int, tuple]] = {}
        for index, args in calls.items():
            shares.setdefault(index % self._n_hosts, {})[index] = args
        answers: dict[int, Any] = {}
        try:
            for number, share in shares.items():
                if number not in self._hosts:
                    self._hosts[number] = self._host_type(self._make)
                self._hosts[number].send(method, share)
            sent_at = time.monotonic()
            for number, share in shares.items():
                deadline = sent_at + self._patience.timeout * len(share)
                reply = self._hosts[number].receive(max(deadline - time.monotonic(), 0))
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
        lost = range(number, len(self.failed), self._n_hosts)
        self._playing.difference_update(lost)
        self._stepped.difference_update(lost)
        self._strikes[number] += 1
        strikes = self._strikes[number]
        allowed = self._patience.max_restarts
        if strikes > allowed:
            raise EngineError(f"{self._name} failed again after {allowed} restarts (max_restarts): {reason}")
        warnings.warn(f"{self._name} failed ({reason}); restart {strikes} of {allowed}", stacklevel=2)

    def close(self) -> None:
        """End every host. The next reset starts new ones."""
        self._playing.clear()
        self._stepped.clear()
        self._strikes = [0] * self._n_hosts
        _close(self._hosts)


def _close(hosts: dict[int, Host]) -> None:
    for host in hosts.values():  # first all of them, so that they close side by side
        host.hang_up()
    while hosts:
        _, host = hosts.popitem()
        host.close(patient=True)
