"""smac and smacv2: as the oracle for our ids, and behind our interface. They install only from git."""

import json
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import ptmc_agents
import ptmc_envs
from ptmc_envs import InputError, registry
from ptmc_envs.families.upstream.interface import innermost
from tests.engines.test_starcraft import GAME_IDS, sent
from tests.envs.playing import focus_fire, play
from tests.marks import sampled

pytestmark = pytest.mark.filterwarnings("ignore:smac and smacv2 take a seed")
SIM = "ptmc/SMACSim-3m-v1"
NAMES = {
    env_id: env_id[5:-3].replace("SMACv2-", "smacv2:").replace("SMAC-", "smac:")
    for env_id in GAME_IDS
    if "RandomStart" not in env_id
}


def as_episode_config(game):
    """The teams and starts that we asked the game for, as smacv2's generators would give them."""
    from tests.engines.stand_in import STOCK_TYPES

    config = {"team_gen": {"id": 0}}
    for side, request, types in zip(
        ("ally", "enemy"), sent(game, "debug"), (game.own_types, STOCK_TYPES), strict=True
    ):
        units = [command.create_unit for command in request.debug]
        config["team_gen"][f"{side}_team"] = [types[unit.unit_type] for unit in units]
        config[f"{side}_start_positions"] = {"item": np.array([[unit.pos.x, unit.pos.y] for unit in units])}
    return config


@pytest.mark.parametrize("name", registry.SMAC_MAPS)
def test_the_sizes_and_limit_of_every_map_are_smacs(name, upstream):
    theirs = upstream(f"smac:{name}").get_env_info()
    wanted = [theirs[key] for key in ("n_agents", "n_actions", "obs_shape", "state_shape", "episode_limit")]
    for env_id in (f"ptmc/SMAC-{name}-v1", f"ptmc/SMACSim-{name}-v1", f"smac:{name}"):
        task = ptmc_envs.make(env_id).unwrapped.task
        assert [task.n_agents, task.n_actions, task.obs.size, task.state.size, task.episode_limit] == wanted


@pytest.mark.parametrize("name", sampled(registry.SMAC_MAPS, {"MMM2"}))
def test_the_simulator_observes_its_battle_as_smac_does(name, upstream, games):
    """The stand-in's battle is put into a simulator at each step, so no code of the game's ids takes part."""
    theirs, rng = upstream(f"smac:{name}"), np.random.default_rng(0)
    simulator = ptmc_envs.make(f"ptmc/SMACSim-{name}-v1").unwrapped._batch.rules
    theirs.reset()
    tags = [unit.tag for team in (theirs.agents, theirs.enemies) for unit in team.values()]
    ended = False
    while not ended:
        mask = np.array(theirs.get_avail_actions())
        attacks_first = (rng.random(mask.shape) + 1 + (np.arange(mask.shape[1]) >= 6)) * mask
        simulator._last_actions[0] = actions = attacks_first.argmax(-1)
        _, ended, _ = theirs.step(actions)
        if games[0].tags[0] > max(tags):  # nobody survived, so the map has spawned the next battle
            break
        simulator._battles[0] = games[0].units[[games[0].tags.index(tag) for tag in tags]]
        for axis in "xy":  # the protocol rounds places, which can decide a unit at the very edge of a range
            simulator._battles[axis] = simulator._battles[axis].astype(np.float32)
        obs, info = simulator.observe()
        assert_allclose(obs[0], theirs.get_obs(), atol=1e-6)
        assert_allclose(info["state"][0], theirs.get_state(), atol=1e-6)
        assert_equal(info["action_mask"][0], theirs.get_avail_actions())


def test_a_map_that_version_0_lacks_keeps_the_blocks_that_stored_actors_hold(upstream):
    task = ptmc_envs.wrap_smac(upstream("smac:3s_vs_3z")).unwrapped.task
    assert [(block.name, block.size) for block in task.obs.blocks] == [
        ("moves", 4),
        ("enemies", 18),
        ("team", 14),
    ]
    assert task.actions == tuple("012345678") and task.structure.obs.side("opponent")[0].count == 3


@pytest.mark.parametrize("env_id", sampled(NAMES, {"ptmc/SMAC-2s3z-v1", "ptmc/SMACv2-zerg_5_vs_5-v1"}))
def test_upstream_sees_earns_and_sends_what_we_do(env_id, upstream, games, record_property):
    package = NAMES[env_id].split(":")[0]
    theirs = innermost(upstream(NAMES[env_id]))
    ours, rng = gymnasium.make(env_id, damage_reward=package, strict=True), np.random.default_rng(0)
    obs, info = ours.reset(seed=0)
    theirs.reset(*[as_episode_config(games[0])] if package == "smacv2" else [])
    layout, ended, steps, seen, blanked = ours.unwrapped.task.obs, False, 0, 0, 0
    hidden = layout.per_feature("opponent")
    while True:
        their_obs = np.array(theirs.get_obs())
        rows = [o[:, hidden].reshape(len(o), theirs.n_enemies, -1) for o in (obs, their_obs)]
        wiped = rows[0].any(-1) & ~rows[1].any(-1) & (package == "smacv2")  # its defect; docs/combat.md
        assert_allclose(rows[0][~wiped], rows[1][~wiped], atol=1e-6)
        assert_allclose(obs[:, ~hidden], their_obs[:, ~hidden], atol=1e-6)
        assert_allclose(info["state"], theirs.get_state(), atol=1e-6)
        assert_equal(info["action_mask"], theirs.get_avail_actions())
        seen, blanked = seen + rows[0].any(-1).sum(), blanked + wiped.sum()
        if ended:
            break
        actions = focus_fire(ours, rng)
        obs, reward, terminated, truncated, info = ours.step(actions)
        ended, steps = terminated or truncated, steps + 1
        their_reward, their_end, their_info = theirs.step(actions)
        assert (their_reward, their_end) == (pytest.approx(reward, abs=1e-5), ended)
        assert their_info["battle_won"] == info["battle_won"]
    assert seen > blanked
    record_property("steps, enemy rows, blanked", (steps, int(seen), int(blanked)))

    for game in games:
        sent(game, "create_game")[0].ClearField("random_seed")
    for kind in ("create_game", "join_game", "game_info", "debug", "action", "step"):
        assert sent(games[0], kind) == sent(games[1], kind), kind


@pytest.mark.parametrize("name", ["smac:MMM2", "smacv2:terran_5_vs_5"])
def test_a_wrapped_environment_keeps_upstreams_rules_and_gains_ours(name, upstream, games):
    raw = upstream(name)
    env = ptmc_envs.Counterfactual(ptmc_envs.Shaped(ptmc_envs.wrap_smac(raw, render_mode="rgb_array")))
    twin = gymnasium.make(next(i for i in NAMES if NAMES[i] == name)).unwrapped.task
    assert [b.name for b in env.unwrapped.task.obs.blocks] == [b.name for b in twin.obs.blocks]
    assert env.unwrapped.task.structure.obs == twin.structure.obs
    assert not games
    with pytest.warns(UserWarning, match="a seed does not repeat their episodes"):
        env.reset(seed=0)
    scale = raw.max_reward
    for *_, info in play(env, 3):
        assert info["counterfactual_states"].shape == (raw.n_agents, raw.get_state_size())
    assert info["task_reward"] == raw.reward and env.render().shape == (640, 640, 3)
    assert_equal(info["state"], raw.get_state())
    assert_allclose(env.unwrapped.positions(), [[u.pos.x, u.pos.y] for u in raw.agents.values()])
    healers = [u.unit_type == raw.medivac_id for u in raw.agents.values()]
    assert_equal(info["opponent_actions"][:, 6], np.logical_not(healers))

    env.unwrapped.episode_limit = 2
    env.reset()
    assert [step[2:4] for step in play(env, 2)[:2]] == [(False, False), (False, True)]
    assert (len(games), raw.max_reward, raw.timeouts) == (1, scale, 1)
    games[0].crashed = True
    with pytest.warns(UserWarning, match="restart 1 of 3"):
        assert play(env, 1)[0][4]["engine_failed"]
    env.close()
    assert all(game.closed for game in games)


def test_unusual_flags_get_a_coarse_layout_that_still_hides_the_enemies(upstream):
    env = ptmc_envs.Masked(ptmc_envs.wrap_smac(upstream("smacv2:zerg_5_vs_5", conic_fov=True)))
    task, info = env.unwrapped.task, env.reset()[1]
    assert (task.obs["enemies"], task.n_actions) == (slice(4, 44), 23)
    assert task.state.size == info["state"].size and task.state["ally_1"] == slice(9, 18)
    assert not info["opponent_actions"][:, :18].any() and info["opponent_actions"][:, 18:].all()


@pytest.mark.filterwarnings("ignore:pre-training reached its cap")
def test_the_agents_train_on_copies_of_a_wrapped_environment(upstream, games, tmp_path):
    env = ptmc_envs.wrap_smac(upstream("smacv2:zerg_5_vs_5"))
    model = ptmc_agents.pretrain("ptmc-qmix", "ptmc/SMACv2Sim-zerg_5_vs_5-v1", out=tmp_path / "t", steps=20)
    env.reset()
    settings = {"num_envs": 2, "evals": 1, "eval_episodes": 2, "env_args": {"episode_limit": 5}}
    ptmc_agents.train("ptmc-qmix", env, out=tmp_path / "run", steps=60, tacit=model, **settings)
    copies = 2 + 2 + 2  # for training, and for the evaluations at the start and at the end
    assert [game.closed for game in games] == [False] + [True] * copies


@pytest.mark.full
@pytest.mark.parametrize("name", ["smac:3m", "smacv2:protoss_5_vs_5"])
def test_the_command_line_takes_upstreams_names(name, installation, tmp_path):
    pytest.importorskip(name.split(":")[0], reason="needs it from git; see docs/starcraft.md")
    flags = f"--env {name} --steps 100 --num-envs 2 --evals 1 --eval-episodes 2 --out {tmp_path / 'run'}"
    for arguments in (f"train --algo qmix {flags}", f"eval {tmp_path / 'run'} --episodes 1 --json"):
        done = subprocess.run([sys.executable, "-m", "ptmc_agents", *arguments.split()], capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout)["episodes"] == 1


def test_anything_with_smacs_interface_can_be_wrapped():
    """Our own SMAC view stands in for upstream, so this runs without it."""
    wrapped, native = ptmc_envs.wrap_smac(ptmc_envs.smac_env(SIM, seed=3)), gymnasium.make(SIM)
    endings = set()
    for limit in (60, 3):
        wrapped.unwrapped.episode_limit = native.unwrapped.episode_limit = limit
        seed = 3 if limit == 60 else None
        native.reset(seed=seed), wrapped.reset()
        rng, ended = np.random.default_rng(0), False
        while not ended:
            actions = focus_fire(native, rng)
            (*expected, wanted), (*result, info) = native.step(actions), wrapped.step(actions)
            assert_equal((result, {key: info[key] for key in wanted}), (expected, wanted))
            ended = result[2] or result[3]
        endings.add(tuple(result[2:]))
    assert endings == {(True, False), (False, True)}
    masked = ptmc_envs.Masked(wrapped)
    masked.reset()
    assert not any(step[0][:, 4:19].any() for step in play(masked, 20))
    with pytest.raises(InputError, match="lose its variant"):
        ptmc_envs.make_vec(masked, 2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ptmc_envs.wrap_smac(gymnasium.make(SIM)), "expected an environment of smac or smacv2"),
        (lambda: ptmc_envs.make("smacv2:3m"), "SMAC's maps are smac:<map>"),
        (lambda: ptmc_envs.make("smacv2:zerg_6_vs_5"), "at least as many"),
        (lambda: ptmc_envs.wrap_smac(ptmc_envs.smac_env(SIM), step_mul=4), "give them to its constructor"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(InputError, match=message):
        make()
