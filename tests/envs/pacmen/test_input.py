"""Bad input, and the priors that the task leaves to its user."""

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_equal

import ptmc_envs
from ptmc_envs import InputError
from tests.envs.pacmen.mazes import DOWN, EAT, ID, LEFT, UP, floor

MIDDLE = [(16, 20)] * 4
every_view = pytest.mark.parametrize("make", [ptmc_envs.make, ptmc_envs.make_vec, ptmc_envs.parallel_env])
needing_a_prior = pytest.mark.parametrize("wrap", [ptmc_envs.Tacit, ptmc_envs.Shaped])


class Climb(ptmc_envs.Prior):
    """Get to the row of the highest dot that is left."""

    def __call__(self, before, after):
        gain = before["positions"][..., 1] - after["positions"][..., 1]
        return gain, np.zeros(gain.shape, int)

    def distance(self, fields):
        top = np.where(fields["uneaten"], fields["dots"][..., 1], np.inf).min(-1, keepdims=True)
        return abs(fields["positions"][..., 1] - top)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"layout": "larg"}, "unknown layout 'larg'; did you mean 'large'"),
        ({"layout": 33}, "unknown layout 33; the nearest valid names are .*'medium'"),
        ({"layuot": "small"}, "unknown keyword 'layuot'; did you mean 'layout'"),
        ({"episode_limit": 0}, "'episode_limit' must be at least 1"),
    ],
)
def test_a_bad_keyword_is_named(keywords, message):
    with pytest.raises(InputError, match=message):
        gymnasium.make(ID, **keywords)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agents": MIDDLE[:3]}, "'agents' must be 4 finite"),
        ({"agents": "centre"}, "'agents' must be a list of"),
        ({"agents": [(20, 16)] * 4}, r"'agents': \[20, 16\] is not a floor cell of the large layout"),
        ({"agents": [(16.5, 20)] * 4}, r"\[16.5, 20\] is not a floor cell"),
        ({"agents": [(-17, 20)] * 4}, r"\[-17, 20\] is not a floor cell"),
        ({"dots": floor()[:11]}, "'dots' must be 12 finite"),
        ({"agents": MIDDLE, "dots": [*floor()[:11], (16, 99)]}, r"'dots': \[16, 99\] is not a floor cell"),
        ({"dots": [*floor()[:11], (15, 2)]}, r"two dots are placed on \[15, 2\]"),
        ({"agent": MIDDLE}, "unknown reset option 'agent'; did you mean 'agents'"),
    ],
)
def test_a_bad_placement_is_named_and_changes_nothing(options, message):
    env = gymnasium.make(ID)
    env.reset(seed=0)
    before = env.unwrapped.snapshot()
    with pytest.raises(InputError, match=message):
        env.reset(seed=1, options=options)
    assert_equal(env.unwrapped.snapshot(), before)


def test_a_scenario_file_chooses_the_layout(tmp_path):
    path = tmp_path / "maze.toml"
    path.write_text('family = "pacmen"\nlayout = "small"\nepisode_limit = 30\n')
    game = ptmc_envs.make(path).unwrapped
    assert (game.task.state.size, game.episode_limit) == (85, 30)


def test_only_the_variants_that_need_no_prior_have_ids():
    ids = [env_id for env_id in ptmc_envs.env_ids() if "PacMen" in env_id]
    assert ids == [ID, "ptmc/PacMen-Masked-v0", "ptmc/PacMen-Counterfactual-v0"]


@every_view
@needing_a_prior
def test_a_wrapper_asks_for_a_prior(make, wrap):
    with pytest.raises(InputError, match="pacmen has no prior of its own; pass prior="):
        wrap(make(ID))


@pytest.mark.parametrize("given_to", ["wrapper", "task"])
def test_tacit_pays_a_given_prior(given_to):
    if given_to == "wrapper":
        env = ptmc_envs.Tacit(gymnasium.make(ID), prior=Climb())
    else:
        env = ptmc_envs.Tacit(gymnasium.make(ID, prior=f"{__name__}:Climb"))
    env.reset(seed=0, options={"agents": MIDDLE})
    _, reward, *_, info = env.step([UP, UP, DOWN, LEFT])
    assert (reward, info["tacit_reward"].tolist(), info["task_reward"]) == (0.25, [1, 1, -1, 0], -0.1)
    assert env.unwrapped.episode_limit == 25


# The highest dot is in row 2, so the mean distance goes from 18 to 17.5.
@pytest.mark.parametrize(("shaping", "bonus"), [("intrinsic", 0.5), ("potential", 18 - 0.9 * 17.5)])
def test_shaped_adds_a_given_prior(shaping, bonus):
    env = ptmc_envs.Shaped(gymnasium.make(ID), prior=Climb(), shaping=shaping, gamma=0.9, scale=2.0)
    env.reset(seed=0, options={"agents": MIDDLE, "dots": floor()[:12]})
    _, reward, *_, info = env.step([UP, UP, EAT, LEFT])
    assert (reward, info["task_reward"]) == (pytest.approx(-0.1 + 2 * bonus), -0.1)
