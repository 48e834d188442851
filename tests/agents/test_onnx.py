"""`ptmc export --out FILE.onnx`."""

import numpy as np
import pytest
import torch

import ptmc_agents
import ptmc_envs
from ptmc_agents.cli.main import main
from ptmc_agents.runs.folder import RunFolder
from tests.agents.helpers import ENV, quick

onnxruntime = pytest.importorskip("onnxruntime")
SMALL = {"steps": 20, "evals": 1, "width": 16, "num_envs": 2, "rollout_steps": 8}
MARINES = "ptmc/SMACSim-2s3z-v1"
ROLES = {"agent_id": True, "last_action": True}


def scrambled(run):
    """Give the last actor large random weights, so that every input has a say in its actions."""
    policy = ptmc_agents.load(run)
    generator = torch.Generator().manual_seed(0)
    for weights in policy._net.parameters():
        torch.nn.init.normal_(weights, std=0.3 if weights.ndim > 1 else 0.01, generator=generator)
    RunFolder(run).save_actor(policy.steps, policy)
    return policy


@pytest.mark.full
@pytest.mark.parametrize(
    ("algo", "env", "settings"),
    [
        ("mappo", ENV, {"network": "gru", "input_scale": "running", **ROLES}),
        ("cds", MARINES, {"network": "units-gru"}),
        ("coma", "ptmc/PacMen-v0", {"network": "mlp", "convolve": True}),
        ("mappo", ENV, {"network": "units-gru", "width": 64}),
        ("mappo", "ptmc/SMACSim-MMM2-v1", {"network": "units", "layer_norm": True}),
        ("ippo", "ptmc/PacMen-v0", {"network": "gru", "sharing": False}),
    ],
)
def test_onnxruntime_plays_the_policys_actions(algo, env, settings, tmp_path):
    run = quick(algo, tmp_path / "run", env, **SMALL | settings)
    policy = scrambled(run)
    assert main(["export", str(run), "--out", str(tmp_path / "team.onnx")]) == 0
    assert str(ptmc_agents.__path__[0]).encode() not in (tmp_path / "team.onnx").read_bytes()
    session = onnxruntime.InferenceSession(tmp_path / "team.onnx")
    shapes = {port.name: port.shape for port in session.get_inputs()}

    for teams in (1, 4):
        envs = ptmc_envs.make_vec(env, teams, episode_limit=12)
        obs, info = envs.reset(seed=1)
        policy.reset(seed=2)
        rng = np.random.default_rng(2)
        given = {"previous": np.zeros(obs.shape[:2], np.int64), "first": np.ones(teams, bool)}
        if "memory" in shapes:
            given["memory"] = np.zeros((teams, *shapes["memory"][1:]), np.float32)
        ended = np.zeros(teams, bool)
        taken = set()
        for _ in range(30):
            mask = info["action_mask"].astype(bool)
            if "noise" in shapes:
                given["noise"] = -np.log(rng.standard_exponential(mask.shape, np.float32))
            actions, _, *memory = session.run(None, given | {"obs": obs, "action_mask": mask})
            assert (actions == policy.act(obs, mask)).all()
            taken |= set(actions.ravel())
            given |= {"previous": actions, "first": ended} | dict(zip(["memory"], memory, strict=False))
            policy.reset(where=ended)
            obs, _, terminated, truncated, info = envs.step(actions)
            ended = terminated | truncated
    assert len(taken) > 1

    obs = np.zeros_like(obs)  # as when the whole team is dead
    if "noise" in shapes:
        given["noise"] = -np.log(rng.standard_exponential(mask.shape, np.float32))
    actions, *_ = session.run(None, given | {"obs": obs, "action_mask": mask})
    assert (actions == policy.act(obs, mask)).all()


@pytest.mark.full
def test_continuous_actions_are_exported_and_recorded(in_tmp):
    h5py = pytest.importorskip("h5py")
    task = "mpe2.simple_speaker_listener_v4:parallel_env"
    run = quick("mappo", in_tmp / "run", task, env_args={"continuous_actions": True}, **SMALL)
    scrambled(run)
    assert main(["export", "run", "--out", "team.onnx"]) == 0
    assert main(["record", "run", "--episodes", "1", "--out", "team.h5"]) == 0
    with h5py.File("team.h5") as file:
        obs, mask, recorded = (file[name][0] for name in ("obs", "avail_actions", "actions"))
    blank = {"previous": np.zeros(obs.shape[:2], np.int64), "first": np.ones(len(obs), bool)}
    session = onnxruntime.InferenceSession("team.onnx")
    actions, _ = session.run(None, blank | {"obs": obs, "action_mask": mask > 0})
    assert actions == pytest.approx(recorded, abs=1e-5)
    assert recorded.shape == (26, 2, 5) and recorded.min() == 0 and 0 < recorded.max() <= 1


def test_a_policy_that_chooses_agent_by_agent_is_refused(tmp_path, capsys):
    run = quick("mat", tmp_path / "run", **SMALL)
    assert main(["export", str(run), "--out", str(tmp_path / "team.onnx")]) == 2
    assert "mat chooses its actions with code of its own" in capsys.readouterr().err
