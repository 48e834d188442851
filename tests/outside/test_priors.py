"""A user's own prior: the reward that follows from a distance, its declarations, and its mistakes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import ptmc_envs
from examples.own_prior.spread import Apart, Cover
from ptmc_envs import InputError
from tests.envs.playing import sample
from tests.outside.corridor import CORRIDOR, LEFT, RIGHT, STAY, started
from tests.outside.test_envs import SPREAD

PREY = "ptmc/PredatorPrey-10v5-v0"


class Together(ptmc_envs.Prior):
    """For the corridor: stand on the next walker's cell."""

    episode_limit = 6

    def own_state(self, task, agent):
        return [agent]

    def opponent_features(self, task):
        return [1]

    def distance(self, fields):
        return abs(fields["state"] - np.roll(fields["state"], -1, axis=1))


class Huddle(ptmc_envs.Prior):
    """For any task of ours: stand where agent 0 does."""

    def distance(self, fields):
        positions = fields["positions"]
        positions -= positions[:, :1].copy()  # in place, as a user might
        return np.linalg.norm(positions, axis=-1)


def altered(**members):
    return type("Altered", (Together,), members)


def test_only_an_agents_own_move_counts():
    env, *_ = started(variant="Tacit", prior=Together, start=[0, 2, 3])
    _, reward, *_, info = env.step([STAY, LEFT, LEFT])
    # Bob came nearer to Ann, who earns nothing by it, and left Cy's old cell behind although Cy followed.
    assert (info["tacit_reward"].tolist(), info["tacit_case"].tolist()) == ([0, -1, 1], [0, 0, 0])
    assert (reward, env.unwrapped.episode_limit) == (0, 6)


def test_the_reward_is_that_of_the_counterfactual_states():
    env = ptmc_envs.Counterfactual(ptmc_envs.make(SPREAD, variant="Tacit", prior=Apart))
    info, rng, alive = env.reset(seed=0)[1], np.random.default_rng(0), np.ones((3, 3), bool)
    for _ in range(5):
        before = Apart().distance({"state": np.tile(info["state"], (3, 1)), "alive": alive})
        obs, *_, info = env.step(sample(info["action_mask"], rng))
        after = Apart().distance({"state": info["counterfactual_states"], "alive": alive})
        assert_allclose(info["tacit_reward"], np.diag(before - after), atol=1e-6)
        assert not obs[:, 4:10].any() and obs[:, 10:14].all()
    assert info["tacit_reward"].any()


def test_the_tutorials_prior_reads_the_real_world():
    env, *_ = started(SPREAD, prior=Cover)
    env.step([1, 2, 3])
    world = env.unwrapped._batch.core.inner._episodes[0].env.unwrapped.world
    distance = Cover().distance(env.unwrapped.fields())
    for _ in range(24):
        env.step([0, 0, 0])
    agents, landmarks = (np.array([e.state.p_pos for e in kind]) for kind in (world.agents, world.landmarks))
    orders = [(0, 1, 2), (0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0)]
    at_rest = min(np.linalg.norm(agents - landmarks[list(order)], axis=1).sum() for order in orders)
    assert_allclose(distance, at_rest, atol=0.01)


def test_cases_and_agents_that_leave():
    def distance(self, fields):
        return np.where(fields["alive"], 4 - fields["state"], np.nan)

    def case(self, fields):
        return np.minimum(fields["state"], 2).astype(int) - 1

    prior = altered(distance=distance, case=case, cases=("near", "far"), thresholds=(0.5, 0.5))
    env, *_ = started(variant="Tacit", prior=prior, start=[0, 1, 3])
    infos = [env.step([RIGHT] * 3)[4] for _ in range(2)]
    assert [info["tacit_case"].tolist() for info in infos] == [[-1, 0, -1], [0, 1, -1]]
    assert [info["tacit_reward"].tolist() for info in infos] == [[0, 1, 0], [1, 1, 0]]


def test_masking_follows_the_prior_and_leaves_everyone_an_action():
    prior = altered(opponent_actions=lambda self, task: (STAY, LEFT))
    env, *_ = started(variant="Masked", prior=prior, start=[1, 2, 3])
    obs, *_, info = env.step([RIGHT] * 3)
    assert obs.tolist() == [[0.5, 0], [0.75, 0], [0, 0]]
    assert info["action_mask"].tolist() == [[0, 0, 1], [0, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize(("shaping", "bonus"), [("potential", 2 - 0.5 * 4 / 3), ("intrinsic", 1 / 3)])
def test_shaping_follows_and_truncation_keeps_the_potential(shaping, bonus):
    settings = {"variant": "Shaped", "shaping": shaping, "gamma": 0.5, "max_cycles": 1}
    env, *_ = started(prior=Together, start=[0, 2, 3], **settings)
    assert env.step([RIGHT, STAY, STAY])[1:4] == (pytest.approx(bonus), False, True)


def test_a_wrapper_takes_the_prior_in_every_view():
    team = ptmc_envs.Tacit(ptmc_envs.parallel_env(CORRIDOR, start=[0, 2, 3]), prior=Together)
    envs = ptmc_envs.Tacit(ptmc_envs.make_vec(CORRIDOR, 2, start=[0, 2, 3]), prior=Together)
    team.reset(), envs.reset()
    assert list(team.step(dict(zip(team.agents, [STAY, LEFT, LEFT], strict=True)))[1].values()) == [0, -1, 1]
    obs, *_, info = envs.step([[STAY, LEFT, LEFT], [RIGHT, STAY, STAY]])
    assert info["tacit_reward"].tolist() == [[0, -1, 1], [1, 0, 0]]
    assert envs.task.opponent_features.tolist() == [False, True] and not obs[..., 1].any()


def test_on_our_task_a_distance_is_enough():
    env = ptmc_envs.make(PREY, variant="Tacit", predators=3, prior=Huddle)
    env.reset(seed=0, options={"predators": [(5, 5), (9, 5), (5, 9)]})
    info = env.step([0, 2, 1])[4]
    assert info["tacit_reward"].tolist() == [0, 1, -1] and info["opponent_actions"][:, 5].all()
    assert_equal(env.unwrapped.task.opponent_features, ptmc_envs.make_vec(PREY).task.opponent_features)


def test_on_our_task_a_prior_may_replace_the_declarations():
    class Blind(Huddle):
        def opponent_features(self, task):
            return task.obs["allies"]

        def opponent_actions(self, task):
            return []

    env, obs, info = started(PREY, variant="Masked", prior=Blind)
    seen = started(PREY)[1]
    assert seen[:, env.unwrapped.task.obs["allies"]].any()
    seen[:, env.unwrapped.task.obs["allies"]] = 0
    assert_equal(obs, seen)
    assert not info["opponent_actions"].any()


@pytest.mark.parametrize(
    ("variant", "message"),
    [("Counterfactual", "with own_state"), ("Tacit", "no prior"), ("Shaped", "no prior")],
)
def test_a_variant_that_needs_a_prior_says_so(variant, message):
    with pytest.raises(InputError, match=message):
        ptmc_envs.make(CORRIDOR, variant=variant)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"distance": lambda _, f: f["state"][:, 0]}, r"distance of shape \(1, 3\), \[B, N\], not \(1,\)"),
        ({"distance": lambda _, f: None}, "distance of shape"),
        ({"distance": lambda _, f: f["state"] * [1, np.nan, 1]}, "agent 1 a distance that is NaN"),
        ({"distance": lambda _, f: f["state"][:, 7]}, r"test_priors.py, line \d+\): IndexError"),
        (
            {"distance": lambda _, f: f["positions"]},
            "KeyError: 'positions'; this task's fields are alive, state",
        ),
        ({"distance": ptmc_envs.Prior.distance}, r"must define distance\(\)"),
        ({"case": lambda _, f: np.full((1, 3), 1)}, "gave case 1"),
        ({"case": lambda _, f: np.zeros((1, 3))}, "case in integers"),
        ({"__call__": lambda *_: np.zeros((1, 3))}, r"must return \(reward, case\)"),
        ({"__call__": lambda *_: (np.full((1, 3), np.inf), np.zeros((1, 3), int))}, "reward that is NaN"),
        ({"__init__": lambda _, reach: None}, "name an instance"),
        ({"own_state": ptmc_envs.Prior.own_state}, "no state entry is agent 0's"),
        ({"own_state": lambda *_: [0]}, r"entry 0 to agents \[0, 1, 2\]"),
        ({"own_state": lambda _, task, agent: [agent + 1]}, r"own_state\(\) must return indices below 3"),
        ({"own_state": lambda _, agent: [agent]}, "TypeError"),
        ({"opponent_features": lambda *_: slice(1, 5)}, "indices below 2"),
        ({"opponent_features": lambda *_: [0.5]}, "indices below 2"),
        ({"opponent_features": [1]}, "must be a method"),
        ({"opponent_actions": lambda *_: range(3)}, "names every action"),
        ({"thresholds": 0.9}, "one threshold for each"),
        ({"thresholds": (85,)}, "from 0 to 1"),
        ({"episode_limit": 0}, "episode_limit of 1 or more"),
    ],
)
def test_a_mistake_names_the_prior(members, message):
    with pytest.raises(InputError, match=f"prior .*Altered.*{message}"):
        started(variant="Tacit", prior=altered(**members))[0].step([STAY] * 3)
