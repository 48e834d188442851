"""Learning curves and recordings."""

import contextlib
import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from PIL import Image, ImageDraw, ImageFont, ImageOps

import ptmc_envs
from ptmc_agents import store
from ptmc_agents.policy import Policy
from ptmc_agents.runs.rows import Row
from ptmc_agents.runs.run import MAIN_PHASE
from ptmc_envs import InputError, Prior

MAX_FRAMES = 2000
MAX_SIDE_PIXELS = 720
OVERLAY_FRAME_MS = 400  # slow enough to read
LAST_FRAME_MS = 1200
TEAM_PIXELS = 320  # of each team that is shown beside others
CAPTION = 30  # the height of its name

# The overlay's panel, in pixels.
WIDTH = 400
ROW = 20
MARGIN = 10
POSITION_COLUMN = 52
CASE_COLUMN = 140
REWARD_COLUMN = 258
AXIS = 330  # where the bars begin
BAR = 60  # the length of the longest

PAPER = (238, 238, 234)
INK = (30, 30, 30)
FAINT = (140, 140, 136)
GAIN = (0, 148, 105)
LOSS = (204, 85, 0)


def plot_curves(runs: Mapping[str, list[Row]], title: str, best: float, path: Path) -> None:
    """Draw evaluation return against steps, one line for each run, with its pre-training shaded.

    Args:
        runs: The rows of metrics of each run, by its name.
        title: The figure's title.
        best: The highest possible return.
        path: The PNG file, which is written atomically.
    """
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, rows in runs.items():
        returns = {row["steps"]: row["eval/return"] for row in rows if "eval/return" in row}
        (line,) = axes.plot(list(returns), list(returns.values()), ".-", label=name)
        if pretraining := [row["steps"] for row in rows if row["phase"] != MAIN_PHASE]:
            label = f"pre-training of {name}"
            axes.axvspan(0, pretraining[-1], color=line.get_color(), alpha=0.12, linewidth=0, label=label)
    axes.axhline(best, color="grey", linestyle=":", label="maximum")
    axes.set(title=title, xlabel="environment steps, pre-training included", ylabel="evaluation return")
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.12))
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=130)
    store.write_atomically(path, content.getvalue())


def record_gif(
    policy: Policy | None, env: Any, env_args: Mapping[str, Any], seed: int, path: Path, overlay: bool = False
) -> tuple[float, int]:
    """Record one episode, or its first `MAX_FRAMES` steps.

    Args:
        policy: The team, or None for random actions.
        env: Whatever `ptmc_envs.make` takes.
        env_args: Its keywords.
        seed: The episode's seed.
        path: The GIF file, which is written atomically. It is refused before play if it cannot be.
        overlay: Whether to show what the environment's prior would pay for the actions.

    Returns:
        The task's return and the number of steps.
    """
    with contextlib.closing(_drawable(env, env_args)) as game:
        task: Any = game.unwrapped
        if overlay and task.prior is None:
            raise InputError(f"{env} has no prior of its own to overlay; pass --prior")
        store.require_writable(path)
        moments = _moments(game, policy, seed)
        frames = [next(moments).frame]
        panels = _Overlay(task.prior, task.fields()) if overlay else None
        total = 0.0
        for moment in moments:
            frames.append(moment.frame)
            total = moment.total
            if panels:
                panels.add(task.fields())
    frame_ms = OVERLAY_FRAME_MS if panels else 1000 // game.metadata["render_fps"]
    _save_gif(list(panels.beside(frames)) if panels else frames, frame_ms, path)
    return total, len(frames) - 1


def record_side_by_side(teams: Mapping[str, Policy], env: str, seed: int, below: Path, path: Path) -> None:
    """Record several teams from the same start, each under its name and its return so far.

    Args:
        teams: The policies, by name. The recording ends with the first episode that does.
        env: The task's id.
        seed: The episodes' seed.
        below: A picture to show under them.
        path: The GIF file, which is written atomically.
    """
    with contextlib.closing(_drawable(env, {})) as game:
        episodes = {name: list(_moments(game, policy, seed)) for name, policy in teams.items()}
    side = TEAM_PIXELS
    with Image.open(below) as picture:
        footer = ImageOps.scale(picture, len(teams) * side / picture.width)
    font = ImageFont.load_default(16)

    def joined(step: int) -> Image.Image:
        whole = Image.new("RGB", (footer.width, CAPTION + side + footer.height), "white")
        whole.paste(footer, (0, CAPTION + side))
        for number, (name, moments) in enumerate(episodes.items()):
            frame, total = moments[step]
            inner = side - 2 * MARGIN
            whole.paste(
                ImageOps.contain(frame.convert("RGB"), (inner, inner)), (number * side + MARGIN, CAPTION)
            )
            middle = (number + 0.5) * side
            ImageDraw.Draw(whole).text((middle, CAPTION / 2), f"{name}: return {total:g}", INK, font, "mm")
        return whole

    # With one palette, a GIF stores only what changes.
    palette = joined(0).quantize(method=Image.Quantize.MAXCOVERAGE)
    steps = range(min(map(len, episodes.values())))
    frames = [joined(step).quantize(palette=palette, dither=Image.Dither.NONE) for step in steps]
    _save_gif(frames, 1000 // game.metadata["render_fps"], path)


class _Moment(NamedTuple):
    frame: Image.Image
    total: float  # the task's return so far


def _drawable(env: Any, env_args: Mapping[str, Any]) -> Any:
    return ptmc_envs.make(env, **{**env_args, "render_mode": "rgb_array"})


def _moments(game: Any, policy: Policy | None, seed: int) -> Iterator[_Moment]:
    """Yield an episode's start, and what follows each of its first `MAX_FRAMES` steps."""
    obs, info = game.reset(seed=seed)
    game.action_space.seed(seed)
    if policy:
        policy.reset(seed)
    total = 0.0
    yield _Moment(_frame(game.render()), total)
    for _ in range(MAX_FRAMES):
        mask = info["action_mask"]
        if policy:
            actions = policy.act(obs, mask)
        else:
            is_discrete = game.unwrapped.task.action_box is None  # a continuous space takes no mask
            actions = game.action_space.sample(tuple(mask) if is_discrete else None)
        obs, reward, terminated, truncated, info = game.step(actions)
        total += info.get("task_reward", reward)
        yield _Moment(_frame(game.render()), total)
        if terminated or truncated:
            return


def _save_gif(frames: list[Image.Image], frame_ms: int, path: Path) -> None:
    first, *others = frames
    durations = [frame_ms] * len(others) + [LAST_FRAME_MS]
    content = io.BytesIO()
    first.save(content, "GIF", save_all=True, append_images=others, duration=durations, loop=0)
    store.write_atomically(path, content.getvalue())


def _frame(picture: Any) -> Image.Image:
    image = Image.fromarray(picture)
    image.thumbnail((MAX_SIDE_PIXELS, MAX_SIDE_PIXELS))
    return image.quantize()


class _Step(NamedTuple):
    reward: np.ndarray  # [N]
    case: np.ndarray  # [N]
    positions: np.ndarray | None  # [N, 2], after the step


class _Overlay:
    """A panel beside each frame, with every agent's tacit reward and case.

    It takes the fields of a single environment at its reset and after each step.
    """

    def __init__(self, prior: Prior, fields: Mapping[str, np.ndarray]) -> None:
        self._prior = prior
        self._fields = fields
        self._font = ImageFont.load_default(13)
        n_agents = fields["alive"].shape[1]
        self._steps = [_Step(np.zeros(n_agents), np.full(n_agents, -1), _positions(fields))]

    def add(self, fields: Mapping[str, np.ndarray]) -> None:
        reward, case = self._prior.checked(self._fields, fields)
        self._steps.append(_Step(reward[0], case[0], _positions(fields)))
        self._fields = fields

    def beside(self, frames: list[Image.Image]) -> Iterator[Image.Image]:
        """Yield each frame with the step that led to it. All bars share one scale."""
        largest = max(abs(step.reward).max() for step in self._steps) or 1.0
        for number, (frame, step) in enumerate(zip(frames, self._steps, strict=True)):
            panel = self._panel(number, step, largest)
            joined = Image.new("RGB", (frame.width + WIDTH, max(frame.height, panel.height)), PAPER)
            joined.paste(frame)
            joined.paste(panel, (frame.width, 0))
            yield joined.quantize()

    def _panel(self, number: int, step: _Step, largest: float) -> Image.Image:
        panel = Image.new("RGB", (WIDTH, (len(step.reward) + 3) * ROW + MARGIN), PAPER)
        pen = ImageDraw.Draw(panel)

        def write(x: int, row: int, text: str, colour: tuple[int, ...] = INK, anchor: str = "lm") -> None:
            pen.text((x, (row + 1) * ROW), text, colour, self._font, anchor)

        write(MARGIN, 0, f"step {number}   {self._prior.name}")
        write(MARGIN, 1, "agent", FAINT)
        write(POSITION_COLUMN, 1, "" if step.positions is None else "x, y", FAINT)
        write(CASE_COLUMN, 1, "case", FAINT)
        write(AXIS, 1, "tacit reward", FAINT, "mm")
        pen.line([AXIS, 2.5 * ROW, AXIS, (len(step.reward) + 2.5) * ROW], FAINT)
        for agent, (reward, case) in enumerate(zip(step.reward, step.case, strict=True)):
            row = agent + 2
            write(MARGIN, row, str(agent))
            if step.positions is not None:
                write(POSITION_COLUMN, row, "{:g}, {:g}".format(*step.positions[agent].round(1)))
            write(CASE_COLUMN, row, self._prior.cases[case] if case >= 0 else "-")
            if not reward:
                write(REWARD_COLUMN, row, "0", FAINT, "rm")
                continue
            colour = GAIN if reward > 0 else LOSS
            write(REWARD_COLUMN, row, f"{reward:+.3f}", colour, "rm")
            left, right = sorted((AXIS, AXIS + BAR * reward / largest))
            middle = (row + 1) * ROW
            pen.rectangle([left, middle - 6, right, middle + 6], colour)
        return panel


def _positions(fields: Mapping[str, np.ndarray]) -> np.ndarray | None:
    return fields["positions"][0] if "positions" in fields else None
