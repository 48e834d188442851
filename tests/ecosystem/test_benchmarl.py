import pytest

import ptmc_envs
from tests.ecosystem.helpers import COMBAT, LIMIT, PREY, documented, run_example
from tests.toys import toy

pytest.importorskip("benchmarl", reason="needs the extra ptmc[benchmarl]; see make test-ecosystem")

import torch
from benchmarl.algorithms import IppoConfig, IqlConfig, MappoConfig, QmixConfig, VdnConfig
from benchmarl.experiment import Callback, Experiment, ExperimentConfig
from benchmarl.models import GruConfig, MlpConfig


class Keep(Callback):
    def __init__(self):
        super().__init__()
        self.batches, self.evaluations = [], []

    def on_batch_collected(self, batch):
        self.batches.append(batch.clone())

    def on_evaluation_end(self, rollouts):
        self.evaluations += rollouts


def train(task, algorithm, folder, model=MlpConfig, **settings):
    config = ExperimentConfig.get_from_yaml()
    config.on_policy_collected_frames_per_batch = config.off_policy_collected_frames_per_batch = 300
    config.on_policy_n_minibatch_iters = config.off_policy_n_optimizer_steps = 2
    config.on_policy_minibatch_size = config.evaluation_interval = 300
    config.max_n_frames, config.off_policy_memory_size = 600, 600
    config.loggers, config.save_folder = ["csv"], str(folder)
    vars(config).update(settings)
    keep = Keep()
    experiment = Experiment(task, algorithm.get_from_yaml(), model.get_from_yaml(), 0, config, None, [keep])
    experiment.run()
    return experiment, keep


@pytest.mark.parametrize(
    ("algorithm", "model"),
    [
        *((config, MlpConfig) for config in (MappoConfig, IppoConfig, QmixConfig, VdnConfig, IqlConfig)),
        (MappoConfig, GruConfig),
    ],
)
def test_it_trains_and_evaluates_whole_battles_within_the_masks(algorithm, model, tmp_path):
    task = ptmc_envs.benchmarl_task(COMBAT, strict=True, episode_limit=LIMIT)
    _, keep = train(task, algorithm, tmp_path, model, render=False)
    after = torch.cat(keep.batches, 1)["next"]
    assert after["terminated"].any() and after["truncated"].any()
    assert (~after["agents", "alive"].all(-2) & ~after["done"]).any()
    assert keep.evaluations and all(episode["next", "done"][-1] for episode in keep.evaluations)
    assert list(tmp_path.rglob("*win_rate.csv"))


@pytest.mark.parametrize(("game", "values"), [("constant", {2}), ("hidden", {-1, 1})])
def test_the_critic_looks_past_a_time_limit_and_reads_the_state(game, values, tmp_path):
    task = ptmc_envs.benchmarl_task(PREY, scenario=toy(game), episode_limit=1)
    settings = {"gamma": 0.5, "lr": 1e-3, "on_policy_n_minibatch_iters": 20, "max_n_frames": 3000}
    experiment, keep = train(task, MappoConfig, tmp_path, evaluation=False, **settings)
    learned = experiment.algorithm.process_batch("agents", keep.batches[-1])["agents", "state_value"]
    assert set(learned.round().unique().tolist()) == values


def test_it_records_frames_and_resumes_from_a_checkpoint(tmp_path, monkeypatch):
    videos = []  # encoding them would need torchvision
    monkeypatch.setattr(
        "torchrl.record.loggers.csv.CSVLogger.log_video", lambda _, name, video, **__: videos.append(video)
    )
    task = ptmc_envs.benchmarl_task(PREY, episode_limit=3)
    train(task, MappoConfig, tmp_path, checkpoint_at_end=True)
    frames = videos[0][0]
    assert frames.shape[1] == 3 and not frames[0].equal(frames[-1])
    resumed = Experiment.reload_from_file(str(next(tmp_path.rglob("checkpoint_600.pt"))))
    assert (resumed.total_frames, resumed.max_steps) == (600, 3)


def test_a_bad_keyword_is_refused_at_once():
    with pytest.raises(ptmc_envs.InputError, match="did you mean 'stags'"):
        ptmc_envs.benchmarl_task(PREY, stag=2)


def test_the_manual_runs(in_tmp):
    names = {}
    exec(documented("BenchMARL"), names)
    assert names["experiment"].total_frames == names["config"].max_n_frames


@pytest.mark.parametrize("algorithm", ["mappo", "qmix"])
def test_the_example_runs(algorithm, tmp_path):
    trained, random = run_example("benchmarl", COMBAT, 2048, f"--algo={algorithm}", cwd=tmp_path)
    assert 0 <= trained < 20 and 0 < random < 5
