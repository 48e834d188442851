"""The one table of task families, ids and versions."""

from dataclasses import dataclass
from typing import Any

import gymnasium
import pettingzoo

from ptmc_envs.schema import unknown

# A scenario file's `family`, and the core that plays it. Its `scenario_type` lists the fields.
FAMILIES = {
    "predator_prey": "ptmc_envs.families.predator_prey.core:PredatorPrey",
    "combat": "ptmc_envs.families.combat.core:Combat",
    "generated": "ptmc_envs.families.generated.core:Generated",
    "pacmen": "ptmc_envs.families.pacmen.core:PacMen",
    "football": "ptmc_envs.families.football.core:Football",
}
ON_THE_GAME = "ptmc_envs.families.starcraft.core:StarCraft"  # plays a combat scenario that names a `game_map`

PRIOR_FREE_VARIANTS = ("Masked", "Counterfactual")
VARIANTS = (*PRIOR_FREE_VARIANTS, "Tacit", "Shaped")


@dataclass(frozen=True)
class Task:
    """A registered scenario. A change to its rules or random draws is a new row with the next version.

    Attributes:
        name: Its id, without the namespace, the variant and the version.
        file: Its scenario file, under maps/.
        version: From version 1 on it is passed to the scenario, as its field `version`.
        variants: Those that get an id.
        game_map: The map of StarCraft II that it is played on, in place of the simulator.
    """

    name: str
    file: str
    version: int = 0
    variants: tuple[str, ...] = VARIANTS
    game_map: str = ""


_PREDATOR_PREY = [
    *(f"10v{prey}{grid}" for prey in ("5", "7s3h", "10s5h", "15s5h") for grid in ("", "-20x20")),
    "5v4s3h-6x6",
    "10v5-Miscapture",
]

_FIRST_SMAC_MAPS = (
    *("3m", "8m", "2s3z", "2s_vs_1sc", "5m_vs_6m"),
    *("3s_vs_5z", "3s5z_vs_3s6z", "6h_vs_8z", "corridor", "MMM2"),
)
SMAC_MAPS = (
    *_FIRST_SMAC_MAPS,
    *("25m", "8m_vs_9m", "10m_vs_11m", "27m_vs_30m", "MMM", "3s5z", "1c3s5z"),
    *("3s_vs_3z", "3s_vs_4z", "2m_vs_1z", "so_many_baneling", "bane_vs_bane", "2c_vs_64zg"),
)
FLAT_MAP = "32x32_flat"  # SMACv2's, which spawns nothing and sends the enemies hunting
GAME_MAPS = (*SMAC_MAPS, FLAT_MAP)

_SMACV2 = [
    f"{race}_{size}"
    for race in ("protoss", "terran", "zerg")
    for size in ("5_vs_5", "10_vs_10", "10_vs_11", "20_vs_20", "20_vs_23")
]


def combat_file(name: str, version: int) -> str:
    """Where a stock combat scenario is, under maps/.

    Args:
        name: Such as "3m", "3m-RandomStart" or "zerg_5_vs_5".
        version: Of its id.
    """
    return f"combat/v{version}/{name}.toml" if version else f"combat/{name}.toml"


def _combat_tasks(maps: tuple[str, ...], version: int) -> list[Task]:
    """The tasks of one version on the simulator, and then the same on the game."""
    smac = {f"{name}{start}": name for name in maps for start in ("", "-RandomStart")}
    tasks = []
    for suffix in ("Sim", ""):
        for suite, game_maps in (("SMAC", smac), ("SMACv2", dict.fromkeys(_SMACV2, FLAT_MAP))):
            for name, game_map in game_maps.items():
                file = combat_file(name, version)
                tasks.append(
                    Task(f"{suite}{suffix}-{name}", file, version, game_map="" if suffix else game_map)
                )
    return tasks


GENERATED = Task("SMACSim-Generated", combat_file("Generated", 1), version=1)
TASKS = [
    *(Task(f"PredatorPrey-{name}", f"predator_prey/{name}.toml") for name in _PREDATOR_PREY),
    *_combat_tasks(_FIRST_SMAC_MAPS, version=0),
    *_combat_tasks(SMAC_MAPS, version=1),
    GENERATED,
    Task("PacMen", "pacmen/large.toml", variants=PRIOR_FREE_VARIANTS),
    *(
        Task(f"Football-{name}", f"football/{name}.toml", variants=PRIOR_FREE_VARIANTS)
        for name in ("3v1", "Counterattack", "3v1FullField")
    ),
]

IDS: dict[str, tuple[Task, str | None]] = {
    f"ptmc/{task.name}{f'-{variant}' if variant else ''}-v{task.version}": (task, variant)
    for task in TASKS
    for variant in (None, *task.variants)
}
# Each id without its version, and the id that it stands for. Later versions come later in IDS.
_NEWEST = {env_id.rpartition("-v")[0]: env_id for env_id in IDS}
# What a mixture calls each stock battle, such as "3m", and its newest id on the simulator.
STOCK_BATTLES = {
    task.name.partition("Sim-")[2]: _NEWEST[f"ptmc/{task.name}"]
    for task in TASKS
    if "Sim-" in task.name and task is not GENERATED
}

ENTRY_POINT = "ptmc_envs.views.single:TeamEnv"
VECTOR_ENTRY_POINT = "ptmc_envs.views.vector:TeamVectorEnv"
PARALLEL_ENTRY_POINT = "ptmc_envs.views.parallel:TeamParallelEnv"


def env_ids() -> list[str]:
    """Every registered id, variants included."""
    return list(IDS)


def resolve(name: str) -> str:
    """The registered id that a name stands for. One without a version means the newest.

    Args:
        name: An id, which may begin with "ptmc_envs:", as Gymnasium allows.
    """
    env_id = name.removeprefix("ptmc_envs:")
    env_id = _NEWEST.get(env_id, env_id)
    if env_id not in IDS:
        raise unknown("environment", env_id, IDS)
    return env_id


def keywords(env_id: str) -> dict[str, Any]:
    """What an id passes to a view.

    Args:
        env_id: Anything that `resolve` takes.
    """
    task, variant = IDS[resolve(env_id)]
    passed: dict[str, Any] = {"builtin": task.file, "variant": variant}
    if task.version:
        passed["version"] = task.version  # so that it also holds for a `scenario=` in place of the file
    if task.game_map:
        passed["game_map"] = task.game_map
    return passed


def simulator(name: str) -> str:
    """What to offer to someone who lacks the game, in words.

    Args:
        name: A task's name, such as "SMACSim-3m". Its newest id is offered, if it has one.
    """
    return (
        f"the simulator, {_NEWEST.get(f'ptmc/{name}', 'with an SMACSim id or a scenario file of your own')}"
    )


def register_all() -> None:
    """Make every id known to Gymnasium and to PettingZoo's parallel registry."""
    for env_id in IDS:
        gymnasium.register(
            env_id, ENTRY_POINT, vector_entry_point=VECTOR_ENTRY_POINT, kwargs=keywords(env_id)
        )
        pettingzoo.register("parallel", env_id, PARALLEL_ENTRY_POINT, kwargs=keywords(env_id))
