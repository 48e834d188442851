"""What a declaration says of observations, states and actions in a turned or renumbered world."""

import numpy as np


def placed_features(arrangement):
    """Each feature, with its entries [rows, size] and its group of rows, if it has one."""
    for units in arrangement.units:
        for feature in units.features:
            yield feature, feature.entries(units.count), units
    for feature in arrangement.features:
        yield feature, feature.entries(), None


def presence(values, units):
    """[..., rows] bool."""
    if not units.present:
        return np.ones((*values.shape[:-1], units.count), bool)
    return values[..., units.entries(units.present)[:, 0]] != 0


def moved(values, destinations):
    """Entry k of the last axis goes to `destinations[k]`."""
    result = np.empty_like(values)
    result[..., destinations] = values
    return result


def turned_directions(structure, matrix):
    """Which of the structure's directions each becomes."""
    vectors = [direction.vector for direction in structure.directions]
    return [vectors.index(tuple(matrix @ vector)) for vector in vectors]


def turned_actions(structure, matrix, n_actions):
    """Which action each becomes, [A]."""
    moves = np.array([direction.action for direction in structure.directions], int)
    actions = np.arange(n_actions)
    actions[moves] = moves[turned_directions(structure, matrix)]
    return actions


def turned_cells(grid, matrix):
    """Which of a one-channel grid's entries each becomes."""
    height, width = grid.shape
    cells = list(grid.cells or range(height * width))
    middle = np.array([width - 1, height - 1]) / 2
    points = np.column_stack([np.mod(cells, width), np.floor_divide(cells, width)])
    x, y = np.rint((points - middle) @ matrix.T + middle).astype(int).T
    new_cells = (y * width + x).tolist()
    assert set(new_cells) == set(cells), "the grid does not turn into itself"
    return [cells.index(cell) for cell in new_cells]


def turned(values, arrangement, structure, matrix):
    """Observations or states [..., size], as they would be in the turned world."""
    result = values.copy()
    for feature, entries, units in placed_features(arrangement):
        part = values[..., entries]
        if feature.kind == "vector":
            result[..., entries] = part @ matrix.T
        elif feature.kind == "position":
            from_middle = (part - feature.centre) * feature.scale
            position = from_middle @ matrix.T / feature.scale + feature.centre
            present = presence(values, units)[..., None] if units else True
            result[..., entries] = np.where(present, position, part)
        elif feature.kind == "directions":
            result[..., entries] = moved(part, turned_directions(structure, matrix))
        elif feature.kind == "action":
            result[..., entries] = moved(part, turned_actions(structure, matrix, feature.size))
        elif feature.kind == "grid":
            result[..., entries] = moved(part, turned_cells(feature, matrix))
    return result


def renumbered_actions(structure, obs, numbers, n_actions):
    """Which action each of an agent's becomes, [N, A]. Unit k of a side becomes `numbers[side][k]`."""
    actions = np.tile(np.arange(n_actions), (len(obs), 1))
    for pointer in structure.pointers:
        for agent in np.flatnonzero(uses(structure, pointer, obs)):
            actions[agent, pointer.actions] = pointer.first_action + numbers[pointer.side]
    return actions


def uses(structure, pointer, obs):
    """Whether each agent's actions are this pointer's, [N]."""
    if not pointer.types:
        return np.ones(len(obs), bool)
    return structure.obs.side("own")[0].is_of_type(obs, pointer.types)[:, 0]


def with_rows_moved(values, arrangement, rows):
    """One observation or state in which row k of a side has gone to `rows[side][k]`."""
    result = values.copy()
    for side in ("ally", "opponent"):
        first = 0
        for units in arrangement.side(side):
            destinations = rows[side][first : first + units.count] - first
            first += units.count
            for feature in units.features:
                entries = feature.entries(units.count)
                result[entries[destinations]] = values[entries]
    return result


def renumbered_obs(obs, structure, numbers):
    """A team's observations [N, obs_dim], as they would be in the renumbered world."""
    result = np.empty_like(obs)
    for agent, number in enumerate(numbers["ally"]):
        others = np.delete(numbers["ally"], agent)
        rows = numbers | {"ally": others - (others > number)}
        result[number] = with_rows_moved(obs[agent], structure.obs, rows)
    return result


def renumbered_state(state, structure, numbers, actions):
    """The state in the renumbered world. `actions` is the result of `renumbered_actions`."""
    state = state.copy()
    for feature, entries, _ in placed_features(structure.state):
        if feature.kind == "action":
            for agent, row in enumerate(entries):
                state[row] = moved(state[row], actions[agent])
    return with_rows_moved(state, structure.state, numbers)


def without_foreign_flags(obs, structure):
    """`obs` with 0 for a pointer's flags in the rows of agents who do not use that pointer."""
    obs = obs.copy()
    for pointer in structure.pointers:
        others = np.flatnonzero(~uses(structure, pointer, obs))
        for units in structure.obs.side(pointer.side) if pointer.flag else ():
            obs[others[:, None], units.entries(pointer.flag)[:, 0]] = 0
    return obs
