"""One match on gfootball's compiled engine. Only worker processes import this."""

from typing import Any

import gfootball_engine as engine

from ptmc_envs.families.football.layout import ACTIONS

BUTTONS = [getattr(engine.e_BackendAction, name) for name in ACTIONS]
# Who holds the ball, in the engine's numbers.
NOBODY = -1
THEIRS = 1


class Match:
    """Plays episodes, and answers with the state of `layout`. The left team attacks; its keeper is player 0.

    Args:
        roles: Each attacker's role, such as "CM".
        full_field: Whether the full field's endings apply.
        switching: Whether the engine may hand an agent's controls to the keeper.
    """

    def __init__(self, roles: list[str], full_field: bool, switching: bool) -> None:
        self._roles = roles
        self._full_field = full_field
        self._switching = switching
        self._game = engine.GameEnv()
        self._game.game_config.render = False
        self._game.start_game()

    def reset(self, seed: int, attackers: list, defenders: list, ball: list) -> list[float]:
        """Begin an episode.

        Args:
            seed: The engine's seed.
            attackers: An [x, y] pair for each agent.
            defenders: An [x, y] pair for each defender.
            ball: Its x and y.

        Returns:
            The first state.
        """
        config = engine.ScenarioConfig.make()
        config.left_agents = len(attackers)
        config.offsides = False
        config.real_time = False
        config.game_engine_random_seed = seed
        config.reverse_team_processing = bool(seed % 2)
        config.ball_position[0], config.ball_position[1] = ball
        # Controller i starts with player i + 1, and leaves him only for a keeper who can be controlled.
        for team in (config.left_team, config.right_team):
            team.append(_player(-1.0, 0.0, "GK", controllable=self._switching))
        for (x, y), role in zip(attackers, self._roles, strict=True):
            config.left_team.append(_player(x, y, role))
        for x, y in defenders:
            config.right_team.append(_player(-x, -y, "CB"))  # each team is given as if it were the left
        self._game.state = engine.GameState.game_running
        self._game.reset(config, False)
        while not (info := self._game.get_info()).is_in_play:
            self._game.step()
        self._last_holder = NOBODY
        return _state(info)

    def step(self, actions: list[int]) -> tuple[list[float], bool, bool]:
        """Make one step.

        Args:
            actions: Each agent's action.

        Returns:
            The state, whether the episode is over, and whether the attackers scored.
        """
        for controller, action in enumerate(actions):
            self._game.perform_action(BUTTONS[action], True, controller)
        self._game.step()
        while (info := self._game.get_info()).step < 0:  # the first action waits for the whistle
            self._game.step()
        holder = info.ball_owned_team
        changed_hands = NOBODY not in (holder, self._last_holder) and holder != self._last_holder
        if holder != NOBODY:
            self._last_holder = holder
        if self._full_field:
            lost = holder == THEIRS
        else:
            agents_x = [info.left_team[1 + agent].position[0] for agent in range(len(actions))]
            in_own_half = min(info.ball_position[0], *agents_x) < 0
            lost = in_own_half or changed_hands
        scored = info.left_goals > 0
        play_stopped = not info.is_in_play or scored or info.right_goals > 0
        return _state(info), lost or play_stopped, scored

    def close(self) -> None:
        """Do nothing: the engine has no way to free a match but the end of its process."""


def _player(x: float, y: float, role: str, controllable: bool = True) -> Any:
    engine_role = getattr(engine.e_PlayerRole, f"e_PlayerRole_{role}")
    lazy = False
    return engine.FormationEntry(x, y, engine_role, lazy, controllable)


def _state(info: Any) -> list[float]:
    attackers = [info.left_team[i] for i in range(1, len(info.left_team))]
    opponents = [info.right_team[i] for i in range(len(info.right_team))]
    state: list[float] = []
    for players in (attackers, opponents):
        for player in players:
            state += [player.position[0], player.position[1]]
        for player in players:
            state += [player.direction[0], player.direction[1]]
    for vector in (info.ball_position, info.ball_direction):
        state += [vector[0], vector[1], vector[2]]
    return state
