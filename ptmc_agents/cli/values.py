"""Values on a command line, read as people type them."""

import ast
import contextlib
import json
import re
import tomllib
from typing import Any

from ptmc_envs import InputError

_WORDS = {"true": True, "false": False, "None": None, "null": None}
_QUOTES = ('""', "''", "\u201c\u201d", "\u2018\u2019")
_WHOLE = r"[+-]?(0|[1-9](_?\d)*|0x[\da-fA-F]+|0o[0-7]+|0b[01]+)"  # 007 is a name, and no number
_REAL = r"[+-]?(((0|[1-9](_?\d)*)(\.\d*)?|\.\d+)([eE][+-]?\d+)?|inf|nan)"


def number(text: str) -> int | float:
    """Read 500000, 500_000 and 5e5 alike. The setting's own check decides whether it must be whole.

    Args:
        text: What was typed.
    """
    try:
        return int(text)
    except ValueError:
        return float(text)


def keyword_value(name: str, text: str) -> Any:
    """Return the value of `--env-arg NAME=TEXT`.

    Numbers, truth values, None, lists and tables may be written as in Python, JSON or TOML. Anything else
    is text, and so is anything in quotes.

    Args:
        name: The keyword. If it ends in `_version`, 4.10 is text, since it is not the number 4.1.
        text: What was typed after the `=`.
    """
    text = text.strip()
    if len(text) > 1 and text[0] + text[-1] in _QUOTES:
        return text[1:-1]
    if text.startswith(("[", "(", "{")):
        return _collection(name, text)
    if re.fullmatch(_WHOLE, text):
        return int(text, 0)
    if re.fullmatch(_REAL, text) and not name.endswith("_version"):
        return float(text)
    return _word(text)


def _word(text: str) -> Any:
    if text.lower() in ("true", "false"):
        return _WORDS[text.lower()]
    return _WORDS.get(text, text)


class _BareWords(ast.NodeTransformer):
    """Reads a name as a constant. The shell removes the quotes of ["a","b"] before we see them."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(_word(node.id))


def _collection(name: str, text: str) -> Any:
    with contextlib.suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {text}")["value"]
    try:
        value = ast.literal_eval(_BareWords().visit(ast.parse(text, mode="eval")))
        return json.loads(json.dumps(value))  # as the run will store it, with lists for tuples
    except (SyntaxError, ValueError, TypeError):
        raise InputError(
            f"cannot read --env-arg {name}={text} as a list or a table; write one like [1, 2], "
            f"'[\"3m\", \"8m\"]' or '{{a = 1}}', or pass text as '\"{text}\"'"
        ) from None
