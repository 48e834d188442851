"""`ptmc record`."""

import numpy as np
import pytest

import ptmc_agents
import ptmc_envs
from ptmc_agents import datasets
from ptmc_agents.cli.main import main
from tests.agents.helpers import quick
from tests.outside.corridor import Corridor

h5py = pytest.importorskip("h5py")
SMALL = {"steps": 20, "evals": 1, "width": 8, "num_envs": 2, "rollout_steps": 8}
HUNT = "ptmc/PredatorPrey-5v4s3h-6x6-v0"
EASY = {"stags": 0, "hares": 1, "episode_limit": 6}  # so that some episodes are won and some time out


def read(path):
    with h5py.File(path) as file:
        return {name: file[name][:] for name in file}


@pytest.mark.parametrize(("env", "env_args"), [(HUNT, EASY), (Corridor, {})])
def test_the_recorded_actions_replay_the_recorded_episodes(env, env_args, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "MAX_PARALLEL_EPISODES", 5)
    run = quick("mappo", tmp_path / "run", env, env_args=env_args, **SMALL)
    assert main(["record", str(run), "--episodes", "12", "--seed", "3", "--out", str(tmp_path / "a.h5")]) == 0
    data = read(tmp_path / "a.h5")
    assert len({array.shape[:2] for array in data.values()}) == 1 and len(data["obs"]) == 12
    game = ptmc_envs.make(env, **env_args)
    endings = set()
    for index in range(12):
        episode = {name: array[index] for name, array in data.items()}
        obs, info = game.reset(seed=3 + index)
        terminated = truncated = False
        for t in range(episode["filled"].sum()):
            assert (episode["obs"][t] == obs).all() and (episode["state"][t] == info["state"]).all()
            assert (episode["avail_actions"][t] == info["action_mask"]).all()
            assert (episode["actions_onehot"][t].argmax(-1) == episode["actions"][t, :, 0]).all()
            assert (episode["actions_onehot"][t] * info["action_mask"]).sum() == len(obs)
            if terminated or truncated:
                break
            obs, reward, terminated, truncated, info = game.step(episode["actions"][t, :, 0])
            assert (episode["reward"][t, 0], episode["terminated"][t, 0]) == (np.float32(reward), terminated)
        assert episode["filled"].sum() == t + 1 and (terminated or truncated)
        assert not any(array[t + 1 :].any() for array in episode.values())
        assert not episode["reward"][t] and not episode["terminated"][t]
        endings.add(terminated)
    assert env != HUNT or endings == {False, True}


def test_a_refused_or_failed_recording_leaves_no_file(tmp_path, monkeypatch, capsys):
    run = quick("mappo", tmp_path / "run", **SMALL)
    out = tmp_path / "out"
    out.mkdir()
    record = ["record", str(run), "--out", str(out / "a.h5"), "--episodes"]
    assert main([*record, "1e6"]) == 2
    assert "over the limit of 64" in capsys.readouterr().err

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(ptmc_agents.Policy, "act", interrupt)
    assert main([*record, "2"]) == 130
    assert list(out.iterdir()) == []
