"""Measures how soon training moves again after a node is killed, and what checkpoints cost.

Whole runs differ by more than checkpoints cost, so the steps during which one is written are
compared with as many steps just before it.
"""

import argparse
import bisect
import json
import os
import signal
import statistics
import sys
import time
from pathlib import Path

from job_file import EXAMPLES, BenchError, load_job
from live_run import LiveRun, endless_run
from troupe_runs import add_troupe_option, positive

CHECKPOINT_SECONDS = 5
WINDOW_SECONDS = 1
# A checkpoint is ordered this many steps before its own, and costs nothing until then.
STEPS_OF_NOTICE = 3


def time_recovery(run: LiveRun, node: str) -> float:
    """Seconds from the kill until the next generation reports its first step."""
    known = run.checkpoints()
    run.until(lambda: run.checkpoints() - known, interval=0.05)
    earlier = len(run.resumed_steps())
    process = run.process_ids()[node]
    killed_at = time.monotonic()
    os.kill(process, signal.SIGKILL)
    # The log names the step only once the metrics have been cut back to it.
    run.until(lambda: len(run.resumed_steps()) > earlier)
    start = run.resumed_steps()[-1]
    run.until(lambda: run.last_report()["step"] > start)
    return time.monotonic() - killed_at


def measure_recoveries(binary: Path, job: Path, repeats: int) -> dict[str, list[float]]:
    settings = {"train.report.every": 1, "train.checkpoint.every": "1s",
                "cluster.max_restarts": 1000}
    with endless_run(binary, job, settings) as run:
        run.until(run.checkpoints)
        seconds: dict[str, list[float]] = {node: [] for node in run.process_ids()}
        for _ in range(repeats):
            for node, times in seconds.items():
                times.append(time_recovery(run, node))
        return seconds


def measure_checkpoint_costs(binary: Path, job: Path, checkpoints: int) -> list[float]:
    """For each checkpoint, the share of its whole period that it costs."""
    settings = {"train.checkpoint.every": f"{CHECKPOINT_SECONDS}s", "train.report.every": 1}
    seen_at: dict[int, float] = {}
    with endless_run(binary, job, settings) as run:
        while len(seen_at) < checkpoints:
            run.until(lambda: run.checkpoints() - seen_at.keys(), interval=0.1)
            seen_at[max(run.checkpoints())] = run.last_report()["train_seconds"]
        end = max(seen_at.values()) + 2 * WINDOW_SECONDS
        run.until(lambda: run.last_report()["train_seconds"] > end, interval=0.1)
        lines = (run.out / "metrics.jsonl").read_text().split("\n")[:-1]
    # The time at which each step was done, by its number.
    done = [0.0] + [json.loads(line)["train_seconds"] for line in lines]
    costs = []
    for step, seen in seen_at.items():
        ordered = step - STEPS_OF_NOTICE
        steps = ordered - bisect.bisect(done, done[ordered] - WINDOW_SECONDS)
        if seen > done[ordered + steps]:
            raise BenchError(f"the checkpoint of step {step} took longer than the window")
        before = done[ordered] - done[ordered - steps]
        during = done[ordered + steps] - done[ordered]
        costs.append((during - before) / CHECKPOINT_SECONDS)
    return costs


def spread(values: list[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def print_recoveries(binary: Path, jobs: list[Path], repeats: int) -> None:
    print(f"Seconds from SIGKILL to the next step: median (range) of {repeats}.\n")
    print("| Job | Killed node | Seconds |\n|---|---|---|")
    for job in jobs:
        for index, (node, times) in enumerate(measure_recoveries(binary, job, repeats).items()):
            role = ", the Tracker's" if index == 0 else ""
            print(f"| `{job.stem}` | {node}{role} | {spread(times, '.3f')} |", flush=True)


def print_checkpoint_cost(binary: Path, jobs: list[Path], checkpoints: int) -> None:
    print(f"Throughput lost to a checkpoint every {CHECKPOINT_SECONDS} s, over {checkpoints}.\n")
    print("| Job | Mean | Standard error | Median (range) |\n|---|--:|--:|---|")
    for job in jobs:
        costs = measure_checkpoint_costs(binary, job, checkpoints)
        error = statistics.stdev(costs) / len(costs) ** 0.5 if len(costs) > 1 else float("nan")
        print(f"| `{job.stem}` | {statistics.mean(costs):.1%} | {error:.1%} "
              f"| {spread(costs, '.1%')} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", metavar="JOB", type=Path, nargs="*",
                        default=[EXAMPLES / "fashion-mlp.json", EXAMPLES / "fashion-cnn.json"],
                        help="job files (default: the two Fashion-MNIST examples)")
    parser.add_argument("--repeats", type=positive, default=5,
                        help="kills of each node (default: 5)")
    parser.add_argument("--checkpoints", type=positive, default=12,
                        help="checkpoints to time in each job (default: 12)")
    parser.add_argument("--only", choices=["recovery", "checkpoints"], help="take one measurement")
    add_troupe_option(parser)
    arguments = parser.parse_args()
    if not (arguments.troupe.is_file() and os.access(arguments.troupe, os.X_OK)):
        raise BenchError(f"{arguments.troupe} is not a program; build Troupe, or give --troupe")
    jobs = [load_job(file, {}).file for file in arguments.jobs]
    if arguments.only != "checkpoints":
        print_recoveries(arguments.troupe, jobs, arguments.repeats)
        print()
    if arguments.only != "recovery":
        print_checkpoint_cost(arguments.troupe, jobs, arguments.checkpoints)


if __name__ == "__main__":
    try:
        main()
    except BenchError as failure:
        sys.exit(str(failure))
