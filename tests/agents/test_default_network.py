"""Which network a run gets when it names none."""

import dataclasses

import pytest

import ptmc_agents
from ptmc_agents.algorithms.mappo import Mappo
from ptmc_agents.cli.main import main
from ptmc_agents.runs import resolving
from ptmc_agents.runs.config import RunConfig, task_of
from ptmc_agents.runs.folder import RunFolder
from tests.agents.helpers import ENV, quick

MARINES = "ptmc/SMACSim-3m-v1"


class Mine(Mappo):
    pass


def settings(algo="mappo", env=ENV, env_args=None, preset=None, edition=2, **given):
    return RunConfig.create(algo, env, 1000, 0, env_args or {}, given, preset, edition).settings


@pytest.mark.parametrize("env", [ENV, MARINES, "ptmc/SMACv2Sim-zerg_5_vs_5-v1"])
@pytest.mark.parametrize("algo", ["mappo", "qmix", "ptmc-qmix"])
def test_it_is_units_with_its_recipe(algo, env):
    assert settings(algo, env) == settings(algo, env, network="units")


@pytest.mark.parametrize(
    "asked",
    [
        {"algo": Mine},
        {"algo": "mat"},
        {"algo": "happo"},
        {"algo": "cds"},
        {"env": "ptmc/PacMen-v0"},
        {"edition": 1},
        {"encoder": "torch.nn:Linear"},
        {"input_scale": "running"},
        {"convolve": True},
        {"sharing": False},
        {"algo": "ptmc-mappo", "env_args": {"prior": "tests.envs.test_input:Eastward"}},
    ],
)
def test_what_was_written_for_the_flat_network_keeps_it_and_its_recipe(asked):
    assert settings(**asked) == settings(**asked, network="mlp")


def test_a_preset_keeps_its_network():
    assert settings(preset="mappo-paper")["network"] == "gru"


def test_a_flat_actor_passes_its_network_on(tmp_path):
    first = quick("mappo", tmp_path / "first", steps=100, network="mlp")
    second = quick("mappo", tmp_path / "second", steps=100, init=first)
    assert RunFolder(second).read_config().settings == RunFolder(first).read_config().settings


@pytest.mark.parametrize("network", ["units", "units-gru"])
def test_a_width_that_the_eight_views_do_not_divide_works(network, tmp_path):
    run = quick("qplex", tmp_path / "run", steps=700, width=50, network=network)
    assert ptmc_agents.load(run)._net.head.in_features == 7


@pytest.mark.parametrize(("flags", "width"), [([], 192), (["--network", "mlp"], 64)])
def test_the_help_shows_the_defaults_of_that_network(flags, width, capsys):
    with pytest.raises(SystemExit):
        main(["train", "--algo", "mappo", *flags, "--help"])
    assert f"each hidden layer (default: {width})" in " ".join(capsys.readouterr().out.split())


def test_a_battle_that_declares_no_units_keeps_the_flat_network():
    task = dataclasses.replace(task_of(MARINES, {}), structure=None)
    assert resolving.default_network("mappo", {}, resolving.families_of(task), [], {}) == {}
