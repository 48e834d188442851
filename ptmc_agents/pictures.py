"""Learning curves and recordings."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from PIL import Image, ImageDraw, ImageFont

import ptmc_envs
from ptmc_agents.policy import Policy
from ptmc_agents.runs.rows import Row
from ptmc_envs import InputError, Prior

MAX_FRAMES = 2000
MAX_SIDE_PIXELS = 720
OVERLAY_FRAME_MS = 400  # slow enough to read
LAST_FRAME_MS = 1200

# The overlay's panel.
WIDTH, ROW, MARGIN = 400, 20, 10
PAPER, INK, FAINT = (238, 238, 234), (30, 30, 30), (140, 140, 136)
GAIN, LOSS = (0, 148, 105), (204, 85, 0)
AT, CASE, REWARD, AXIS, BAR = 52, 140, 258, 330, 60  # x of each column, and the longest bar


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
    policy: Policy | None, env: Any, env_args: Mapping[str, Any], seed: int, path: Path, overlay: bool = False
) -> tuple[float, int]:
    """One episode, or its first MAX_FRAMES steps. Returns the task return and the number of steps.

    With no policy the actions are random. `overlay` shows what the environment's prior would pay for them.
    """
    with contextlib.closing(ptmc_envs.make(env, **{**env_args, "render_mode": "rgb_array"})) as game:
        task: Any = game.unwrapped
        if overlay and task.prior is None:
            raise InputError(f"{env} has no prior of its own to overlay; pass --prior")
        obs, info = game.reset(seed=seed)
        game.action_space.seed(seed)
        if policy:
            policy.reset(seed)
        panels = Overlay(task.prior, task.fields()) if overlay else None
        frames, total, ended = [_frame(game.render())], 0.0, False
        while not ended and len(frames) <= MAX_FRAMES:
            mask = info["action_mask"]
            actions = policy.act(obs, mask) if policy else game.action_space.sample(tuple(mask))
            obs, reward, terminated, truncated, info = game.step(actions)
            total, ended = total + info.get("task_reward", reward), terminated or truncated
            frames.append(_frame(game.render()))
            if panels:
                panels.add(task.fields())
    first, *others = panels.beside(frames) if panels else frames
    durations = [OVERLAY_FRAME_MS if panels else 1000 // game.metadata["render_fps"]] * len(others)
    path.parent.mkdir(parents=True, exist_ok=True)
    first.save(path, "GIF", save_all=True, append_images=others, duration=[*durations, LAST_FRAME_MS], loop=0)
    return total, len(others)


def _frame(picture: Any) -> Image.Image:
    image = Image.fromarray(picture)
    image.thumbnail((MAX_SIDE_PIXELS, MAX_SIDE_PIXELS))
    return image.quantize()


class Step(NamedTuple):
    reward: np.ndarray  # [N]
    case: np.ndarray  # [N]
    positions: np.ndarray | None  # [N, 2], after the step


class Overlay:
    """A panel beside each frame, with every agent's tacit reward and case.

    It takes the fields of a single environment at its reset and after each step.
    """

    def __init__(self, prior: Prior, fields: Mapping[str, np.ndarray]) -> None:
        self._prior, self._fields, self._font = prior, fields, ImageFont.load_default(13)
        n = fields["alive"].shape[1]
        self._steps = [Step(np.zeros(n), np.full(n, -1), _positions(fields))]

    def add(self, fields: Mapping[str, np.ndarray]) -> None:
        reward, case = self._prior.checked(self._fields, fields)
        self._steps.append(Step(reward[0], case[0], _positions(fields)))
        self._fields = fields

    def beside(self, frames: list[Image.Image]) -> Iterator[Image.Image]:
        """Each frame with the step that led to it. All bars share one scale."""
        largest = max(abs(step.reward).max() for step in self._steps) or 1.0
        for t, (frame, step) in enumerate(zip(frames, self._steps, strict=True)):
            panel = self._panel(t, step, largest)
            joined = Image.new("RGB", (frame.width + WIDTH, max(frame.height, panel.height)), PAPER)
            joined.paste(frame)
            joined.paste(panel, (frame.width, 0))
            yield joined.quantize()

    def _panel(self, t: int, step: Step, largest: float) -> Image.Image:
        panel = Image.new("RGB", (WIDTH, (len(step.reward) + 3) * ROW + MARGIN), PAPER)
        pen = ImageDraw.Draw(panel)

        def write(x: int, row: int, text: str, colour: tuple[int, ...] = INK, anchor: str = "lm") -> None:
            pen.text((x, (row + 1) * ROW), text, colour, self._font, anchor)

        write(MARGIN, 0, f"step {t}   {self._prior.name}")
        write(MARGIN, 1, "agent", FAINT)
        write(AT, 1, "" if step.positions is None else "x, y", FAINT)
        write(CASE, 1, "case", FAINT)
        write(AXIS, 1, "tacit reward", FAINT, "mm")
        pen.line([AXIS, 2.5 * ROW, AXIS, (len(step.reward) + 2.5) * ROW], FAINT)
        for agent, (reward, case) in enumerate(zip(step.reward, step.case, strict=True)):
            row, colour = agent + 2, GAIN if reward > 0 else LOSS if reward < 0 else FAINT
            write(MARGIN, row, str(agent))
            if step.positions is not None:
                write(AT, row, "{:g}, {:g}".format(*step.positions[agent].round(1)))
            write(CASE, row, self._prior.cases[case] if case >= 0 else "-")
            write(REWARD, row, f"{reward:+.3f}" if reward else "0", colour, "rm")
            if reward:
                (left, right), y = sorted((AXIS, AXIS + BAR * reward / largest)), (row + 1) * ROW
                pen.rectangle([left, y - 6, right, y + 6], colour)
        return panel


def _positions(fields: Mapping[str, np.ndarray]) -> np.ndarray | None:
    return fields["positions"][0] if "positions" in fields else None
