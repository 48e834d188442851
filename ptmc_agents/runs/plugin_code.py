"""Digests of the source of a run's plug-ins, by which a change to them is noticed. Nothing is imported.

A digest covers the module that is named and, in turn, the user's other modules that it imports. It is taken
from the syntax tree, so comments, docstrings and layout do not count.
"""

import ast
import contextlib
import hashlib
import importlib.util
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ptmc_envs import schema

# For each kind of plug-in, the digest of each version that has trained a run, in order.
Code = dict[str, list[str]]

PRETRAINING_KINDS = ("environment", "prior", "network", "encoder")  # those that shape a tacit model
MAX_MODULES = 500  # in one digest, the nearest first
_VERSIONED = ("ptmc_agents", "ptmc_envs", "torch")  # a config has their versions
_INSTALL_FOLDERS = {"site-packages", "dist-packages"}
_DIGITS = 12


class _Parsed(NamedTuple):
    digest: str
    imports: list[str]


_as_imported: dict[Path, tuple[object, _Parsed]] = {}  # with the spec of that import


def plugins_of(
    algo: str, env: str, env_args: Mapping[str, Any], settings: Mapping[str, Any]
) -> dict[str, str]:
    """Return the `module:name` of each plug-in of a run, by its kind.

    Args:
        algo: The run's algorithm.
        env: What its config calls its environment.
        env_args: The environment's keywords.
        settings: Its settings.
    """
    names = {"algorithm": algo, "environment": env, "prior": env_args.get("prior")}
    names |= {kind: settings.get(kind) for kind in ("network", "encoder", "callback")}
    return {kind: name for kind, name in names.items() if isinstance(name, str) and ":" in name}


def present_code(plugins: Mapping[str, str]) -> Code:
    """Return the digests of some plug-ins as they are now. One whose source cannot be found has none.

    Args:
        plugins: What `plugins_of` returned.
    """
    digests = {kind: digest_of(name.partition(":")[0]) for kind, name in plugins.items()}
    return {kind: [digest] for kind, digest in digests.items() if digest}


def check(code: Mapping[str, Any]) -> None:
    """Raise an `InputError` unless a stored table is a `Code`.

    Args:
        code: What a file holds.
    """
    for kind, digests in code.items():
        for digest in schema.check(f"code.{kind}", digests, list):
            schema.check(f"code.{kind}", digest, str)


def changed_kinds(recorded: Code, present: Code) -> list[str]:
    """Return the kinds of plug-in of which a run has used another version than the present one.

    Args:
        recorded: What the run's config holds. A kind that it lacks is not known to have changed.
        present: What `present_code` returned.
    """
    return [kind for kind in present if recorded.get(kind, present[kind]) != present[kind]]


def joined(earlier: Code, later: Code) -> Code:
    """Return the record of a run that began with some code and goes on with other.

    Args:
        earlier: The record so far. A kind that it lacks stays unknown.
        later: What `present_code` returned.
    """
    return {kind: list(dict.fromkeys([*digests, *later.get(kind, [])])) for kind, digests in earlier.items()}


def digest_of(module: str) -> str:
    """Return the digest of a module and of the user's modules that it imports, or "" if it has no source.

    In an installed library, imports are followed only within the module's own folder.

    Args:
        module: Its name.
    """
    first = _file_of(module)
    if first is None:
        return ""
    files = {module: first}
    seen = {module}
    waiting = [module]
    digests: dict[str, str] = {}
    while waiting and len(digests) < MAX_MODULES:
        name = waiting.pop(0)
        digests[name], imports = _parsed(name, files[name])
        for imported in (each for each in imports if each not in seen):
            seen.add(imported)
            file = _file_of(imported)
            if file and (not _is_installed(file) or _is_beside(file, first)):
                files[imported] = file
                waiting.append(imported)
    return hashlib.sha256(repr(sorted(digests.items())).encode()).hexdigest()[:_DIGITS]


def _is_installed(file: Path) -> bool:
    return bool(_INSTALL_FOLDERS & set(file.parts)) or file.is_relative_to(sysconfig.get_path("stdlib"))


def _is_beside(file: Path, first: Path) -> bool:
    return first.parent.name not in _INSTALL_FOLDERS and file.is_relative_to(first.parent)


def _file_of(module: str) -> Path | None:
    """Return a module's source file. Unlike `find_spec` of its whole name, this runs no package's code."""
    top, *inner = module.split(".")
    if top in _VERSIONED or top in sys.stdlib_module_names:
        return None
    candidates = [getattr(sys.modules.get(module), "__file__", None)]
    with contextlib.suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(top)
        if spec and not inner:
            candidates.append(spec.origin)
        elif spec:
            for stem in (Path(folder, *inner) for folder in spec.submodule_search_locations or ()):
                candidates += [stem / "__init__.py", f"{stem}.py"]
    files = (Path(candidate) for candidate in candidates if candidate)
    return next((file for file in files if file.suffix == ".py" and file.is_file()), None)


def _parsed(module: str, file: Path) -> _Parsed:
    """An edit does not reach a process that has imported the module, so the first reading is kept."""
    imported = sys.modules.get(module)
    if imported is None:
        return _parse(module, file)
    spec = getattr(imported, "__spec__", None)  # a reload makes a new one
    if file not in _as_imported or _as_imported[file][0] is not spec:
        _as_imported[file] = spec, _parse(module, file)
    return _as_imported[file][1]


def _parse(module: str, file: Path) -> _Parsed:
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return _Parsed("unreadable", [])
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    digest = hashlib.sha256(" ".join(_words(tree)).encode()).hexdigest()
    return _Parsed(digest, list(_imports(tree, package)))


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    """Yield every name in an import statement that may be a module's."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= package.count(".") + bool(package):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield source
            yield from (f"{source}.{alias.name}" for alias in node.names if alias.name != "*")


def _words(tree: ast.Module) -> Iterator[str]:
    """Yield a tree as text. `ast.dump` would not do, since Python's versions differ in its empty fields."""
    waiting: list[Any] = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, list):
            kept = [each for each in node if not _is_docstring(each)]
            yield str(len(kept))
            waiting += kept
        elif isinstance(node, ast.AST):
            fields = {name: value for name, value in ast.iter_fields(node) if value not in (None, [])}
            yield f"{type(node).__name__}({','.join(fields)})"
            waiting += fields.values()
        else:
            yield ascii(node)


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
