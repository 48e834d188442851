"""The comparisons. Each part yields rows: what was measured, against what, and the target."""

import contextlib
import math
import sys
from argparse import Namespace
from collections.abc import Iterator

from benchmarks.speed.worker import CORES, Side, Worker, interleave, spread

PREY, MARINES = "PredatorPrey-10v5", "SMACSim-3m"
# SMAX's scenario, and ours of that size. Its 10 against 10 draws from all races at once.
MAPS = {
    **{name: [f"SMACSim-{name}"] for name in ("3s_vs_5z", "5m_vs_6m", "6h_vs_8z")},
    "smacv2_10_units": [f"SMACv2Sim-{race}_10_vs_10" for race in ("protoss", "terran", "zerg")],
}
BATCH, SMAX_BATCHES, THREADED_BATCH = 256, (16, 64, 256), 1024  # the last is for each thread
TRAINING_STEPS, TRAINING_ROUNDS = 20_480, 3
BASES = {"mat": "mappo", "cds": "qplex"} | dict.fromkeys(("qplex", "gomarl", "air", "maven", "eoi"), "qmix")
BASELINE_STEPS = dict.fromkeys([*BASES.values(), *BASES], 8192)
BASELINE_STEPS["mat"] = 26_624  # its 128 environments must each reach the end of an episode
SEEDS = (5, 6, 7)
Rows = Iterator[dict]


def _id(name: str) -> str:
    return f"ptmc/{name}-v0"


@contextlib.contextmanager
def _each_core(python: str = sys.executable) -> Iterator[list[Worker]]:
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(Worker(python, [core])) for core in CORES]


def _faster(work: str, ours: dict, peer: str, theirs: dict, least: float | None = None) -> dict:
    ratio = ours["median"] / theirs["median"]
    return {"work": work, "ours": ours, "peer": peer, "theirs": theirs, "value": ratio, "least": least}


def _costlier(work: str, ours: dict, base: str, theirs: dict, most: float | None) -> dict:
    return _faster(work, ours, base, theirs) | {"value": theirs["median"] / ours["median"], "most": most}


def _threaded(name: str, threads: int) -> tuple:
    return "stepping:vector", name, THREADED_BATCH * len(CORES), {"threads": threads}


def prey(args: Namespace) -> Rows:
    with _each_core() as each, Worker(sys.executable, CORES) as wide:
        sides = {
            "vector": Side(each[:1], ("stepping:vector", PREY, BATCH)),
            "single": Side(each[:1], ("stepping:single", PREY)),
            "pursuit": Side(each[:1], ("stepping:pursuit",)),
            "tag": Side(each[:1], ("stepping:simple_tag",)),
            "threads": Side([wide], _threaded(PREY, len(CORES))),
            "pursuits": Side(each, ("stepping:pursuit",)),
        }
        r = interleave(sides, args.rounds, args.seconds)
    yield _faster(f"{PREY}, vector", r["vector"], "pursuit", r["pursuit"], 5000)
    yield _faster(f"{PREY}, single", r["single"], "pursuit", r["pursuit"], 250)
    yield _faster(f"{PREY}, single", r["single"], "simple_tag", r["tag"])
    yield _faster(f"{PREY}, all cores", r["threads"], "pursuit", r["pursuits"])


def combat(args: Namespace) -> Rows:
    with Worker(sys.executable, CORES[:1]) as own, Worker(sys.executable, CORES) as wide:
        for scenario, names in MAPS.items():
            with _each_core(args.smax) as each:
                sides = {size: Side(each[:1], ("smax:vector", scenario, size)) for size in SMAX_BATCHES}
                sides |= {name: Side([own], ("stepping:vector", name, BATCH)) for name in names}
                r = interleave(sides, args.rounds, args.seconds)
                best = max(SMAX_BATCHES, key=lambda size, r=r: r[size]["median"])
                for name in names:
                    yield _faster(name, r[name], f"SMAX, batch {best}", r[best], 8)
                sides = {name: Side([wide], _threaded(name, len(CORES))) for name in names[:1]}
                r = interleave(
                    sides | {best: Side(each, ("smax:vector", scenario, best))}, args.rounds, args.seconds
                )
                yield _faster(f"{names[0]}, all cores", r[names[0]], f"SMAX, batch {best}", r[best])


def variants(args: Namespace) -> Rows:
    with Worker(sys.executable, CORES[:1]) as own:
        for base in (PREY, "SMACSim-3s_vs_5z-RandomStart"):
            names = [base, *(f"{base}-{variant}" for variant in ("Masked", "Tacit", "Shaped"))]
            sides = {name: Side([own], ("stepping:vector", name, BATCH)) for name in names}
            r = interleave(sides, args.rounds, args.seconds)
            for name in names[1:]:
                yield _costlier(name, r[name], "its base", r[base], 1.3)


def training(args: Namespace) -> Rows:
    with Worker(sys.executable, CORES[:1]) as own, Worker(args.benchmarl, CORES[:1]) as other:
        for name in (PREY, MARINES):
            for algo in ("mappo", "qmix", "ippo"):
                given = _id(name), TRAINING_STEPS, own.call("training:settings", algo, _id(name))
                sides = {algo: Side([own], ("training:run", algo, *given[:2]))}
                if algo == "ippo":
                    peer, target, side = "SB3", None, Side([own], ("peer_training:sb3", *given))
                else:
                    peer, target, side = (
                        "BenchMARL",
                        5,
                        Side([other], ("peer_training:benchmarl", algo, *given)),
                    )
                r = interleave(sides | {peer: side}, TRAINING_ROUNDS, args.seconds)
                yield _faster(f"{algo}, {name}", r[algo], peer, r[peer], target)


def ptmc(args: Namespace) -> Rows:
    with Worker(sys.executable, CORES[:1]) as own:
        for base in ("mappo", "qmix"):
            algos = [base, f"ptmc-{base}", f"ptmc-{base}-plus"]
            sides = {algo: Side([own], ("training:run", algo, _id(PREY), TRAINING_STEPS)) for algo in algos}
            r = interleave(sides, args.rounds, args.seconds)
            for algo in algos[1:]:
                yield _costlier(f"{algo}, {PREY}", r[algo], base, r[base], 1.25)


def baselines(args: Namespace) -> Rows:
    with Worker(sys.executable, CORES[:1]) as own:
        for name in (PREY, "SMACSim-2s3z"):
            sides = {a: Side([own], ("training:run", a, _id(name), n)) for a, n in BASELINE_STEPS.items()}
            r = interleave(sides, TRAINING_ROUNDS, args.seconds)
            for algo, base in BASES.items():
                yield _costlier(f"{algo}, {name}", r[algo], base, r[base], None if algo == "mat" else 3)


def learner(args: Namespace) -> Rows:
    with Worker(sys.executable, CORES[:1]) as own:
        for name in (PREY, MARINES, "SMACSim-MMM2"):
            for algo in ("mappo", "qmix"):
                r = own.call("training:flops", algo, _id(name), 2 * args.rounds)
                yield {"work": f"{algo}, {name}", "value": r["done"] / r["matmul"], "least": 0.5, "detail": r}


def cores(args: Namespace) -> Rows:
    target = 1.7 if len(CORES) == 2 else None
    with _each_core() as each, Worker(sys.executable, CORES) as wide:
        for name in (PREY, "SMACSim-5m_vs_6m"):
            sides = {
                "one": Side(each[:1], ("stepping:vector", name, BATCH)),
                "threads": Side([wide], _threaded(name, len(CORES))),
                "processes": Side(each, ("stepping:vector", name, BATCH)),
            }
            r = interleave(sides, args.rounds, args.seconds)
            for way in ("threads", "processes"):
                yield _faster(f"{name}, {len(CORES)} {way}", r[way], "one core", r["one"], target)
        job = "training:run", "mappo", _id(PREY), TRAINING_STEPS
        r = interleave({"one": Side(each[:1], job), "all": Side(each, job)}, args.rounds, args.seconds)
        yield _faster(f"mappo, {len(CORES)} runs", r["all"], "one core", r["one"], target)


def waiting(args: Namespace) -> Rows:
    with Worker(sys.executable, CORES[:1]) as own:
        for name, metric, threshold in ((PREY, "return", 40), (MARINES, "win_rate", 0.9)):
            r = own.call("waiting:first_step", _id(name), args.rounds)
            seconds, detail = spread(r["warm"]), {"uncompiled": r["cold"]}
            row = {"work": f"first step, {name}", "ours": seconds, "detail": detail}
            yield row | {"value": seconds["median"], "most": 1.5}
            for algo in ("mappo", "qmix"):
                own.call("waiting:until", algo, _id(name), 0, "steps", 1)  # compiles what training needs
                runs = (
                    own.call("waiting:until", algo, _id(name), s, f"eval/{metric}", threshold) for s in SEEDS
                )
                seconds = spread([run or math.inf for run in runs])
                row = {
                    "work": f"{algo} to a {metric.replace('_', ' ')} of {threshold}, {name}",
                    "ours": seconds,
                }
                yield row | {"value": seconds["median"], "most": 30}


def scaling(args: Namespace) -> Rows:
    """The time and memory of a batch's step at ten times one size."""
    crowd, area = {"predators": 100, "stags": 50, "width": 79, "height": 79}, {"width": 79, "height": 79}
    grown = {
        "environments": (PREY, 10 * BATCH, {}),
        "environments, combat": ("SMACSim-5m_vs_6m", 10 * BATCH, {}),
        "grid area": (PREY, BATCH, area),
        "agents, prey and area": (PREY, BATCH, crowd),
        "agents and area, Tacit": (f"{PREY}-Tacit", BATCH, crowd),
    }
    with Worker(sys.executable, CORES[:1]) as own:
        for work, large in grown.items():
            sizes = {"small": (large[0], BATCH, {}), "large": large}
            sides = {name: Side([own], ("stepping:vector", *size)) for name, size in sizes.items()}
            r = interleave(sides, args.rounds, args.seconds)
            ms = [1e3 * size[1] / r[name]["median"] for name, size in sizes.items()]
            yield _grown(work, ms, [own.call("stepping:megabytes", *size) for size in sizes.values()])
        r = [own.call("training:full_replay", _id(PREY), size, 3 * args.rounds) for size in (10**5, 10**6)]
        yield _grown("replay", [one["ms"] for one in r], [one["megabytes"] for one in r])


def _grown(work: str, ms: list[float], megabytes: list[float]) -> dict:
    detail = {"ms": ms[0], "ms after": ms[1], "MB": megabytes[0], "MB after": megabytes[1]}
    return {"work": f"10 x {work}", "value": ms[1] / ms[0], "detail": detail}


PARTS = {
    part.__name__: part
    for part in (prey, combat, variants, training, ptmc, baselines, learner, cores, waiting, scaling)
}
