import ast
from collections import Counter

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chisquare

from tests.envs.pacmen.mazes import (
    AREAS,
    DOWN,
    EAT,
    ID,
    LEFT,
    RIGHT,
    SIDES,
    UP,
    cells,
    dots_in,
    floor,
    placed,
    points,
)
from tests.envs.playing import run_python, stored_trajectories

every_layout = pytest.mark.parametrize("layout", AREAS)
MOVES = {UP: (0, -1), DOWN: (0, 1), RIGHT: (1, 0), LEFT: (-1, 0), EAT: (0, 0)}
CORNERS = [(15, 19), (17, 19), (15, 21), (17, 21)]


@every_layout
def test_the_maze_is_the_published_one(layout):
    env = gymnasium.make(ID, layout=layout, render_mode="ansi")
    env.reset(seed=0)
    symbols = np.array([line.split() for line in env.render().splitlines()])
    assert symbols.shape == (SIDES[layout], SIDES[layout])
    assert points(np.argwhere(symbols != "#")[:, ::-1]) == floor(layout)


def test_the_default_is_the_large_maze():
    task = gymnasium.make(ID).unwrapped.task
    assert (task.scenario["layout"], task.state["maze"]) == ("large", slice(0, 101))


@every_layout
def test_agents_and_dots_start_uniformly_on_distinct_cells_of_their_areas(layout):
    envs = gymnasium.make_vec(ID, 1000, layout=layout)
    dots = [dots_in(state, layout) for state in envs.reset(seed=0)[1]["state"]]
    teams = [points(team) for team in envs.positions()]
    assert all(len(set(team)) == 4 for team in teams) and all(len(drawn) == 12 for drawn in dots)
    for agent in range(4):
        counts = Counter(team[agent] for team in teams)
        assert set(counts) == set(cells(AREAS[layout]["centre"]))
        assert chisquare(list(counts.values())).pvalue > 1e-4
    for area in AREAS[layout]["dots"]:
        in_room = [drawn & set(cells(area)) for drawn in dots]
        assert all(len(three) == 3 for three in in_room)
        counts = Counter(cell for three in in_room for cell in three)
        assert chisquare([counts[cell] for cell in cells(area)]).pvalue > 1e-4


def test_agents_move_overlap_and_stop_at_walls():
    env, *_ = placed([(16, 20)] * 4)
    env.step([UP, DOWN, RIGHT, LEFT])
    assert points(env.unwrapped.positions()) == [(16, 19), (16, 21), (17, 20), (15, 20)]
    env.step([RIGHT, EAT, UP, DOWN])
    assert points(env.unwrapped.positions()) == [(17, 19), (16, 21), (17, 19), (15, 21)]
    env.step([UP, DOWN, RIGHT, LEFT])
    assert points(env.unwrapped.positions()) == [(17, 19), (16, 22), (17, 19), (15, 21)]


@pytest.mark.parametrize(
    ("agents", "actions", "reward", "eaten"),
    [
        (CORNERS, [EAT, UP, EAT, EAT], 0.925, [(15, 19)]),
        (CORNERS, [EAT, EAT, EAT, EAT], 1.95, [(15, 19), (17, 19)]),
        (CORNERS, [UP, UP, EAT, EAT], -0.1, []),  # standing on a dot is not eating it
        ([(16, 19)] * 4, [LEFT, RIGHT, EAT, EAT], -0.1, []),  # nor is stepping onto it, or being beside it
        ([(15, 19)] * 4, [EAT, EAT, EAT, UP], 0.975, [(15, 19)]),
        ([(15, 19)] * 4, [EAT, EAT, EAT, EAT], 1.0, [(15, 19)]),
    ],
)
def test_a_dot_pays_one_and_each_agent_without_a_share_costs(agents, actions, reward, eaten):
    env, *_ = placed(agents, [(15, 19), (17, 19)])
    assert env.step(actions)[1] == pytest.approx(reward)
    assert env.unwrapped.snapshot()["uneaten"][0, :2].tolist() == [
        (15, 19) not in eaten,
        (17, 19) not in eaten,
    ]


def test_an_episode_without_dots_is_truncated_after_100_steps_at_minus_10():
    env, *_ = placed(CORNERS)
    steps = [env.step([EAT] * 4) for _ in range(100)]
    assert [step[2:4] for step in steps] == [(False, False)] * 99 + [(False, True)]
    assert sum(step[1] for step in steps) == pytest.approx(-10)


def test_the_dots_come_back_to_the_rooms_only_after_the_last_and_nobody_wins():
    env, *_ = placed([(16, 7), (16, 10), (16, 13), (16, 16)], [(16, y) for y in range(7, 19)])
    for actions in ([EAT] * 4, [DOWN] * 4, [EAT] * 4, [DOWN] * 4, [EAT, EAT, EAT, DOWN]):
        state = env.step(actions)[4]["state"]
    assert dots_in(state) == {(16, 18)}
    env.step([EAT, EAT, EAT, UP])
    _, reward, terminated, truncated, info = env.step([EAT] * 4)
    assert (reward, terminated, truncated, info["battle_won"]) == (pytest.approx(0.925), False, False, False)
    assert [len(dots_in(info["state"]) & set(cells(area))) for area in AREAS["large"]["dots"]] == [3] * 4


def test_a_view_worked_by_hand():
    dots = [(16, 20), (17, 21), (18, 20), (19, 20)]  # under the viewer, under an ally, in and out of sight
    _, obs, _ = placed([(16, 20), (17, 21), (16, 18), (16, 23)], dots)
    expected = [
        [-1, -1, 0.1, -1, -1],
        [-1, 0, 0, 0, -1],
        [0, 0, 1, 0, 1],
        [-1, 0, 0, 0.1, -1],
        [-1, -1, 0, -1, -1],
    ]
    assert_allclose(obs[0].reshape(5, 5), expected)


@every_layout
def test_whole_episodes_match_a_plain_model(layout):
    """Each agent clears its own room, with some random actions. New dots are read from the snapshot."""
    env = gymnasium.make(ID, layout=layout, episode_limit=400)
    rng, open_cells = np.random.default_rng(0), floor(layout)
    env.reset(seed=0)
    agents, rounds = points(env.unwrapped.positions()), 0
    rooms = [set(cells(area)) for area in AREAS[layout]["dots"]]

    def after(cell, action):
        target = (cell[0] + MOVES[action][0], cell[1] + MOVES[action][1])
        return target if target in open_cells else cell

    def choose(cell, wanted):
        if rng.random() < 0.2 or not wanted:
            return rng.integers(5)
        reached = {cell: EAT} | {after(cell, a): a for a in range(4) if after(cell, a) != cell}
        queue = list(reached)
        for here in queue:
            if here in wanted:
                return reached[here]
            new = [after(here, a) for a in range(4) if after(here, a) not in reached]
            reached |= dict.fromkeys(new, reached[here])
            queue += new

    def shown(cell, others):
        return -1 if cell not in open_cells else 0.1 if cell in others else float(cell in dots)

    dots = set(points(env.unwrapped.snapshot()["dots"][0]))
    for _ in range(400):
        actions = [choose(cell, dots & room) for cell, room in zip(agents, rooms, strict=True)]
        obs, reward, *_, info = env.step(actions)
        eating = [cell for cell, a in zip(agents, actions, strict=True) if a == EAT and cell in dots]
        assert reward == pytest.approx(sum(1 / eating.count(c) for c in eating) - 0.025 * (4 - len(eating)))
        agents, dots = list(map(after, agents, actions)), dots - set(eating)
        if not dots:
            dots, rounds = set(points(env.unwrapped.snapshot()["dots"][0])), rounds + 1
        for i, (x, y) in enumerate(agents):
            square = cells((y - 2, y + 2, x - 2, x + 2))
            assert_allclose(obs[i], [shown(cell, agents[:i] + agents[i + 1 :]) for cell in square])
        scaled = np.ravel(agents) / (SIDES[layout] - 1)
        assert_allclose(info["state"], [*(shown(cell, agents) for cell in open_cells), *scaled], rtol=1e-6)
    assert rounds >= 10


def test_placing_one_kind_leaves_the_other_as_drawn():
    env = gymnasium.make(ID)
    drawn = dots_in(env.reset(seed=3)[1]["state"])
    assert dots_in(env.reset(seed=3, options={"agents": [(16, 10)] * 4})[1]["state"]) == drawn
    assert points(env.unwrapped.positions()) == [(16, 10)] * 4


def test_pictures_and_text_show_agents_and_dots():
    scene = [(15, 19), (17, 19), (16, 21), (16, 21)], [(16, 20)]
    lines = placed(*scene, render_mode="ansi")[0].render().splitlines()
    assert [line.split()[14:19] for line in lines[19:22]] == [list("#0.1#"), list("..o.."), list("#.+.#")]
    picture = placed(*scene, render_mode="rgb_array")[0].render()

    def colours(x, y):
        return set(map(tuple, picture[16 * y : 16 * y + 16, 16 * x : 16 * x + 16].reshape(-1, 3).tolist()))

    marks = [colours(*cell) - colours(15, 20) for cell in [(15, 19), (17, 19), (16, 21), (16, 20), (0, 0)]]
    assert [len(mark) for mark in marks] == [1, 1, 2, 1, 1]
    assert len(set().union(*marks)) == 6


def test_the_kernels_give_the_same_episodes_with_the_jit_off(monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    output = run_python(f"from tests.envs.playing import trajectory; print(trajectory('{ID}'))")
    assert ast.literal_eval(output.decode()) == pytest.approx(stored_trajectories("pacmen")[ID], abs=0.01)
