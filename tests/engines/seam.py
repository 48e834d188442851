"""The stand-in behind pysc2's RunConfig, in this process: the real controller on a socket in memory."""

import types

from pysc2.lib.remote_controller import RemoteController
from pysc2.run_configs.lib import RunConfig

from tests.engines.stand_in import StandIn


class Socket:
    sock = types.SimpleNamespace(getpeername=lambda: ("", 0))

    def __init__(self, game):
        self.game = game

    def send(self, message):
        if self.game.crashed:
            raise ConnectionResetError("the stand-in was told to crash")
        self.response = self.game.answer(message)

    def recv(self):
        return self.response

    def close(self):
        self.game.closed = True


class Controller(RemoteController):
    def _connect(self, host, port, proc, timeout_seconds):
        return Socket(proc)


class Launched(StandIn):
    crashed = closed = False

    def __init__(self):
        super().__init__()
        self.controller = Controller("", 0, self)

    def close(self):
        self.controller.quit()


class Seam(RunConfig):
    games = None  # those started; a list only while a test wants the seam

    def __init__(self, version=None):
        super().__init__("Replays", "nowhere", None, version or "4.10.0")

    @classmethod
    def priority(cls):
        return None if cls.games is None else 2

    def map_data(self, map_name, players=None):
        return map_name.encode()

    def start(self, **kwargs):
        self.games.append(game := Launched())
        return game
