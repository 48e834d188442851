"""A progress bar, with a line for each evaluation."""

import contextlib
from collections.abc import Iterator

from rich import progress
from rich.console import Console

from ptmc_agents.runs.rows import Row
from ptmc_agents.runs.run import OnRow


def progress_bar(*columns: progress.ProgressColumn) -> progress.Progress:
    """Return a bar on standard error, which shows only on a terminal. Its `console` prints plain text.

    Args:
        *columns: What the bar shows.
    """
    console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
    return progress.Progress(
        *columns, console=console, transient=True, refresh_per_second=2, disable=not console.is_terminal
    )


@contextlib.contextmanager
def show_progress(name: str, total: int | None) -> Iterator[OnRow]:
    """Show a run's progress, and yield the function to call with each row of metrics.

    Args:
        name: What is being trained.
        total: Its budget in steps, or None if it may end at any time.
    """
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.completed:,} steps"),
        progress.TimeRemainingColumn(),
    )
    with progress_bar(*columns) as bar:
        task = bar.add_task(name, total=total)

        def on_row(row: Row) -> None:
            bar.update(task, completed=row["steps"], description=f"{name} {row['phase']}")
            if "eval/return" in row:
                wins = f"wins {row['eval/win_rate']:4.0%} " if "eval/win_rate" in row else ""
                bar.console.print(
                    f"{name} {row['phase']:8} {row['steps']:>10,} steps  return {row['eval/return']:6.2f}  "
                    f"{wins}{row['wall_s']:5.0f} s"
                )

        yield on_row
