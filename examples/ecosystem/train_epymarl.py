"""EPyMARL: its QMIX, through the launcher. The trained figures are those of EPyMARL's own last test."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from scoring import parser, report

import ptmc_envs

arguments = parser(__doc__)
arguments.add_argument("--checkout", required=True, help="the folder that holds EPyMARL's src")
args = arguments.parse_args()

settings = {
    "seed": args.seed,
    "t_max": args.steps,
    # EPyMARL tests after its first episode and then at this interval, so this puts one test at the end.
    "test_interval": max(1, args.steps - ptmc_envs.smac_env(args.env).episode_limit),
    "test_nepisode": 50,
    "epsilon_anneal_time": args.steps // 2,
    "evaluation_epsilon": 0.05,
    "batch_size": 8,
    "target_update_interval_or_tau": 10,
    "lr": 2e-3,
    "gamma": 0.95,
}
with tempfile.TemporaryDirectory() as folder:
    launcher = [sys.executable, "-m", "ptmc_envs.views.epymarl"]  # the command ptmc-epymarl
    launcher += [args.checkout, f"--env={args.env}", "--config=qmix", f"--file_storage={folder}"]
    subprocess.run([*launcher, "with", *(f"{key}={value}" for key, value in settings.items())], check=True)
    metrics = json.loads(Path(folder, "1", "metrics.json").read_text())

mean, deviation, win_rate = (
    metrics[f"test_{name}"]["values"][-1] for name in ("return_mean", "return_std", "battle_won_mean")
)
report(args.env, (mean, deviation, win_rate))
