"""Win rates of scripted players on the combat maps.

    python -m benchmarks.combat_scripted [--episodes 300] [--random-starts] [MAP ...]

On stock starts it plays SMAC's heuristic and each tactic. On the random starts of the PTMC paper's maps it
plays each tactic twice: attacking at once, and gathering first.
"""

import argparse

from benchmarks import combat_players as players
from benchmarks.combat_players import Player, Table
from ptmc_envs import registry

STOCK = {
    task.name.partition("-")[2]: f"ptmc/{task.name}-v1"
    for task in registry.TASKS
    if task.version == 1
    and "Sim-" in task.name
    and "Random" not in task.name
    and task is not registry.GENERATED
}
PAPERS_MAPS = ("2s3z", "2s_vs_1sc", "3s_vs_5z", "5m_vs_6m", "3s5z_vs_3s6z", "6h_vs_8z", "corridor")
TACTICS: list[Player] = [players.focus, players.dodge, players.kite]
SPECIALISTS: dict[str, list[Player]] = {"corridor": [players.hold], "2s_vs_1sc": [players.rest]}


def play(env_id: str, player: Player, episodes: int, seed: int = 0) -> tuple[float, float]:
    """The share of episodes won, and the mean return.

    Args:
        env_id: A combat id of the simulator.
        player: Who plays.
        episodes: How many.
        seed: Of the first.
    """
    table = Table(env_id, episodes, seed)
    batch = table.batch
    total = 0.0
    while not batch.ended.all():
        reward, _ = batch.advance(player(table))
        total += reward.sum()
        batch.observe()
    return float(batch.won.mean()), total / episodes


def _row(label: str, env_id: str, team: list[Player], args: argparse.Namespace) -> str:
    results = (play(env_id, player, args.episodes, args.seed) for player in team)
    return (
        f"| {label} | "
        + " | ".join(f"{100 * wins:.0f} ({returned:.1f})" for wins, returned in results)
        + " |"
    )


def _stock_starts(args: argparse.Namespace) -> None:
    team = [getattr(players, name) for name in args.players]
    print(f"| Map | {' | '.join(args.players)} |\n" + "|---" * (1 + len(team)) + "|")
    for name in args.maps or STOCK:
        print(_row(name, STOCK[name], team, args), flush=True)


def _random_starts(args: argparse.Namespace) -> None:
    print("| Map, tactic | At once | Gathering first |\n|---|---|---|")
    for name in args.maps or PAPERS_MAPS:
        for tactic in TACTICS + SPECIALISTS.get(name, []):
            team = [tactic, players.gathering_first(tactic)]
            print(
                _row(f"{name}, {tactic.__name__}", f"ptmc/SMACSim-{name}-RandomStart-v1", team, args),
                flush=True,
            )


def main() -> None:
    """Print one table."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    everyone = ["random", "heuristic", "spread", "focus", "dodge", "kite"]
    parser.add_argument("maps", nargs="*", help="such as 3m or zerg_5_vs_5; by default all")
    parser.add_argument("--random-starts", action="store_true")
    parser.add_argument("--players", nargs="+", default=everyone, choices=[*everyone, "hold", "rest"])
    parser.add_argument("--episodes", type=int, default=300)
    parser.add_argument(
        "--seed", type=int, default=10_000, help="the scripts were written on those below 1,000"
    )
    args = parser.parse_args()
    known = registry.SMAC_MAPS if args.random_starts else STOCK
    if strangers := [name for name in args.maps if name not in known]:
        parser.error(f"unknown map {strangers[0]!r}; choose from {', '.join(known)}")
    print("Win rate in %, and mean return in brackets\n")
    if args.random_starts:
        _random_starts(args)
    else:
        _stock_starts(args)


if __name__ == "__main__":
    main()
