"""Declaring a structure: what follows from it, and what is refused."""

import dataclasses

import numpy as np
import pytest

from ptmc_envs import InputError, TaskSpec
from ptmc_envs.structure import Arrangement, Direction, Feature, Pointer, Structure, Units
from ptmc_envs.task.spec import Block, Layout

# Three agents. An observation is an own type, two allies and two opponents, the last four as (seen, x, y).
OWN = Units("own", 1, [Feature("type", 0, 2, "type")], types=["healer", "soldier"])
ALLIES = Units("ally", 2, [Feature("seen", 2, stride=3), Feature("offset", 3, 2, "vector", 3)], "seen")
FOES = Units("opponent", 2, [Feature("seen", 8, stride=3), Feature("offset", 9, 2, "vector", 3)], "seen")
HEAL = Pointer(2, "ally", 3, types=["healer"])
STRUCTURE = Structure(
    obs=Arrangement([OWN, ALLIES, FOES]),
    state=Arrangement([Units("ally", 3, [Feature("position", 1, 2, "position", 2)])]),
    directions=[Direction(0, (1, 0)), Direction(1, (-1, 0))],
    pointers=[HEAL, Pointer(2, "opponent", 2, types=["soldier"])],
    symmetries=["flip_x"],
)


def task(structure=STRUCTURE, n_agents=3, obs_size=14, n_actions=5):
    layouts = Layout([Block("obs", obs_size)]), Layout([Block("state", 7)])
    return TaskSpec("mine", {}, n_agents, *layouts, ("act",) * n_actions, 0, 10, 1.0, structure=structure)


def changed(**fields):
    return dataclasses.replace(STRUCTURE, **fields)


def test_masks_and_owners_follow_from_the_declaration():
    assert np.flatnonzero(task().opponent_features).tolist() == [8, 9, 10, 11, 12, 13]
    assert task().state.per_feature("owner").tolist() == [-1, 0, 0, 1, 1, 2, 2]
    assert not task(None).opponent_features.any()


def test_pointers_find_their_rows_and_their_users():
    assert FOES.entries("offset").tolist() == [[9, 10], [12, 13]]
    assert [HEAL.rows(agent).tolist() for agent in range(3)] == [[-1, 0, 1], [0, -1, 1], [0, 1, -1]]
    healer_and_soldier = np.eye(2, 14)
    assert STRUCTURE.opponent_actions(healer_and_soldier, 5).tolist() == [[0, 0, 0, 0, 0], [0, 0, 1, 1, 0]]


def test_a_table_may_leave_out_defaults():
    table = {"obs": {"features": [{"name": "view", "start": 0, "size": 6, "kind": "grid", "shape": [2, 3]}]}}
    expected = Structure(Arrangement(features=(Feature("view", 0, 6, "grid", shape=(2, 3)),)))
    assert Structure.from_table(table) == expected
    assert hash(Structure.from_table(STRUCTURE.to_table())) == hash(STRUCTURE)


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: Feature("offset", 0, 3, "vector"), "Feature 'offset': a vector has size 2"),
        (lambda: Feature("offset", 0, 2, "vectr"), "did you mean 'vector'"),
        (lambda: Feature("health", -1), "'start' must be at least 0"),
        (lambda: Feature("view", 0, 9, "grid", shape=(3, 3), channels=2), "give size 18, not 9"),
        (lambda: Feature("view", 0, 1, "grid", shape=(3, 3), cells=[9]), "outside a grid"),
        (lambda: Units("ally", 2, [Feature("health", 0)]), "'health' needs a 'stride'"),
        (lambda: Units("ally", 1, [Feature("health", 0)], "helth"), "did you mean 'health'"),
        (lambda: Units("ally", 1, [], types=["a", "b"]), "need one feature of kind 'type'"),
        (lambda: Units("ally", 1, [], types="marine"), "'types' must be a list"),
        (lambda: Units("own", 2, []), "'count' must be at most 1"),
        (lambda: Arrangement([ALLIES, ALLIES]), "side 'ally' is declared 2 times"),
        (lambda: Direction(0, (0, 0)), "no direction"),
        (lambda: changed(symmetries=["turn_90"]), "'turn_90' is no symmetry"),
        (lambda: changed(symmetries=["flipx"]), "did you mean 'flip_x'"),
        (lambda: changed(pointers=[Pointer(2, "ally", 2)]), "2 targets, but the observation shows 3"),
        (lambda: changed(pointers=[Pointer(1, "ally", 3)]), "action 1 is declared 2 times"),
        (lambda: changed(pointers=[Pointer(2, "ally", 3, ["medic"])]), "type 'medic'"),
        (lambda: changed(state=Arrangement([OWN])), "no 'own' row"),
        (lambda: task(obs_size=13), "observation: 'offset' reaches entry 13"),
        (lambda: task(n_agents=4), "needs 3 ally rows, not 2"),
        (lambda: task(n_actions=4), "names action 4, but the last is 3"),
        (lambda: task(changed(obs=Arrangement([OWN, ALLIES, FOES], [Feature("x", 5)]))), "shares entry 5"),
        (lambda: Structure.from_table({"format": 2}), "upgrade ptmc"),
        (lambda: Structure.from_table({"pointer": []}), "did you mean 'pointers'"),
        (lambda: Structure.from_table({"directions": [{"action": 0}]}), "missing Direction field 'vector'"),
    ],
)
def test_a_contradiction_is_named(declare, message):
    with pytest.raises(InputError, match=message):
        declare()
