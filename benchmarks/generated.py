"""How well the difficulty of a generated battle predicts whether a scripted player wins it.

    python -m benchmarks.generated [--episodes 4000] [--fit]

The player is `kite`, on open ground, with the teams facing each other. With --fit the script also prints the
worth of each type that predicts those wins best, for ptmc_envs/families/generated/teams.py.
"""

import argparse
from collections import Counter

import numpy as np
import torch

from benchmarks.combat_players import Table, kite
from ptmc_envs.families.generated import teams
from ptmc_envs.families.generated.scenario import TYPES

ENV = "ptmc/SMACSim-Generated-v1"
FIELDS = dict(terrains=["open"], starts=["facing"], ranges=["smac"], min_difficulty=0.5, max_difficulty=1.7)
BANDS = (0.5, 0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3, 1.7)
BATCH = 100


def play(seed: int) -> list[tuple[teams.Teams, bool]]:
    """The teams of a batch of battles, and whether the script won each.

    Args:
        seed: Of the first.
    """
    table = Table(ENV, BATCH, seed, **FIELDS)
    names = np.array(table.batch.core._roster.names)[table.units["kind"]]
    drawn = [
        teams.Teams(*(row[side][alive[side]].tolist() for _, side in (table.allies, table.enemies)))
        for row, alive in zip(names, table.units["alive"], strict=True)
    ]
    while not table.batch.ended.all():
        table.batch.advance(np.where(table.units["alive"][table.allies], kite(table), 0))
        table.batch.observe()
    return list(zip(drawn, table.batch.won.tolist(), strict=True))


def fit(battles: list[tuple[teams.Teams, bool]]) -> None:
    """Print the constants of `Teams.difficulty` under which a logistic curve fits the wins best.

    Args:
        battles: What `play` returns.
    """
    counts = torch.tensor([[[Counter(team)[name] for name in TYPES] for team in pair] for pair, _ in battles])
    won = torch.tensor([float(won) for _, won in battles])
    reach = torch.tensor([[name in group for name in TYPES] for group in (teams.RANGED, teams.MELEE)])
    log_worth = torch.zeros(2, len(TYPES), requires_grad=True)
    edge = torch.zeros((), requires_grad=True)
    log_slope = torch.zeros((), requires_grad=True)
    optimiser = torch.optim.Adam([log_worth, edge, log_slope], 0.03)
    for _ in range(1000):
        parts = counts * log_worth.exp()  # [battles, side, type]
        strength = parts.sum(2)
        kiting = ((parts * reach).sum(2) / strength).prod(1)
        difficulty = strength[:, 1] / strength[:, 0] / (1 + edge * kiting)
        loss = torch.nn.functional.binary_cross_entropy_with_logits(-log_slope.exp() * difficulty.log(), won)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    worth = (log_worth - log_worth[0, TYPES.index("marine")]).exp().tolist()
    for side, values in zip(("ALLY", "ENEMY"), worth, strict=True):
        print(f"{side}_WORTH =", {name: round(value, 2) for name, value in zip(TYPES, values, strict=True)})
    print(f"KITING_EDGE = {edge.item():.2f}")


def main() -> None:
    """Print one table."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--episodes", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=10_000, help="the worths were fitted on those from 0")
    parser.add_argument("--fit", action="store_true")
    args = parser.parse_args()
    battles = [battle for seed in range(args.seed, args.seed + args.episodes, BATCH) for battle in play(seed)]
    bands = np.digitize([pair.difficulty for pair, _ in battles], BANDS[1:-1])
    won = np.array([won for _, won in battles])
    print("| Difficulty | Battles | Won |\n|---|---|---|")
    for band in np.unique(bands):
        results = won[bands == band]
        print(f"| {BANDS[band]} to {BANDS[band + 1]} | {len(results)} | {results.mean():.0%} |")
    if args.fit:
        fit(battles)


if __name__ == "__main__":
    main()
