"""Score a finished run's last actor, or a tacit model, on fresh episodes, and ship it as zoo:NAME.

    python benchmarks/add_to_zoo.py corridor runs/corridor
    python benchmarks/add_to_zoo.py corridor runs/corridor --tacit
    python benchmarks/add_to_zoo.py corridor tacit.safetensors --command "ptmc pretrain ..."
    python benchmarks/add_to_zoo.py generalist runs/pupil --command "sh ..." --steps 22400000

A name may have both an actor and a tacit model. Nothing is written unless the zoo stays under its limit.
"""

import argparse
import dataclasses
import json
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import ptmc_agents
import ptmc_envs
from ptmc_agents.algorithms.ptmc.model import TacitModel
from ptmc_agents.cli.parser import flag_of
from ptmc_agents.policy import settings_of
from ptmc_agents.runs import zoo
from ptmc_agents.runs.config import WITHOUT_EFFECT, RunConfig
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.settings import RunSettings
from ptmc_envs import InputError

EPISODES = 500
FIRST_SEED = 10**6  # far from the episodes of `ptmc eval`, by which the run may have been chosen
# Of the settings of evaluation and hardware, only this one changes the weights.
LEFT_OUT = {*WITHOUT_EFFECT, *(field.name for field in dataclasses.fields(RunSettings))} - {"fast_matmul"}


def command_of(config: RunConfig) -> str:
    """Return the command that repeats a run, with a flag for each setting that is not today's default.

    Args:
        config: The run's config.
    """
    if config.init and not zoo.is_name(config.init):
        raise InputError(f"the run began from {config.init}; say with --command how both are made")
    first_budget, *extensions = [*config.earlier_budgets, config.steps]
    words = ["ptmc", "train", "--algo", config.algo, "--env", config.env]
    for name, value in config.env_args.items():
        words += ["--env-arg", f"{name}={json.dumps(value)}"]
    words += ["--steps", str(first_budget), "--seed", str(config.seed)]
    if config.init:
        words += ["--init", config.init]
    for name, value in changed_settings(config).items():
        if isinstance(value, bool):
            words.append(flag_of(name if value else f"no_{name}"))
        else:
            words += [flag_of(name), str(value)]
    commands = [shlex.join([*words, "--out", "run"])]
    commands += [f"ptmc train --resume run --steps {steps}" for steps in extensions]
    return " && ".join(commands)


def changed_settings(config: RunConfig) -> dict:
    """Return the settings that must be given to get a run's. One that is given may change others' defaults.

    Args:
        config: The run's config.
    """
    wanted = {name: value for name, value in config.settings.items() if name not in LEFT_OUT}
    given = {"network": wanted["network"]}  # even where it is the default, since a reader wants to know
    while True:
        found = RunConfig.create(config.algo, config.env, config.steps, 0, config.env_args, given).settings
        differing = {name: value for name, value in wanted.items() if found.get(name, value) != value}
        if not differing:
            return given
        given |= differing


def stage_actor(
    name: str, source: RunFolder, command: str | None, steps: int | None, staged: Path
) -> zoo.Card:
    """Score a run's last actor, and write it with its config.

    Args:
        name: The entry's name.
        source: The run.
        command: What made it, or None to work that out.
        steps: How many it took, or None to work that out.
        staged: An empty folder to write into.
    """
    config = source.read_config()
    require_builtin(config.env, config.env_args)
    if not source.actor(config.steps).is_file():
        raise InputError(f"{source.path} is not a finished run")
    if config.imported and not (command and steps):
        raise InputError(f"{source.path} holds no training; say with --command and --steps how it was made")
    policy = source.load_actor(config.steps)
    require_builtin_code(policy)
    if config.tacit and command is None:
        model = TacitModel.load(source.tacit_model)
        if (model.env, model.seed) != (config.env, config.seed):
            raise InputError(
                "the run borrowed another run's tacit model; say with --command how both are made"
            )
    command = command or command_of(config)
    scores = ptmc_agents.evaluate(policy, episodes=EPISODES, seed=FIRST_SEED)
    steps = steps or steps_behind(config)
    folder = RunFolder(staged)
    folder.save_actor(config.steps, policy)
    defaults = {key: value for key, value in vars(RunSettings()).items() if key in LEFT_OUT - {"evals"}}
    init = config.init if zoo.is_name(config.init) else ""
    dataclasses.replace(config, tacit="", init=init, settings=config.settings | defaults).save(folder.config)
    return zoo.Card(name, "actor", config.algo, config.env, steps, config.seed, command, scores)


def steps_behind(config: RunConfig) -> int:
    """Return a run's steps, with those of every run whose actor led to it.

    Args:
        config: The run's config.
    """
    if zoo.is_name(config.init):
        return config.steps + zoo.card(config.init, "actor").steps
    return config.steps + (steps_behind(RunFolder(config.init).read_config()) if config.init else 0)


def stage_tacit(name: str, source: Path, command: str | None, staged: Path) -> zoo.Card:
    """Score a tacit model on the real task, which is where a run starts from, and write it.

    Args:
        name: The entry's name.
        source: The model's file, or a run that has one.
        command: What made it. For a run's it may be None.
        staged: An empty folder to write into.
    """
    env_args = {}
    if source.is_dir():
        config = RunFolder(source).read_config()
        env_args = config.env_args
        command = command or f"{command_of(config)}  # writes run/{zoo.TACIT_FILE}"
        source = RunFolder(source).tacit_model
    if command is None:
        raise InputError(f"{source} does not hold its settings; say with --command how it is made")
    model = TacitModel.load(source)
    require_builtin(model.env, env_args)
    require_builtin_code(model.policy)
    scores = ptmc_agents.evaluate(
        model.policy, env=model.env, env_args=env_args, episodes=EPISODES, seed=FIRST_SEED
    )
    model.save(staged / zoo.TACIT_FILE)
    return zoo.Card(name, "tacit", model.policy.algo, model.env, model.steps, model.seed, command, scores)


def require_builtin(env: str, env_args: dict) -> None:
    """Refuse a task that a user would not have.

    Args:
        env: What the run calls its task.
        env_args: Its keywords.
    """
    if env not in ptmc_envs.env_ids() or "prior" in env_args:
        raise InputError(f"only a policy for a built-in task and prior can be shipped, not one for {env}")


def require_builtin_code(policy: ptmc_agents.Policy) -> None:
    """Refuse a policy that cannot be loaded without a plug-in.

    Args:
        policy: The policy.
    """
    settings = settings_of(policy)
    for name in (policy.algo, settings["network"], settings["encoder"]):
        if ":" in name:
            raise InputError(f"a shipped policy cannot need the plug-in {name}")


def add(
    name: str, source: Path, tacit: bool = False, command: str | None = None, steps: int | None = None
) -> zoo.Card:
    """Add an entry, in place of any of that name and kind.

    Args:
        name: What follows `zoo:`.
        source: A run folder, or a tacit model's file.
        tacit: Whether to take a run's tacit model, and not its actor.
        command: What made it, or None to work that out from the run's config.
        steps: How many an actor took, or None to work that out too.
    """
    if not re.fullmatch(r"[A-Za-z0-9][\w-]*", name, re.ASCII):
        raise InputError(f"a name is made of letters, digits, _ and -, not {name!r}")
    entry = zoo.ROOT / name
    with tempfile.TemporaryDirectory() as folder:
        staged = Path(folder)
        if tacit or source.is_file():
            card = stage_tacit(name, source, command, staged)
        else:
            card = stage_actor(name, RunFolder(source), command, steps, staged)
        (staged / f"{card.kind}.json").write_text(json.dumps(dataclasses.asdict(card), indent=2) + "\n")
        replaced = [entry / path.name for path in staged.iterdir()]
        size = size_of(zoo.ROOT) - sum(map(size_of, replaced)) + size_of(staged)
        if size > zoo.MAX_BYTES:
            raise InputError(f"the zoo would take {size:,} bytes, over its limit of {zoo.MAX_BYTES:,}")
        for path in filter(Path.is_dir, replaced):
            shutil.rmtree(path)
        shutil.copytree(staged, entry, dirs_exist_ok=True)
    entry.chmod(0o755)  # a temporary folder is private
    return card


def size_of(path: Path) -> int:
    """Return the bytes in a file or under a folder, or 0 if there is neither.

    Args:
        path: The file or the folder.
    """
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


def main() -> None:
    """Add the entry that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", help="what follows zoo:")
    parser.add_argument("source", type=Path, help="a finished run, or a tacit model's file")
    parser.add_argument("--tacit", action="store_true", help="take the run's tacit model, and not its actor")
    parser.add_argument("--command", help="what made it (default: worked out from the run's config)")
    parser.add_argument("--steps", type=int, help="how many an actor took (default: worked out too)")
    try:
        card = add(**vars(parser.parse_args()))
    except InputError as error:
        sys.exit(f"error: {error}")
    print(*(f"{heading}: {cell}" for heading, cell in card.cells().items()), card.command, sep="\n")
    print(f"The zoo takes {size_of(zoo.ROOT):,} of {zoo.MAX_BYTES:,} bytes.")


if __name__ == "__main__":
    main()
