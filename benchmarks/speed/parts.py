"""The comparisons. Each part takes the parsed arguments, and yields a row for each figure and its target."""

import contextlib
import math
import sys
from argparse import Namespace
from collections.abc import Iterator

from benchmarks.speed.worker import CORES, Side, Worker, interleave, spread
from ptmc_envs import registry

PREY = "PredatorPrey-10v5"
MARINES = "SMACSim-3m"
SHARED_MAPS = ("3s_vs_5z", "5m_vs_6m", "6h_vs_8z")  # those that SMAX has too
LARGE_MAPS = ("27m_vs_30m", "bane_vs_bane")
BATCH = 256
SMAX_BATCHES = (16, 64, 256)
THREADED_BATCH = 1024  # for each thread
TRAINING_STEPS = 20_480
TRAINING_ROUNDS = 3
BASES = {"mat": "mappo", "cds": "qplex"} | dict.fromkeys(("qplex", "gomarl", "air", "maven", "eoi"), "qmix")
BASELINE_STEPS = dict.fromkeys([*BASES.values(), *BASES], 8192)
BASELINE_STEPS["mat"] = 26_624  # its 128 environments must each reach the end of an episode
SEEDS = (5, 6, 7)
Rows = Iterator[dict]


def _id(name: str) -> str:
    return registry.resolve(f"ptmc/{name}")


def _one_core(python: str = sys.executable) -> Worker:
    return Worker(python, CORES[:1])


@contextlib.contextmanager
def _each_core(python: str = sys.executable) -> Iterator[list[Worker]]:
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(Worker(python, [core])) for core in CORES]


def _faster(work: str, ours: dict, peer: str, theirs: dict, least: float | None = None) -> dict:
    ratio = ours["median"] / theirs["median"]
    return {"work": work, "ours": ours, "peer": peer, "theirs": theirs, "value": ratio, "least": least}


def _costlier(work: str, ours: dict, base: str, theirs: dict, most: float | None) -> dict:
    return _faster(work, ours, base, theirs) | {"value": theirs["median"] / ours["median"], "most": most}


def _stepping(workers: list[Worker], name: str) -> Side:
    return Side(workers, ("stepping:vector", _id(name), BATCH))


def _threaded(worker: Worker, name: str) -> Side:
    return Side(
        [worker], ("stepping:vector", _id(name), THREADED_BATCH * len(CORES), {"threads": len(CORES)})
    )


def _prey(args: Namespace) -> Rows:
    with _each_core() as each, Worker(sys.executable, CORES) as wide:
        sides = {
            "vector": _stepping(each[:1], PREY),
            "single": Side(each[:1], ("stepping:single", _id(PREY))),
            "pursuit": Side(each[:1], ("stepping:pursuit",)),
            "tag": Side(each[:1], ("stepping:simple_tag",)),
            "threads": _threaded(wide, PREY),
            "pursuits": Side(each, ("stepping:pursuit",)),
        }
        rates = interleave(sides, args.rounds, args.seconds)
    yield _faster(f"{PREY}, vector", rates["vector"], "pursuit", rates["pursuit"], 5000)
    yield _faster(f"{PREY}, single", rates["single"], "pursuit", rates["pursuit"], 250)
    yield _faster(f"{PREY}, single", rates["single"], "simple_tag", rates["tag"])
    yield _faster(f"{PREY}, all cores", rates["threads"], "pursuit", rates["pursuits"])


def _against_smax(args: Namespace, scenario: str, names: list[str], all_cores: bool) -> Rows:
    """Our tasks `names` against SMAX's `scenario` at its best batch."""
    with _one_core() as own, _each_core(args.smax) as each:
        sides: dict = {size: Side(each[:1], ("smax:vector", scenario, size)) for size in SMAX_BATCHES}
        sides |= {name: _stepping([own], name) for name in names}
        rates = interleave(sides, args.rounds, args.seconds)
        best = max(SMAX_BATCHES, key=lambda size: rates[size]["median"])
        peer = f"SMAX, batch {best}"
        for name in names:
            yield _faster(name, rates[name], peer, rates[best], 8)
        if all_cores:
            with Worker(sys.executable, CORES) as wide:
                sides = {
                    "ours": _threaded(wide, names[0]),
                    "theirs": Side(each, ("smax:vector", scenario, best)),
                }
                rates = interleave(sides, args.rounds, args.seconds)
            yield _faster(f"{names[0]}, all cores", rates["ours"], peer, rates["theirs"])


def _combat(args: Namespace) -> Rows:
    for name in SHARED_MAPS:
        yield from _against_smax(args, name, [f"SMACSim-{name}"], all_cores=False)
    with _one_core() as own:
        sides = {name: _stepping([own], f"SMACSim-{name}") for name in LARGE_MAPS}
        for name, rate in interleave(sides, args.rounds, args.seconds).items():
            yield {"work": f"SMACSim-{name}", "ours": rate, "value": rate["median"], "least": 5000}


def _smacv2(args: Namespace) -> Rows:
    """SMAX's 10 against 10 draws from all races at once."""
    names = [f"SMACv2Sim-{race}_10_vs_10" for race in ("protoss", "terran", "zerg")]
    yield from _against_smax(args, "smacv2_10_units", names, all_cores=True)


def _versions(args: Namespace) -> Rows:
    """Each simulated combat task that has both versions. Its rounds are short, because there are 35."""
    names = [task.name for task in registry.TASKS if task.version == 0 and "Sim-" in task.name]
    with _one_core() as own:
        for name in names:
            sides = {version: _stepping([own], f"{name}-{version}") for version in ("v1", "v0")}
            rates = interleave(sides, args.rounds, args.seconds / 4)
            yield _faster(name, rates["v1"], "-v0", rates["v0"], 1)


def _variants(args: Namespace) -> Rows:
    with _one_core() as own:
        for base in (PREY, "SMACSim-3s_vs_5z-RandomStart"):
            names = [f"{base}-{variant}" for variant in ("Masked", "Tacit", "Shaped")]
            sides = {name: _stepping([own], name) for name in (base, *names)}
            rates = interleave(sides, args.rounds, args.seconds)
            for name in names:
                yield _costlier(name, rates[name], "its base", rates[base], 1.3)


def _training(args: Namespace) -> Rows:
    with _one_core() as own, _one_core(args.benchmarl) as other:
        for name in (PREY, MARINES):
            for algo in ("mappo", "qmix", "ippo"):
                given = _id(name), TRAINING_STEPS, own.call("training:settings", algo, _id(name))
                sides = {algo: Side([own], ("training:run", algo, _id(name), TRAINING_STEPS))}
                if algo == "ippo":
                    peer = "SB3"
                    sides[peer] = Side([own], ("peer_training:sb3", *given))
                else:
                    peer = "BenchMARL"
                    sides[peer] = Side([other], ("peer_training:benchmarl", algo, *given))
                rates = interleave(sides, TRAINING_ROUNDS, args.seconds)
                yield _faster(
                    f"{algo}, {name}", rates[algo], peer, rates[peer], None if algo == "ippo" else 4
                )


def _ptmc(args: Namespace) -> Rows:
    with _one_core() as own:
        for base in ("mappo", "qmix"):
            algos = [base, f"ptmc-{base}", f"ptmc-{base}-plus"]
            sides = {algo: Side([own], ("training:run", algo, _id(PREY), TRAINING_STEPS)) for algo in algos}
            rates = interleave(sides, args.rounds, args.seconds)
            for algo in algos[1:]:
                yield _costlier(f"{algo}, {PREY}", rates[algo], base, rates[base], 1.25)


def _baselines(args: Namespace) -> Rows:
    with _one_core() as own:
        for name in (PREY, "SMACSim-2s3z"):
            sides = {
                algo: Side([own], ("training:run", algo, _id(name), steps))
                for algo, steps in BASELINE_STEPS.items()
            }
            rates = interleave(sides, TRAINING_ROUNDS, args.seconds)
            for algo, base in BASES.items():
                yield _costlier(
                    f"{algo}, {name}", rates[algo], base, rates[base], None if algo == "mat" else 3
                )


def _learner(args: Namespace) -> Rows:
    with _one_core() as own:
        for name in (PREY, MARINES, "SMACSim-MMM2"):
            for algo in ("mappo", "qmix"):
                flops = own.call("training:flops", algo, _id(name), 2 * args.rounds)
                share = flops["done"] / flops["matmul"]
                yield {"work": f"{algo}, {name}", "value": share, "least": 0.5, "detail": flops}


def _cores(args: Namespace) -> Rows:
    target = 1.7 if len(CORES) == 2 else None
    with _each_core() as each, Worker(sys.executable, CORES) as wide:
        for name in (PREY, "SMACSim-5m_vs_6m"):
            sides = {
                "one": _stepping(each[:1], name),
                "threads": _threaded(wide, name),
                "processes": _stepping(each, name),
            }
            rates = interleave(sides, args.rounds, args.seconds)
            for way in ("threads", "processes"):
                yield _faster(f"{name}, {len(CORES)} {way}", rates[way], "one core", rates["one"], target)
        job = "training:run", "mappo", _id(PREY), TRAINING_STEPS
        rates = interleave({"one": Side(each[:1], job), "all": Side(each, job)}, args.rounds, args.seconds)
        yield _faster(f"mappo, {len(CORES)} runs", rates["all"], "one core", rates["one"], target)


def _waiting(args: Namespace) -> Rows:
    with _one_core() as own:
        for name, metric, threshold in ((PREY, "return", 40), (MARINES, "win_rate", 0.9)):
            first = own.call("waiting:first_step", _id(name), args.rounds)
            yield _waited(f"first step, {name}", first["warm"], 1.5) | {
                "detail": {"uncompiled": first["cold"]}
            }
            for algo in ("mappo", "qmix"):
                job = "waiting:until", algo, _id(name)
                own.call(*job, 0, "steps", 1)  # compiles what training needs
                runs = [own.call(*job, seed, f"eval/{metric}", threshold) or math.inf for seed in SEEDS]
                yield _waited(f"{algo} to a {metric.replace('_', ' ')} of {threshold}, {name}", runs, 30)


def _waited(work: str, seconds: list[float], most: float) -> dict:
    figure = spread(seconds)
    return {"work": work, "ours": figure, "value": figure["median"], "most": most}


def _scaling(args: Namespace) -> Rows:
    """The time and memory of a batch's step at ten times one size."""
    area = {"width": 79, "height": 79}
    crowd = {"predators": 100, "stags": 50} | area
    grown = {
        "environments": (PREY, 10 * BATCH, {}),
        "environments, combat": ("SMACSim-5m_vs_6m", 10 * BATCH, {}),
        "grid area": (PREY, BATCH, area),
        "agents, prey and area": (PREY, BATCH, crowd),
        "agents and area, Tacit": (f"{PREY}-Tacit", BATCH, crowd),
    }
    with _one_core() as own:
        for work, (name, num_envs, keywords) in grown.items():
            jobs = {"small": (_id(name), BATCH, {}), "large": (_id(name), num_envs, keywords)}
            sides = {size: Side([own], ("stepping:vector", *job)) for size, job in jobs.items()}
            rates = interleave(sides, args.rounds, args.seconds)
            milliseconds = [1e3 * BATCH / rates["small"]["median"], 1e3 * num_envs / rates["large"]["median"]]
            yield _grown(work, milliseconds, [own.call("stepping:megabytes", *job) for job in jobs.values()])
        full = [own.call("training:full_replay", _id(PREY), size, 3 * args.rounds) for size in (10**5, 10**6)]
        yield _grown("replay", [one["ms"] for one in full], [one["megabytes"] for one in full])


def _grown(work: str, ms: list[float], megabytes: list[float]) -> dict:
    detail = {"ms": ms[0], "ms after": ms[1], "MB": megabytes[0], "MB after": megabytes[1]}
    return {"work": f"10 x {work}", "value": ms[1] / ms[0], "detail": detail}


PARTS = {
    "prey": _prey,
    "combat": _combat,
    "smacv2": _smacv2,
    "versions": _versions,
    "variants": _variants,
    "training": _training,
    "ptmc": _ptmc,
    "baselines": _baselines,
    "learner": _learner,
    "cores": _cores,
    "waiting": _waiting,
    "scaling": _scaling,
}
