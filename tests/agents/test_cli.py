import json
import re
import subprocess
import sys

import pytest
from PIL import Image

from ptmc_agents.cli.main import COMMANDS, main, parsers
from ptmc_agents.cli.values import keyword_value
from ptmc_agents.registry import ALGORITHMS
from ptmc_agents.runs.resolving import names_in, setting_groups
from tests.agents.helpers import ENV, rows
from tests.envs.test_input import SCENARIO

TRAIN = f"train --algo mappo --env {ENV}"


@pytest.fixture
def ptmc(capsys, in_tmp):
    def run(line, status=0):
        assert main(line.split()) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def test_list(ptmc):
    names = json.loads(ptmc("list --json"))
    assert ENV in names["envs"] and "ptmc-qmix-plus" in names["algorithms"]
    assert json.loads(ptmc("list QMIX --json")) == {
        "envs": [],
        "algorithms": ["qmix", "ptmc-qmix", "ptmc-qmix-plus"],
    }


def test_list_shows_the_matching_base_tasks_with_their_sizes(ptmc):
    def listed(line):
        return {row.split()[0]: row.split()[1:] for row in ptmc(line).splitlines() if row.startswith("ptmc/")}

    tasks = {name: row for name, row in listed("list 3s5z-v").items() if "1c" not in name}
    assert tasks == {  # SMAC's own sizes
        "ptmc/SMACSim-3s5z-v1": ["8", "14", "128", "216", "150", "-"],
        "ptmc/SMAC-3s5z-v1": ["8", "14", "128", "216", "150", "StarCraft", "II"],
    }
    assert list(listed("list pac MEN")) == ["ptmc/PacMen-v0"]
    assert len(listed("list pacmen --all")) == 3
    assert list(listed("list pacmen masked")) == ["ptmc/PacMen-Masked-v0"]
    assert "'ptmc/PacMen-v0'" in ptmc("list pacman-v0", 2)


def test_help_is_grouped_and_shows_the_defaults_of_the_given_task(capsys):
    def help_of(line):
        with pytest.raises(SystemExit):
            main(f"train {line} --help".split())
        return " ".join(capsys.readouterr().out.split())

    assert "hidden layer (default: 192)" in help_of("--algo mappo")
    text = help_of("--algo mappo --env ptmc/SMACSim-3m")
    assert "hidden layer (default: 48)" in text and "those for ptmc/SMACSim-3m" in text
    assert re.search("the run: .* network: --network .* learning: --num-envs .* settings of mappo: ", text)
    assert re.search(r"--batch-chunks N [^(]*\(default: 128\)", help_of("--algo qmix --preset pymarl2"))
    assert re.search(r"--rollout-steps N [^(]*\(default: \d+; \d+ for \w+", help_of(""))


def test_a_users_scenario_from_training_to_a_gif(ptmc, in_tmp):
    (in_tmp / "my.toml").write_text(SCENARIO + "episode_limit = 12")
    assert "after 640 steps" in ptmc("pretrain --algo ptmc-qmix --env my.toml --out model --steps 640")
    assert "runs/ptmc-qmix: complete" in ptmc(
        "train --algo ptmc-qmix --env my.toml --tacit model --steps 2e3 --evals 2 --no-mirror --gate always"
    )
    for used in ("my.toml", "model"):
        (in_tmp / used).unlink()
    assert rows(in_tmp / "runs/ptmc-qmix")[-1]["tacit/gate_rate"] == 1
    assert "complete" in ptmc("train --resume runs/ptmc-qmix")
    result = json.loads(ptmc(f"eval runs/ptmc-qmix --env {ENV} --episodes 300 --json"))
    assert result.keys() > {"return", "win_rate", "length_se"} and result["episodes"] == 300
    assert 0 < result["return"] <= 46
    assert "does not fit" in ptmc("eval runs/ptmc-qmix --env-arg sight=1", 2)
    ptmc("watch runs/ptmc-qmix --out pictures/team.gif")
    with Image.open(in_tmp / "pictures/team.gif") as gif:
        assert 2 <= gif.n_frames <= 13


def test_presets_compose_and_a_run_resumes_with_other_hardware(ptmc, in_tmp):
    tiny = f"train --algo qmix --env {ENV} --env-arg episode_limit=5 --steps 10 --evals 1 --eval-episodes 1"
    ptmc(f"{tiny} --preset pymarl --preset pymarl2 --out a")
    ptmc(f"{tiny} --preset pymarl2,pymarl --out b")
    configs = [json.loads((in_tmp / run / "config.json").read_text()) for run in "ab"]
    assert [config["settings"]["batch_chunks"] for config in configs] == [128, 32]
    assert "complete" in ptmc("train --resume a --device cpu --threads 2 --checkpoint-seconds 5")
    assert "'threads' must be at least 1" in ptmc("train --resume a --threads 0", 2)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(word, True) for word in ("True", "true", "TRUE")],
        ("False", False),
        ("None", None),
        ("none", "none"),
        ("1_000", 1000),
        (" -3 ", -3),
        (".5", 0.5),
        ("1e3", 1000.0),
        ("0.10", 0.1),
        *[(text, text) for text in ("007", "1,000", "4.10.0", "2024-01-01", "1#2", "3m", "", "a b")],
        *[(text, "4.10") for text in ("'4.10'", '"4.10"', "\u201c4.10\u201d")],
        ('"C:\\new"', "C:\\new"),
        *[(text, [1, 2]) for text in ("[1,2]", "(1, 2)", "[1, 2,]")],
        ("[True, None, marine, 'a b']", [True, None, "marine", "a b"]),
        *[(text, {"a": True}) for text in ("{a = true}", '{"a": true}', "{'a': True}", "{a: True}")],
    ],
)
def test_a_keywords_value_is_read_as_people_type_it(text, value):
    assert repr(keyword_value("name", text)) == repr(value)


def test_a_version_keeps_its_last_zero():
    assert keyword_value("game_version", "4.10") == "4.10"


def test_every_commands_parser_is_there_without_running_it():
    found = parsers()
    assert list(found) == list(COMMANDS)
    assert "--gae-lambda" in found["train"].format_help() and "--dry-run" in found["sweep"].format_help()


def test_demo(ptmc, in_tmp):
    (in_tmp / "runs/demo").mkdir(parents=True)
    printed = ptmc("demo --steps 2000")
    for algo in ("mappo", "ptmc-mappo", "ptmc-mappo-plus"):
        final = rows(in_tmp / "runs/demo-2" / algo)[-1]["eval/return"]
        assert re.search(rf" {algo} +\S +{final:.1f} ", printed)
    for name in ("curves.png", "team.gif"):
        with Image.open(in_tmp / "runs/demo-2" / name) as picture:
            assert picture.width >= 400


@pytest.mark.parametrize("algo", [None, *ALGORITHMS])
def test_every_setting_is_a_flag_with_help(algo, capsys):
    with pytest.raises(SystemExit):
        main(["train", "--help", *(["--algo", algo] if algo else [])])
    text = capsys.readouterr().out.split("options:")[1]
    for name in {name for a in ([algo] if algo else ALGORITHMS) for name in names_in(setting_groups(a))}:
        described = re.search(rf"^  --{name.replace('_', '-')}\b.*?\s\s(.*?)\(default:", text, re.M | re.S)
        assert len(described[1].split()) >= 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trian", "did you mean 'train'"),
        (f"train --algo mapo --env {ENV}", "unknown algorithm 'mapo'; did you mean 'mappo'"),
        ("train --algo mappo --env PredatorPrey-10v5", "did you mean 'ptmc/PredatorPrey-10v5-v0'"),
        ("train --algo mappo --env missing.toml", "missing.toml: cannot read"),
        ("train --algo mappo", "missing --env"),
        (f"{TRAIN} --gama 0.9", "did you mean '--gamma'"),
        (f"{TRAIN} --td-lambda 0.5", "'td_lambda' does not apply to mappo; it belongs to coma, iql"),
        (f"{TRAIN} --gamma 2", "'gamma' must be at most 1"),
        (f"{TRAIN} --lr nan", "'lr' must be a finite number"),
        (f"{TRAIN} --steps many", "--steps"),
        (f"{TRAIN} --steps 0", "'steps' must be at least 10"),
        (f"{TRAIN} --seed -1", "'seed' must be at least 0"),
        (f"{TRAIN} --epochs 1.5", "'epochs' must be a whole number"),
        (f"{TRAIN} --network lstm", "'gru'"),
        (f"{TRAIN} --network gru --chunk-steps 5", "must divide"),
        (f"{TRAIN} --num-envs 4096 --rollout-steps 10000", "over the limit"),
        (f"{TRAIN} --preset pymarl", "'mappo-paper'"),
        (f"{TRAIN} --device tpu", "device 'tpu' cannot be used"),
        (f"{TRAIN} --env-arg stags", "NAME=VALUE"),
        (f"{TRAIN} --env-arg stags=[1,", "as a list or a table"),
        (f"{TRAIN} --env-arg stag=3", "did you mean 'stags'"),
        (f"{TRAIN} --tacit model", "mappo does not use a tacit model"),
        (f"train --algo ptmc-mappo --env {ENV} --tacit model", "model: no such tacit model file"),
        (f"train --algo qmix --env {ENV} --replay-steps 1e8", "lower 'replay_steps'"),
        ("train --resume nowhere", "nowhere holds no run"),
        ("train --resume nowhere --seed 500", "takes no other option"),
        ("eval nowhere", "nowhere holds no run"),
        ("watch nowhere --out team.mp4", "must end in .gif"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(ptmc, in_tmp, line, message):
    printed = ptmc(line, 2)
    assert message in printed and printed.count("\n") == 1
    assert not list(in_tmp.iterdir())


def test_without_torch_list_works_and_train_says_what_to_install():
    code = "import sys; sys.modules['torch'] = None; from ptmc_agents.cli.main import main; sys.exit(main())"
    listed, trained = (
        subprocess.run([sys.executable, "-c", code, *line.split()], capture_output=True, text=True)
        for line in ("list 6x6", TRAIN)
    )
    assert ENV in listed.stdout
    assert trained.returncode == 1 and "ptmc[agents]" in trained.stderr and trained.stderr.count("\n") == 1
