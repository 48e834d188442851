"""How an outside task's episodes go: wins, and agents that leave, join and return."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

import ptmc_envs
from ptmc_envs import InputError
from tests.outside.corridor import started
from tests.outside.orchard import orchard

SHIFTS = ["a", "ab", "b", "c", "ac", "abc", "b", ""]


class Shifts(ParallelEnv):
    """After t steps the agents `shifts[t]` are present. Each that acts is paid 1 plus its action."""

    metadata = {}  # noqa: RUF012
    possible_agents = ("a", "b", "c")

    def __init__(self, shifts=SHIFTS, flags=(), limit=None):
        self.shifts = shifts
        self.flags = flags
        self.limit = limit

    def observation_space(self, agent):
        return Box(0, 99, (1,))

    def action_space(self, agent):
        return Discrete(2)

    def reset(self, seed=None, options=None):
        self.steps = 0
        self.agents = list(self.shifts[0])
        return dict.fromkeys(self.agents, np.float32([1])), {}

    def step(self, actions):
        assert sorted(actions) == self.agents
        self.steps += 1
        present = list(self.shifts[self.steps])
        everyone = sorted({*self.agents, *present})
        late = self.steps == self.limit
        self.agents = [] if late else present
        info = {"is_success": self.flags[self.steps - 1]} if self.steps <= len(self.flags) else {}
        return (
            dict.fromkeys(everyone, np.float32([self.steps + 1])),
            {agent: 1 + action for agent, action in actions.items()},
            {agent: agent not in present for agent in everyone},
            dict.fromkeys(everyone, late),
            {agent: info if agent == everyone[-1] else {} for agent in everyone},
        )


def flags_of_an_episode(env):
    env.reset(seed=0)
    flags = []
    ended = False
    while not ended:
        _, _, terminated, truncated, info = env.step([0] * env.unwrapped.n_agents)
        flags.append(info["battle_won"])
        ended = terminated or truncated
    return flags


@pytest.mark.parametrize(
    ("flags", "won"),
    [
        ([False, True, True, True, True, True, True], True),
        ([True, False, True, False], True),
        ([np.True_], True),
        ([np.float32(1)], True),
        ([np.array([False, True])], True),
        ([[0, 1]], True),
        ([{"a": False, "b": True}], True),
        ([np.False_, 0.0, None, np.nan, np.zeros(3), [False, False], {"a": False}], False),
        ([], False),
    ],
)
def test_a_win_is_reported_once_on_the_last_step(flags, won):
    env = ptmc_envs.make(Shifts, flags=flags)
    for _ in range(2):
        assert flags_of_an_episode(env) == [False] * 6 + [won]


@pytest.mark.parametrize("limit", ["limit", "episode_limit", "max_episode_steps"])
def test_a_win_survives_every_time_limit(limit):
    assert flags_of_an_episode(ptmc_envs.make(Shifts, flags=[True], **{limit: 3})) == [False, False, True]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_batch_counts_as_many_wins_as_episodes(mode):
    envs = ptmc_envs.make_vec(
        orchard(info=lambda self: {"battle_won": self.steps > 0}), 2, length=3, autoreset_mode=mode
    )
    envs.reset(seed=0)
    wins = episodes = 0
    for _ in range(12):
        _, _, terminated, _, info = envs.step(np.zeros((2, 2), int))
        wins += info.get("final_info", info)["battle_won"].sum()
        episodes += terminated.sum()
    assert wins == episodes == {"NextStep": 6, "SameStep": 8}[mode]


def test_a_win_belongs_to_its_own_episode():
    flags = [True]
    env = ptmc_envs.make(lambda: Shifts(flags=flags))
    assert flags_of_an_episode(env)[-1]
    flags.clear()
    assert not flags_of_an_episode(env)[-1]


def test_a_flag_in_words_is_refused():
    with pytest.raises(InputError, match="'is_success' must be true or false, not 'no'"):
        flags_of_an_episode(ptmc_envs.make(Shifts, flags=["no"]))


def test_agents_leave_join_and_return():
    env, obs, info = started(Shifts, team_reward="sum")
    for step, shift in enumerate(SHIFTS[:-1]):
        present = [agent in shift for agent in "abc"]
        assert info["alive"].tolist() == present
        assert obs[:, 0].tolist() == [(step + 1) * here for here in present]
        assert info["action_mask"].tolist() == [[1, here] for here in present]
        obs, reward, terminated, _, info = env.step([1, 1, 1])
        assert info["agent_reward"].tolist() == [2 * here for here in present]
        assert (reward, terminated) == (2 * len(shift), step == 6)


def test_an_agent_that_joins_as_time_runs_out_is_bootstrapped_from():
    env, *_ = started(Shifts, shifts=["a", "b"], limit=1)
    obs, _, terminated, truncated, _ = env.step([0, 0, 0])
    assert (terminated, truncated, obs[:, 0].tolist()) == (False, True, [0, 2, 0])


def test_an_agent_that_ends_and_respawns_in_one_step_misses_one_turn():
    class Respawning(Shifts):
        def step(self, actions):
            obs, rewards, ended, *rest = super().step({agent: actions[agent] for agent in self.agents})
            return obs, rewards, ended | {"a": self.steps == 1}, *rest

    env, *_ = started(Respawning, shifts=["ab"] * 4)
    assert [env.step([1, 1, 0])[4]["agent_reward"].tolist() for _ in range(3)] == [
        [2, 2, 0],
        [1, 2, 0],
        [2, 2, 0],
    ]


def test_the_pettingzoo_view_gives_each_agent_its_own_reward_in_the_info():
    team = ptmc_envs.parallel_env(Shifts, shifts=["ab", "ab"])
    team.reset()
    _, rewards, *_, infos = team.step({"agent_0": 0, "agent_1": 1, "agent_2": 0})
    assert list(rewards.values()) == [1.5] * 3
    assert [info["agent_reward"] for info in infos.values()] == [1, 2, 0]
