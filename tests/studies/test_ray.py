"""Studies on a real Ray, on loopback. `make test-ecosystem` runs these."""

import contextlib
import importlib.util
import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ptmc_agents import store
from ptmc_agents.studies import cluster
from tests.agents.helpers import rows
from tests.studies.helpers import HERE, finished, sweep, write
from tests.studies.test_sweep import SEARCH_PATH, start

HAS_RAY = importlib.util.find_spec("ray") is not None
needs_ray = pytest.mark.skipif(not HAS_RAY, reason="needs the extra ptmc[ray]")
pytestmark = pytest.mark.usefixtures("in_tmp")


def pauses_once(row, policy):
    """Lets the test see where the run is, and holds it there the first time."""
    signs = os.environ.get("PTMC_TEST_SIGNS")
    if signs:
        import ray

        with Path(signs, "evaluations").open("a") as file:
            print(json.dumps([row["steps"], ray.get_runtime_context().get_node_id()]), file=file)
        if row["steps"] == 1500 and not Path(signs, "paused").exists():
            Path(signs, "paused").touch()
            time.sleep(600)


def surroundings(row, policy):
    import ray
    from ray._common.usage import usage_lib

    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    assert ray.get_runtime_context().gcs_address.startswith("127.0.0.1:")
    assert not usage_lib.usage_stats_enabled()
    assert str(Path.home()) == os.environ["PTMC_TEST_HOME"]

    import psutil  # which Ray carries

    driver = next(parent for parent in psutil.Process().parents() if "sweep" in parent.cmdline())
    services, listening = [driver, *driver.children(recursive=True)], []
    for service in services:
        with contextlib.suppress(psutil.NoSuchProcess):
            listening += [c.laddr for c in service.net_connections() if c.status == "LISTEN"]
            if any(word.endswith("dashboard.py") for word in service.cmdline()):
                dashboard = service
    assert listening and all(address.ip.endswith("127.0.0.1") for address in listening), listening
    assert "--disable-frontend" in dashboard.cmdline()
    assert Path(dashboard.environ()["HOME"], "ray_bootstrap_config.yaml").exists()


def results(out):
    """Every run's metrics and its last weights."""
    found = {}
    for name, run in finished(out).items():
        weights = store.load(max((run / "actors").iterdir()), "actor")["weights"]
        found[name] = rows(run), {key: value.tolist() for key, value in weights.items()}
    return found


@pytest.mark.skipif(HAS_RAY, reason="Ray is installed")
def test_without_ray_the_extra_is_named(capsys):
    write()
    assert sweep("--ray", "local") == 1 and "ptmc[ray]" in capsys.readouterr().err


@needs_ray
def test_the_temporary_home_keeps_ray_from_asking_for_metadata(monkeypatch):
    with cluster.before_import("local"):
        from ray._common.usage import usage_lib
    asked = []
    monkeypatch.setattr(usage_lib, "get_cloud_from_metadata_requests", lambda: asked.append(True))
    usage_lib.get_cluster_config_to_report("absent.yaml")
    with cluster.without_metadata_requests():
        usage_lib.get_cluster_config_to_report(str(Path("~/ray_bootstrap_config.yaml").expanduser()))
    assert len(asked) == 1


@needs_ray
def test_a_local_ray_stays_on_this_computer_and_reports_a_failure(monkeypatch):
    monkeypatch.setenv("PTMC_TEST_HOME", str(Path.home()))
    arms = [{"algo": "ippo", "settings": {"callback": "tests.agents.test_plugins:words"}}]
    write({"callback": f"{__name__}:surroundings"}, arms=arms)
    process = start("--ray", "local")
    printed = process.communicate()[1]
    assert (process.returncode, list(finished())) == (1, [("mappo", 0)]), printed
    assert "FAILED: callback" in printed


@pytest.fixture
def nodes(monkeypatch, in_tmp):
    """A head that runs no job, to which the test adds nodes."""
    monkeypatch.setenv("PYTHONPATH", SEARCH_PATH)
    monkeypatch.setenv("PTMC_TEST_SIGNS", str(in_tmp))
    with cluster.before_import("local"), cluster.without_metadata_requests():
        from ray._private import ray_constants
        from ray.cluster_utils import Cluster

        monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", False)  # if another test imported Ray first
        private = {"node_ip_address": "127.0.0.1", "include_dashboard": False, "resources": {"TPU": 0}}
        made = Cluster(initialize_head=True, head_node_args=private | {"num_cpus": 0})
        try:
            yield made, lambda: made.add_node(num_cpus=1, **private)
        finally:
            made.shutdown()


@needs_ray
def test_a_run_whose_node_is_killed_goes_on_elsewhere_with_the_same_result(nodes, monkeypatch):
    ray_cluster, add_node = nodes
    settings = {"callback": f"{__name__}:pauses_once", "checkpoint_seconds": 0, "evals": 4}
    write(settings, algos=["ptmc-qmix"], steps=2000)
    first = add_node()
    process = start("--ray", ray_cluster.address)
    with ThreadPoolExecutor() as threads:
        output = threads.submit(process.communicate, timeout=400)
        try:
            while not Path("paused").exists():
                assert not output.done(), output.result()
                time.sleep(0.1)
            second = add_node()
            ray_cluster.remove_node(first, allow_graceful=False)
            printed = output.result()[1]
        finally:
            process.send_signal(signal.SIGKILL)
    assert process.returncode == 0 and "goes on from its last checkpoint" in printed, printed
    evaluations = [json.loads(line) for line in Path("evaluations").read_text().splitlines()]
    before, after = first.node_id, second.node_id
    assert evaluations == [[0, before], [1000, before], [1500, before], [1500, after], [2000, after]]

    monkeypatch.delenv("PTMC_TEST_SIGNS")
    assert sweep("--index", "0", out="here") == 0
    assert results("out") == results("here") != {}
    (run,) = finished().values()
    assert Path(json.loads((run / "config.json").read_text())["tacit"]).is_file()
    assert not (run / "replay").exists()


@needs_ray
def test_a_run_that_kills_its_worker_every_time_fails(nodes):
    ray_cluster, add_node = nodes
    add_node()
    write({"callback": f"{HERE}:dies"})
    process = start("--ray", ray_cluster.address)
    assert "FAILED: its worker died 3 times" in process.communicate(timeout=400)[1]
    assert process.returncode == 1
