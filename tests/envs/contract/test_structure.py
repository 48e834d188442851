"""A task's declared structure, against real worlds that are turned and renumbered."""

import json
from collections import Counter
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from ptmc_envs.families.combat.terrain import ground_points, read_terrain
from ptmc_envs.families.pacmen.maze import build_maze
from ptmc_envs.structure import TURNS, Structure
from tests.envs.contract import transforming
from tests.envs.contract.transforming import moved, placed_features, presence, uses
from tests.envs.ids import BASES, BUILT_IN, each
from tests.envs.playing import play, sample

pytestmark = pytest.mark.usefixtures("engine")
# A generated battle takes no placements. test_generated.py holds it to the same battle from a file.
placeable = each([i for i in BASES if i in BUILT_IN and "Generated" not in i], varied=True)
CROWD = 3  # free cells near the centre of a world for each unit, so that units see each other


def draw_world(env, rng):
    """Random placements, the middle of the map, and which placements are the allies and the opponents."""
    task = env.task
    fields = task.scenario
    if task.family == "predator_prey":
        cells = np.argwhere(np.ones((fields["width"], fields["height"])))
        middle = cells.max(axis=0) / 2
        counts = {kind: fields[kind] for kind in ("predators", "stags", "hares")}
    elif task.family == "pacmen":
        floor = build_maze(fields["layout"]).floor
        cells = np.argwhere(floor.T)
        middle = (np.array(floor.T.shape) - 1) / 2
        counts = {"agents": 4, "dots": 12}
    else:
        ground = read_terrain(fields["terrain"]).cells
        cells = ground_points(ground)
        cells = cells + rng.uniform(-0.2, 0.2, cells.shape)
        middle = np.array(ground.T.shape) / 2
        counts = {side: sum(fields[side].values()) for side in ("allies", "enemies")}
    total = sum(counts.values())
    nearest = np.linalg.norm(cells - rng.choice(cells), axis=1).argsort()[: max(CROWD * total, 60)]
    points = np.split(cells[rng.permutation(nearest)[:total]], np.cumsum(list(counts.values()))[:-1])
    allies, *others = counts
    sides = {"ally": [allies], "opponent": [kind for kind in others if kind != "dots"]}
    return SimpleNamespace(placements=dict(zip(counts, points, strict=True)), middle=middle, sides=sides)


def look(env, placements, seed):
    obs, info = env.reset(seed=seed, options=placements)
    return obs, info["state"], info["action_mask"]


def assert_alike(real, predicted, what):
    assert_allclose(real, predicted, atol=1e-5, err_msg=what)


def last_actions(state, structure, env):
    """They are known by their size, so that a wrong kind cannot hide them from the check."""
    parts = placed_features(structure.state)
    return [state[entries] for feature, entries, _ in parts if feature.size == env.task.n_actions]


def check_turns(env, structure, world, seed):
    rng = np.random.default_rng(seed)
    obs, state, mask = look(env, world.placements, seed)
    actions = sample(mask, rng)
    next_state = env.step(actions)[4]["state"]
    for name in structure.symmetries:
        matrix = np.array(TURNS[name])
        placements = {
            kind: (points - world.middle) @ matrix.T + world.middle
            for kind, points in world.placements.items()
        }
        new_obs, new_state, new_mask = look(env, placements, seed)
        becomes = transforming.turned_actions(structure, matrix, env.task.n_actions)
        assert_alike(new_obs, transforming.turned(obs, structure.obs, structure, matrix), name)
        assert_alike(new_state, transforming.turned(state, structure.state, structure, matrix), name)
        assert_alike(new_mask, moved(mask, becomes), name)

        # A step too, but for what chance decides in it: where prey wanders, and how a crowd jostles.
        real = env.step(becomes[actions])[4]["state"]
        predicted = transforming.turned(next_state, structure.state, structure, matrix)
        assert_equal(last_actions(real, structure, env), last_actions(predicted, structure, env))
        if env.task.family != "combat":
            own = env.task.state.per_feature("owner") >= 0
            assert_alike(real[own], predicted[own], f"a step after {name}")


def types_in(state, units):
    """The name of each row's type."""
    return [
        next(name for name in units.types if units.is_of_type(state, [name])[row])
        for row in range(units.count)
    ]


def draw_numbers(state, structure, side, rng):
    """New numbers for the units of a side. Placements can exchange only units of one type."""
    types = np.array([name for units in structure.state.side(side) for name in types_in(state, units)])
    numbers = np.arange(len(types))
    for name in np.unique(types):
        numbers[types == name] = rng.permutation(numbers[types == name])
    return numbers


def check_renumbering(env, structure, world, seed):
    rng = np.random.default_rng(seed)
    obs, state, mask = look(env, world.placements, seed)
    actions = sample(mask, rng)
    next_state = env.step(actions)[4]["state"]

    numbers = {side: draw_numbers(state, structure, side, rng) for side in world.sides}
    placements = dict(world.placements)
    for side, kinds in world.sides.items():
        points = [point for kind in kinds for point in placements[kind]]
        in_new_order = iter([points[old] for old in numbers[side].argsort()])
        placements |= {kind: [next(in_new_order) for _ in placements[kind]] for kind in kinds}
    new_obs, new_state, new_mask = look(env, placements, seed)

    becomes = transforming.renumbered_actions(structure, obs, numbers, env.task.n_actions)
    predicted = transforming.renumbered_obs(obs, structure, numbers)
    assert_alike(*(transforming.without_foreign_flags(o, structure) for o in (new_obs, predicted)), "obs")
    assert_alike(new_state, transforming.renumbered_state(state, structure, numbers, becomes), "state")
    for agent, number in enumerate(numbers["ally"]):
        assert_alike(new_mask[number], moved(mask[agent], becomes[agent]), "mask")

    new_actions = moved(becomes[np.arange(len(actions)), actions], numbers["ally"])
    real = env.step(new_actions)[4]["state"]
    predicted = transforming.renumbered_state(next_state, structure, numbers, becomes)
    assert_equal(last_actions(real, structure, env), last_actions(predicted, structure, env))


def from_middle(values, units):
    position = units["position"]
    return (values[..., units.entries("position")] - position.centre) * position.scale


def check_geometry(env, structure, world, seed):
    """Positions are where the units were put, and offsets lead to them."""
    obs, state, mask = look(env, world.placements, seed)
    agents = world.placements[world.sides["ally"][0]]
    for side, kinds in world.sides.items():
        placed = [point for kind in kinds for point in world.placements[kind] - world.middle]
        shown = [point for units in structure.state.side(side) for point in from_middle(state, units)]
        assert_allclose(shown, placed, atol=1e-4)
    for own in structure.obs.side("own"):
        if any(feature.kind == "position" for feature in own.features):
            assert_allclose(from_middle(obs, own)[:, 0], agents - world.middle, atol=1e-4)

    for pointer in structure.pointers:
        (units,) = structure.obs.side(pointer.side)
        targets = world.placements[world.sides[pointer.side][0]]
        own_types = types_in(state, structure.state.side("ally")[0])
        for agent in np.flatnonzero(uses(structure, pointer, obs)):
            rows = pointer.rows(agent)
            seen = (rows >= 0) & presence(obs[agent], units)[rows]
            offsets = obs[agent, units.entries("offset")] * structure.unit_types[own_types[agent]]["sight"]
            assert_allclose(offsets[rows[seen]], (targets - agents[agent])[seen], atol=1e-4)
            if pointer.flag:
                assert_equal(
                    obs[agent, units.entries(pointer.flag)[:, 0]], mask[agent, pointer.actions] * seen
                )


def check_directions(env, structure, worlds):
    """Sent one way, agents go nearer to that direction than to any other. A crowd pushes some aside."""
    vectors = np.array([direction.vector for direction in structure.directions])
    for number, direction in enumerate(structure.directions):
        travelled = np.zeros(2)
        for seed, world in enumerate(worlds):
            look(env, world.placements, seed)
            before = env.positions()
            for _ in range(2):  # some units need a step to get going
                free = env.action_masks()[:, direction.action]
                _, _, ended, _, info = env.step(np.where(free, direction.action, env.task.idle_action))
                if ended:
                    break
            travelled += (env.positions() - before)[info["alive"]].sum(axis=0)
        assert np.argmax(vectors @ travelled) == number


def check_structure(env, structure, n_worlds=3):
    worlds = [draw_world(env, np.random.default_rng(seed)) for seed in range(n_worlds)]
    for seed, world in enumerate(worlds):
        check_geometry(env, structure, world, seed)
        check_renumbering(env, structure, world, seed)
        check_turns(env, structure, world, seed)
    check_directions(env, structure, worlds)


@placeable
def test_real_worlds_turn_and_renumber_as_declared(env_id):
    env = gymnasium.make(env_id).unwrapped
    check_structure(env, env.task.structure)


PREY = "ptmc/PredatorPrey-10v7s3h-v0"
MAZE = "ptmc/PacMen-v0"
TERRAN = "ptmc/SMACv2Sim-terran_5_vs_5-v1"
HEALERS = "ptmc/SMACSim-MMM2-v1"


@pytest.mark.parametrize(
    ("env_id", "fields", "symmetries"),
    [
        (PREY, {}, set(TURNS)),
        (PREY, {"width": 12}, {"turn_180", "flip_x", "flip_y"}),
        (MAZE, {}, {"flip_x"}),  # the upper corridor is the longest
        (TERRAN, {}, set(TURNS)),
        (HEALERS, {}, {"flip_y"}),  # the enemies march west
        (HEALERS, {"enemy_behaviour": "hunt"}, {"turn_180", "flip_x", "flip_y"}),
        (HEALERS, {"enemy_goal": [9, 15]}, set()),
    ],
)
def test_the_symmetries_are_those_of_the_map(env_id, fields, symmetries):
    env = gymnasium.make(env_id, **fields).unwrapped
    assert set(env.task.structure.symmetries) == symmetries
    check_structure(env, env.task.structure, n_worlds=2)


def feature_in(table, part, side, name):
    groups = [units["features"] for units in table[part]["units"] if units["side"] == side]
    return next(entry for entry in (groups[0] if side else table[part]["features"]) if entry["name"] == name)


def exchange_actions(table, first, second):
    one, other = table["directions"][first], table["directions"][second]
    one["action"], other["action"] = other["action"], one["action"]


MISTAKES = {
    "a grid as scalars": (PREY, lambda t: feature_in(t, "obs", "", "stags").update(kind="scalar")),
    "a maze as scalars": (MAZE, lambda t: feature_in(t, "state", "", "maze").update(kind="scalar")),
    "a wrong centre": (PREY, lambda t: feature_in(t, "state", "ally", "position").update(centre=[0, 0])),
    "a wrong scale": (TERRAN, lambda t: feature_in(t, "obs", "own", "position").update(scale=[28, 28])),
    "up and down exchanged": (MAZE, lambda t: exchange_actions(t, 0, 1)),
    "east and north exchanged": (TERRAN, lambda t: exchange_actions(t, 0, 2)),
    "a vector as scalars": (TERRAN, lambda t: feature_in(t, "obs", "ally", "offset").update(kind="scalar")),
    "moves as scalars": (HEALERS, lambda t: feature_in(t, "obs", "", "moves").update(kind="scalar")),
    "last actions as scalars": (
        TERRAN,
        lambda t: feature_in(t, "state", "ally", "last_action").update(kind="scalar"),
    ),
    "a row left out": (HEALERS, lambda t: t["obs"]["units"][1]["features"].pop(1)),
    "no pointers": (HEALERS, lambda t: t["pointers"].clear()),
    "no healing": (HEALERS, lambda t: t.update(pointers=[t["pointers"][0] | {"types": []}])),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_wrong_declaration_fails_the_check(mistake):
    env_id, spoil = MISTAKES[mistake]
    env = gymnasium.make(env_id).unwrapped
    table = env.task.structure.to_table()
    spoil(table)
    wrong = Structure.from_table(table)
    with pytest.raises(AssertionError):
        check_structure(env, wrong)


@each(BASES, varied=True)
def test_the_declaration_agrees_with_play(env_id):
    env = gymnasium.make(env_id, episode_limit=30)
    task = env.unwrapped.task
    structure = task.structure
    assert Structure.from_table(json.loads(json.dumps(structure.to_table()))) == structure
    for layout, arrangement in ((task.obs, structure.obs), (task.state, structure.state)):
        assert sum(entries.size for _, entries, _ in placed_features(arrangement)) == layout.size
    in_blocks = np.repeat([b.opponent for b in task.obs.blocks], [b.size for b in task.obs.blocks])
    assert_equal(structure.obs.opponent_entries(task.obs.size), in_blocks)

    state = env.reset(seed=0)[1]["state"]
    if task.scenario["family"] == "combat":
        for side, team in (("ally", "allies"), ("opponent", "enemies")):
            types = Counter(types_in(state, structure.state.side(side)[0]))
            assert types == task.scenario[team] or types.keys() <= task.scenario["pool"].keys()
            assert types.keys() <= structure.unit_types.keys()
    for obs, *_, info in play(env, 30):
        alive = info["alive"]
        assert_equal(presence(info["state"], structure.state.side("ally")[0]), alive)
        for units in structure.obs.units:
            absent = ~presence(obs, units)
            shown = [
                feature.name
                for feature in units.features
                if feature.name not in ("targetable", "last_action")
            ]
            assert not any(obs[:, units.entries(name)][absent].any() for name in shown)
        if structure.pointers:
            assert_equal(
                structure.opponent_actions(obs, task.n_actions)[alive], info["opponent_actions"][alive]
            )
    env.close()
