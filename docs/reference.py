"""A MkDocs hook that generates the reference pages from the code, so that they cannot go out of date."""

import inspect
import warnings
from collections import defaultdict
from types import ModuleType
from typing import Any

from mkdocs.structure.files import File, Files

import ptmc_agents
import ptmc_envs
from ptmc_agents import extend
from ptmc_agents.cli.main import parsers
from ptmc_agents.runs import zoo
from ptmc_envs import registry

HELP_WIDTH = 110
ZOO_MARK = "<!-- the table of shipped policies -->"


def on_files(files: Files, config: Any) -> Files:
    """Add the generated pages to the manual.

    Args:
        files: The manual's files.
        config: MkDocs' configuration.
    """
    pages = {"commands": commands_page(), "ids": ids_page(), "python": python_page()}
    for name, text in pages.items():
        files.append(File.generated(config, f"reference-{name}.md", content=text))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Return a page with the table of shipped policies in place of its mark.

    Args:
        markdown: The page's text.
        **_: What else MkDocs passes.
    """
    return markdown.replace(ZOO_MARK, zoo_table()) if ZOO_MARK in markdown else markdown


def zoo_table() -> str:
    """Return a table of the shipped policies, and the commands that make them."""
    cards = zoo.cards()
    if not cards:
        return "This build ships none."
    headings = list(cards[0].cells())
    rows = [headings, ["---"] * len(headings), *(card.cells().values() for card in cards)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    commands = "\n".join(
        f"# {zoo.PREFIX}{card.name}, {card.cells()['kind']}\n{card.command}" for card in cards
    )
    return f"{table}\n\n{_verbatim(commands)}"


def commands_page() -> str:
    """Return the page of every command's flags."""
    parts = [
        "# Commands and flags",
        "This page is what each command prints for `--help`. With `--algo` and `--env`, `ptmc train --help` "
        "shows only that algorithm's settings, with their defaults on that task.",
    ]
    for name, parser in parsers().items():
        formatter = parser.formatter_class
        parser.formatter_class = lambda prog, formatter=formatter: formatter(prog, width=HELP_WIDTH)
        parts += [f"## ptmc {name}", _verbatim(parser.format_help())]
    return "\n\n".join(parts)


def ids_page() -> str:
    """Return the page of every registered id, with its sizes."""
    variants: dict[registry.Task, list[str]] = defaultdict(list)
    base_ids = {}
    for env_id, (task, variant) in registry.IDS.items():
        if variant is None:
            base_ids[task] = env_id
        else:
            variants[task].append(variant)
    rows = [
        "| Id | Agents | Observation | State | Actions | Time limit | Needs | Variants |",
        "|---|---|---|---|---|---|---|---|",
    ]
    for task, env_id in base_ids.items():
        with warnings.catch_warnings(action="ignore"), ptmc_envs.make(env_id) as env:
            spec = env.unwrapped.task
        sizes = (spec.n_agents, spec.obs.size, spec.state.size, spec.n_actions, spec.episode_limit)
        cells = [f"`{env_id}`", *map(str, sizes), spec.engine, ", ".join(variants[task])]
        rows.append(f"| {' | '.join(cells)} |")
    introduction = (
        "An id without a version means the newest. The id of a [variant](variants.md) has the variant's name "
        "before the version, as in `ptmc/PredatorPrey-10v5-Tacit-v0`."
    )
    return "\n\n".join(["# Environment ids", introduction, "\n".join(rows)])


def python_page() -> str:
    """Return the page of every public name."""
    parts = [
        "# Python",
        "These are the public names. Every other name may change from one release to the next.",
    ]
    for module in (ptmc_envs, ptmc_envs.structure, ptmc_agents, extend):
        parts.append(f"## {module.__name__}")
        for name in module.__all__:
            member = getattr(module, name)
            if isinstance(member, ModuleType) or callable(member):
                parts += [f"### {name}", _verbatim(_description(name, member))]
    return "\n\n".join(parts)


def _description(name: str, member: Any) -> str:
    """Return the signature and docstring of a function, or of a class and the methods that it introduces."""
    text = inspect.getdoc(member) or ""
    if inspect.isfunction(member):
        return f"{name}{_signature(member)}\n\n{text}"
    if inspect.isclass(member):
        for method_name, attribute in vars(member).items():
            method = getattr(attribute, "__func__", attribute)
            if inspect.isfunction(method) and method.__doc__ and not method_name.startswith("_"):
                text += f"\n\n{_description(f'{name}.{method_name}', method)}"
    return text


def _signature(function: Any) -> inspect.Signature:
    """Return a signature without its annotations, which the docstring says in words."""
    parameters = inspect.signature(function).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in parameters if each.name not in ("self", "cls")]
    return inspect.Signature(plain)


def _verbatim(text: str) -> str:
    return f"```text\n{text.rstrip()}\n```"
