"""`winners.toml`: the study that compares each method's best trial on fresh seeds."""

import os
from pathlib import Path
from typing import Any

import tomli_w

from ptmc_agents.studies.file import FORMAT
from ptmc_agents.studies.plan import is_scenario_file, members_of, with_scenario_beside
from ptmc_agents.studies.tuning.search import Search

NAME = "winners.toml"
_LOGGING = ("logger", "logger_group")  # which belong to one sweep
_HEADING = "# Each method's best trial, written by ptmc tune. Run it with ptmc sweep.\n"


def dumps(searches: list[Search], seeds: list[int], edition: int, beside: Path, out: Path) -> str:
    """Return the study's text.

    Args:
        searches: The searches, which have ended.
        seeds: The fresh seeds.
        edition: The edition of the defaults that the trials had.
        beside: The folder of the study that was tuned.
        out: The folder of the new one.
    """
    arms = [_arm(search, beside, out) for search in searches]
    top: dict[str, Any] = {"format": FORMAT, "edition": edition, "seeds": seeds}
    for key in ("envs", "steps"):
        if all(arm[key] == arms[0][key] for arm in arms):
            top[key] = arms[0][key]
            arms = [{name: value for name, value in arm.items() if name != key} for arm in arms]
    return _HEADING + tomli_w.dumps(top | {"arms": arms})


def _arm(search: Search, beside: Path, out: Path) -> dict[str, Any]:
    arm = search.arm_at(search.best().point if search.trials else {})
    envs = [_env_seen_from(out, env, beside) for env in search.envs]
    env_args = dict(arm.env_args)
    scenario = with_scenario_beside(arm.envs[0], env_args, beside).get("scenario", "")
    if "scenario" in env_args and scenario != env_args["scenario"]:
        env_args["scenario"] = _seen_from(out, Path(scenario))
    table = {
        "label": arm.label,
        "algo": arm.algo,
        "envs": envs,
        "steps": arm.steps,
        "preset": arm.presets,
        "settings": {name: value for name, value in arm.settings.items() if name not in _LOGGING},
        "env_args": env_args,
        "tuned": search.trials and {"trials": len(search.trials), "seeds": arm.seeds, "envs": envs},
    }
    return {key: value for key, value in table.items() if value}


def _env_seen_from(out: Path, env: str, beside: Path) -> str:
    return "+".join(
        _seen_from(out, beside / Path(name).expanduser()) if is_scenario_file(name) else name
        for name in members_of(env, beside)
    )


def _seen_from(out: Path, file: Path) -> str:
    try:
        return Path(os.path.relpath(file.resolve(), out.resolve())).as_posix()
    except ValueError:  # it is on another drive
        return file.resolve().as_posix()
