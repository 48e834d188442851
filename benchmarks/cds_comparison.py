"""The comparisons of CDS's appendix: its four estimator combinations against QPLEX, QMIX, MAVEN and EOI.

    python benchmarks/cds_comparison.py pacmen
    python benchmarks/cds_comparison.py 6h_vs_8z                  # the appendix's settings
    python benchmarks/cds_comparison.py 6h_vs_8z --seeds 5 --steps 2000000

Further flags go to learning.py.
"""

import argparse

import learning

BASELINES = ["qplex", "qmix", "maven", "eoi"]
ESTIMATORS = [
    "",
    " --action-estimator variational",
    " --obs-estimator backward",
    " --action-estimator variational --obs-estimator backward",
]
APPENDIX = " --preset pymarl --epsilon-steps 500000"
TABLE_1 = " --beta 0.1 --beta1 2 --beta2 1 --l1 0.1"
COMPARISONS = {
    "pacmen": (
        "--env ptmc/PacMen-v0 --steps 500000 --threshold 0",
        [f"cds{flags}" for flags in [*ESTIMATORS, " --preset cds-pacmen"]] + BASELINES,
    ),
    "6h_vs_8z": (
        "--env ptmc/SMACSim-6h_vs_8z-v0 --steps 5000000 --metric win_rate --threshold 0.5",
        [f"cds{flags}{APPENDIX}{TABLE_1}" for flags in ESTIMATORS]
        + [f"{algo}{APPENDIX}" for algo in ("qplex", "qmix", "maven --latents 16", "eoi")],
    ),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=COMPARISONS)
    args, further = parser.parse_known_args()
    flags, arms = COMPARISONS[args.task]
    learning.main([*flags.split(), "--seeds", "5", "6", "7", "--algos", *arms, *further])
