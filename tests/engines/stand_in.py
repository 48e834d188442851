"""A stand-in for StarCraft II: it answers the game's protocol from the newest simulator.

It follows SMAC's map scripts and refuses what the protocol's comments forbid. It shows that we speak the
protocol as smacv2 does, and nothing about the game itself. As a program it takes the game's arguments.
"""

import collections
import functools
import random
import sys
import threading
from pathlib import Path

import numpy as np
from s2clientprotocol import debug_pb2, error_pb2
from s2clientprotocol import sc2api_pb2 as api

from ptmc_envs.families.combat import enemy, packing, rules, spawning, world
from ptmc_envs.families.combat.core import Combat
from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.combat.versions import NEWEST
from ptmc_envs.families.starcraft.scenario import stock_scenario
from ptmc_envs.task import rng

# From pysc2.lib.units and smacv2, not from the code under test.
STOCK_TYPES = {
    4: "colossus", 9: "baneling", 48: "marine", 51: "marauder", 54: "medivac",
    73: "zealot", 74: "stalker", 98: "spine_crawler", 105: "zergling", 107: "hydralisk",
}  # fmt: skip
STOP, MOVE, ATTACK, HEAL = 4, 16, 23, 386
FIRST_OWN_TYPE = 200
ONE_AT_A_TIME = threading.Lock()  # the games of one process share a simulator
NINE = sorted(set(STOCK_TYPES.values()) - {"spine_crawler"})


@functools.cache
def simulator(name):
    if name != "32x32_flat":
        return Combat(stock_scenario(name), 1)
    everyone = dict.fromkeys(NINE, 1)
    flat = Scenario(everyone, everyone, start="reflect_or_surround", enemy_behaviour="hunt", version=NEWEST)
    return Combat(flat, 1)


class StandIn:
    seed = None  # in place of the request's
    obeys_debug = obeys_control = True

    def __init__(self):
        self.status, self.requests = api.launched, collections.deque(maxlen=2000)

    def answer(self, message):
        request = api.Request.FromString(message)
        name, response = request.WhichOneof("request"), api.Response(id=request.id)
        self.requests.append(request)
        expected = {"join_game": [api.init_game], "create_game": [api.launched, api.in_game]}
        assert name in ("ping", "quit") or self.status in expected.get(name, [api.in_game]), name
        getattr(response, name).SetInParent()
        with ONE_AT_A_TIME:
            getattr(self, f"on_{name}")(getattr(request, name), getattr(response, name))
        response.status = self.status
        return response.SerializeToString()

    def on_ping(self, request, response):
        pass

    def on_quit(self, request, response):
        self.status = api.quit

    def on_create_game(self, request, response):
        assert request.local_map.map_data and not request.realtime
        assert [player.type for player in request.player_setup] == [api.Participant, api.Computer]
        self.map, self.status = Path(request.local_map.map_path).stem, api.init_game
        self.sim, self.flat = simulator(self.map), self.map == "32x32_flat"
        self.names, self.kinds = self.sim._roster.names, self.sim._roster.kinds
        self.own_types = dict(enumerate(sorted(self.sim.task.scenario["allies"]), FIRST_OWN_TYPE))
        seed = request.random_seed if self.seed is None else self.seed
        self.stream, self.coin = rng.new_stream(seed)[None], random.Random(seed)
        self.switches = self.sim._setting.switches.copy()
        self.loop, self.pending, self.orders, self.controls_enemy = 0, [], {}, False
        self.units, self.tags, self.next_tag = np.zeros(0, world.UNIT), [], 2**32
        self.run_script()

    def on_join_game(self, request, response):
        assert request.options.raw and request.HasField("race")
        self.status, response.player_id = api.in_game, 1

    def on_game_info(self, request, response):
        start, walkable = response.start_raw, self.sim._terrain.cells > 0
        start.map_size.x = start.map_size.y = 32
        area = start.playable_area
        area.p0.x, area.p0.y, area.p1.x, area.p1.y = 2, 2, 30, 30
        start.pathing_grid.bits_per_pixel, start.pathing_grid.data = 1, np.packbits(walkable).tobytes()
        start.terrain_height.bits_per_pixel, start.terrain_height.data = 8, bytes(32 * 32)

    def on_data(self, request, response):
        for type_id in range(max(self.own_types) + 1):
            response.units.add(unit_id=type_id)

    def on_save_replay(self, request, response):
        response.data = f"{self.map} {self.loop}".encode()

    def on_debug(self, request, response):
        self.pending += request.debug if self.obeys_debug else []

    def on_action(self, request, response):
        for action in request.actions:
            command = action.action_raw.unit_command
            i, *_ = group = list(map(self.tags.index, command.unit_tags))
            assert self.units["alive"][group].all() and not command.queue_command
            allowed = self.units[i].ally or self.controls_enemy
            response.result.append(error_pb2.Success if allowed else error_pb2.YouCantControlThatUnit)
            if self.units[i].ally:
                assert len(group) == 1
                self.orders[i] = self.as_action(self.units[i], command)
            elif allowed:
                self.command_enemies(group, command)

    def as_action(self, unit, command):
        target = command.WhichOneof("target")
        if command.ability_id == STOP:
            assert target is None
            return world.STOP
        if command.ability_id == MOVE:
            point = command.target_world_space_pos
            heading = round((point.x - unit.x) / 2, 4), round((point.y - unit.y) / 2, 4)
            return world.NORTH + world.HEADINGS.index(heading)
        j, heals = self.tags.index(command.target_unit_tag), self.names[unit.kind] == "medivac"
        assert command.ability_id == (HEAL if heals else ATTACK)
        assert self.units[j].alive and self.units[j].ally == heals
        return world.FIRST_TARGET + j - (0 if heals else int(self.units["ally"].sum()))

    def command_enemies(self, group, command):
        assert command.ability_id == ATTACK
        if command.HasField("target_world_space_pos"):
            point, team = command.target_world_space_pos, self.units[group]
            goals, cells = np.array([[point.x, point.y]]), self.sim._terrain.cells
            enemy.give_orders(team[None], self.stream, np.ones(1, bool), 0, cells, goals)
            self.units[group] = team
        else:
            (unit,) = (self.units[i] for i in group)
            j = self.tags.index(command.target_unit_tag)
            assert self.units[j].alive and self.units[j].ally
            if self.names[unit.kind] != "medivac":
                unit.target, unit.ordered, unit.wind_up = j, True, 0

    def on_step(self, request, response):
        """Units act only in whole steps of eight loops."""
        self.loop += request.count
        first_new = self.next_tag
        creates = any(command.HasField("create_unit") for command in self.pending)
        while self.pending:
            self.obey(self.pending.pop(0))
        if creates:
            self.deal([i for i, tag in enumerate(self.tags) if tag >= first_new and not self.units[i].ally])
            self.switches["hunt"] = self.flat  # 2c_vs_64zg's order is for the units that its script made
        if request.count == world.LOOPS_A_STEP:
            allies = range(self.units["ally"].sum())
            actions = np.array([[self.orders.pop(i, world.STOP) for i in allies]], np.int64)
            setting = self.sim._setting._replace(switches=self.switches)
            rules.step(self.units[None], self.stream, actions, np.ones(1, bool), *setting)
        self.run_script()

    def deal(self, new):
        """As in the game's replays, each new enemy is listed in the first or the last place that is free."""
        free = collections.deque(new)
        places = [free.popleft() if self.coin.random() < 0.5 else free.pop() for _ in new]
        tags = np.array(self.tags)
        self.units[places], tags[places] = self.units[new], tags[new]
        self.tags = tags.tolist()

    def obey(self, command):
        if command.HasField("kill_unit"):
            self.units["alive"][np.isin(self.tags, command.kill_unit.tag)] = False
            self.add(self.units[:0])
            self.run_script()
        elif command.HasField("create_unit"):
            wanted, unit = command.create_unit, np.zeros(1, world.UNIT)
            name = {1: self.own_types, 2: STOCK_TYPES}[wanted.owner][wanted.unit_type]
            assert wanted.quantity == 1 and name != "spine_crawler"
            world.enlist(unit[0], self.kinds, self.names.index(name), wanted.owner == 1)
            crowd, at = np.concatenate([self.units[self.units["alive"]], unit]), wanted.pos
            crowd = crowd.view(world.UNIT)
            crowd["radius"][:-1] *= 0.5  # it shifts a unit that lands on another, and leaves a tight pack be
            spawning.settle(crowd, self.sim._terrain.cells, packing.LATTICE, len(crowd) - 1, at.x, at.y)
            unit["x"], unit["y"] = unit["goal_x"], unit["goal_y"] = crowd[-1].x, crowd[-1].y
            self.add(unit)
        elif not command.HasField("draw"):  # smacv2 draws its cones of sight
            assert command.game_state == debug_pb2.control_enemy
            self.controls_enemy ^= self.obeys_control

    def run_script(self):
        """SMAC's maps spawn both sides whenever both are empty."""
        if not self.flat and not self.units["alive"].any():
            self.switches = self.sim._setting.switches.copy()
            self.sim._streams[:] = self.stream
            self.sim.reset(np.ones(1, bool), {})
            self.stream[:] = self.sim._streams
            self.add(self.sim._battles[0])

    def add(self, new):
        """Drop the dead and keep the allies first, as the simulator needs."""
        tags = np.array([*self.tags, *range(self.next_tag, self.next_tag + len(new))], np.int64)
        units = np.zeros(len(tags), world.UNIT)
        units[: len(self.units)], units[len(self.units) :] = self.units, new
        order = [i for i in np.argsort(~units["ally"], kind="stable") if units[i].alive]
        self.units, self.tags, self.next_tag = units[order], tags[order].tolist(), self.next_tag + len(new)
        self.units["target"] = self.units["shot_target"] = self.units["burner"] = world.NOBODY
        self.units["wind_up"] = self.units["shot_wait"] = self.units["burn_wait"] = 0

    def on_observation(self, request, response):
        response.observation.game_loop = self.loop
        type_ids = [{name: i for i, name in types.items()} for types in (STOCK_TYPES, self.own_types)]
        allies = int(self.units["ally"].sum())
        for i in [*range(allies, len(self.units)), *reversed(range(allies))]:  # the game promises no order
            unit, kind = self.units[i], self.kinds[self.units[i].kind]
            if unit.alive:
                raw = response.observation.raw_data.units.add(
                    tag=self.tags[i],
                    owner=1 if unit.ally else 2,
                    unit_type=type_ids[int(unit.ally)][self.names[unit.kind]],
                    health=unit.health,
                    health_max=kind.health,
                    shield=unit.shield,
                    shield_max=kind.shield,
                    energy=unit.energy,
                    weapon_cooldown=max(unit.cooldown, 0) * unit.ally,
                )
                raw.pos.x, raw.pos.y = unit.x, unit.y


if __name__ == "__main__":
    from websockets.sync.server import serve

    def talk(socket):
        game = StandIn()
        while game.status != api.quit:
            socket.send(game.answer(socket.recv(decode=False)))  # pysc2 marks its bytes as text

    host, port = (sys.argv[sys.argv.index(flag) + 1] for flag in ("-listen", "-port"))
    serve(talk, host, int(port), ping_interval=None).serve_forever()
