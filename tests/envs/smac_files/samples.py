"""Small files of each kind, and ways to make and look at their battles."""

import json

import numpy as np

import ptmc_envs

TERRAN = "ptmc/SMACv2Sim-terran_5_vs_5-v1"
MARINES = "ptmc/SMACSim-3m-v1"
NO_OP, STOP, NORTH, SOUTH, EAST, WEST, ATTACK = range(7)

YAML = """\
env: sc2wrapped
t_max: 1000
env_args:
  map_name: 10gen_terran
  difficulty: "7"
  game_version: null
  use_unit_ranges: True
  obs_own_pos: True
  reward_win: 200
  capability_config:
    n_units: 5
    n_enemies: 5
    team_gen:
      dist_type: weighted_teams
      unit_types: [marine, marauder, medivac]
      weights: [0.45, 0.45, 0.1]
      exception_unit_types: [medivac]
      observe: True
    start_positions:
      dist_type: surrounded_and_reflect
      p: 0.5
      map_x: 32
      map_y: 32
"""
LITE = {
    "name": "ford",
    "num_allied_units": 3,
    "num_enemy_units": 4,
    "groups": [
        {"x": 9, "y": 12, "faction": "ALLY", "units": {"ZEALOT": 1}},
        {"x": 23, "y": 16, "faction": "ENEMY", "units": {"ZEALOT": 4}},
        {"x": 5, "y": 20, "faction": "ALLY", "units": {"STALKER": 2}},
    ],
    "attack_point": [9, 16],
    "terrain_preset": "NARROW",
    "num_unit_types": 2,
    "unit_type_ids": {"ZEALOT": 0, "STALKER": 1},
    "ally_has_shields": True,
    "enemy_has_shields": True,
}


def made(folder, name, contents, **keywords):
    path = folder / name
    path.write_bytes((contents if isinstance(contents, str) else json.dumps(contents)).encode())
    return ptmc_envs.make(str(path), **keywords).unwrapped


def between(low, high, **more):
    return {"dist_type": "per_agent_uniform", "lower_bound": [low], "upper_bound": [high], **more}


def feature(env, values, part, side, name):
    """One feature of every row of a side: [..., rows, size]."""
    (units,) = getattr(env.task.structure, part).side(side)
    return values[..., units.entries(name)]


def starts(count, env_id=TERRAN, **keywords):
    """For many episodes, each side's type names [count, units] and places [count, units, 2]."""
    envs = ptmc_envs.make_vec(env_id, count, **keywords)
    state = envs.reset(seed=0)[1]["state"]
    names = {}
    places = {}
    for side in ("ally", "opponent"):
        types = np.array(envs.task.structure.state.side(side)[0].types)
        names[side] = types[feature(envs, state, "state", side, "type").argmax(-1)]
        places[side] = 16 + 28 * feature(envs, state, "state", side, "position")
    return names, places
