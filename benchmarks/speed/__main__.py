"""Measure ptmc beside its peers, and write speed.json and speed.png. It needs Linux and an idle machine."""

import argparse
import importlib.metadata
import json
import platform
import re
from pathlib import Path

from benchmarks.speed import show
from benchmarks.speed.parts import PARTS
from benchmarks.speed.worker import CORES

parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--smax", type=Path, default=Path(".venv-smax/bin/python"), help="a Python with jaxmarl")
parser.add_argument(
    "--benchmarl", type=Path, default=Path(".venv-benchmarl/bin/python"), help="and BenchMARL"
)
parser.add_argument("--rounds", type=int, default=5, choices=range(3, 100), metavar="N")
parser.add_argument("--seconds", type=float, default=0.6, help="of each side in each round, at the least")
parser.add_argument("--out", type=Path, default=Path("runs/bench"))
args = parser.parse_args()
if args.seconds <= 0:
    parser.error("--seconds must be above 0")
for part, python in (("combat", args.smax), ("smacv2", args.smax), ("training", args.benchmarl)):
    if part in args.parts and not python.is_file():
        parser.error(f"the part '{part}' needs a peer, but there is no {python}; make bench installs it")

names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
results = {
    "format": 1,
    "cpu": names[0] if names else platform.machine(),
    "cores": len(CORES),
    "versions": {name: importlib.metadata.version(name) for name in ("ptmc", "torch", "numba", "pettingzoo")},
    "parts": {},
}
args.out.mkdir(parents=True, exist_ok=True)
for part in args.parts:
    print(f"\n## {part}\n\n{show.HEADER}", flush=True)
    for row in PARTS[part](args):
        results["parts"].setdefault(part, []).append(row)
        print(show.line(row), flush=True)
        (args.out / "speed.json").write_text(json.dumps(results, indent=1))
show.chart(results, args.out / "speed.png")
print(f"\nWrote {args.out}")
