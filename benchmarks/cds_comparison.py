"""The comparisons of CDS's appendix: its four pairs of estimators against QPLEX, QMIX, MAVEN and EOI.

    python benchmarks/cds_comparison.py pacmen
    python benchmarks/cds_comparison.py 6h_vs_8z                  # the appendix's settings
    python benchmarks/cds_comparison.py 6h_vs_8z --seeds 5 --steps 2000000

On Pac-Men, CDS also runs with our defaults and with its authors' whole set-up.
Further flags go to learning.py.
"""

import argparse

import learning

ESTIMATORS = [
    f"--action-estimator {action} --obs-estimator {obs}"
    for obs in ("forward", "backward")
    for action in ("uniform", "variational")
]
AUTHORS_LOOP = "--preset pymarl --epsilon-steps 500000"

# For each task, the flags of learning.py and the algorithms to compare.
COMPARISONS = {
    "pacmen": (
        "--env ptmc/PacMen-v0 --steps 500000 --threshold 0",
        [
            "cds",
            "cds --preset cds-pacmen",
            *(f"cds {estimators}" for estimators in ESTIMATORS),
            *("qplex", "qmix", "maven", "eoi"),
        ],
    ),
    "6h_vs_8z": (
        "--env ptmc/SMACSim-6h_vs_8z-v1 --steps 5000000 --metric win_rate --threshold 0.5",
        [
            *(f"cds --preset pymarl,cds-6h_vs_8z {estimators}" for estimators in ESTIMATORS),
            *(f"{algo} {AUTHORS_LOOP}" for algo in ("qplex", "qmix", "maven --latents 16", "eoi")),
        ],
    ),
}


def main() -> None:
    """Run the comparison that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=COMPARISONS)
    args, further = parser.parse_known_args()
    flags, algos = COMPARISONS[args.task]
    learning.main([*flags.split(), "--seeds", "5", "6", "7", "--algos", *algos, *further])


if __name__ == "__main__":
    main()
