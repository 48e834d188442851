"""The combat simulator against recorded StarCraft II episodes of 3m, step by step.

    python -m benchmarks.combat_recordings RECORDINGS.npz

The recordings are from LAMDA-RL/ODIS (Apache-2.0); docs/combat-fidelity.md says which, and what each
measure means. Collisions and targeting were calibrated on the first half of the episodes only.
"""

import argparse
from pathlib import Path

import numpy as np

from ptmc_envs import registry
from ptmc_envs.assembly.batch import Batch
from ptmc_envs.families.combat import enemy
from ptmc_envs.families.combat.world import FIRST_TARGET, HEADINGS, NORTH

ID = "ptmc/SMACSim-3m-v1"
TEAM = 3
HEALTH = 45
COOLDOWN_SCALE = 15
STRIDE = 1.125  # of a marine, in a step
ALLY_ROWS = slice(0, 12)  # of the state
ENEMY_ROWS = slice(12, 21)
LAST_ACTIONS = slice(21, None)
Recordings = dict[str, np.ndarray]


def load(path: Path, episodes: slice = slice(None)) -> Recordings:
    """The file's arrays, [episode, time, ...], with `stepped` true where a step was taken from a row.

    Args:
        path: The .npz file.
        episodes: Those to keep.
    """
    data = {name: array[episodes] for name, array in np.load(path).items()}
    data["actions"] = data["actions"].astype(np.int64)
    data["stepped"] = np.pad(data["filled"][:, 1:], ((0, 0), (0, 1))) == 1
    return data


def _decode(states: np.ndarray) -> Recordings:
    """Each unit's fields, [..., 6], from states [..., 48]."""
    states = states.astype(np.float64)
    allies = states[..., ALLY_ROWS].reshape(*states.shape[:-1], TEAM, -1)
    enemies = states[..., ENEMY_ROWS].reshape(*states.shape[:-1], TEAM, -1)
    rows = np.concatenate([allies, np.insert(enemies, 1, 0, axis=-1)], axis=-2)  # enemies show no cooldown
    health, cooldown, x, y = np.moveaxis(rows, -1, 0)
    return {
        "alive": health > 0,
        "health": np.round(health * HEALTH),
        "cooldown": cooldown * COOLDOWN_SCALE,
        "x": x * 28 + 16,
        "y": y * 28 + 16,
    }


def _impose(batch: Batch, states: np.ndarray) -> None:
    for name, values in _decode(states).items():
        batch.core.arrays()[f"unit_{name}"][...] = values


def _staged(states: np.ndarray) -> Batch:
    """A simulated battle for each recorded state [B, 48]."""
    batch = Batch(len(states), **registry.keywords(ID))
    everyone = np.ones(len(states), bool)
    batch.reset(everyone, range(len(states)), None)
    _impose(batch, states)
    core = batch.core
    live = core.arrays()
    live["unit_lowest"][...] = live["unit_health"]
    last = states[:, LAST_ACTIONS].reshape(len(states), TEAM, -1)
    live["last_actions"][...] = np.where(last.any(-1), last.argmax(-1), -1)
    enemy.give_orders(core._battles, live["streams"], everyone, TEAM, core._ground, core._goals)
    batch.observe()
    return batch


def interface_errors(data: Recordings) -> dict[str, float]:
    """The largest differences between what was recorded and what we rebuild from the recorded states.

    Args:
        data: From `load`.
    """
    filled = data["filled"] == 1
    stepped = data["stepped"]
    obs, info = _staged(data["state"][filled]).observe()
    recorded_obs = data["obs"][filled[: len(data["obs"])]]  # only the first episodes have them
    batch = _staged(data["state"][stepped])
    _impose(batch, data["state"][:, 1:][stepped[:, :-1]])
    outcome = batch.core._referee.judge(batch.core._battles, ~batch.ended)
    return {
        "observation": np.abs(obs[: len(recorded_obs)] - recorded_obs).max() if len(recorded_obs) else np.nan,
        "state": np.abs(info["state"] - data["state"][filled]).max(),
        "mask": np.abs(info["action_mask"] - data["avail_actions"][filled].astype(int)).max(),
        "reward": np.abs(outcome.reward - data["reward"][stepped]).max(),
    }


def move_errors(data: Recordings, first_step: int = 0) -> tuple[float, float]:
    """A moving ally's mean distance from its recorded position a step later: ours, and without collisions.

    Args:
        data: From `load`.
        first_step: Earlier steps of each episode are left out.
    """
    stepped = data["stepped"] & (np.arange(data["stepped"].shape[1]) >= first_step)
    actions = data["actions"][stepped]
    batch = _staged(data["state"][stepped])
    after = _decode(data["state"][:, 1:][stepped[:, :-1]])
    moved = (actions >= NORTH) & (actions < FIRST_TARGET) & after["alive"][:, :TEAM]
    recorded = np.stack([after["x"], after["y"]], -1)[:, :TEAM][moved]
    straight = batch.core.fields()["positions"][moved] + STRIDE * np.array(HEADINGS)[actions[moved] - NORTH]
    batch.core.step(actions, ~batch.ended)
    ours = batch.core.fields()["positions"][moved]
    our_error = np.linalg.norm(ours - recorded, axis=-1).mean()
    straight_error = np.linalg.norm(straight - recorded, axis=-1).mean()
    return our_error, straight_error


def first_hit_offsets(data: Recordings) -> np.ndarray:
    """For each episode replayed from its start, by how many steps the first hit on an ally is late.

    Args:
        data: From `load`.
    """
    batch = _staged(data["state"][:, 0])
    hurt = []
    for actions in data["actions"].swapaxes(0, 1)[:-1]:
        batch.advance(actions.copy())
        _, info = batch.observe()
        hurt.append((_decode(info["state"])["health"][:, :TEAM] < HEALTH).any(-1))
    recorded = (_decode(data["state"][:, 1:])["health"][..., :TEAM] < HEALTH).any(-1)
    return np.where(np.any(hurt, 0), np.argmax(hurt, 0) - recorded.argmax(1), np.inf)


def main() -> None:
    """Print each measure for both halves of the recordings."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", type=Path)
    path = parser.parse_args().recordings
    everything = load(path)
    print("Largest error of what is rebuilt from recorded states")
    for name, error in interface_errors(everything).items():
        print(f"  {name}: {error:.1e}")
    half = len(everything["state"]) // 2
    for title, part in (("Calibration", slice(half)), ("Held-out", slice(half, None))):
        data = load(path, part)
        print(f"{title} episodes: {len(data['state'])}")
        for label, first_step in (("all steps", 0), ("after the first step", 1)):
            ours, straight = move_errors(data, first_step)
            print(f"  move error, {label}: {ours:.4f} cells; with no collisions {straight:.4f}")
        late = abs(first_hit_offsets(data))
        print(
            f"  first hit: within a step in {np.mean(late <= 1):.1%}, same step in {np.mean(late == 0):.1%}"
        )


if __name__ == "__main__":
    main()
