"""smacv2's own code as the oracle for what a battle with its options shows and pays."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import ptmc_envs
from ptmc_envs.families.combat.world import enlist
from ptmc_envs.families.upstream.interface import innermost
from ptmc_envs.families.upstream.keywords import standard_keywords
from tests.envs.smac_files.samples import between
from tests.marks import sampled

MASK = {"dist_type": "mask", "mask_probability": 0.5}
SEEN = {"attack": between(0.7, 1, observe=True), "health": between(0, 0.5, observe=True), "enemy_mask": MASK}
UNSEEN = {"attack": between(0.7, 1, observe=False), "health": between(0, 0.5, observe=False)}
TIMED = {"obs_last_action": True, "obs_timestep_number": True, "state_timestep_number": True}
COSTLY = {"reward_only_positive": False, "reward_negative_scale": 0.3, "reward_defeat": -9, "reward_win": 50}
CASES = {
    "seen": ("protoss", SEEN, TIMED),
    "unseen": ("zerg", UNSEEN, {"state_last_action": False, "min_attack_range": 1, "reward_scale": False}),
    "unmasked": ("terran", {"n_units": 7, "n_enemies": 4}, {"action_mask": False, "min_attack_range": 5.5}),
    "costly": ("protoss", {}, COSTLY | {"reward_scale_rate": 5, "use_unit_ranges": False}),
}


def copy_battle(theirs, core):
    """Write what upstream knows of its units into our records."""
    sides = ((theirs.agents, theirs.ally_unit_map, True), (theirs.enemies, theirs.enemy_unit_map, False))
    records = iter(core._battles[0])
    for team, type_ids, ally in sides:
        for unit in team.values():
            record = next(records)
            name = next(name for name, type_id in type_ids.items() if type_id == unit.unit_type)
            lowest = record.lowest
            enlist(record, core._roster.kinds, core._roster.names.index(name), ally)
            values = (
                unit.pos.x,
                unit.pos.y,
                unit.health,
                unit.shield,
                unit.energy,
                unit.weapon_cooldown,
                lowest,
            )
            for field, value in zip(
                ("x", "y", "health", "shield", "energy", "cooldown", "lowest"), values, strict=True
            ):
                record[field] = value
            record.alive = unit.health > 0


@pytest.mark.parametrize("case", sampled(CASES, {"seen", "unmasked"}))
def test_we_show_and_pay_what_smacv2_does(case, upstream, games, monkeypatch):
    from tests.engines.stand_in import StandIn

    def in_whole_steps(game, request, response, on_step=StandIn.on_step):
        request.count = 8 if request.count == 6 else request.count  # with `health`, smacv2 steps by 6 and 2
        on_step(game, request, response)

    monkeypatch.setattr(StandIn, "on_step", in_whole_steps)
    race, sections, flags = CASES[case]
    keywords = standard_keywords("smacv2", f"{race}_5_vs_5") | flags
    keywords["capability_config"] |= sections
    keywords["capability_config"]["team_gen"]["observe"] = case != "unseen"
    wrapper = upstream(f"smacv2:{race}_5_vs_5", **copy.deepcopy(keywords))
    ours = ptmc_envs.make("ptmc/SMACSim-3m-v1", scenario={"env_args": keywords}).unwrapped
    ours.reset(seed=0)
    core = ours._batch.rules
    episode = {}
    for distribution in wrapper.env_key_to_distribution_map.values():
        distribution.rng = np.random.default_rng(0)
        episode |= distribution.generate()
    for name in sections.keys() & {"attack", "health", "enemy_mask"}:
        # smacv2 uses a column's entries as numbers, which NumPy no longer allows.
        core._drawn[name][0] = episode[name]["item"] = episode[name]["item"].squeeze()
    theirs = innermost(wrapper)
    theirs.reset(episode)
    copy_battle(theirs, core)
    core._referee.start(core._battles, np.ones(1, bool))

    rng = np.random.default_rng(0)
    ended = False
    while not ended:
        theirs.obs_enemies[:] = 1  # or an enemy that nobody has seen wipes the rows before its own
        obs, info = core.observe()
        assert_allclose(obs[0], theirs.get_obs(), atol=1e-5)
        assert_allclose(info["state"][0], theirs.get_state(), atol=1e-5)
        mask = info["action_mask"][0]
        assert_equal(mask, theirs.get_avail_actions())
        actions = ((rng.random(mask.shape) + 1 + (np.arange(mask.shape[1]) >= 6)) * mask).argmax(-1)
        reward, ended, _ = theirs.step(actions)
        copy_battle(theirs, core)
        if hasattr(core, "_steps"):
            core._steps += 1
        core._last_actions[0] = actions
        assert core._referee.judge(core._battles, np.ones(1, bool)).reward[0] == pytest.approx(
            reward, abs=1e-3
        )
