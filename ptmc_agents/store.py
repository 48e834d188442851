"""Files of nested dicts whose leaves are arrays, tensors or JSON values.

They are safetensors files, so loading never runs code. Each names its kind and format version, carries
a checksum, and is replaced atomically.
"""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
import torch

from ptmc_agents import migrations
from ptmc_envs import InputError

FORMATS = {"checkpoint": 2, "replay shard": 2, "actor": 2, "tacit model": 2}
PARTIAL = ".partial"


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that it holds either all of `content` or what it held before.

    Args:
        path: The file. An `OSError` names it.
        content: Its new bytes.
    """
    with replacing(path) as partial:
        partial.write_bytes(content)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write, which takes a file's place only once the block has ended without an error.

    Args:
        path: The file. An `OSError` names it.
    """
    partial = path.with_name(path.name + PARTIAL)
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, f"cannot write {path} ({error.strerror or error})") from None
    finally:
        if os.path.isfile(partial):  # noqa: PTH113 - unlike Path.is_file, it never raises
            partial.unlink()


def new_file(out: str | os.PathLike[str], suffix: str) -> Path:
    """Return the path of a file that a command is to write, or refuse it before the work begins.

    Args:
        out: What the user gave. It must not exist yet.
        suffix: How its name must end.
    """
    path = Path(out).expanduser()
    if path.suffix.lower() != suffix:
        raise InputError(f"--out must end in {suffix}, not {path.name!r}")
    if os.path.exists(path):  # noqa: PTH110 - unlike Path.exists, it never raises
        raise InputError(f"{path} already exists; choose another --out")
    require_writable(path)
    return path


def require_writable(path: Path) -> None:
    """Refuse a destination that cannot be written, before the work begins. It creates the file's folder.

    Args:
        path: The file that will be written.
    """
    if os.path.isdir(path):  # noqa: PTH112 - unlike Path.is_dir, it never raises
        raise InputError(f"{path} is a folder; name a file")
    probe = path.with_name(path.name + PARTIAL)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise InputError(f"cannot write {path} ({error.strerror})") from None


def require_known_format(path: Path, version: Any, newest: int) -> None:
    """Refuse a file that a later release wrote.

    Args:
        path: The file, for the message.
        version: The format version that it states.
        newest: The last version that this release reads.
    """
    if version not in range(1, newest + 1):
        raise InputError(
            f"{path}: its format is {version} and this release reads up to {newest}; upgrade ptmc"
        )


def save(path: Path, kind: str, tree: Mapping[str, Any]) -> None:
    """Write a tree in the newest format of its kind.

    Args:
        path: The file.
        kind: One of `FORMATS`.
        tree: Nested dicts with string keys.
    """
    arrays: dict[str, np.ndarray] = {}
    outline = _outline(tree, "", arrays)
    header = json.dumps({"kind": kind, "format": FORMATS[kind], "tree": outline})
    metadata = {"ptmc": header, "sha256": _digest(header, arrays)}
    write_atomically(path, safetensors.numpy.save(arrays, metadata))


def load(path: Path, kind: str) -> dict[str, Any]:
    """Read a tree, and bring it up to the newest format.

    Args:
        path: The file. It is refused by name if it is missing, damaged or of another kind.
        kind: One of `FORMATS`.
    """
    if not path.is_file():
        raise InputError(f"{path}: no such {kind} file")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            names = file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
    except (safetensors.SafetensorError, TypeError, OSError) as error:
        raise InputError(f"{path}: damaged, or not a ptmc {kind} ({error})") from None
    if metadata.get("sha256") != _digest(metadata.get("ptmc", ""), arrays):
        raise InputError(f"{path}: damaged, or not a ptmc {kind} (its checksum does not match)")
    header = json.loads(metadata["ptmc"])
    if header["kind"] != kind:
        raise InputError(f"{path}: this file's kind is '{header['kind']}', not '{kind}'")
    require_known_format(path, header["format"], FORMATS[kind])
    return migrations.upgrade(kind, header["format"], _filled(header["tree"], arrays))


def _outline(node: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """Return `node` as JSON values, and move its arrays to `arrays`."""
    if isinstance(node, Mapping):
        return {key: _outline(value, f"{name}/{key}", arrays) for key, value in node.items()}
    if isinstance(node, torch.Tensor):
        arrays[name] = node.detach().cpu().contiguous().numpy()
        return {"$tensor": name}
    if isinstance(node, np.ndarray):
        arrays[name] = np.ascontiguousarray(node)
        return {"$array": name}
    return node


def _filled(node: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """Undo `_outline`."""
    if not isinstance(node, dict):
        return node
    if "$tensor" in node:
        return torch.tensor(arrays[node["$tensor"]])
    if "$array" in node:
        return arrays[node["$array"]]
    return {key: _filled(value, arrays) for key, value in node.items()}


def _digest(header: str, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(header.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
