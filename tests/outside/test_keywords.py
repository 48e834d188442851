"""A keyword of any name reaches the user's function, and ours keep their meaning."""

import inspect

import gymnasium
import pytest

import ptmc_envs
from ptmc_envs import InputError
from ptmc_envs.tacit.variants import VARIANTS
from tests.outside.corridor import LEFT, Corridor, started
from tests.outside.orchard import Orchard
from tests.outside.test_priors import Together

RECEIVED = []

# Each name that we, a view or Gymnasium also use, with a value that a user's function might want.
COLLIDING = {
    "strict": True,
    "threads": 2,
    "episode_limit": 7,
    "max_episode_steps": 9,
    "max_cycles": 6,
    "scenario": "rush_hour",
    "variant": "hard",
    "prior": 0.25,
    "team_reward": True,
    "render_mode": "terminal",
    "autoreset_mode": "never",
    "vectorization_mode": "simd",
    "wrappers": ["noise"],
    "num_envs": 3,
    "env": "indoors",
    "id": 4,
    "self": 1,
    "builtin": "yes",
    "outside": False,
    "name": "x",
    "kwargs": {"a": 1},
    "gamma": 0.5,
    "device": "cpu",
}


def swallowing(**keywords):
    RECEIVED.append(keywords)
    return Corridor()


def naming(**keywords):
    return swallowing(**keywords)


naming.__signature__ = inspect.Signature(
    [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in COLLIDING]
)

VIEWS = {
    "make": ptmc_envs.make,
    "make_vec": lambda function, /, **keywords: ptmc_envs.make_vec(function, 2, **keywords),
    "parallel_env": ptmc_envs.parallel_env,
    "aec_env": ptmc_envs.aec_env,
    "smac_env": ptmc_envs.smac_env,
}


@pytest.mark.parametrize("view", VIEWS)
def test_a_function_gets_every_keyword_that_it_names(view):
    VIEWS[view](naming, **COLLIDING).reset()
    assert RECEIVED[-1] == COLLIDING


@pytest.mark.parametrize("view", VIEWS)
def test_the_prefix_sends_any_keyword_to_the_function_alone(view):
    theirs = COLLIDING | {"variant": "Tacit", "prior": "a:b", "render_mode": "human", "seed": 1, "env__x": 0}
    env = VIEWS[view](swallowing, **{f"env__{name}": value for name, value in theirs.items()})
    assert RECEIVED[-1] == theirs
    assert getattr(env, "unwrapped", env).episode_limit == 10_000


def test_a_keyword_that_both_know_keeps_our_meaning_too():
    env, *_ = started(lambda strict, episode_limit: Corridor(start=[0, 0, 0]), strict=True, episode_limit=3)
    assert env.unwrapped.episode_limit == 3
    with pytest.raises(InputError, match="not available"):
        env.step([LEFT] * 3)


def test_ours_and_the_functions_can_differ():
    envs = ptmc_envs.make_vec(naming, num_envs=2, env__num_envs=5, env__episode_limit=9, episode_limit=3)
    assert (envs.num_envs, envs.episode_limit) == (2, 3)
    assert RECEIVED[-1] == {"num_envs": 5, "episode_limit": 9}


@pytest.mark.parametrize("function", [naming, swallowing])
def test_our_variant_its_settings_and_our_prior_stay_ours(function):
    settings = {"shaping": "intrinsic", "scale": 2, "gamma": 0.9}
    assert {name for variant in VARIANTS.values() for name in variant.keywords} == set(settings)
    env = ptmc_envs.make(env=function, variant="Shaped", prior=Together, **settings)
    assert RECEIVED[-1] == {} and isinstance(env.unwrapped.prior, Together)


def test_a_function_with_kwargs_gets_only_what_cannot_be_ours():
    theirs = {"variant": "hard", "prior": "uniform", "team_reward": False, "max_cycles": 3, "env": 1}
    ptmc_envs.make_vec(swallowing, 2, strict=True, episode_limit=5, threads=1, **theirs)
    assert RECEIVED[-1] == theirs


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"variant": "tacit"}, "did you mean 'Tacit'"),
        ({"team_reward": "summ"}, "did you mean 'sum'"),
        ({"prior": "spread.Cover"}, "prior 'spread.Cover'"),
        ({"episode_limit": "50"}, "must be a whole number"),
    ],
)
def test_kwargs_do_not_swallow_a_slip_in_one_of_ours(keywords, message):
    with pytest.raises(InputError, match=message):
        ptmc_envs.make(swallowing, **keywords)


def test_a_registered_class_gets_the_keywords_that_gymnasium_would_keep(monkeypatch):
    def create(id=None, max_episode_steps=None, disable_env_checker=None, strict=None):
        RECEIVED.append((id, max_episode_steps, disable_env_checker, strict))
        return Orchard()

    monkeypatch.setitem(
        gymnasium.registry, "Keeps-v0", gymnasium.envs.registration.EnvSpec("Keeps-v0", create)
    )
    ptmc_envs.make("Keeps-v0", id=1, max_episode_steps=2, env__disable_env_checker=3, strict=True)
    assert RECEIVED[-1] == (1, 2, 3, True)


def test_routed_arguments_leave_our_names_free():
    routed = ptmc_envs.route_keywords(naming, COLLIDING)
    assert ptmc_envs.route_keywords(naming, routed) == routed
    env = ptmc_envs.make(naming, **routed, render_mode="ansi", variant="Masked", prior=Together)
    assert RECEIVED[-1] == COLLIDING and env.render_mode == "ansi"
    assert ptmc_envs.route_keywords("ptmc/PacMen-v0", COLLIDING) == COLLIDING
