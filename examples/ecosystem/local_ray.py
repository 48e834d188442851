"""A Ray that talks to this computer only. Import this module before Ray."""

import os
import site
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

# Ray reads this on import. Without it, Ray swaps 127.0.0.1 for the computer's network address, on Linux too.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"


@contextmanager
def local_ray() -> Iterator[None]:
    """Run a Ray of one CPU on this computer, for the length of a `with` block."""
    import ray

    # Even with statistics off, Ray asks cloud metadata addresses where it is running, unless the home folder
    # has a cluster file. So it gets a temporary home with an empty one.
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        with mock.patch.dict(os.environ, HOME=home, USERPROFILE=home, PYTHONUSERBASE=site.getuserbase()):
            ray.init("local", num_cpus=1, include_dashboard=False, _node_ip_address="127.0.0.1")
            try:
                yield
            finally:
                ray.shutdown()
