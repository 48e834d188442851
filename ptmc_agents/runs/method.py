"""The seam through which a method joins in a run: settings, earlier phases and components."""

from collections.abc import Callable, Mapping
from typing import ClassVar

from ptmc_agents import store
from ptmc_agents.policy import Policy, from_tree, to_tree
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.runs.phase import Phase
from ptmc_agents.settings import Settings
from ptmc_agents.trainers.component import Component
from ptmc_agents.trainers.learner import Learner


class Method:
    """Something added to an algorithm. List it in the learner's `methods`, and override what you need.

    A method is made anew whenever a run begins or resumes, and making one must write nothing.

    Args:
        config: The run's resolved config.
        folder: The run's folder.

    Attributes:
        settings_type: A frozen dataclass that extends `Settings`. Each field becomes a flag.
        settings: The run's values of those settings.
        borrowed_steps: Steps that were spent outside the run on something that it uses. They are charged
            to its budget.
    """

    settings_type: ClassVar[type[Settings]] = Settings
    borrowed_steps = 0

    def __init__(self, config: RunConfig, folder: RunFolder) -> None:
        self.config = config
        self.folder = folder
        self.settings = config.group(type(self.default_settings(config.learner_type)))

    @classmethod
    def default_settings(cls, learner_type: type[Learner]) -> Settings:
        """Return the method's settings with their defaults.

        Args:
            learner_type: The algorithm that it is added to.
        """
        return cls.settings_type()

    @classmethod
    def objection(cls, learner_type: type[Learner]) -> str | None:
        """Return why it cannot be added to an algorithm, in words that follow the algorithm's name, or None.

        Args:
            learner_type: The algorithm.
        """
        return None

    def earlier_phases(self) -> Mapping[str, Callable[[], Phase]]:
        """Return the phases that come before the main one, in order: each one's name, and what makes it."""
        return {}

    def end_phase(self, name: str, phase: Phase) -> None:
        """Keep what one of its phases produced. This writes the final policy, for `policy_after`.

        Args:
            name: The phase's name.
            phase: The phase, which is done.
        """
        store.save(self.folder.phase_actor(name), "actor", to_tree(phase.policy(), phase.steps))

    def policy_after(self, name: str) -> Policy:
        """Return the policy with which one of its phases ended, also after a resume.

        Args:
            name: The phase's name.
        """
        return from_tree(store.load(self.folder.phase_actor(name), "actor"))

    def save_files(self) -> None:
        """Write into the run's folder whatever it needs from outside in order to resume."""

    def components(self, learner: Learner) -> list[Component]:
        """Prepare the main phase, and return what takes part in it.

        On a resume it is called again, and then the learner and the components are given their saved state.

        Args:
            learner: The main phase's learner, with fresh weights.
        """
        return []
