"""Ways to play any id, for the contract suite.

`python -m tests.envs.playing [family ...]` stores the trajectories of ids that have none. It never
replaces one. Football needs its engine, so it must be named.
"""

import json
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np

import ptmc_envs
from ptmc_envs import registry

ROOT = Path(__file__).parents[2]
TRAJECTORIES = Path(__file__).parent / "trajectories"
FIRST_ATTACK = 6  # in combat, after no-op, stop and the four moves
RUN_RIGHT, SHOT = 5, 12  # in football
PERIOD = 101  # of the weights in a trajectory's sums


def family_of(env_id):
    task = registry.IDS[env_id][0]
    return "starcraft" if task.game_map else task.file.split("/")[0]


def variant_of(env_id):
    return registry.IDS[env_id][1]


def base_of(env_id):
    task = registry.IDS[env_id][0]
    return f"ptmc/{task.name}-v{task.version}"


def started(env_id, seed=0, **kwargs):
    env = gymnasium.make(env_id, **kwargs)
    env.reset(seed=seed)
    return env


def held_by(game):
    """The snapshot, or all that an outside engine shows of its episode."""
    return game.snapshot() if game.task.snapshots else {**game.fields(), "state": game.state()}


def run_python(code, *args):
    done = subprocess.run([sys.executable, "-c", code, *map(str, args)], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def sample(mask, rng):
    return np.argmax((rng.random(mask.shape) + 1) * mask, axis=-1)


def play(env, steps, seed=0):
    """The results of `steps` random available actions in a started env, resetting whenever it ends."""
    rng, results = np.random.default_rng(seed), []
    for _ in range(steps):
        results.append(env.step(sample(env.unwrapped.action_masks(), rng)))
        if results[-1][2] or results[-1][3]:
            results.append(env.reset())
    return results


def hunt(env, rng):
    """Every predator heads for the first prey, and catches when it can."""
    game = env.unwrapped
    size = np.array([game.task.scenario["width"], game.task.scenario["height"]]) - 1
    prey = game.state().reshape(-1, 3)[game.n_agents :]
    gap = prey[prey[:, 2].argmax(), :2] * size - game.positions()
    gain = np.column_stack([gap, -gap, np.zeros(len(gap)), np.full(len(gap), 99)]).clip(-1, 99)
    return np.argmax(
        (gain.clip(max=1) + (gain == 99) * 9 + 2 + rng.random(gain.shape)) * game.action_masks(), -1
    )


def wander(env, rng):
    return sample(env.unwrapped.action_masks(), rng)


def focus_fire(env, rng):
    """Every unit attacks the first target in range. Without one it waits, and now and then wanders."""
    masks = env.unwrapped.action_masks()
    targets = masks[:, FIRST_ATTACK:]
    idle = np.where(rng.random(len(masks)) < 0.2, wander(env, rng), masks.argmax(-1))
    return np.where(targets.any(-1), FIRST_ATTACK + targets.argmax(-1), idle)


def run_and_shoot(env, rng):
    """Everybody runs at the goal, and now and then shoots."""
    return np.where(rng.random(env.unwrapped.n_agents) < 0.1, SHOT, RUN_RIGHT)


# For each family that can be won, a player that ends its episodes and wins some of them.
FINISHERS = {"predator_prey": hunt, "combat": focus_fire, "starcraft": focus_fire, "football": run_and_shoot}


def finish(env, env_id, seed):
    """One whole episode. Returns its steps' results."""
    player = FINISHERS.get(family_of(env_id), wander)
    rng, results = np.random.default_rng(seed), []
    env.reset(seed=seed)
    while not results or not (results[-1][2] or results[-1][3]):
        results.append(env.step(player(env, rng)))
    return results


def weighted_sum(values, t):
    """The sum of `values[k] * ((7 * k + t) % PERIOD + 1)`, with entries of equal weight added first."""
    whole = len(values) - len(values) % PERIOD
    folded = values[:whole].reshape(-1, PERIOD).sum(0, np.float64)
    folded[: len(values) - whole] += values[whole:]
    return float(folded @ ((np.arange(PERIOD) * 7 + t) % PERIOD + 1))


def trajectory(env_id):
    """Sums, weighted by place and time, of everything that a seeded run of 8 environments puts out."""
    envs = gymnasium.make_vec(env_id, 8, episode_limit=40)
    rng, sums = np.random.default_rng(0), {}
    _, info = envs.reset(seed=2026)
    for t in range(100):
        obs, reward, terminated, truncated, info = envs.step(sample(info["action_mask"], rng))
        outputs = {"obs": obs, "reward": reward, "terminated": terminated, "truncated": truncated} | info
        for key, value in outputs.items():
            if not key.startswith("_"):
                sums[key] = sums.get(key, 0) + weighted_sum(value.ravel(), t)
    return {key: round(total, 3) for key, total in sums.items()}


def stored_trajectories(family):
    path = TRAJECTORIES / f"{family}.json"
    stored = json.loads(path.read_text()) if path.exists() else {}
    return {env_id: stored[base_of(env_id)] | sums for env_id, sums in stored.items()}


def store_trajectories(family, trajectories):
    """One line an id. A variant's line holds only the sums that differ from its base id's."""
    lines = []
    for env_id, sums in trajectories.items():
        base = trajectories[base_of(env_id)] if variant_of(env_id) else {}
        own = {key: total for key, total in sums.items() if base.get(key) != total}
        lines.append(f"{json.dumps(env_id)}: {json.dumps(own)}")
    (TRAJECTORIES / f"{family}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def store_missing(family):
    stored = stored_trajectories(family)
    missing = [i for i in ptmc_envs.env_ids() if family_of(i) == family and i not in stored]
    if missing:
        store_trajectories(family, stored | {env_id: trajectory(env_id) for env_id in missing})


if __name__ == "__main__":
    for name in sys.argv[1:] or registry.FAMILIES.keys() - {"football"}:
        store_missing(name)
