"""Mixtures of battles in a study file."""

import shutil

from ptmc_agents.studies.plan import plan
from ptmc_envs.task.scenario import MAPS

STUDY = """
envs = ["3m+mine.toml", "ptmc/SMACSim-3m-v1+ptmc/SMACSim-8m-v1"]
seeds = [0]
steps = 1000

[[arms]]
algo = "mappo"
"""


def test_a_member_is_found_beside_the_study_and_a_folder_names_every_member(tmp_path):
    shutil.copy(MAPS / "combat" / "v1" / "2s3z.toml", tmp_path / "mine.toml")
    (tmp_path / "study.toml").write_text(STUDY)
    jobs = [element.job for element in plan(tmp_path / "study.toml", tmp_path / "out")]
    teams = [[member["allies"] for member in job.config.env_args["scenario"]["mixture"]] for job in jobs]
    assert teams == [[{"marine": 3}, {"stalker": 2, "zealot": 3}], [{"marine": 3}, {"marine": 8}]]
    assert [job.path.name.split("_")[1] for job in jobs] == ["3m-mine-toml", "SMACSim-3m-v1-SMACSim-8m-v1"]
