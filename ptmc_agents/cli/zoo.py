"""`ptmc zoo`."""

import dataclasses
import json

from ptmc_agents.cli.columns import print_columns
from ptmc_agents.cli.parser import Action, Arguments, Parser
from ptmc_agents.runs import zoo
from ptmc_envs import InputError, schema


def define(parser: Parser) -> Action:
    """Add the command's arguments, and return what does it.

    Args:
        parser: The command's parser.
    """
    parser.add_argument("name", metavar="NAME", nargs="?", help="show only this one, with its command")
    parser.add_argument("--json", action="store_true", help="print a list with everything about each")
    return _list


def _list(given: Arguments) -> None:
    cards = zoo.cards()
    if not cards:
        raise InputError("this build ships no policies")
    if "name" in given:
        name = given["name"].removeprefix(zoo.PREFIX)
        names = [card.name for card in cards]
        if name not in names:
            raise schema.unknown("shipped policy", name, names)
        cards = [card for card in cards if card.name == name]
    if given["json"]:
        print(json.dumps([dataclasses.asdict(card) for card in cards]))
        return
    print_columns([tuple(cards[0].cells()), *(tuple(card.cells().values()) for card in cards)])
    print("\nScores are means and standard errors on fresh episodes, in ptmc's own environments.")
    if "name" in given:
        for card in cards:
            print(f"\nThe {card.cells()['kind']} was made by:\n{card.command}")
