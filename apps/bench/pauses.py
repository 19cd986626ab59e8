"""Measures how long training stands still when a node joins, leaves, dies or falls silent.

Each node is a process of its own, started with --join. A pause lasts from the last step before
the job goes back to a checkpoint until the first step after it, by the nodes' logs.
"""

import argparse
import itertools
import json
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from job_file import EXAMPLES, BenchError, environment, load_job
from live_run import DEADLINE_SECONDS, ENDLESS
from results import table, with_range
from troupe_runs import add_troupe_option, positive, run_command

NODES = 3
SETTINGS = {**ENDLESS, "cluster.nodes": None, "cluster.workers": NODES, "cluster.servers": NODES,
            "train.report.every": 1}
LOSSES = {"leaves": signal.SIGTERM, "is killed": signal.SIGKILL, "falls silent": signal.SIGSTOP}
WHOM = {"worker": "Another node", "tracker": "The Tracker's node"}


class Moment(NamedTuple):
    seconds: float
    step: int


@dataclass
class Node:
    process: subprocess.Popen[bytes]
    log: Path
    bytes_read: int = 0

    def new_lines(self) -> list[dict[str, str]]:
        with open(self.log, "rb") as file:
            file.seek(self.bytes_read)
            text = file.read().rpartition(b"\n")[0]
        self.bytes_read += len(text) + bool(text)
        return [json.loads(line) for line in text.splitlines() if line.startswith(b"{")]


class Cluster:
    def __init__(self, command: list[str], scratch: Path, stack: ExitStack) -> None:
        self.command, self.scratch, self.stack = command, scratch, stack
        self.numbers = itertools.count()
        self.nodes: dict[str, Node] = {}
        self.tracker = ""
        # Where the newest generation began, and what it and the one before have logged.
        self.start = Moment(0, 0)
        self.progress: list[Moment] = []
        self.earlier: list[Moment] = []

    def add(self) -> None:
        name = f"n{next(self.numbers)}"
        with open(self.scratch / f"{name}.log", "wb") as log:
            process = self.stack.enter_context(subprocess.Popen(
                [*self.command, "--node", name, "--join", "--log-format", "json"],
                env=environment(), stdout=log, stderr=log))
        self.stack.callback(process.kill)
        self.nodes[name] = Node(process, Path(log.name))

    def read_logs(self) -> None:
        lines = [(datetime.fromisoformat(line["time"]).timestamp(), name, line["message"])
                 for name, node in self.nodes.items() for line in node.new_lines()]
        for seconds, name, message in sorted(lines):
            if found := re.match(r"step (\d+)/", message):
                self.progress.append(Moment(seconds, int(found[1])))
                self.tracker = name
            elif found := re.match(r"resuming from the checkpoint at step (\d+)|there is no check",
                                   message):
                self.start = Moment(seconds, int(found[1] or 0))
                self.earlier, self.progress = self.progress or self.earlier, []

    def until_training(self, since: float) -> None:
        deadline = time.monotonic() + DEADLINE_SECONDS
        while self.start.seconds < since or len(self.progress) < 2:
            if time.monotonic() > deadline:
                raise BenchError("the job ended or stalled:\n" + "\n".join(
                    node.log.read_text()[-2000:] for node in self.nodes.values()))
            time.sleep(0.1)
            self.read_logs()

    def time_pause(self, event: Callable[[], object]) -> float:
        began = time.time()
        event()
        self.until_training(since=began)
        # Progress is logged twice a second, so the time of a planned stop follows from the pace.
        before, last = self.earlier[-2:]
        pace = (last.seconds - before.seconds) / (last.step - before.step)
        stopped = max(began, last.seconds + (self.start.step - last.step) * pace)
        return self.progress[0].seconds - stopped

    def time_loss(self, whom: str, number: int) -> float:
        name = next(name for name in self.nodes if (name == self.tracker) == (whom == "tracker"))
        seconds = self.time_pause(lambda: self.nodes[name].process.send_signal(number))
        self.nodes.pop(name).process.kill()
        return seconds


def measure(cluster: Cluster, only: list[str], repeats: int) -> dict[str, list[float]]:
    cluster.add()
    cluster.until_training(since=0)
    for _ in range(NODES - 1):
        cluster.time_pause(cluster.add)
    seconds: dict[str, list[float]] = {"A node joins": []}
    for _, whom, (how, number) in itertools.product(range(repeats), only, LOSSES.items()):
        seconds.setdefault(f"{WHOM[whom]} {how}", []).append(cluster.time_loss(whom, number))
        seconds["A node joins"].append(cluster.time_pause(cluster.add))
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", metavar="JOB", type=Path, nargs="?",
                        default=EXAMPLES / "fashion-mlp.json",
                        help="a job file (default: the Fashion-MNIST perceptron)")
    parser.add_argument("--out", help="a new place for the run, such as s3://BUCKET/PATH, which "
                                      "is left there (default: a temporary folder)")
    parser.add_argument("--repeats", type=positive, default=3, help="of each loss (default: 3)")
    parser.add_argument("--only", choices=WHOM, help="lose only such nodes")
    add_troupe_option(parser)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="troupe-pauses-")))
        command = run_command(arguments.troupe, load_job(arguments.job, SETTINGS),
                              arguments.out or scratch / "out")
        seconds = measure(Cluster(command, scratch, stack),
                          [arguments.only] if arguments.only else [*WHOM], arguments.repeats)
    print(table(["Event", "Seconds without a step"],
                [[event, with_range(times)] for event, times in seconds.items()]))


if __name__ == "__main__":
    try:
        main()
    except BenchError as failure:
        sys.exit(str(failure))
