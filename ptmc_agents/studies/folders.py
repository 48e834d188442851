"""What a study's folder already holds, and where a new run or tacit model goes."""

import dataclasses
import hashlib
import re
import warnings
from collections.abc import Callable
from pathlib import Path

from ptmc_agents import store
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.runs.folder import LOCK, unused_path
from ptmc_agents.studies import record
from ptmc_agents.studies.file import at
from ptmc_agents.studies.identity import as_swept
from ptmc_envs import InputError

_NAME = re.compile(r".+_seed\d+_[0-9a-f]{12}(-\d+)?")
_MAX_WORD = 40


def is_named_by_sweep(path: Path) -> bool:
    """Return whether a folder has the kind of name that a sweep gives.

    Args:
        path: The folder.
    """
    return bool(_NAME.fullmatch(path.name))


class Folders:
    """The folders of a study's runs, or of its tacit models. Nothing is written.

    Args:
        parent: The folder that holds them, which need not exist.
        file: The name of the config in each.
        key: Says which configs belong in the same folder.

    Attributes:
        editions: The editions of the configs that are there.
        stored: The config that each folder holds, if it can be used.
    """

    def __init__(self, parent: Path, file: str, key: Callable[[RunConfig], str]) -> None:
        self.editions: set[int] = set()
        self.stored: dict[Path, RunConfig] = {}
        self._parent = parent
        self._key = key
        self._known: dict[str, Path] = {}  # by key
        self._budgets: set[int] = set()
        self._faults: dict[Path, str] = {}
        if parent.exists() and not parent.is_dir():
            raise InputError(f"{parent} is not a folder; move it away, or choose another --out")
        # Of two copies of a run, a complete one is taken.
        for path in sorted(parent.glob("*"), key=lambda path: (not (path / record.NAME).exists(), path)):
            if is_named_by_sweep(path) or ((path / file).exists() and path.suffix != store.PARTIAL):
                self._identify(path / file)

    def holds(self, config: RunConfig) -> bool:
        """Return whether a config already has a folder.

        Args:
            config: The run's config.
        """
        return self._key(config) in self._known

    def shorter(self, config: RunConfig) -> list[Path]:
        """Return the folders whose configs differ from one only by a smaller budget.

        Args:
            config: The run's config.
        """
        budgets = sorted((steps for steps in self._budgets if steps < config.steps), reverse=True)
        paths = [self._known.get(self._key(dataclasses.replace(config, steps=steps))) for steps in budgets]
        return [path for path in paths if path in self.stored]

    def of(self, config: RunConfig, *words: str) -> Path:
        """Return the folder that holds a config, or the name for a new one.

        Args:
            config: The run's config.
            *words: What a new folder's name begins with.
        """
        key = self._key(config)
        if key not in self._known:
            name = "_".join(re.sub(r"[^A-Za-z0-9]+", "-", word)[:_MAX_WORD].strip("-") for word in words)
            digest = hashlib.sha256(key.encode()).hexdigest()[:12]
            path = self._parent / f"{name}_seed{config.seed}_{digest}"
            if path in self.stored:
                warnings.warn(
                    f"the config in {path} has been changed, so its run begins again in a new folder",
                    stacklevel=2,
                )
                path = unused_path(path)
            self._known[key] = path
        return self._known[key]

    def warn_of_faults(self) -> None:
        """Name each folder whose config cannot be used. Call it once `of` has placed every config."""
        placed = set(self._known.values())
        for path, fault in self._faults.items():
            outcome = "; if it is one of this study's, it begins again in a new folder"
            warnings.warn(fault + ("" if path in placed else outcome), stacklevel=2)

    def _identify(self, file: Path) -> None:
        folder = file.parent
        try:
            if not file.is_file():
                if folder.is_dir() and {path.name for path in folder.iterdir()} <= {LOCK}:
                    return  # it is only about to begin
                raise InputError(f"{file}: no such file")
            config = RunConfig.load(file)
            if config.tacit or file.name == record.RECIPE:
                config = dataclasses.replace(config, settings=as_swept(config.settings, config.edition))
            with at(file):
                key = self._key(config)
        except (InputError, OSError) as error:  # another study's run may also name code that is not here
            self._faults[folder] = str(error)
        except (LookupError, TypeError) as error:
            self._faults[folder] = f"{file}: damaged ({error!r})"
        else:
            self._known.setdefault(key, folder)
            self.stored[folder] = config
            self._budgets.add(config.steps)
            self.editions.add(config.edition)
