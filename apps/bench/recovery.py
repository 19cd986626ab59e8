"""Measures how soon training moves again after a node is killed, and what checkpoints cost.

Runs with and without checkpoints take turns, so that a change in the machine's speed falls on both.
"""

import argparse
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from job_file import EXAMPLES, BenchError, environment, load_job
from troupe_runs import add_troupe_option, positive

CHECKPOINT_SECONDS = 5
DEADLINE_SECONDS = 120
ENDLESS = {"train.epochs": 10**6, "train.steps": 10**9}


@dataclass(frozen=True)
class LiveRun:
    launcher: subprocess.Popen[bytes]
    out: Path
    log: Path

    def until(self, condition: Callable[[], object], interval: float = 0.002) -> None:
        deadline = time.monotonic() + DEADLINE_SECONDS
        while not condition():
            if self.launcher.poll() is not None or time.monotonic() > deadline:
                raise BenchError(f"the job ended or stalled:\n{self.log.read_text()}")
            time.sleep(interval)

    def last_report(self) -> dict[str, Any]:
        try:
            with open(self.out / "metrics.jsonl", "rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - 1024))
                report: dict[str, Any] = json.loads(file.read().split(b"\n")[-2])
                return report
        except (FileNotFoundError, IndexError, ValueError):
            return {"step": 0, "train_seconds": 0}

    def checkpoints(self) -> set[str]:
        return {folder.name for folder in self.out.glob("checkpoints/step-*")}

    def resumed_steps(self) -> list[int]:
        return [int(line.split()[-1]) for line in self.log.read_text().splitlines()
                if line.startswith("resuming from the checkpoint at step")]

    def process_ids(self) -> dict[str, int]:
        nodes = json.loads((self.out / "nodes.json").read_text())
        return {node["name"]: node["pid"] for node in nodes}


@contextmanager
def endless_run(binary: Path, job: Path, settings: dict[str, Any]) -> Iterator[LiveRun]:
    with tempfile.TemporaryDirectory(prefix="troupe-recovery-") as scratch:
        out, log = Path(scratch) / "out", Path(scratch) / "log"
        command = [str(binary.resolve()), "run", str(job), "--out", str(out)]
        for key, value in {**ENDLESS, **settings}.items():
            command += ["--set", f"{key}={json.dumps(value)}"]
        with open(log, "wb") as output, subprocess.Popen(
                command, env=environment(), stdout=output, stderr=output) as launcher:
            try:
                yield LiveRun(launcher, out, log)
            finally:
                launcher.terminate()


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


def measure_speed(binary: Path, job: Path, checkpoints: int, saving: bool) -> float:
    """Samples a second over whole checkpoint periods, each with a checkpoint in its middle."""
    begin = CHECKPOINT_SECONDS / 2
    end = begin + checkpoints * CHECKPOINT_SECONDS
    settings = {"train.checkpoint.every": f"{CHECKPOINT_SECONDS}s" if saving else "1d",
                "train.report.every": "250ms"}
    with endless_run(binary, job, settings) as run:
        written: set[str] = set()
        while (seconds := run.last_report()["train_seconds"]) < end:
            run.until(lambda: run.last_report()["train_seconds"] > seconds, interval=0.5)
            written |= run.checkpoints()
        if len(written) != (checkpoints if saving else 0) or run.resumed_steps():
            raise BenchError(f"a run was disturbed, or wrote {len(written)} checkpoints:\n"
                             f"{run.log.read_text()}")
        lines = (run.out / "metrics.jsonl").read_text().split("\n")[:-1]
    reports = [json.loads(line) for line in lines]
    first, last = (next(report for report in reports if report["train_seconds"] >= moment)
                   for moment in (begin, end))
    return float((last["samples"] - first["samples"])
                 / (last["train_seconds"] - first["train_seconds"]))


def spread(values: list[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def print_recoveries(binary: Path, jobs: list[Path], repeats: int) -> None:
    print(f"Seconds from SIGKILL to the next step: median (range) of {repeats}.\n")
    print("| Job | Killed node | Seconds |\n|---|---|---|")
    for job in jobs:
        for index, (node, times) in enumerate(measure_recoveries(binary, job, repeats).items()):
            role = ", the Tracker's" if index == 0 else ""
            print(f"| `{job.stem}` | {node}{role} | {spread(times, '.3f')} |", flush=True)


def print_checkpoint_cost(binary: Path, jobs: list[Path], repeats: int, checkpoints: int) -> None:
    print(f"Samples/s over {checkpoints * CHECKPOINT_SECONDS} s: median (range) of {repeats}. "
          "The cost compares each run with its neighbour.\n")
    print(f"| Job | No checkpoints | One every {CHECKPOINT_SECONDS} s | Cost |\n|---|---|---|---|")
    for job in jobs:
        speeds: dict[bool, list[float]] = {False: [], True: []}
        for repeat in range(repeats):
            for saving in (False, True) if repeat % 2 == 0 else (True, False):
                speeds[saving].append(measure_speed(binary, job, checkpoints, saving))
        costs = [1 - saved / plain for plain, saved in zip(speeds[False], speeds[True])]
        print(f"| `{job.stem}` | {spread(speeds[False], ',.0f')} | {spread(speeds[True], ',.0f')} "
              f"| {spread(costs, '.1%')} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", metavar="JOB", type=Path, nargs="*",
                        default=[EXAMPLES / "fashion-mlp.json", EXAMPLES / "fashion-cnn.json"],
                        help="job files (default: the two Fashion-MNIST examples)")
    parser.add_argument("--repeats", type=positive, default=5,
                        help="kills of each node, and runs of each kind (default: 5)")
    parser.add_argument("--checkpoints", type=positive, default=3,
                        help="checkpoints in each timed run (default: 3)")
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
        print_checkpoint_cost(arguments.troupe, jobs, arguments.repeats, arguments.checkpoints)


if __name__ == "__main__":
    try:
        main()
    except BenchError as failure:
        sys.exit(str(failure))
