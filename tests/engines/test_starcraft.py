"""The StarCraft II ids against the stand-in, through pysc2's RunConfig and its real controller."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import ptmc_envs
from ptmc_envs import EngineError, InputError, registry
from tests.envs.playing import finish, focus_fire, play
from tests.marks import sampled

GAME_IDS = [i for i, (task, variant) in registry.IDS.items() if task.game_map and not variant]
NEWEST_IDS = [i for i in GAME_IDS if i.endswith("-v1")]
STOCK, RANDOM, DRAWN = "ptmc/SMAC-3m-v1", "ptmc/SMAC-2s3z-RandomStart-v1", "ptmc/SMACv2-terran_5_vs_5-v1"
STOP, NORTH, EAST = 1, 2, 4


def simulated(env_id):
    return env_id.replace("SMACv2-", "SMACv2Sim-").replace("SMAC-", "SMACSim-")


def sent(game, kind):
    return [getattr(request, kind) for request in game.requests if request.HasField(kind)]


def enemy_positions(env):
    layout, state = env.unwrapped.task.state, env.unwrapped.state()
    blocks = [b.name for b in layout.blocks if b.name.startswith("enemy") and b.name.endswith("position")]
    return np.array([state[layout[name]] for name in blocks]) * 28 + 16


def test_every_simulator_id_has_its_twin_on_the_game():
    ids = set(ptmc_envs.env_ids())
    twins = {simulated(i) for i in ids if i.startswith(("ptmc/SMAC-", "ptmc/SMACv2-"))}
    assert twins == {i for i in ids if "Sim-" in i and "Generated" not in i} and len(twins) == (35 + 61) * 5


@pytest.mark.parametrize(
    "env_id", sampled(NEWEST_IDS, {STOCK, RANDOM, DRAWN, "ptmc/SMAC-2s_vs_1sc-RandomStart-v1"})
)
def test_the_game_starts_as_the_simulator_does_and_plays_to_an_end(env_id, games):
    env, twin = gymnasium.make(env_id, strict=True), gymnasium.make(simulated(env_id))
    assert (env.observation_space, env.action_space) == (twin.observation_space, twin.action_space)
    assert env.unwrapped.task.obs.blocks == twin.unwrapped.task.obs.blocks
    assert not games
    env.reset(seed=4), twin.reset(seed=4)
    assert_allclose(env.unwrapped.positions(), twin.unwrapped.positions(), atol=1e-4)
    assert_allclose(*(np.sort(enemy_positions(e), axis=0) for e in (env, twin)), atol=1e-3)

    full, rng, total, ended = games[0].units.copy(), np.random.default_rng(0), 0.0, False
    lowest = full["health"] + full["shield"]
    while not ended:
        _, reward, terminated, truncated, info = env.step(focus_fire(env, rng))
        total, ended, units = total + reward, terminated or truncated, games[0].units
        lowest = np.minimum(lowest, (units["health"] + units["shield"]) * units["alive"])
    assert not info["engine_failed"]
    may_miss = (
        "1sc" in env_id or "RandomStart" in env_id
    )  # these enemies wait, where the allies may never come
    assert (lowest < full["health"] + full["shield"])[full["ally"]].any() or may_miss, "nobody came"
    if not info["battle_won"] and units["alive"].sum() < len(full):
        theirs = ~full["ally"]
        points = (full["health"] + full["shield"])[theirs]
        earned = (points - lowest[theirs]).sum() + 10 * (lowest[theirs] == 0).sum()
        assert total == pytest.approx(20 * earned / (points.sum() + 10 * theirs.sum() + 200), abs=1e-4)
    env.reset()
    assert env.unwrapped.fields()["health"].min() == 1 and len(games) == 1
    assert games[0].units["alive"].sum() == len(full)


def test_the_requests_are_those_of_the_protocol(games):
    env = gymnasium.make("ptmc/SMAC-MMM2-v1")
    env.reset(seed=0)
    (game,) = games
    (create,), (join,) = sent(game, "create_game"), sent(game, "join_game")
    assert create.local_map.map_path == "SMAC_Maps/MMM2.SC2Map"
    assert (join.race, create.player_setup[1].race, create.player_setup[1].difficulty) == (1, 1, 7)  # Terran
    assert not sent(game, "debug")

    (x, y), mask = env.unwrapped.positions()[0], env.unwrapped.action_masks()
    patient = mask[9, 6:].argmax()
    env.step([NORTH, *[STOP] * 8, 6 + patient])
    move, stop, *_, heal = (action.action_raw.unit_command for action in sent(game, "action")[0].actions)
    point = move.target_world_space_pos
    assert (move.ability_id, point.x, point.y) == (16, pytest.approx(x), pytest.approx(y + 2))
    assert (stop.ability_id, stop.WhichOneof("target")) == (4, None)
    assert (heal.ability_id, heal.target_unit_tag) == (386, game.tags[patient])
    assert [request.count for request in sent(game, "step")] == [8]


@pytest.mark.parametrize("env_id", [STOCK, RANDOM, DRAWN])
def test_the_tacit_variant_clears_the_map_of_enemies_and_pays_as_the_simulator(env_id, games):
    env, twin = (gymnasium.make(i.replace("-v1", "-Tacit-v1")) for i in (env_id, simulated(env_id)))
    for seed in (1, 2):
        env.reset(seed=seed), twin.reset(seed=seed)
        assert games[0].units["ally"].all()
        for ours, theirs in zip(play(env, 3), play(twin, 3), strict=True):
            assert_equal(ours[4]["tacit_case"], theirs[4]["tacit_case"])
            assert_allclose(ours[4]["tacit_reward"], theirs[4]["tacit_reward"], atol=0.02)
    assert env.reset()[1]["alive"].all() and games[0].units["ally"].all()


def test_placed_units_keep_their_slots_and_placed_enemies_still_march(games):
    env, allies, enemies = gymnasium.make(STOCK), [[12, 20], [5, 9], [5, 20]], [[27, 9], [27, 22], [26, 15]]
    env.reset(seed=0, options={"allies": allies, "enemies": enemies})
    assert_allclose(env.unwrapped.positions(), allies)
    assert_allclose(enemy_positions(env), enemies, atol=1e-4)
    env.step([STOP] * 3)
    assert (enemy_positions(env)[:, 0] < np.array(enemies)[:, 0] - 0.5).all()
    env.reset(options={"enemies": enemies})
    assert sum(c.HasField("game_state") for d in sent(games[0], "debug") for c in d.debug) == 1  # a toggle


def enemy_orders(game):
    commands = [action.action_raw.unit_command for r in sent(game, "action") for action in r.actions]
    enemies = set(np.array(game.tags)[~game.units["ally"]].tolist())
    return [command for command in commands if enemies & set(command.unit_tags)]


def test_the_enemies_of_a_random_start_get_one_attack_move_and_then_wait(games):
    env = gymnasium.make("ptmc/SMAC-3m-RandomStart-v1")
    env.reset(
        seed=0, options={"allies": [[28, 8], [28, 23], [29, 9]], "enemies": [[17, 16], [17, 17], [18, 16]]}
    )
    for _ in range(30):
        env.step([STOP] * 3)
    (order,) = enemy_orders(games[0])
    point = order.target_world_space_pos
    assert (order.ability_id, len(order.unit_tags), point.x, point.y) == (23, 3, 9, 16)
    assert_allclose(enemy_positions(env).mean(axis=0), [9, 16], atol=0.5)
    assert env.unwrapped.fields()["health"].min() == 1


def test_the_zealot_of_2m_vs_1z_is_sent_to_a_point_drawn_between_the_marines_spawns(games):
    env, points = gymnasium.make("ptmc/SMAC-2m_vs_1z-RandomStart-v1"), []
    for seed in range(6):
        env.reset(seed=seed)
        games[0].requests.clear()
        env.step([STOP] * 2)
        (order,) = enemy_orders(games[0])
        points.append((order.target_world_space_pos.x, order.target_world_space_pos.y))
    assert len(set(points)) == 6 and all(13 <= x <= 19 and y == 12 for x, y in points)


def test_the_zerglings_of_2c_vs_64zg_are_left_to_the_map_unless_its_colossi_are_replaced(games):
    env = gymnasium.make("ptmc/SMAC-2c_vs_64zg-v1")
    env.reset(seed=0), env.step([STOP] * 2)
    assert not sent(games[0], "debug") and not enemy_orders(games[0])
    env.reset(options={"allies": [[15, 16], [17, 16]]}), env.step([STOP] * 2)
    assert len(enemy_orders(games[0])) == 64


@pytest.mark.parametrize("env_id", ["ptmc/SMAC-MMM2-RandomStart-v1", DRAWN, DRAWN.replace("-v1", "-v0")])
def test_created_units_take_their_slots_as_in_smac(env_id, games):
    """Allies by type, x and y, and enemies as the game lists them, which is not as they were created."""
    env, as_created = gymnasium.make(env_id), []
    for seed in range(3):
        env.reset(seed=seed)
        units, tags = games[0].units, np.array(games[0].tags)
        listed = units[~units["ally"]]
        assert_allclose(enemy_positions(env), np.column_stack([listed["x"], listed["y"]]), atol=1e-4)
        allies = sorted((u.kind, np.float32(u.x), np.float32(u.y)) for u in units[units["ally"]])
        assert_allclose(env.unwrapped.positions(), np.array(allies)[:, 1:], atol=1e-4)
        as_created.append((np.diff(tags[~units["ally"]]) > 0).all())
    assert not all(as_created)


def test_enemies_are_created_in_the_order_of_the_maps_script(games):
    gymnasium.make("ptmc/SMAC-MMM2-RandomStart-v1").reset(seed=0)
    made = [command.create_unit for request in sent(games[0], "debug") for command in request.debug]
    assert [unit.unit_type for unit in made if unit.owner == 2] == [48] * 8 + [51] * 3 + [54]


@pytest.mark.parametrize("version", ["v0", "v1"])
def test_health_is_a_share_of_what_the_game_says_is_full(version, games):
    """The agents' hydralisks have 80 points and the game's own 90, which version 0's data lacks."""
    env = gymnasium.make(f"ptmc/SMACv2-zerg_5_vs_5-{version}", pool={"hydralisk": 1.0})
    state, layout = env.reset(seed=0)[1]["state"], env.unwrapped.task.state
    assert set(games[0].units["health"]) == {80, 90}
    assert state[layout["ally_0_health"]] == state[layout["enemy_0_health"]] == 1


def test_the_enemies_of_a_random_start_of_version_0_hunt_down_a_team_that_waits(games):
    env = gymnasium.make(RANDOM.replace("-v1", "-v0"))
    env.reset(seed=0)
    while not (step := env.step([STOP] * 5))[2]:
        assert not step[3]
    assert not step[4]["alive"].any()


@pytest.mark.parametrize("placed", [{}, {"allies": [[4, 9], [4, 10], [5, 9]]}])
def test_enemies_hunt_from_a_maps_own_start(placed, games):
    env = gymnasium.make(STOCK, enemy_behaviour="hunt")
    for seed in (0, None, 1):  # a seed loads the map again, which ends our control of the enemies
        env.reset(seed=seed, options=placed)
        env.step([STOP] * 3)
        enemies = games[0].units[~games[0].units["ally"]]
        assert enemies["ordered"].all() and (enemies["target"] >= 0).all()


def test_a_game_that_refuses_orders_to_the_enemies_is_an_error(games, monkeypatch):
    monkeypatch.setattr("tests.engines.stand_in.StandIn.obeys_control", False)
    env = gymnasium.make(RANDOM)
    env.reset(seed=0)
    with pytest.raises(EngineError, match="refuses orders to the enemies"):
        env.step([STOP] * 5)
    assert games[0].closed


def test_the_games_own_ground_decides_the_moves(games, monkeypatch):
    from tests.engines.stand_in import StandIn

    def bytes_north_first(self, request, response):
        blocked = np.zeros((32, 32), np.uint8)
        blocked[:15] = 255  # y from 17 up
        response.start_raw.map_size.x = response.start_raw.map_size.y = 32
        response.start_raw.pathing_grid.bits_per_pixel = 8
        response.start_raw.pathing_grid.data = blocked.tobytes()

    monkeypatch.setattr(StandIn, "on_game_info", bytes_north_first)
    mask = gymnasium.make(STOCK).reset(seed=0)[1]["action_mask"]
    assert mask[:, NORTH].tolist() == [1, 0, 0]  # from y = 15.31, 16 and 16


def test_the_map_is_loaded_again_only_for_a_seed_or_before_the_games_clock_runs_out(games):
    env = gymnasium.make(STOCK)
    env.reset(seed=0), env.reset()
    assert len(sent(games[0], "create_game")) == 1
    env.reset(seed=0), env.reset(seed=1)
    first, again, other = (request.random_seed for request in sent(games[0], "create_game"))
    assert first == again != other
    games[0].loop = 300_000
    env.step([STOP] * 3), env.reset()
    assert games[0].loop == 0 and len(games) == 1


def test_a_crash_truncates_and_flags_one_episode_and_spares_the_others(games):
    envs, stop = gymnasium.make_vec(STOCK, 2), np.full((2, 3), STOP)
    before = envs.reset(seed=0)[0]
    games[0].crashed = True
    with pytest.warns(UserWarning, match="StarCraft II failed .*; restart 1 of 3"):
        obs, reward, terminated, truncated, info = envs.step(stop)
    lost = info["engine_failed"]
    assert sorted(lost) == [False, True] and (truncated == lost).all() and not terminated.any()
    assert_equal((obs[lost], reward[lost]), (before[lost], 0))
    assert not envs.step(stop)[4]["engine_failed"].any()
    assert [game.closed for game in games] == [True, False, False]


@pytest.mark.filterwarnings("ignore:StarCraft II failed")
def test_restarts_are_bounded_but_a_whole_episode_earns_them_back(games):
    env = gymnasium.make(STOCK, max_restarts=1, episode_limit=2)

    def crash():
        env.reset()
        env.step([STOP] * 3)
        games[-1].crashed = True
        return env.step([STOP] * 3)[4]["engine_failed"]

    assert crash()
    finish(env, STOCK, 0)
    assert crash()
    with pytest.raises(EngineError, match=r"failed again after 1 restarts \(max_restarts\): ConnectionError"):
        crash()
    assert all(game.closed for game in games)


@pytest.mark.filterwarnings("ignore:StarCraft II failed")
def test_a_game_that_ignores_debug_commands_is_given_up(games, monkeypatch):
    monkeypatch.setattr("tests.engines.stand_in.StandIn.obeys_debug", False)
    with pytest.raises(EngineError, match="waited 200 game loops for units to be created"):
        gymnasium.make(DRAWN, max_restarts=1).reset()
    assert len(games) == 2


def test_replays_are_saved_on_request_at_each_seed_and_at_close(games, tmp_path):
    env = ptmc_envs.smac_env(STOCK, replay_dir=str(tmp_path / "new"))
    with pytest.raises(InputError, match="after reset"):
        env.save_replay()
    env.reset(seed=0)
    env.step([STOP] * 3)
    (path,) = env.save_replay()
    assert (path.suffix, path.read_text()) == (".SC2Replay", "3m 8")
    env.step([STOP] * 3)
    env.reset(seed=1)
    env.close()
    assert sorted(file.read_text() for file in path.parent.iterdir()) == ["3m 0", "3m 16", "3m 8"]


def test_it_is_copied_before_reset_and_says_what_it_cannot_do_after(games):
    env = gymnasium.make(STOCK)
    assert_equal(pickle.loads(pickle.dumps(env)).reset(seed=0), env.reset(seed=0))
    with pytest.raises(InputError, match="StarCraft II holds this episode"):
        copy.deepcopy(env)
    with pytest.raises(InputError, match="no snapshots"):
        env.unwrapped.snapshot()
    rebuilt = gymnasium.make(STOCK, scenario=env.unwrapped.task.scenario)
    assert rebuilt.unwrapped.task.engine == "StarCraft II"


@pytest.mark.parametrize(
    ("env_id", "keywords", "message"),
    [
        (STOCK, {"units": {"marine": {"health": 1}}}, "units cannot be changed"),
        (STOCK, {"terrain": "open"}, "the terrain of 3m is 'strip'"),
        (STOCK, {"allies": {"zealot": 3}}, "3m has allied marine only, not zealot"),
        (STOCK, {"enemies": {"spine_crawler": 1}}, "cannot place a spine_crawler"),
        (STOCK, {"game_map": "3n"}, "unknown game_map '3n'"),
        (STOCK, {"game_version": 4.10}, r'must be text, not 4.1; .*"4.10.0"'),
        (STOCK, {"timeout": 0}, "'timeout' must be at least"),
        (STOCK, {"num_envs": 257}, "over the limit of 256"),
        (DRAWN, {"enemy_behaviour": "attack_move"}, "must 'hunt'"),
        (STOCK, {"scenario": {"family": "pacmen"}}, "unknown keyword '(game_map|version)'"),
    ],
)
def test_what_the_game_cannot_follow_is_refused(env_id, keywords, message):
    with pytest.raises(InputError, match=message):
        ptmc_envs.make_vec(env_id, **keywords)


def test_without_pysc2_the_error_names_the_extra_and_the_simulator(monkeypatch):
    env = gymnasium.make(RANDOM)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(EngineError, match=r"\[sc2\].*SC2PATH.*ptmc/SMACSim-2s3z-RandomStart-v1"):
        env.reset()
