"""The one table of task families, ids and versions."""

from dataclasses import dataclass

import gymnasium
import pettingzoo

from ptmc_envs.schema import unknown

# A scenario file's `family`, and the core that plays it. Its `scenario_type` lists the fields.
FAMILIES = {
    "predator_prey": "ptmc_envs.families.predator_prey.core:PredatorPrey",
    "combat": "ptmc_envs.families.combat.core:Combat",
    "pacmen": "ptmc_envs.families.pacmen.core:PacMen",
    "football": "ptmc_envs.families.football.core:Football",
}
ON_THE_GAME = "ptmc_envs.families.starcraft.core:StarCraft"  # plays a combat scenario that names a `game_map`

PRIOR_FREE_VARIANTS = ("Masked", "Counterfactual")
VARIANTS = (*PRIOR_FREE_VARIANTS, "Tacit", "Shaped")


@dataclass(frozen=True)
class Task:
    """A registered scenario. A change to its rules or random draws is a new row with the next version."""

    name: str
    file: str  # under maps/
    version: int = 0
    variants: tuple[str, ...] = VARIANTS  # those that get an id
    game_map: str = ""  # the map of StarCraft II that it is played on, in place of the simulator


_PREDATOR_PREY = [
    *(f"10v{prey}{grid}" for prey in ("5", "7s3h", "10s5h", "15s5h") for grid in ("", "-20x20")),
    "5v4s3h-6x6",
    "10v5-Miscapture",
]

_SMAC_MAPS = (
    *("3m", "8m", "2s3z", "2s_vs_1sc", "5m_vs_6m"),
    *("3s_vs_5z", "3s5z_vs_3s6z", "6h_vs_8z", "corridor", "MMM2"),
)
_SMAC = {f"{name}{start}": name for name in _SMAC_MAPS for start in ("", "-RandomStart")}
FLAT_MAP = "32x32_flat"  # SMACv2's, which spawns nothing and sends the enemies hunting
GAME_MAPS = (*_SMAC_MAPS, FLAT_MAP)

_SMACV2 = [
    f"{race}_{size}"
    for race in ("protoss", "terran", "zerg")
    for size in ("5_vs_5", "10_vs_10", "10_vs_11", "20_vs_20", "20_vs_23")
]

TASKS = [
    *(Task(f"PredatorPrey-{name}", f"predator_prey/{name}.toml") for name in _PREDATOR_PREY),
    *(Task(f"SMACSim-{name}", f"combat/{name}.toml") for name in _SMAC),
    *(Task(f"SMACv2Sim-{name}", f"combat/{name}.toml") for name in _SMACV2),
    *(Task(f"SMAC-{name}", f"combat/{name}.toml", game_map=_SMAC[name]) for name in _SMAC),
    *(Task(f"SMACv2-{name}", f"combat/{name}.toml", game_map=FLAT_MAP) for name in _SMACV2),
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

ENTRY_POINT = "ptmc_envs.views.single:TeamEnv"
VECTOR_ENTRY_POINT = "ptmc_envs.views.vector:TeamVectorEnv"
PARALLEL_ENTRY_POINT = "ptmc_envs.views.parallel:TeamParallelEnv"


def env_ids() -> list[str]:
    """Every registered id, variants included."""
    return list(IDS)


def keywords(env_id: str) -> dict[str, str | None]:
    """What an id passes to a view."""
    env_id = env_id.removeprefix("ptmc_envs:")
    if env_id not in IDS:
        raise unknown("environment", env_id, IDS)
    task, variant = IDS[env_id]
    return {"builtin": task.file, "variant": variant} | ({"game_map": task.game_map} if task.game_map else {})


def simulator(name: str) -> str:
    """What to offer to someone who lacks the game, with the id of the task `name` if there is one."""
    ids = [env_id for env_id, (task, variant) in IDS.items() if task.name == name and variant is None]
    return f"the simulator, {ids[-1] if ids else 'with an SMACSim id or a scenario file of your own'}"


def register_all() -> None:
    for env_id in IDS:
        gymnasium.register(
            env_id, ENTRY_POINT, vector_entry_point=VECTOR_ENTRY_POINT, kwargs=keywords(env_id)
        )
        pettingzoo.register("parallel", env_id, PARALLEL_ENTRY_POINT, kwargs=keywords(env_id))
