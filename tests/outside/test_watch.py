"""`ptmc watch` with a prior's rewards beside the frames."""

# ruff: noqa: F811

import numpy as np
import pytest
from PIL import Image

from ptmc_agents import pictures
from tests.agents.helpers import ENV, quick
from tests.agents.test_cli import ptmc  # noqa: F401
from tests.outside.corridor import CORRIDOR
from tests.outside.test_priors import Together

PRIORS = "tests.outside.test_priors"


class Fixed(Together):
    def __call__(self, before, after):
        return np.array([[1, -0.5, 0]]), np.array([[0, 0, -1]])


def last_frame(path):
    with Image.open(path) as gif:
        gif.seek(gif.n_frames - 1)
        return np.array(gif.convert("RGB"), int)


def test_random_play_shows_each_agents_reward(ptmc):
    line = f"watch --env {CORRIDOR} --env-arg max_cycles=2 --env-arg start=[0,1,0]"
    assert "2 steps" in ptmc(f"{line} --prior {__name__}:Fixed --out shown.gif")
    ptmc(f"{line} --out plain.gif")
    shown, plain = last_frame("shown.gif"), last_frame("plain.gif")
    assert plain.shape == (48, 80, 3) and abs(shown[:48, :80] - plain).max() < 16
    bars = shown[3 * pictures.ROW :: pictures.ROW, 80 + pictures.AXIS - pictures.BAR :][:3]
    gain, loss = ((abs(bars - colour).max(-1) < 16).sum(1) for colour in (pictures.GAIN, pictures.LOSS))
    assert (gain.tolist(), loss.tolist()) == ([pictures.BAR + 1, 0, 0], [0, pictures.BAR // 2 + 1, 0])


def test_a_run_can_be_overlaid_with_its_own_prior_or_another(ptmc, in_tmp):
    quick("mappo", "run", ENV, steps=50, env_args={"episode_limit": 3})
    for name, flags in {"plain": "", "own": "--overlay", "other": f"--prior {PRIORS}:Huddle"}.items():
        ptmc(f"watch run --out {name}.gif {flags}")
    plain, own, other = (last_frame(f"{name}.gif") for name in ("plain", "own", "other"))
    assert own.shape == other.shape == (len(plain), plain.shape[1] + pictures.WIDTH, 3)
    assert abs(own - other).max() > 100


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"watch --env {CORRIDOR}", "--env and --out"),
        (f"watch --env {CORRIDOR} --overlay --out a.gif", "no prior of its own"),
        (f"watch --env {CORRIDOR} --prior {PRIORS}:Huddle --out a.gif", "Huddle: no state entry"),
    ],
)
def test_a_mistake_gets_one_line(ptmc, in_tmp, line, message):
    printed = ptmc(line, 2)
    assert message in printed and printed.count("\n") == 1 and not list(in_tmp.iterdir())
