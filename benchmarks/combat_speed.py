"""Steps a second of the combat simulator beside JaxMARL's SMAX on one core, and its memory. Linux only.

    python -m venv smax && smax/bin/pip install jaxmarl==0.2.0 jax==0.10.2 flax==0.12.8
    python benchmarks/combat_speed.py smax/bin/python

A step is one joint step with its observations, state, masks and resets, and with random actions drawn from
the masks inside the timed loop. Ours goes through `make_vec`. SMAX runs as one compiled loop, at the best
of `--batches`, against its heuristic enemy. Rounds are interleaved, timed in CPU seconds, and medians
reported. Run it on an idle machine.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np

# SMAX's scenario, and ours of that size. Its 10 against 10 draws from all races at once.
MAPS = {
    **{name: [f"SMACSim-{name}"] for name in ("3s_vs_5z", "5m_vs_6m", "6h_vs_8z")},
    "smacv2_10_units": [f"SMACv2Sim-{race}_10_vs_10" for race in ("protoss", "terran", "zerg")],
}
TARGET_RATIO, TARGET_MEGABYTES = 3, 200
SCAN_STEPS = 16
WARM_UP_STEPS = 48  # so that episodes are spread over their phases before timing starts
Stepper = Callable[[], tuple[int, int]]  # steps taken and episodes ended


def ours(name: str, num_envs: int) -> Stepper:
    import ptmc_envs

    envs, rng = ptmc_envs.make_vec(f"ptmc/{name}-v0", num_envs), np.random.default_rng(0)
    mask, resetting = envs.reset(seed=0)[1]["action_mask"], 0

    def step() -> tuple[int, int]:
        nonlocal mask, resetting
        *_, terminated, truncated, info = envs.step((rng.random(mask.shape, np.float32) * mask).argmax(-1))
        mask, taken = info["action_mask"], num_envs - resetting
        resetting = np.count_nonzero(terminated | truncated)
        return taken, resetting

    for _ in range(WARM_UP_STEPS):
        step()
    return step


def smax(name: str, num_envs: int) -> Stepper:
    import jax
    import jax.numpy as jnp
    from jaxmarl.environments.smax import HeuristicEnemySMAX, map_name_to_scenario

    env = HeuristicEnemySMAX(scenario=map_name_to_scenario(name))

    def one(carry: tuple, _: None) -> tuple[tuple, jax.Array]:
        key, _obs, state, _reward = carry  # outputs are carried, or the compiler would leave them out
        key, choice, chance = jax.random.split(key, 3)
        available = env.get_avail_actions(state)
        mask = jnp.stack([available[agent] for agent in env.agents])
        actions = (jax.random.uniform(choice, mask.shape) * mask).argmax(-1)
        obs, state, rewards, done, _ = env.step(chance, state, dict(zip(env.agents, actions, strict=True)))
        return (key, obs, state, rewards[env.agents[0]]), done["__all__"]

    run = jax.jit(lambda carry: jax.lax.scan(jax.vmap(one), carry, length=SCAN_STEPS))
    keys = jax.random.split(jax.random.PRNGKey(0), num_envs)
    carry = keys, *jax.jit(jax.vmap(env.reset))(keys), jnp.zeros(num_envs)
    carry = jax.tree.map(lambda x: x.astype(x.dtype), carry)  # weak types would compile it twice

    def step() -> tuple[int, int]:
        nonlocal carry
        carry, done = jax.block_until_ready(run(carry))
        return done.size, int(np.count_nonzero(np.asarray(done)))

    for _ in range(WARM_UP_STEPS // SCAN_STEPS):
        step()
    return step


def time_round(step: Stepper, seconds: float) -> tuple[float, int]:
    """Steps a second, and episodes ended."""
    start, steps, episodes = time.process_time(), 0, 0
    while (elapsed := time.process_time() - start) < seconds:
        taken, ended = step()
        steps, episodes = steps + taken, episodes + ended
    return steps / elapsed, episodes


def serve_smax() -> None:
    """In SMAX's interpreter: time a round for each request on standard input."""
    replies, steppers = os.fdopen(os.dup(1), "w"), {}
    os.dup2(2, 1)  # JaxMARL prints to the real standard output
    for line in sys.stdin:
        name, num_envs, seconds = json.loads(line)
        if (name, num_envs) not in steppers:
            steppers[name, num_envs] = smax(name, num_envs)
        print(json.dumps(time_round(steppers[name, num_envs], seconds)), file=replies, flush=True)


def report_memory() -> None:
    """In a fresh process: peak megabytes after one environment has run, and after 1,024."""
    for num_envs in (1, 1024):
        ours("SMACSim-3s_vs_5z", num_envs)
        print(int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6)


def summary(name: str, rounds: list[tuple[float, int]]) -> tuple[float, str]:
    rates, episodes = zip(*rounds, strict=True)
    if not any(episodes):
        raise SystemExit(f"{name} did not advance: no episode ended")
    return median(rates), f"{median(rates):,.0f} ({min(rates):,.0f} to {max(rates):,.0f})"


def compare(server: subprocess.Popen, name: str, args: argparse.Namespace) -> float:
    """Print the rows for one of SMAX's scenarios. Returns the lowest ratio."""

    def theirs(num_envs: int) -> tuple[float, int]:
        print(json.dumps([name, num_envs, args.seconds]), file=server.stdin, flush=True)
        if not (reply := server.stdout.readline()):
            raise SystemExit(f"SMAX did not run under {args.python}; its error is above")
        return json.loads(reply)

    steppers = {task: ours(task, args.num_envs) for task in MAPS[name]}
    rounds = [
        {size: theirs(size) for size in args.batches}
        | {task: time_round(step, args.seconds) for task, step in steppers.items()}
        for _ in range(args.rounds)
    ]
    best = max(args.batches, key=lambda size: median(r[size][0] for r in rounds))
    (peer, peer_text), ratios = summary(f"SMAX's {name}", [r[best] for r in rounds]), []
    for task in steppers:
        rate, text = summary(task, [r[task] for r in rounds])
        ratios.append(rate / peer)
        print(f"| `{task}` | {text} | {peer_text} | {best} | {ratios[-1]:.1f} |", flush=True)
    return min(ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("python", type=Path, help="an interpreter that has jaxmarl")
    parser.add_argument("--maps", nargs="+", choices=MAPS, default=list(MAPS))
    parser.add_argument("--batches", nargs="+", type=int, default=[16, 64, 256, 1024], help="SMAX's to try")
    parser.add_argument("--num-envs", type=int, default=256, help="our batch")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.4, help="of each side in each round")
    args = parser.parse_args()
    if not args.python.is_file():
        parser.error(f"there is no interpreter at {args.python}")
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # child processes inherit it

    print("| Task | Steps a second (range) | SMAX (range) | Its best batch | Ratio |\n|---|---|---|---|---|")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    on_cpu = os.environ | {"JAX_PLATFORMS": "cpu"}
    with subprocess.Popen([args.python, __file__, "--serve-smax"], env=on_cpu, **pipes) as server:
        lowest = min(compare(server, name, args) for name in args.maps)
    one, many = map(float, subprocess.check_output([sys.executable, __file__, "--report-memory"]).split())
    print(f"\nPeak memory of the whole process on 3s_vs_5z: {many:.0f} MB for 1,024, {one:.0f} MB for one")
    sys.exit(int(lowest < TARGET_RATIO or many >= TARGET_MEGABYTES))


if __name__ == "__main__":
    {"--serve-smax": serve_smax, "--report-memory": report_memory}.get(sys.argv[-1], main)()
