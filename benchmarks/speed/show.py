"""The rows as a table and as a chart."""

from pathlib import Path

from matplotlib.figure import Figure

HEADER = "| Work | Ours | Against | Its figure | Result | Target | Detail |\n|---|---|---|---|---|---|---|"
CHARTED = {"prey": "Predator-Prey", "combat": "SMAC", "smacv2": "SMACv2", "training": "Training"}
OURS = "#0072b2"
THEIRS = "#a8a8a8"


def number(value: float) -> str:
    """Three significant digits.

    Args:
        value: Any number.
    """
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"


def _spread(figure: dict | None) -> str:
    return "{} ({} to {})".format(*(number(figure[k]) for k in ("median", "low", "high"))) if figure else ""


def line(row: dict) -> str:
    """One row of the Markdown table.

    Args:
        row: As a part yields it.
    """
    least = row.get("least")
    most = row.get("most")
    target = f"at most {number(most)}" if most else ""
    if least:
        target = f"at least {number(least)}"
    missed = row["value"] < (least or 0) or (most and row["value"] > most)
    detail = row.get("detail", {}) | (
        {"peer's set-up s": row["theirs"]["setup_s"]} if "theirs" in row else {}
    )
    cells = [row["work"], _spread(row.get("ours")), row.get("peer", ""), _spread(row.get("theirs"))]
    cells += [number(row["value"]), target + ", MISSED" * bool(missed)]
    cells.append(", ".join(f"{name} {number(value)}" for name, value in detail.items()))
    return f"| {' | '.join(cells)} |"


def chart(results: dict, path: Path) -> None:
    """Each comparison with a peer on one core, with the range of its rounds.

    Args:
        results: As speed.json holds them.
        path: Of the picture.
    """
    panels = {
        title: [row for row in results["parts"][part] if "peer" in row and "all cores" not in row["work"]]
        for part, title in CHARTED.items()
        if part in results["parts"]
    }
    if not panels:
        return
    sizes = [len(rows) for rows in panels.values()]
    figure = Figure((8.5, 1 + 0.45 * sum(sizes) + 0.4 * len(sizes)), layout="constrained")
    grid = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=sizes)[:, 0]
    for axes, (title, rows) in zip(grid, panels.items(), strict=True):
        for y, row in enumerate(rows):
            labels = {"ours": f"ptmc, {number(row['value'])} x", "theirs": row["peer"]}
            for side, shift, colour in (("ours", -0.2, OURS), ("theirs", 0.2, THEIRS)):
                middle, low, high = (row[side][k] for k in ("median", "low", "high"))
                axes.barh(y + shift, middle, 0.4, color=colour, xerr=[[middle - low], [high - middle]])
                axes.text(1.1 * high, y + shift, labels[side], va="center", fontsize=8)
        axes.set_yticks(range(len(rows)), [row["work"] for row in rows])
        axes.set(xscale="log", ylim=(len(rows) - 0.5, -0.5))
        axes.set_title(title, loc="left")
        axes.spines[["top", "right"]].set_visible(False)
    grid[-1].set_xlim(10, 8 * max(row["ours"]["high"] for rows in panels.values() for row in rows))
    grid[-1].set_xlabel(f"steps a second on one core ({results['cpu']})")
    figure.savefig(path, dpi=110)
