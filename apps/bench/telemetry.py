"""Measures what telemetry costs, in speed and memory, and how soon it names a frozen node."""

import argparse
import os
import signal
import statistics
import sys
import time
from pathlib import Path

from job_file import EXAMPLES, BenchError, load_job
from live_run import endless_run
from troupe_runs import add_troupe_option, positive, summary_of

JOB = EXAMPLES / "fashion-mlp.json"


def speed(binary: Path, enabled: bool) -> float:
    job = load_job(JOB, {"telemetry.enabled": enabled, "train.epochs": 2})
    return float(summary_of(binary, job)["samples_per_second"])


def print_cost(binary: Path, pairs: int) -> None:
    """Each pair runs back to back, and the order alternates."""
    costs = []
    for pair in range(pairs):
        speeds = {enabled: speed(binary, enabled) for enabled in (pair % 2 == 0, pair % 2 == 1)}
        costs.append(1 - speeds[True] / speeds[False])
    low, median, high = statistics.quantiles(costs, n=4)
    print(f"Throughput lost over {pairs} pairs: median {median:.1%}, "
          f"quartiles {low:.1%} to {high:.1%}")


def print_memory(binary: Path, seconds: int) -> None:
    """A report at every step fills the curves as a long run would."""
    with endless_run(binary, JOB, {"train.report.every": 1, "train.checkpoint.every": 2000}) as run:
        for share in (0.25, 0.5, 1):
            run.until(lambda: run.last_report()["train_seconds"] > seconds * share, 0.2)
            status = run.status()
            sizes = [f"{node['figures']['resident_bytes'] / 2**20:.1f}" for node in status["nodes"]]
            print(f"Resident MiB at step {status['job']['step']:,}: {', '.join(sizes)}")


def print_freezes(binary: Path, count: int) -> None:
    seconds = []
    with endless_run(binary, JOB, {"cluster.nodes": 3, "cluster.workers": 3}) as run:
        for _ in range(count):
            step = run.last_report()["step"]
            run.until(lambda: run.last_report()["step"] > step + 100, 0.05)
            frozen = run.process_ids()["node2"]
            os.kill(frozen, signal.SIGSTOP)
            start = time.monotonic()
            try:
                run.until(lambda: (first := run.status()["diagnosis"][0])["kind"] == "silent_node"
                          and first["node"] == "node2", 0.02)
                seconds.append(time.monotonic() - start)
            finally:
                os.kill(frozen, signal.SIGCONT)
    print(f"Seconds until a frozen node is named, over {count} freezes: "
          f"median {statistics.median(seconds):.2f}, longest {max(seconds):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=positive, default=20,
                        help="of runs with and without telemetry (default: 20)")
    parser.add_argument("--seconds", type=positive, default=60,
                        help="of the run whose memory is watched (default: 60)")
    add_troupe_option(parser)
    arguments = parser.parse_args()
    print_freezes(arguments.troupe, 5)
    print_memory(arguments.troupe, arguments.seconds)
    print_cost(arguments.troupe, max(arguments.pairs, 2))


if __name__ == "__main__":
    try:
        main()
    except BenchError as failure:
        sys.exit(str(failure))
