"""Where a batch's environments of smac or smacv2 come from, and in which process they are made."""

import functools
import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ptmc_envs.families.starcraft import install
from ptmc_envs.families.upstream import making
from ptmc_envs.families.upstream.facts import Facts, gather_facts
from ptmc_envs.families.upstream.interface import InPlace, has_interface
from ptmc_envs.families.upstream.keywords import standard_keywords
from ptmc_envs.schema import InputError
from ptmc_envs.task.engines.hosts import Host, Make, Thread, run_once

NO_COPIES = "a batch needs copies of this environment; pass one that has never been reset"


@dataclass(frozen=True)
class Origin:
    """A way to get environments that are all alike.

    Attributes:
        name: What the task is called: the user's text, or the name of the object's class.
        facts: What such an environment says of itself.
        make_copy: Makes a new one, in any process. It is None if the object cannot be copied.
        own: The user's object, where that is played itself.
    """

    name: str
    facts: Facts
    make_copy: Make | None
    own: Any = None

    def make(self) -> Any:
        """The environment for one engine."""
        return self.own if self.own is not None else self._copier()()

    def host(self, make: Make) -> Host:
        """Start a host that can reach the environment.

        Args:
            make: Makes one engine.
        """
        return install.host(make) if self.own is None else Thread(make)

    def for_copies(self) -> "Origin":
        """The origin of independent copies, as the environment was when it was given."""
        return Origin(self.name, self.facts, self._copier())

    def _copier(self) -> Make:
        if self.make_copy is None:
            raise InputError(NO_COPIES)
        return self.make_copy

    def __reduce__(self) -> tuple[type, tuple]:
        """A pickle or a deep copy plays a copy too, and never shares the user's object."""
        return Origin, (self.name, self.facts, self._copier())


def origin_of(given: Any, keywords: Mapping[str, Any]) -> Origin:
    """Check what the user gave, without starting a game.

    Args:
        given: `smac:<map>`, `smacv2:<scenario>`, an object to copy, or an `InPlace`.
        keywords: For upstream's constructor. Only a name takes any.
    """
    if isinstance(given, str):
        package, _, name = given.partition(":")
        make = functools.partial(making.make_named, package, standard_keywords(package, name) | {**keywords})
        install.require_pysc2()
        try:
            return Origin(given, _facts_from_a_host(pickle.dumps(make)), make)
        except InputError as error:
            raise InputError(f"{given}: {error}") from None
    refuse_keywords(keywords)
    env = given.env if isinstance(given, InPlace) else given
    if not has_interface(env):
        raise InputError(f"expected an environment of smac or smacv2, not {type(env).__name__}")
    facts = gather_facts(lambda: env)
    frozen = making.freeze(env)
    make_copy = None if frozen is None else functools.partial(making.thaw, frozen)
    origin = Origin(facts.class_name, facts, make_copy, own=env)
    return origin if isinstance(given, InPlace) else origin.for_copies()


def refuse_keywords(keywords: Mapping[str, Any]) -> None:
    """Refuse keywords for an environment that is already made.

    Args:
        keywords: Those that were given with it.
    """
    if keywords:
        raise InputError(f"an object takes no keywords, as {list(keywords)}; give them to its constructor")


@functools.lru_cache(maxsize=256)
def _facts_from_a_host(pickled_make: bytes) -> Facts:
    """A worker imports the package, which this process cannot once TensorBoard has loaded protobuf."""
    errand = functools.partial(gather_facts, pickle.loads(pickled_make))
    return run_once("making the environment", errand, install.host)
