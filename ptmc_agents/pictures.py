"""Learning curves and recordings."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from PIL import Image

import ptmc_envs
from ptmc_agents.policy import Policy
from ptmc_agents.runs.metrics import Row

MAX_FRAMES = 2000
LAST_FRAME_MS = 1200


def plot_curves(runs: Mapping[str, list[Row]], title: str, best: float, path: Path) -> None:
    """Evaluation return against steps, one line a run, with its pre-training shaded."""
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, rows in runs.items():
        evals = [row for row in rows if "eval/return" in row]
        (line,) = axes.plot([r["steps"] for r in evals], [r["eval/return"] for r in evals], ".-", label=name)
        if pretraining := [row["steps"] for row in rows if row["phase"] == "pretrain"]:
            label = f"pre-training of {name}"
            axes.axvspan(0, pretraining[-1], color=line.get_color(), alpha=0.12, linewidth=0, label=label)
    axes.axhline(best, color="grey", linestyle=":", label="maximum")
    axes.set(title=title, xlabel="environment steps, pre-training included", ylabel="evaluation return")
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=130)


def record_gif(
    policy: Policy, env: str | os.PathLike[str], env_args: Mapping[str, Any], seed: int, path: Path
) -> tuple[float, int]:
    """One episode, or its first MAX_FRAMES steps. Returns the task return and the number of steps."""
    game = ptmc_envs.make(env, **{**env_args, "render_mode": "rgb_array"})

    def frame() -> Image.Image:
        picture: Any = game.render()
        return Image.fromarray(picture).quantize()

    obs, info = game.reset(seed=seed)
    policy.reset(seed)
    frames, total, ended = [frame()], 0.0, False
    while not ended and len(frames) <= MAX_FRAMES:
        obs, reward, terminated, truncated, info = game.step(policy.act(obs, info["action_mask"]))
        total, ended = total + info.get("task_reward", reward), terminated or truncated
        frames.append(frame())
    game.close()
    durations = [1000 // game.metadata["render_fps"]] * (len(frames) - 1) + [LAST_FRAME_MS]
    path.parent.mkdir(parents=True, exist_ok=True)
    frames[0].save(path, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return total, len(frames) - 1
