"""Mixtures of battles, against their members played alone."""

import json
import os
from unittest import mock

import gymnasium
import numpy as np
import pettingzoo
import pytest
from numpy.testing import assert_allclose, assert_equal

import ptmc_envs
from ptmc_envs import InputError, registry
from ptmc_envs.task.scenario import MAPS
from tests import marks
from tests.envs.contract import test_checkers, test_endings, test_outputs, test_repeating, test_resources
from tests.envs.contract.transforming import placed_features, presence, uses
from tests.envs.playing import FIRST_ATTACK, play, sample

THREE = "3m+5m_vs_6m+2s3z"


def stock(name, **fields):
    return ptmc_envs.make(registry.STOCK_BATTLES[name], **fields).unwrapped.task.scenario


def mixture_of(members):
    return {"family": "combat", "mixture": members}


def yard(**fields):
    """A map of 20 x 6 cells, whose middle is at (10, 3)."""
    return {
        "family": "combat",
        "version": 1,
        "allies": {"marine": 2, "medivac": 1},
        "enemies": {"zergling": 1},
        "terrain": "\n".join(["." * 20] * 6),
        "ally_spawn": [[2, 1], [4, 5], [3, 3]],
        "enemy_spawn": [[17, 3]],
        "enemy_behaviour": "hunt",
        "own_position": True,
    } | fields


def made(members, num_envs=1, **keywords):
    return ptmc_envs.make_vec("ptmc/SMACSim-3m-v1", num_envs, scenario=mixture_of(members), **keywords)


def by_name(values, arrangement):
    """Every number that is not 0, as a network that reads only the structure sees it."""
    seen = {}
    for feature, entries, units in placed_features(arrangement):
        part = values[..., entries]
        if feature.kind == "position":
            part = (part - np.float32(feature.centre)) * np.float32(feature.scale)
            part *= presence(values, units)[..., None]
        if feature.kind != "type":
            for place in np.argwhere(part).tolist():
                seen[units and units.side, feature.name, *place] = part[*place]
    for units in arrangement.units:
        for name in units.types:
            for place in np.argwhere(units.is_of_type(values, [name]) & presence(values, units)).tolist():
                seen[units.side, "is", name, *place] = 1
    return seen


def targets(structure, obs, mask):
    """Each available action that points, with its agent, and the side and row that it points at."""
    return {
        (agent, action, pointer.side, row)
        for pointer in structure.pointers
        for agent in np.flatnonzero(uses(structure, pointer, obs))
        for action, row in zip(pointer.actions, pointer.rows(agent), strict=True)
        if mask[agent, action]
    }


def assert_same_sight(mixed, mixed_result, alone, result):
    (obs, *outcome, info), (own_obs, *own_outcome, own_info) = mixed_result, result
    structure, own = mixed.task.structure, alone.task.structure
    agents, actions = own_info["action_mask"].shape
    assert outcome == own_outcome
    assert by_name(obs, structure.obs) == by_name(own_obs, own.obs)
    assert by_name(info["state"], structure.state) == by_name(own_info["state"], own.state)
    assert targets(structure, obs, info["action_mask"]) == targets(own, own_obs, own_info["action_mask"])
    assert_equal(info["action_mask"][:agents, :actions], own_info["action_mask"])
    assert not info["action_mask"][:agents, actions:].any()
    assert_equal(info["alive"][:agents], own_info["alive"])
    assert info["battle_won"] == own_info["battle_won"]

    assert not obs[agents:].any()
    assert not info["alive"][agents:].any()
    assert (info["action_mask"][agents:] == (np.arange(mixed.task.n_actions) == 0)).all()
    for values, arrangement in ((obs, structure.obs), (info["state"], structure.state)):
        for feature, entries, units in placed_features(arrangement):
            if units and feature.name not in ("targetable", "last_action"):
                assert not values[..., entries][~presence(values, units)].any()
    alive = info["alive"]
    assert_equal(
        structure.opponent_actions(obs, mixed.task.n_actions)[alive], info["opponent_actions"][alive]
    )
    assert mixed.observation_space.contains(obs)
    assert mixed.state_space.contains(info["state"])
    assert_equal(mixed.state(), info["state"])


def charge(mask, rng):
    """Agents aim at anything in range, and otherwise go east or wander."""
    wish = np.where(np.arange(mask.shape[-1]) >= FIRST_ATTACK, 2.0, 0)
    wish[4] = 0.5
    return np.argmax((rng.random(mask.shape) + 1 + wish) * mask, axis=-1)


MIXTURES = {
    "types and shields": lambda: [stock("3m"), stock("2s3z"), stock("3s_vs_5z")],
    "healers and sizes of map": lambda: [
        yard(),
        stock("8m"),
        yard(allies={"marine": 1}, ally_spawn=[[2, 2]]),
    ],
    "drawn teams": lambda: [stock("terran_5_vs_5"), stock("terran_10_vs_11"), stock("protoss_5_vs_5")],
    "more agents than enemies": lambda: [stock("MMM"), yard(allies={"marine": 12}, ally_spawn=[[3, 3]])],
    "options": lambda: [stock("3m", obs_last_action=True), stock("2s3z", state_timestep_number=True)],
    "one type": lambda: [stock("3m"), stock("5m_vs_6m")],
}


@pytest.mark.parametrize("name", marks.sampled(MIXTURES, ["types and shields", "healers and sizes of map"]))
def test_an_actor_sees_the_same_numbers_by_name_as_on_each_member_alone(name):
    members = MIXTURES[name]()
    mixed = ptmc_envs.make("ptmc/SMACSim-3m-v1", scenario=mixture_of(members), strict=True).unwrapped
    alones = [ptmc_envs.make("ptmc/SMACSim-3m-v1", scenario=member).unwrapped for member in members]
    rng = np.random.default_rng(0)
    for episode in range(len(members) + 1):  # the first member comes round again
        number = (7 + episode) % len(members)
        alone = alones[number]
        mixed_result = mixed.reset(seed=None if episode else 7)
        result = alone.reset(seed=7 if episode < len(members) else None)
        assert alone.task.structure.unit_types.items() <= mixed.task.structure.unit_types.items()
        while True:
            assert mixed_result[-1]["member"] == number
            assert_same_sight(mixed, mixed_result, alone, result)
            if any(result[2:4]):
                break
            actions = charge(mixed_result[-1]["action_mask"], rng)
            mixed_result = mixed.step(actions)
            result = alone.step(actions[: alone.n_agents])
        assert mixed.counts() == alone.counts()  # the agents that pad a team are not among the fallen


def test_the_declaration_is_the_union():
    task = ptmc_envs.make("2s_vs_1sc+MMM+27m_vs_30m").unwrapped.task
    (own,), (enemies,) = task.structure.obs.side("own"), task.structure.obs.side("opponent")
    assert (task.n_agents, task.n_actions, task.episode_limit) == (27, 36, 300)
    assert own.types == ("marauder", "marine", "medivac", "stalker")
    assert enemies.types == ("marauder", "marine", "medivac", "spine_crawler")
    assert [feature.name for feature in own.features] == ["health", "shield", "type"]
    assert task.obs.size == 4 + 30 * 9 + 26 * 10 + 6
    pointers = [(pointer.side, pointer.count, pointer.types) for pointer in task.structure.pointers]
    assert pointers == [("opponent", 30, ("marauder", "marine", "stalker")), ("ally", 27, ("medivac",))]
    assert_equal(np.flatnonzero(task.opponent_features), np.arange(4, 4 + 30 * 9))
    twins = {block.name: block.twin for block in task.obs.blocks}
    assert (twins["enemy_29_targetable"], twins["enemy_3_offset"]) == ("ally_0_visible", "ally_0_offset")
    assert twins["enemy_0_type"] is None  # the two sides' bits mean different types
    assert ptmc_envs.make("3m+protoss_5_vs_5").unwrapped.task.structure.symmetries == ("flip_y",)


def test_positions_are_measured_from_the_middle_of_the_members_own_map():
    envs = made([yard(), stock("3m", ally_spawn=[[9, 16], [8, 17], [10, 15]])], 2)
    obs, info = envs.reset(seed=0)

    def from_middle(values, units):
        return (values[..., units.entries("position")] - units["position"].centre) * units["position"].scale

    in_state = from_middle(info["state"], envs.task.structure.state.side("ally")[0])
    in_obs = from_middle(obs, envs.task.structure.obs.side("own")[0])[:, :, 0]
    assert_allclose(sorted(in_state[0].tolist()), [[-8, -2], [-7, 0], [-6, 2]], atol=1e-5)
    assert_allclose(sorted(in_state[1].tolist()), [[-8, 1], [-7, 0], [-6, -1]], atol=1e-5)
    assert_allclose(in_obs[0], in_state[0], atol=1e-5)
    assert not in_obs[1].any()  # 3m does not show it


@pytest.mark.parametrize("num_envs", [1, 2, 7])
def test_members_get_even_shares_of_the_episodes(num_envs):
    envs = ptmc_envs.make_vec(THREE, num_envs, episode_limit=2)
    _, info = envs.reset(seed=5)
    assert np.ptp(np.bincount(info["member"], minlength=3)) <= 1  # an evaluation plays only these
    ended = []
    for _ in range(6 * 3):  # six episodes of two steps, and their resets
        *_, truncated, info = envs.step(info["action_mask"].argmax(-1))
        ended += info["member"][truncated].tolist()
    assert np.bincount(ended).tolist() == [2 * num_envs] * 3


@pytest.mark.parametrize(
    ("keywords", "lengths"),
    [
        ({}, [2, 4]),
        ({"variant": "Masked"}, [2, 4]),
        ({"variant": "Shaped"}, [2, 4]),
        ({"episode_limit": 3}, [3, 3]),
        ({"episode_limit": 4}, [4, 4]),
        ({"variant": "Tacit"}, [40, 40]),
    ],
)
def test_each_member_keeps_its_time_limit_unless_one_is_given(keywords, lengths):
    envs = made([stock("3m") | {"episode_limit": 2}, stock("2s3z") | {"episode_limit": 4}], 2, **keywords)
    envs.reset(seed=0)
    truncated = [envs.step(envs.action_masks().argmax(-1))[3] for _ in range(max(lengths))]
    assert (np.argmax(truncated, axis=0) + 1).tolist() == lengths


def test_each_member_keeps_its_tacit_reward():
    scattered = yard(ally_spawn=[[1, 1], [19, 5]], allies={"marine": 2}, tacit_thresholds=[0.9, 0, 0, 0])
    members = [stock("2s3z-RandomStart", tacit_alpha=0.3), scattered]
    mixed = ptmc_envs.Tacit(made(members, 2))
    mixed.reset(seed=0)
    alones = [ptmc_envs.make("ptmc/SMACSim-3m-Tacit-v1", scenario=member) for member in members]
    for seed, alone in enumerate(alones):
        alone.reset(seed=seed)
    assert (mixed.prior.name, mixed.prior.thresholds) == ("combat", (0.9, 0.85, 0.85, 0.85))
    rng = np.random.default_rng(0)
    paid = np.zeros(2)
    for _ in range(10):
        actions = sample(mixed.action_masks(), rng)
        info = mixed.step(actions)[4]
        for env, alone in enumerate(alones):
            agents = alone.unwrapped.n_agents
            own = alone.step(actions[env, :agents])[4]
            assert info["tacit_reward"][env].tolist() == [*own["tacit_reward"], *[0] * (5 - agents)]
            assert info["tacit_case"][env].tolist() == [*own["tacit_case"], *[-1] * (5 - agents)]
        paid += abs(info["tacit_reward"]).sum(axis=1)
    assert paid.all()


def test_its_table_brings_back_every_member_when_the_files_are_gone(in_tmp):
    (in_tmp / "maps").mkdir()
    (in_tmp / "maps" / "yard.json").write_text(json.dumps(yard()))
    (in_tmp / "maps" / "both.toml").write_text(
        'family = "combat"\nmixture = ["3m", "yard.json"]\nkill_reward = 3'
    )
    from_file = ptmc_envs.make("maps/both.toml")
    joined = ptmc_envs.make("ptmc/SMACSim-3m-v1 + maps/yard.json", kill_reward=3)
    task = joined.unwrapped.task
    assert from_file.unwrapped.task.scenario == task.scenario
    assert [(member["version"], member["kill_reward"]) for member in task.scenario["mixture"]] == [(1, 3)] * 2
    alones = ptmc_envs.make("ptmc/SMACSim-3m-v1"), ptmc_envs.make("maps/yard.json")
    assert task.fingerprint.split("+") == [alone.unwrapped.task.fingerprint for alone in alones]

    (in_tmp / "maps" / "yard.json").unlink()
    again = ptmc_envs.make("3m+maps/yard.json", scenario=json.loads(json.dumps(task.scenario)))
    joined.reset(seed=1)
    again.unwrapped.restore(joined.unwrapped.snapshot())
    assert_equal(play(again.unwrapped, 40), play(joined, 40))


def test_a_file_with_a_plus_in_its_name_is_still_a_file(in_tmp):
    (in_tmp / "3m+8m.json").write_text(json.dumps(yard()))
    assert ptmc_envs.make("3m+8m.json").unwrapped.task.scenario["enemies"] == {"zergling": 1}


def test_the_smac_view_does_not_count_padding_among_the_dead():
    env = ptmc_envs.smac_env("3m+2s3z", seed=0)
    env.reset()
    info = env.step([1, 1, 1, 0, 0])[2]
    assert (info["dead_allies"], info["dead_enemies"]) == (0, 0)


def test_pictures_of_all_members_have_one_size():
    envs = made([yard(), stock("3m")], 2, render_mode="rgb_array")
    envs.reset(seed=0)
    small, large = envs.render()
    alone = ptmc_envs.make("ptmc/SMACSim-3m-v1", scenario=yard(), render_mode="rgb_array")
    alone.reset(seed=0)
    assert small.shape == large.shape == (640, 640, 3)
    assert_equal(small[224:416], alone.render())


@pytest.mark.parametrize(
    ("env", "keywords", "reason"),
    [
        ("3m+ptmc/PacMen-v0", {}, r"member 1 \(ptmc/PacMen-v0\): only battles .* a pacmen task"),
        ("3m+ptmc/SMAC-8m-v1", {}, "member 1 .* StarCraft II"),
        ("3m+8m", {"game_map": "3m"}, "member 0 .* StarCraft II"),
        ("3m+smac:8m", {}, "member 1 .* outside environment"),
        ("3m+ptmc/SMACSim-8m-Tacit-v1", {}, "variant=Tacit"),
        ("3m+2s3x", {}, "unknown map '2s3x'; did you mean '2s3z'"),
        ("3m+", {}, "member 1 .* must be a stock map's name"),
        ("3m+gone.toml", {}, r"member 1 \(gone.toml\): cannot read the file"),
        ("3m+8m", {"own_positon": True}, "did you mean 'own_position'"),
        ("2s3z+protoss_5_vs_5", {}, r"'sight' of a stalker is 9 in member 0 \(2s3z\) and 10 .*'unit_ranges'"),
        ("+".join(["3m"] * 65), {}, "2 to 64 members, not 65"),
        ("3m+8m", {"scenario": mixture_of(["3m"])}, "2 to 64 members, not 1"),
        ("3m+8m", {"scenario": mixture_of("3m+8m")}, "'mixture' must be a list"),
        ("3m+8m", {"scenario": mixture_of(["3m", 8])}, "member 1 .* must be a stock map's name"),
        ("3m+8m", {"scenario": mixture_of(["3m", "8m"]) | {"strict": True}}, "'strict' is no field"),
        ("3m+8m", {"scenario": mixture_of(["3m", mixture_of(["3m", "8m"])])}, "a mixture itself"),
        (
            "3m+8m",
            {"scenario": mixture_of(["3m", yard(units={"marine": {"health": 50}})])},
            "'health' of a marine is 45 in member 0 .* and 50 in member 1",
        ),
        (
            "3m+8m",
            {"scenario": mixture_of(["3m", yard(enemy_mask={"dist_type": "mask", "mask_probability": 0.5})])},
            "to every member or to none",
        ),
        ("3m+27m_vs_30m", {"num_envs": 65_536}, "over the limit"),
    ],
)
def test_what_cannot_be_mixed_is_refused_with_the_reason(env, keywords, reason):
    with pytest.raises(InputError, match=reason):
        ptmc_envs.make_vec(env, **keywords)


def test_placements_are_refused_and_change_nothing():
    env = ptmc_envs.make(THREE)
    env.reset(seed=0)
    before = env.unwrapped.snapshot()
    with pytest.raises(InputError, match="no placements"):
        env.reset(seed=1, options={"allies": [[9, 16]] * 5})
    assert_equal(env.unwrapped.snapshot(), before)


CONTRACT = [
    test_repeating.test_01_every_view_plays_the_same_episodes,
    test_repeating.test_01_global_generators_are_untouched,
    test_repeating.test_02_03_snapshots_and_copies_keep_the_live_episode,
    test_outputs.test_04_returned_arrays_belong_to_the_caller,
    test_endings.test_05_the_final_step_survives_autoreset,
    test_outputs.test_07_unavailable_actions_idle_or_raise,
    test_outputs.test_07_08_09_16_outputs_keep_their_form,
    test_outputs.test_19_rendering_does_not_alter_the_episode,
    test_checkers.test_gymnasium_accepts_it,
]
SLOW = [
    test_resources.test_13_thousands_of_resets_leave_nothing_behind,
    test_checkers.test_pettingzoo_accepts_it,
]


@pytest.fixture
def mixed_id(variant, tmp_path):
    """An id for a mixture, which the contract's checks need. It lasts for one test."""
    file = tmp_path / "mixture.json"
    file.write_text(json.dumps(mixture_of(["2s3z", "3m", yard()])))  # a check wants a full team at seed 0
    env_id = "ptmc/Mixture-v1"
    task = registry.Task("Mixture", f"combat/{os.path.relpath(file, MAPS / 'combat')}")
    with (
        mock.patch.dict(registry.IDS, {env_id: (task, variant)}),
        mock.patch.dict(gymnasium.registry),
        mock.patch.dict(pettingzoo.parallel_registry),
    ):
        kwargs = registry.keywords(env_id)
        vector = registry.VECTOR_ENTRY_POINT
        gymnasium.register(env_id, registry.ENTRY_POINT, vector_entry_point=vector, kwargs=kwargs)
        pettingzoo.register("parallel", env_id, registry.PARALLEL_ENTRY_POINT, kwargs=kwargs)
        yield env_id


@pytest.mark.parametrize("variant", marks.sampled([None, *registry.VARIANTS], [None]))
@pytest.mark.parametrize("check", marks.sampled(CONTRACT + SLOW, CONTRACT), ids=lambda check: check.__name__)
def test_the_contract_holds(check, mixed_id):
    check(mixed_id)


@pytest.mark.parametrize("variant", marks.sampled([None, "Counterfactual", "Shaped"], [None]))
def test_the_contract_on_endings_and_limits_holds(mixed_id):
    assert any(test_endings.check_ending(mixed_id, seed) for seed in range(1, 50))
    for change in (-3, 3):
        test_endings.test_06_the_time_limit_moves_both_ways_in_every_view(mixed_id, change, brief=True)
