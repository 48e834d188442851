"""Which ids a test runs on: all under `--full`, and otherwise a number that does not grow with theirs."""

import ptmc_envs
from ptmc_envs import registry
from tests.envs.playing import family_of, variant_of

ENGINES = {"starcraft", "football"}  # they start processes, and their episodes cannot be stored or copied
# StarCraft II is played by its stand-in, on one task for each way in which a battle begins.
# tests/engines/test_starcraft.py holds every other to its twin in the simulator.
STARCRAFT = ("SMAC-3m", "SMAC-2s3z-RandomStart", "SMACv2-terran_5_vs_5")
STAND_IN = "ptmc/SMAC-3m-v0"
# Tasks with what the first of their family lacks: hares, penalties, shields, healers, walls and drawn teams.
VARIED = (
    "PredatorPrey-5v4s3h-6x6",
    "PredatorPrey-10v5-Miscapture",
    "SMACSim-2s3z-RandomStart",
    "SMACSim-MMM2",
    "SMACSim-corridor",
    "SMACSim-Generated",
    "SMACv2Sim-protoss_5_vs_5",
    "SMACv2Sim-terran_5_vs_5",
    "SMACv2Sim-zerg_5_vs_5",
)

# Families that declare an exception are held to it instead.
ENDLESS = {"pacmen"}  # only the time limit ends an episode, and nobody wins
UNRESTRICTED = {"pacmen", "football"}  # every action is always available


def task_of(env_id):
    return registry.IDS[env_id][0]


IDS = [i for i in ptmc_envs.env_ids() if family_of(i) != "starcraft" or task_of(i).name in STARCRAFT]
BUILT_IN = [i for i in IDS if family_of(i) not in ENGINES]
ON_ENGINES = [i for i in IDS if family_of(i) in ENGINES]
BASES = [i for i in IDS if variant_of(i) is None]
WINNABLE = [i for i in IDS if family_of(i) not in ENDLESS and variant_of(i) not in ("Tacit", "Masked")]

# The first id of each built-in family, version and variant, and one on the stand-in.
FIRST = {(family_of(i), task_of(i).version, variant_of(i)): i for i in reversed(BUILT_IN)}
USUAL = {*FIRST.values(), STAND_IN}


def each(ids, varied=False):
    """Runs a test on `ids`; without `--full` on the usual ones, and if `varied` on the bases of `VARIED`."""
    usual = [i for i in ids if i in USUAL or (varied and task_of(i).name in VARIED and not variant_of(i))]

    def decorate(test):
        test.env_ids = {"full": ids, "usual": usual}  # conftest.py reads this
        return test

    return decorate


every_id = each(IDS)
every_task = each(IDS, varied=True)
