"""What the linters cannot check: docstrings that list their arguments, and the use of public names."""

import ast
import re
from pathlib import Path

import pytest

import ptmc_envs

ROOT = Path(__file__).parents[1]
SOURCES = {
    package: {path: ast.parse(path.read_text()) for path in sorted((ROOT / package).rglob("*.py"))}
    for package in ("ptmc_envs", "ptmc_agents")
}


def undocumented(body, class_doc=""):
    """What the public classes and functions in a module or class leave out of their docstrings."""
    for node in body:
        if not isinstance(node, ast.FunctionDef | ast.ClassDef):
            continue
        if node.name.startswith("_") and node.name != "__init__":
            continue
        if re.search("override|overload|setter", " ".join(map(ast.unparse, node.decorator_list))):
            continue
        doc = (ast.get_docstring(node) or "") + class_doc * (node.name == "__init__")
        if not doc:
            yield f"{node.name} has no docstring"
        if isinstance(node, ast.ClassDef):
            yield from undocumented(node.body, doc)
            continue
        for argument in ast.walk(node.args):
            is_listed = isinstance(argument, ast.arg) and argument.arg not in ("self", "cls")
            if is_listed and not re.search(rf"^\s*\**{argument.arg}:", doc, re.M):
                yield f"{node.name} does not list {argument.arg}"


def test_the_check_finds_what_is_missing():
    tree = ast.parse('class A:\n def f(self, x, y):\n  "Args:\\n x: it"')
    assert list(undocumented(tree.body)) == ["A has no docstring", "f does not list y"]


@pytest.mark.parametrize("package", SOURCES)
def test_every_public_name_has_a_docstring_that_lists_its_arguments(package):
    faults = [
        f"{path}: {fault}" for path, tree in SOURCES[package].items() for fault in undocumented(tree.body)
    ]
    assert faults == []


def test_the_agents_use_only_public_names_of_the_environments():
    public = {
        module.__name__: module.__all__ for module in (ptmc_envs, ptmc_envs.schema, ptmc_envs.structure)
    }
    used = set()
    for tree in SOURCES["ptmc_agents"].values():
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("ptmc_envs"):
                used |= {(node.module, alias.name) for alias in node.names}
            elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "ptmc_envs":
                used.add(("ptmc_envs", node.attr))
            elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "schema":
                used.add(("ptmc_envs.schema", node.attr))
    assert len(used) > 10
    assert [(module, name) for module, name in used if name not in public.get(module, ())] == []
