import sys
import tomllib

import pytest

import ptmc_envs
from ptmc_envs.views.libraries import EXTRAS
from tests.ecosystem.helpers import PREY, ROOT, python


@pytest.mark.parametrize(
    ("view", "extra"),
    [
        (ptmc_envs.sb3_vec_env, "sb3"),
        (ptmc_envs.torchrl_env, "torchrl"),
        (ptmc_envs.benchmarl_task, "benchmarl"),
        (ptmc_envs.rllib_env, "rllib"),
    ],
)
def test_a_missing_library_names_its_extra(view, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, EXTRAS[extra][0], None)
    with pytest.raises(ImportError, match=rf"pip install '\.\[{extra}\]'"):
        view(PREY)


def test_the_extras_exist():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(EXTRAS) <= set(project["optional-dependencies"])


def test_no_library_loads_before_its_view_is_asked_for(tmp_path):
    code = f"import sys, ptmc_envs; ptmc_envs.smac_env({PREY!r}).reset(); print(*sys.modules)"
    loaded = set(python("-c", code, cwd=tmp_path).stdout.split())
    assert "ptmc_envs.views.smac" in loaded
    assert not loaded & {module for modules in EXTRAS.values() for module in modules} - {"yaml"}  # Numba's
