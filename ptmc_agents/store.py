"""Files of nested dicts whose leaves are arrays, tensors or JSON values.

They are safetensors files, so loading never runs code. Each names its kind and format version, carries
a checksum, and is replaced atomically.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
import torch

from ptmc_envs import InputError

FORMATS = {"checkpoint": 1, "replay shard": 1, "actor": 1, "tacit model": 1}
PARTIAL = ".partial"


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(path.name + PARTIAL)
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def require_known_format(path: Path, version: Any, newest: int) -> None:
    if version not in range(1, newest + 1):
        raise InputError(
            f"{path}: its format is {version} and this release reads up to {newest}; upgrade ptmc"
        )


def _outline(node: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """`node` as JSON values, with its arrays moved to `arrays`."""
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
    if not isinstance(node, dict):
        return node
    if "$tensor" in node:
        return torch.tensor(arrays[node["$tensor"]])
    if "$array" in node:
        return arrays[node["$array"]]
    return {key: _filled(value, arrays) for key, value in node.items()}


def save(path: Path, kind: str, tree: Mapping[str, Any]) -> None:
    arrays: dict[str, np.ndarray] = {}
    header = json.dumps({"kind": kind, "format": FORMATS[kind], "tree": _outline(tree, "", arrays)})
    write_atomically(
        path, safetensors.numpy.save(arrays, {"ptmc": header, "sha256": _digest(header, arrays)})
    )


def load(path: Path, kind: str) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path}: no such {kind} file")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata, names = file.metadata() or {}, file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
    except (safetensors.SafetensorError, TypeError) as error:
        raise InputError(f"{path}: damaged, or not a ptmc {kind} ({error})") from None
    if metadata.get("sha256") != _digest(metadata.get("ptmc", ""), arrays):
        raise InputError(f"{path}: damaged, or not a ptmc {kind} (its checksum does not match)")
    header = json.loads(metadata["ptmc"])
    if header["kind"] != kind:
        raise InputError(f"{path}: this file's kind is '{header['kind']}', not '{kind}'")
    require_known_format(path, header["format"], FORMATS[kind])
    return _filled(header["tree"], arrays)


def _digest(header: str, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(header.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
