"""What is declared of an outside task's spaces: bounds, pictures, padding and a structure of its own."""

import math

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary
from numpy.testing import assert_equal
from pettingzoo import ParallelEnv
from pettingzoo.utils import wrappers

import ptmc_envs
from ptmc_envs import InputError
from ptmc_envs.structure import Arrangement, Feature, Pointer, Structure, Units
from tests.outside.corridor import started


class Still(ParallelEnv):
    """Each agent sees one sample of its space for ever, and is paid its action."""

    metadata = {}  # noqa: RUF012

    def __init__(self, seen, actions=(2, 2), masks=None, where="info"):
        self.possible_agents = ["ann", "bob"]
        self.spaces = dict(
            zip(self.possible_agents, seen if isinstance(seen, list) else [seen] * 2, strict=True)
        )
        self.counts = dict(zip(self.possible_agents, actions, strict=True))
        self.obs = {}
        for seed, (agent, space) in enumerate(self.spaces.items()):
            space.seed(seed)
            self.obs[agent] = space.sample()
        self.infos = {agent: {} for agent in self.possible_agents}
        for agent, mask in zip(self.possible_agents, masks or (), strict=False):
            if where == "info":
                self.infos[agent]["action_mask"] = mask
            else:
                self.spaces[agent] = Dict(observation=self.spaces[agent], action_mask=MultiBinary(len(mask)))
                self.obs[agent] = {"observation": self.obs[agent], "action_mask": mask}

    def observation_space(self, agent):
        return self.spaces[agent]

    def action_space(self, agent):
        return Discrete(self.counts[agent])

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return self.obs, self.infos

    def step(self, actions):
        assert all(action < self.counts[agent] for agent, action in actions.items())
        return self.obs, dict(actions), {}, {}, self.infos


def task_of(env):
    return ptmc_envs.make_vec(env).task


def bounds(layout):
    return layout.per_feature("low").tolist(), layout.per_feature("high").tolist()


def pictures(arrangement):
    return [(grid.start, grid.channels, *grid.shape, grid.channels_last) for grid in arrangement.features]


def picture(*shape):
    return Box(0, 255, shape, np.uint8)


def test_nested_spaces_keep_each_features_bounds_and_values():
    inner = spaces.Tuple([Discrete(2), Box(np.float32([-3, 10]), np.float32([4, 20]))])
    huge = Box(0, np.iinfo(np.int32).max, (1,), np.int32)
    space = Dict(a=inner, b=Dict(count=huge, free=Box(-np.inf, np.inf, (1,))))
    own = Still(space)
    env, obs, _ = started(own)
    low, high = [0, 0, -3, 0, 0, -math.inf], [1, 1, 4, 20, math.inf, math.inf]  # 0 is an absent agent's
    assert bounds(env.unwrapped.task.obs) == (low, high)
    assert bounds(env.unwrapped.task.state) == (low * 2, high * 2)
    assert_equal(obs[1], spaces.flatten(space, own.obs["bob"]).astype(np.float32))
    assert env.observation_space.contains(obs) and env.unwrapped.task.structure is None


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        (picture(8, 6, 3), [(0, 3, 8, 6, True)]),
        (picture(3, 8, 6), [(0, 3, 8, 6, False)]),
        (picture(8, 8, 1), [(0, 1, 8, 8, True)]),
        (picture(1, 8, 8), [(0, 1, 8, 8, False)]),
        (Box(0, 1, (5, 5, 9)), [(0, 9, 5, 5, True)]),
        (Box(0, 1, (7, 3, 3)), [(0, 7, 3, 3, False)]),
        (picture(8, 6), [(0, 1, 8, 6, False)]),
        (Box(0, 1, (5, 5)), [(0, 1, 5, 5, False)]),
        (MultiBinary((4, 4, 2)), [(0, 2, 4, 4, True)]),
        (picture(2, 4, 4, 3), [(0, 3, 4, 4, True), (48, 3, 4, 4, True)]),
        (Dict(a=Discrete(5), b=spaces.Tuple([Box(0, 1, (2,)), picture(4, 4, 3)])), [(7, 3, 4, 4, True)]),
        (Box(-1, 1, (4, 6)), []),
        (picture(2, 9), []),
        (picture(12), []),
    ],
)
def test_pictures_are_declared_as_grids(space, expected):
    task = task_of(Still(space))
    structure = task.structure or Structure()
    assert pictures(structure.obs) == expected
    assert pictures(structure.state) == expected + [
        (start + task.obs.size, *rest) for start, *rest in expected
    ]


def test_a_picture_keeps_its_values():
    own = Still(picture(4, 5, 3))
    env, obs, _ = started(own)
    assert_equal(obs[0].reshape(4, 5, 3), own.obs["ann"])
    assert bounds(env.unwrapped.task.obs) == ([0] * 60, [255] * 60)


def test_a_state_space_gives_the_states_bounds_and_pictures():
    class Mapped(Still):
        state_space = Dict(clock=Box(1, 9, (1,)), map=picture(3, 4, 4))

        def state(self):
            return {"map": np.full((3, 4, 4), 200, np.uint8), "clock": np.float32([5])}

    env, _, info = started(Mapped(Discrete(2)))
    task = env.unwrapped.task
    assert info["state"].tolist() == [5] + [200] * 48
    assert bounds(task.state) == ([1] + [0] * 48, [9] + [255] * 48)
    assert pictures(task.structure.state) == [(1, 3, 4, 4, False)]


def test_bounds_that_exclude_zero_are_kept_as_declared():
    task = task_of(Still([Box(1000, 1010, (1,)), Box(1005, 1020, (2,))]))
    assert bounds(task.obs) == ([0, 0], [1020, 1020])
    assert task.obs.per_feature("declared_low").tolist() == [1000, 1005]
    assert task.state.per_feature("declared_low").tolist() == [1000, 1005] * 2
    assert task.state.per_feature("declared_high").tolist() == [1020] * 4


def test_shorter_observations_are_padded_with_zeros():
    own = Still([Box(-2, -1, (1,)), Box(1, 5, (3,))])
    env, obs, _ = started(own)
    assert_equal(obs, [[*own.obs["ann"], 0, 0], own.obs["bob"]])
    assert bounds(env.unwrapped.task.obs) == ([-2, 0, 0], [5, 5, 5])


def test_a_picture_shares_no_entry_with_another_agents_features():
    own = Still([Box(0, 1, (2,)), picture(3, 3, 1)])
    env, obs, _ = started(own)
    assert_equal(obs, [[*own.obs["ann"], *[0] * 9], [0, 0, *own.obs["bob"].ravel()]])
    assert bounds(env.unwrapped.task.obs)[1] == [1] * 2 + [255] * 9
    assert pictures(env.unwrapped.task.structure.obs) == [(2, 1, 3, 3, True)]


def test_the_speaker_and_the_listener_need_no_wrapper():
    env, obs, info = started("mpe2.simple_speaker_listener_v4:parallel_env")
    assert obs.shape == (2, 11) and obs[0, :3].any() and not obs[0, 3:].any()
    assert info["action_mask"].tolist() == [[1, 1, 1, 0, 0], [1] * 5]
    obs, *_, info = env.step([2, 4])
    assert obs[1, -3:].tolist() == [0, 0, 1]  # the listener hears the third word


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("where", ["info", "observation"])
@pytest.mark.parametrize("first", [[1, 0, 1], [1, 0, 1, 0, 0]])
def test_unequal_actions_keep_their_masks(first, where, padded):
    own = Still(Box(0, 1, (2,)), actions=(3, 5), masks=[first, [1, 1, 0, 1, 1]], where=where)
    env, _, info = started(wrappers.PadActionSpaceParallelV1(own) if padded else own)
    assert info["action_mask"].tolist() == [[1, 0, 1, 0, 0], [1, 1, 0, 1, 1]]
    info = env.step([4, 4])[4]
    assert (info["agent_reward"].tolist(), info["unavailable_actions"]) == ([0, 4], 1)


def test_a_padded_mask_cannot_allow_an_action_that_the_agent_lacks():
    own = Still(Discrete(2), actions=(2, 4), masks=[[1, 1, 1, 1]])
    assert started(own)[2]["action_mask"].tolist() == [[1, 1, 0, 0], [1, 1, 1, 1]]


FOES = Structure(
    obs=Arrangement(units=(Units("opponent", 2, (Feature("offset", 1, 2, "vector", stride=2),)),)),
    pointers=(Pointer(1, "opponent", 2),),
)


@pytest.mark.parametrize(
    "members",
    [{"structure": FOES}, {"metadata": {"structure": FOES}}, {"metadata": {"structure": FOES.to_table()}}],
)
def test_a_declared_structure_decides_what_is_masked(members):
    own = type("Declared", (Still,), members)(Box(1, 2, (5,)), actions=(3, 3), masks=[[1, 1, 1], [0, 1, 0]])
    env, obs, info = started(own, variant="Masked")
    assert env.unwrapped.task.structure == FOES
    assert obs[:, 0].all() and not obs[:, 1:].any()
    assert info["action_mask"].tolist() == [[1, 0, 0], [0, 1, 0]]  # Bob has no other action


def test_a_structure_that_does_not_fit_is_refused():
    with pytest.raises(InputError, match=r"Declared: .*'offset' reaches entry 4, but there are only 3"):
        task_of(type("Declared", (Still,), {"structure": FOES})(Box(0, 1, (3,)), actions=(3, 3)))
