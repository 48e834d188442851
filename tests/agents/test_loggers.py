"""`--logger`. wandb runs only offline and without its error reports, so that no host is contacted."""

import json
import struct

import pytest

import ptmc_agents
from ptmc_envs import InputError
from tests.agents.helpers import ENV, quick, rows, stopped

SMALL = {"steps": 120, "width": 8, "num_envs": 4, "rollout_steps": 10}


class Notebook:
    opened = []  # noqa: RUF012

    def __init__(self, run):
        self.run = run
        self.rows = []
        self.closed = False
        self.opened.append(self)

    def log(self, row):
        self.rows.append(row)

    def close(self):
        self.closed = True


def test_a_users_logger_gets_the_config_and_every_row_through_a_crash(tmp_path):
    ptmc_agents.resume(stopped("mappo", tmp_path, logger=Notebook, **SMALL))
    first, second = Notebook.opened[-2:]
    assert first.closed and second.closed and first.run.rows == []
    assert (first.run.folder, first.run.group) == (tmp_path, f"mappo on {ENV}")
    assert first.run.config | {"format": 2} == json.loads((tmp_path / "config.json").read_text())
    written = [json.loads(line) for line in (tmp_path / "metrics.jsonl").read_text().splitlines()]
    assert second.run.rows and second.run.rows + second.rows == written


@pytest.mark.parametrize(
    ("name", "message"), [("wnadb", "did you mean 'wandb'"), ("no:such", "cannot import")]
)
def test_a_logger_that_cannot_be_had_is_refused_before_anything_is_written(name, message, tmp_path):
    with pytest.raises(InputError, match=message):
        quick("mappo", tmp_path / "run", logger=name)
    assert not (tmp_path / "run").exists()


@pytest.fixture
def offline_wandb(monkeypatch, tmp_path):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("WANDB_PROJECT", "thesis")
    for kind in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{kind}_DIR", str(tmp_path / "home"))
    wandb = pytest.importorskip("wandb")
    yield wandb
    wandb.teardown()


def records(path):
    """The records in an offline run's file: a LevelDB log, with 7 bytes before it and before each piece."""
    from wandb.proto.wandb_internal_pb2 import Record

    content = path.read_bytes()
    found = []
    pieces = b""
    at = 7
    while at < len(content):
        left_in_block = -at % 32768
        at += left_in_block if left_in_block < 7 else 0
        size, kind = struct.unpack_from("<4xHB", content, at)
        pieces += content[at + 7 : at + 7 + size]
        at += 7 + size
        if kind in (1, 4):  # a whole record, or the last piece of one
            found.append(Record.FromString(pieces))
            pieces = b""
    return found


def as_dict(items):
    return {item.key or item.nested_key[0]: json.loads(item.value_json) for item in items}


def test_wandb_gets_one_run_with_its_config_and_group_through_an_extension(offline_wandb, tmp_path):
    run = quick("mappo", tmp_path / "run", logger="wandb", logger_group="ours", **SMALL)
    ptmc_agents.resume(run, steps=200)
    offline_wandb.teardown()
    stretches = [records(path) for path in run.glob("wandb/offline-run-*/*.wandb")]
    headers = {
        (record.run.run_id, record.run.project, record.run.run_group, record.run.display_name)
        for stretch in stretches
        for record in stretch
        if record.HasField("run")
    }
    assert headers == {((run / "wandb-id.txt").read_text().strip(), "thesis", "ours", "run")}
    last = max(stretches, key=len)
    config = as_dict(item for record in last for item in record.config.update)
    assert (config["steps"], config["settings"]["width"]) == (200, 8)
    history = [as_dict(record.history.item) for record in last if record.HasField("history")]
    assert [entry["_step"] for entry in history] == [row["steps"] for row in rows(run)]
    assert rows(run)[-1].items() <= history[-1].items()
