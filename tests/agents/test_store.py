"""The files behind checkpoints and replay."""

import gc
import weakref

import numpy as np

from ptmc_agents import store


def test_saving_and_loading_hold_on_to_no_array(tmp_path):
    """Or a checkpoint keeps a second copy of replay until the garbage collector next runs."""
    gc.disable()
    try:
        tree = {"inner": {"rows": np.arange(4)}}
        store.save(tmp_path / "shard", "replay shard", tree)
        loaded = store.load(tmp_path / "shard", "replay shard")
        assert loaded["inner"]["rows"].tolist() == [0, 1, 2, 3]
        arrays = [weakref.ref(one["inner"]["rows"]) for one in (tree, loaded)]
        del tree, loaded
        assert [array() is None for array in arrays] == [True, True]
    finally:
        gc.enable()
