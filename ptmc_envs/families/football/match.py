"""One match on gfootball's compiled engine. Only worker processes import this."""

from typing import Any

import gfootball_engine as engine

from ptmc_envs.families.football.layout import ACTIONS

BUTTONS = [getattr(engine.e_BackendAction, name) for name in ACTIONS]
NOBODY, OURS, THEIRS = -1, 0, 1


class Match:
    """Answers with the state vector of `layout`. The left team attacks, and its keeper is player 0."""

    def __init__(self, roles: list[str], full_field: bool, switching: bool) -> None:
        self._roles, self._full_field, self._switching = roles, full_field, switching
        self._game = engine.GameEnv()
        self._game.game_config.render = False
        self._game.start_game()

    def reset(self, seed: int, attackers: list, defenders: list, ball: list) -> list[float]:
        config = engine.ScenarioConfig.make()
        config.left_agents, config.offsides, config.real_time = len(attackers), False, False
        config.game_engine_random_seed, config.reverse_team_processing = seed, bool(seed % 2)
        config.ball_position[0], config.ball_position[1] = ball
        # Controller i starts with player i + 1, and leaves him only for a keeper who can be controlled.
        for team in (config.left_team, config.right_team):
            team.append(_player(-1.0, 0.0, "GK", self._switching))
        for (x, y), role in zip(attackers, self._roles, strict=True):
            config.left_team.append(_player(x, y, role))
        for x, y in defenders:
            config.right_team.append(_player(-x, -y, "CB"))  # each team is given as if it were the left
        self._game.state = engine.GameState.game_running
        self._game.reset(config, False)
        while not (info := self._game.get_info()).is_in_play:
            self._game.step()
        self._owner = NOBODY
        return _state(info)

    def step(self, actions: list[int]) -> tuple[list[float], bool, bool]:
        """The state, whether the episode is over, and whether the attackers scored."""
        for controller, action in enumerate(actions):
            self._game.perform_action(BUTTONS[action], True, controller)
        self._game.step()
        while (info := self._game.get_info()).step < 0:  # the first action waits for the whistle
            self._game.step()
        state, owner, before = _state(info), info.ball_owned_team, self._owner
        if owner != NOBODY:
            self._owner = owner
        if self._full_field:
            lost = owner == THEIRS
        else:
            behind = min(state[-6], *state[: 2 * len(actions) : 2]) < 0
            lost = behind or before not in (NOBODY, self._owner)
        goals = info.left_goals
        return state, lost or not info.is_in_play or goals + info.right_goals > 0, goals > 0

    def close(self) -> None:
        """The engine has no way to free a match but the end of its process."""


def _player(x: float, y: float, role: str, controllable: bool = True) -> Any:
    lazy = False
    return engine.FormationEntry(
        x, y, getattr(engine.e_PlayerRole, f"e_PlayerRole_{role}"), lazy, controllable
    )


def _state(info: Any) -> list[float]:
    state: list[float] = []
    for team, first in ((info.left_team, 1), (info.right_team, 0)):
        players = [team[i] for i in range(first, len(team))]
        for vector in [player.position for player in players] + [player.direction for player in players]:
            state += vector[0], vector[1]
    for vector in (info.ball_position, info.ball_direction):
        state += vector[0], vector[1], vector[2]
    return state
