"""How each kind of `.safetensors` file changed from one format version to the next."""

from collections.abc import Callable
from typing import Any

Tree = dict[str, Any]


def upgrade(kind: str, version: int, tree: Tree) -> Tree:
    """Return a stored tree in the newest format of its kind.

    Args:
        kind: The kind of file.
        version: The format that it was written in.
        tree: Its contents, which may be changed in place.
    """
    for step in _STEPS[kind][version - 1 :]:
        step(tree)
    return tree


def _checkpoint_1_to_2(tree: Tree) -> None:
    """Components keep their own state, evaluation remembers how long episodes are, and the run is named."""
    passes = tree.pop("passes", 0)
    in_pretraining = tree["phase"] == "pretrain"
    tree["trainer"]["components"] = {"0": {"passes": passes}} if in_pretraining else {}
    tree["episode_length"] = 0.0
    tree["run"] = None


def _replay_shard_1_to_2(tree: Tree) -> None:
    """Every shard had a `teacher` and a `support` column, empty where unused. Now a method names its own."""
    scores = tree.pop("teacher")
    support = tree.pop("support")
    if support.shape[-1]:
        tree["constraint_scores"] = scores
        tree["constraint_support"] = support
    elif scores.shape[-1]:
        tree["advice"] = scores


def _actor_1_to_2(tree: Tree) -> None:
    """An actor states its step and its task's structure, and may scale its observations."""
    tree["shape"]["structure"] = None
    tree["steps"] = None
    tree["obs_scale"] = {}


def _tacit_model_1_to_2(tree: Tree) -> None:
    _actor_1_to_2(tree["policy"])


_STEPS: dict[str, list[Callable[[Tree], None]]] = {
    "checkpoint": [_checkpoint_1_to_2],
    "replay shard": [_replay_shard_1_to_2],
    "actor": [_actor_1_to_2],
    "tacit model": [_tacit_model_1_to_2],
}
