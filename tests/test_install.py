"""The package as users get it: built, and installed into a clean environment outside the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.full
ROOT = Path(__file__).parents[1]
MAKE_EVERY_ID = """
import importlib.util, gymnasium, ptmc_envs
assert importlib.util.find_spec("torch") is None
assert "site-packages" in ptmc_envs.__file__
for env_id in ptmc_envs.env_ids():
    env = gymnasium.make(env_id)
    if not env.unwrapped.task.engine:
        env.reset(seed=0)
        env.step(env.action_space.sample())
"""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_makes_every_id_and_with_the_extra_trains(source, tmp_path):
    def run(*command, status=0):
        done = subprocess.run(list(map(str, command)), cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", "dist", ROOT)  # through the source archive
        url = next(tmp_path.glob("dist/*.whl")).as_uri()
    else:
        url = "git+" + ROOT.as_uri().replace("file://", "file://localhost")  # older pips need a host
    run(sys.executable, "-m", "venv", "env")
    python, ptmc = tmp_path / "env/bin/python", tmp_path / "env/bin/ptmc"
    install = (python, "-m", "pip", "install", "-c", ROOT / "constraints.txt")
    train = (ptmc, *["train", "--algo", "ptmc-qmix", "--env", "ptmc/PredatorPrey-10v5-v0", "--steps", "3000"])

    run(*install, f"ptmc @ {url}")
    run(python, "-c", MAKE_EVERY_ID)
    assert "ptmc[agents]" in run(*train, status=1)
    run(*install, f"ptmc[agents] @ {url}")
    assert "complete after 3,000 steps" in run(*train)
