"""Combat's tacit consensus on a mixture."""

from collections.abc import Sequence

import numpy as np
from typing_extensions import override

from ptmc_envs.families.combat.prior import Regroup
from ptmc_envs.tacit.approach import Goals
from ptmc_envs.task.prior import Fields


class MixedRegroup(Regroup):
    """Gives each environment the goals of the member that it plays, with that map's centre and constants.

    Args:
        priors: Each member's prior. A case's threshold is the highest of theirs.
    """

    def __init__(self, priors: Sequence[Regroup]) -> None:
        self._priors = priors
        self.thresholds = tuple(np.max([prior.thresholds for prior in priors], axis=0).tolist())

    @override
    def goals(self, fields: Fields) -> Goals:
        goals = Goals.none(fields["alive"].shape)
        for number in np.unique(fields["member"]):
            envs = fields["member"] == number
            own = self._priors[number].goals({name: values[envs] for name, values in fields.items()})
            for whole, part in zip(goals, own, strict=True):
                whole[envs] = part
        return goals
