"""YAML and JSON files as tables. Whatever those formats would read as something else is refused."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from ptmc_envs import schema
from ptmc_envs.schema import InputError

YAML_ENDINGS = (".yaml", ".yml")
JSON_ENDINGS = (".json",)
MAX_VALUES = 200_000  # with every alias written out

_INT_TAG = "tag:yaml.org,2002:int"
_FLOAT_TAG = "tag:yaml.org,2002:float"
_EXPONENT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+")  # YAML 1.1 takes 1e-3 for text

# Common slips in a line, and their fixes. The first that matches is offered.
_SHARED_ADVICE = (
    (r"[\u2018\u2019\u201c\u201d]", 'use straight quotes (")'),
    (r"\u2212|\u2013", "use a plain minus sign (-)"),
    (r"^```", "remove the lines of backticks"),
)
_YAML_ADVICE = (
    *_SHARED_ADVICE,
    (r"\t", "use spaces in place of tabs"),
    (r"^\s*[\w-]+\s*=", "write name: value, with a colon in place of ="),
    (r"^\s*[\w-]+:\S", "put a space after the colon"),
    (r"^\s*(//|;)", "start a comment with #"),
    (r"^---", "keep one document in the file"),
    (r"", "check its indentation, and the line before it"),
)
_JSON_ADVICE = (
    *_SHARED_ADVICE,
    (r"(^|\s)(//|/\*|#)", "JSON has no comments"),
    (r"'", 'use double quotes (")'),
    (r"\b(True|False|None)\b", "write true, false and null in lower case"),
    (r"^\s*[}\]]|,\s*[}\]]", "put no comma after the last entry"),
    (r"", "check its quotes, and the comma that ends the line before it"),
)


def read_document(path: Path) -> dict[str, Any]:
    """The contents of a TOML, YAML or JSON file. Errors leave it to the caller to name the file.

    Args:
        path: The file. Its ending gives the format, which is TOML unless it is YAML's or JSON's.
    """
    ending = path.suffix.lower()
    if ending not in YAML_ENDINGS + JSON_ENDINGS:
        return schema.read_table(path)
    text = schema.read_text(path)
    if not text.strip():
        raise InputError("the file is empty")
    try:
        contents = _parse_json(text) if ending in JSON_ENDINGS else _parse_yaml(text)
    except RecursionError:
        raise InputError("its lists and tables are nested too deeply") from None
    if not isinstance(contents, dict):
        raise InputError("the file must hold names with their values, and holds none at its top level")
    return contents


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats, parse_float=schema.parse_float)
    except json.JSONDecodeError as error:
        line = _quoted_line(text, error.lineno - 1, _JSON_ADVICE)
        raise InputError(f"not valid JSON: {error.msg}{line}") from None
    except ValueError as error:  # a repeated name, or a number with thousands of digits
        raise InputError(str(error)) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = {}
    for name, value in pairs:
        if name in table:
            raise InputError(f"{name!r} is given twice in one table; give each name only once")
        table[name] = value
    return table


def _parse_yaml(text: str) -> Any:
    try:
        root = yaml.compose(text, yaml.SafeLoader)
        written = _check_nodes(root) if root else {}
        return _with_numbers(yaml.safe_load(text), written)
    except yaml.MarkedYAMLError as error:
        line = _quoted_line(text, error.problem_mark.line, _YAML_ADVICE) if error.problem_mark else ""
        raise InputError(f"not valid YAML: {error.problem}{line}") from None
    except InputError:
        raise
    except (yaml.YAMLError, ValueError) as error:  # a control character, or a date that does not exist
        raise InputError(f"not valid YAML: {str(error).splitlines()[0]}") from None


def _check_nodes(root: Any) -> dict[float, float]:
    """Refuse what `safe_load` would misread. Returns the floats that could mean thousands, by their value."""
    ambiguous: dict[float, float] = {}
    waiting = [root]
    for _ in range(MAX_VALUES):
        if not waiting:
            return ambiguous
        node = waiting.pop()
        if isinstance(node, yaml.MappingNode):
            _check_names(node)
            waiting += [value for _, value in node.value]
        elif isinstance(node, yaml.SequenceNode):
            waiting += node.value
        elif node.tag in (_INT_TAG, _FLOAT_TAG):
            if ":" in node.value or (node.tag == _INT_TAG and re.match(r"[-+]?0[\d_]", node.value)):
                raise InputError(
                    f"line {node.start_mark.line + 1}: YAML reads {node.value} in another base than ten; "
                    "write the number with no leading zero and no colon"
                )
            if re.fullmatch(r"\d+\.000", node.value):
                ambiguous[float(node.value)] = schema.parse_float(node.value)
        if len(waiting) > MAX_VALUES:
            break
    raise InputError(f"with its aliases written out, it is over the limit of {MAX_VALUES:,} values")


def _check_names(mapping: Any) -> None:
    lines: dict[str, int] = {}
    for key, value in mapping.value:
        name = str(key.value)
        line = key.start_mark.line + 1
        if name in lines:
            raise InputError(f"{name!r} is given twice, in lines {lines[name]} and {line}; give it only once")
        lines[name] = line
        is_folded = isinstance(value, yaml.ScalarNode) and value.style in (None, ">")
        if name == "terrain" and is_folded and value.end_mark.line > value.start_mark.line:
            raise InputError(f"line {line}: write 'terrain: |', or YAML drops the rows that begin with #")


def _with_numbers(value: Any, ambiguous: dict[float, float]) -> Any:
    if isinstance(value, dict):
        return {str(name): _with_numbers(item, ambiguous) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_numbers(item, ambiguous) for item in value]
    if isinstance(value, float):
        return ambiguous.get(value, value)
    return float(value) if isinstance(value, str) and _EXPONENT.fullmatch(value) else value


def _quoted_line(text: str, index: int, advice: tuple[tuple[str, str], ...]) -> str:
    lines = text.rstrip().split("\n")
    index = min(index, len(lines) - 1)
    for number, line in enumerate(lines[: index + 1], 1):  # YAML notices these only in a later line
        if re.search(r"\u00a0|\u200b", line.partition("#")[0]):
            return f"; retype the spaces of line {number}, one of which is a special character"
    fix = next(fix for pattern, fix in advice if re.search(pattern, lines[index]))
    return f" (at line {index + 1}): {lines[index].strip()[: schema.MAX_QUOTED]!r}; {fix}"
