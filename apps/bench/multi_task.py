"""Holds one mmoe model for two labels of the Adult census against a model for each alone.

The data is by Barry Becker and Ronny Kohavi (1996), from the UCI Machine Learning Repository.
"""

import argparse
import os
import statistics
import sys
from pathlib import Path
from typing import Any

from job_file import JOBS, BenchError, load_job
from results import table
from troupe_runs import add_troupe_option, positive, summary_of

JOB = JOBS / "adult-mmoe.json"
ALLOWED_SHORTFALL = 0.003


def test_metrics(arguments: argparse.Namespace, settings: dict[str, Any]) -> list[dict[str, Any]]:
    """Those of a run for each seed."""
    return [summary_of(arguments.troupe, load_job(JOB, {**settings, "train.seed": seed}))["test"]
            for seed in range(1, arguments.seeds + 1)]


def with_spread(values: list[float]) -> str:
    return f"{statistics.mean(values):.4f} ({min(values):.4f} to {max(values):.4f})"


def compare(arguments: argparse.Namespace) -> bool:
    """Prints the test AUCs, and tells whether the shared model keeps up on both labels."""
    together = test_metrics(arguments, {})
    rows = []
    shortfalls: list[float] = []
    for label, values in load_job(JOB, {}).document["data"]["label_values"].items():
        settings = {"data.label": label, "data.label_values": values, "model.type": arguments.alone}
        alone = [metrics["auc"] for metrics in test_metrics(arguments, settings)]
        shared = [metrics["tasks"][label]["auc"] for metrics in together]
        shortfalls.append(statistics.mean(alone) - statistics.mean(shared))
        rows.append([f"`{label}`", with_spread(shared), with_spread(alone),
                     f"{-shortfalls[-1]:+.4f}"])
    print(table(["Label", "One `mmoe` for both", f"`{arguments.alone}` for it alone", "Difference"],
                rows))
    return max(shortfalls) <= ALLOWED_SHORTFALL


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("adult", type=Path, help="a folder with adult.data and adult.test")
    parser.add_argument("--seeds", type=positive, default=3, help="runs of each (default: 3)")
    parser.add_argument("--alone", default="mmoe", metavar="TYPE",
                        help="the model for each label alone (default: mmoe)")
    add_troupe_option(parser)
    arguments = parser.parse_args()
    os.environ["ADULT"] = str(arguments.adult.resolve())
    try:
        if not compare(arguments):
            sys.exit(f"the shared model is more than {ALLOWED_SHORTFALL} behind")
    except BenchError as cause:
        sys.exit(str(cause))


if __name__ == "__main__":
    main()
