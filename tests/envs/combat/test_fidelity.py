"""Tactics must pay as they do in the game. With SMAC_RECORDINGS set, recorded episodes are checked too."""

import os
from pathlib import Path

import numpy as np
import pytest

from benchmarks import combat_players, combat_recordings, combat_scripted

RECORDINGS = Path(os.environ.get("SMAC_RECORDINGS", ""))


@pytest.mark.parametrize(
    ("name", "skilled", "plain"),
    [("3m", "focus", "spread"), ("3s_vs_5z", "kite", "focus"), ("corridor", "hold", "focus")],
    ids=["focus fire", "kiting", "holding a choke"],
)
def test_a_tactic_pays(name, skilled, plain):
    (wins, returned), (plain_wins, plain_returned) = (
        combat_scripted.play(f"ptmc/SMACSim-{name}-v1", getattr(combat_players, player), 100)
        for player in (skilled, plain)
    )
    assert wins > plain_wins + 0.3 and returned > plain_returned


@pytest.mark.skipif(not RECORDINGS.is_file(), reason="see docs/combat-fidelity.md for the recordings")
def test_against_recorded_episodes():
    data = combat_recordings.load(RECORDINGS, slice(200))
    assert max(combat_recordings.interface_errors(data).values()) < 1e-4
    ours, without_collisions = combat_recordings.move_errors(data)
    assert ours < 0.7 * without_collisions
    assert np.mean(abs(combat_recordings.first_hit_offsets(data)) <= 1) >= 0.9
