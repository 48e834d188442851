"""The named SMAC maps, whose teams are never drawn and whose starts can be."""

import functools
from typing import Any

from ptmc_envs import registry, schema
from ptmc_envs.task.scenario import MAPS


@functools.cache
def smac_maps() -> tuple[dict[str, Any], ...]:
    """Return the fields of each map's file, in version 1 of the rules. They are shared, so leave them be."""
    return tuple(schema.read_table(MAPS / registry.combat_file(name, 1)) for name in registry.SMAC_MAPS)
