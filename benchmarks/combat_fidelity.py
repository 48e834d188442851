"""The combat simulator against recorded StarCraft II episodes of 3m.

    python benchmarks/combat_fidelity.py RECORDINGS.npz

The recordings are from LAMDA-RL/ODIS (Apache-2.0); docs/combat-fidelity.md says which, and what each
measure means. The first half of the episodes was used to calibrate the simulator, the second was not.
"""

import argparse
from pathlib import Path

import numpy as np

import ptmc_envs
from ptmc_envs import registry
from ptmc_envs.assembly.batch import Batch
from ptmc_envs.families.combat import enemy
from ptmc_envs.families.combat.world import FIRST_TARGET, HEADINGS, NORTH

ID = "ptmc/SMACSim-3m-v0"
N, HEALTH, COOLDOWN_SCALE, STRIDE = 3, 45, 15, 1.125
Recordings = dict[str, np.ndarray]


def load(path: Path, episodes: slice = slice(None)) -> Recordings:
    """The file's arrays, [episode, time, ...], with `stepped` true where a step was taken from a row."""
    data = {name: array[episodes] for name, array in np.load(path).items()}
    data["actions"] = data["actions"].astype(np.int64)
    data["stepped"] = np.pad(data["filled"][:, 1:], ((0, 0), (0, 1))) == 1
    return data


def decode(states: np.ndarray) -> Recordings:
    """Each unit's fields, [..., 6], from states [..., 48]."""
    states, leading = states.astype(np.float64), states.shape[:-1]
    allies, enemies = states[..., :12].reshape(*leading, N, 4), states[..., 12:21].reshape(*leading, N, 3)
    rows = np.concatenate([allies, np.insert(enemies, 1, 0, axis=-1)], axis=-2)
    health, cooldown, x, y = np.moveaxis(rows, -1, 0)
    return {
        "alive": health > 0,
        "health": np.round(health * HEALTH),
        "cooldown": cooldown * COOLDOWN_SCALE,
        "x": x * 28 + 16,
        "y": y * 28 + 16,
    }


def staged(states: np.ndarray) -> Batch:
    """A simulated battle for each recorded state [B, 48]."""
    batch, everyone = Batch(len(states), **registry.keywords(ID)), np.ones(len(states), bool)
    batch.reset(everyone, range(len(states)), None)
    live, fields = batch.core.arrays(), decode(states)
    for name, values in fields.items():
        live[f"unit_{name}"][...] = values
    live["unit_lowest"][...] = fields["health"]
    last = states[:, 21:].reshape(len(states), N, -1)
    live["last_actions"][...] = np.where(last.any(-1), last.argmax(-1), -1)
    core = batch.core
    enemy.give_orders(core._battles, live["streams"], everyone, N, core._terrain.cells, core._goals)
    batch.observe()
    return batch


def interface_errors(data: Recordings) -> dict[str, float]:
    """The largest differences between what was recorded and what we rebuild from the recorded states."""
    filled, stepped, with_obs = data["filled"] == 1, data["stepped"], len(data["obs"])
    obs, info = staged(data["state"][filled]).observe()
    recorded_obs = data["obs"][filled[:with_obs]]
    batch = staged(data["state"][stepped])
    for name, values in decode(data["state"][:, 1:][stepped[:, :-1]]).items():
        batch.core.arrays()[f"unit_{name}"][...] = values
    outcome = batch.core._referee.judge(batch.core._battles, ~batch.ended)
    return {
        "observation": np.abs(obs[: len(recorded_obs)] - recorded_obs).max() if with_obs else np.nan,
        "state": np.abs(info["state"] - data["state"][filled]).max(),
        "mask": np.abs(info["action_mask"] - data["avail_actions"][filled].astype(int)).max(),
        "reward": np.abs(outcome.reward - data["reward"][stepped]).max(),
    }


def move_errors(data: Recordings, first_step: int = 0) -> tuple[float, float]:
    """A moving ally's mean distance from its recorded position a step later: ours, and without collisions."""
    stepped = data["stepped"] & (np.arange(data["stepped"].shape[1]) >= first_step)
    actions, batch = data["actions"][stepped], staged(data["state"][stepped])
    after = decode(data["state"][:, 1:][stepped[:, :-1]])
    moved = (actions >= NORTH) & (actions < FIRST_TARGET) & after["alive"][:, :N]
    recorded = np.stack([after["x"], after["y"]], -1)[:, :N][moved]
    straight = batch.core.fields()["positions"][moved] + STRIDE * np.array(HEADINGS)[actions[moved] - NORTH]
    batch.core.step(actions, ~batch.ended)
    ours = batch.core.fields()["positions"][moved]
    return np.linalg.norm(ours - recorded, axis=-1).mean(), np.linalg.norm(
        straight - recorded, axis=-1
    ).mean()


def first_hit_offsets(data: Recordings) -> np.ndarray:
    """For each episode replayed from its start, by how many steps the first hit on an ally is late."""
    batch, hurt = staged(data["state"][:, 0]), []
    for actions in data["actions"].swapaxes(0, 1)[:-1]:
        batch.advance(actions.copy())
        hurt.append((decode(batch.observe()[1]["state"])["health"][:, :N] < HEALTH).any(-1))
    recorded = (decode(data["state"][:, 1:])["health"][..., :N] < HEALTH).any(-1)
    return np.where(np.any(hurt, 0), np.argmax(hurt, 0) - recorded.argmax(1), np.inf)


def recorded_win_rate(data: Recordings) -> float:
    alive = decode(data["state"][np.arange(len(data["state"])), data["stepped"].sum(1)])["alive"]
    return (alive[:, :N].any(-1) & ~alive[:, N:].any(-1)).mean()


def cloned_win_rate(data: Recordings, seed: int, updates: int, episodes: int = 2000) -> dict[str, float]:
    """Fit a recurrent policy like the recorded one to the recorded actions, and play it in the simulator."""
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(seed)
    n_actions, filled = data["avail_actions"].shape[-1], data["filled"] == 1

    def inputs(obs: np.ndarray, state: np.ndarray) -> np.ndarray:
        last = state[:, 21:].reshape(len(obs), N, n_actions)
        return np.concatenate([obs, last, np.broadcast_to(np.eye(N, dtype=np.float32), (len(obs), N, N))], -1)

    rows = inputs(staged(data["state"][filled]).observe()[0], data["state"][filled])
    seen = np.zeros((*filled.shape, *rows.shape[1:]), np.float32)
    seen[filled] = rows
    x, masks, actions = (
        torch.as_tensor(a).transpose(1, 2) for a in (seen, data["avail_actions"], data["actions"])
    )
    taught = torch.as_tensor(data["stepped"])[:, None] & (masks.sum(-1) > 1)
    encode, memory, decide = (
        torch.nn.Linear(x.shape[-1], 64),
        torch.nn.GRU(64, 64, batch_first=True),
        torch.nn.Linear(64, n_actions),
    )

    def policy(
        x: torch.Tensor, mask: torch.Tensor, hidden: torch.Tensor | None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        out, hidden = memory(encode(x.flatten(0, 1)).relu(), hidden)
        return decide(out).view(mask.shape).masked_fill(mask == 0, -1e9), hidden

    optimiser = torch.optim.Adam(torch.nn.ModuleList([encode, memory, decide]).parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=updates)
    for _ in range(updates):
        some = torch.randint(len(x), (32,))
        part = some, slice(None), slice(int(data["stepped"][some].sum(1).max()))
        logits = policy(x[part], masks[part], None)[0]
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits[taught[part]], actions[part][taught[part]]).backward()
        optimiser.step()
        schedule.step()

    rates = {}
    for way in ("greedy", "sampled"):
        envs = ptmc_envs.make_vec(ID, episodes)
        (obs, info), hidden = envs.reset(seed=seed * episodes), None
        playing, won = np.ones(episodes, bool), np.zeros(episodes, bool)
        while playing.any():
            now, mask = (
                torch.as_tensor(a)[:, :, None] for a in (inputs(obs, info["state"]), info["action_mask"])
            )
            with torch.no_grad():
                logits, hidden = policy(now, mask, hidden)
            chosen = (
                logits.argmax(-1)
                if way == "greedy"
                else torch.distributions.Categorical(logits=logits).sample()
            )
            obs, _, terminated, truncated, info = envs.step(chosen[..., 0].numpy())
            won |= playing & info["battle_won"]
            playing &= ~(terminated | truncated)
        rates[way] = won.mean()
    return rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--seeds", type=int, default=3, help="cloned policies for each half; 0 for none")
    parser.add_argument("--updates", type=int, default=1000, help="gradient steps for each cloned policy")
    args = parser.parse_args()
    everything = load(args.recordings)
    print("Largest error of what is rebuilt from recorded states")
    for name, error in interface_errors(everything).items():
        print(f"  {name}: {error:.1e}")
    half = len(everything["state"]) // 2
    for title, part in (("Calibration", slice(half)), ("Held-out", slice(half, None))):
        data = load(args.recordings, part)
        print(f"{title} episodes: {len(data['state'])}")
        for label, first_step in (("all steps", 0), ("after the first step", 1)):
            ours, straight = move_errors(data, first_step)
            baseline = f"with no collisions {straight:.4f} ({ours / straight - 1:+.0%})"
            print(f"  move error, {label}: {ours:.4f} cells; {baseline}")
        late = abs(first_hit_offsets(data))
        print(
            f"  first hit: within a step in {np.mean(late <= 1):.1%}, same step in {np.mean(late == 0):.1%}"
        )
        print(f"  recorded wins: {recorded_win_rate(data):.1%}", flush=True)
        for seed in range(args.seeds):
            rates = cloned_win_rate(data, seed, args.updates)
            print(
                f"  cloned policy {seed} wins:",
                ", ".join(f"{v:.1%} {k}" for k, v in rates.items()),
                flush=True,
            )


if __name__ == "__main__":
    main()
