"""Measures how long training stands still when a node joins, leaves, dies or falls silent.

Each node is a process of its own, started with --join. A pause is the longest time between two
steps, by the nodes' logs, from just before the event until the job has settled.
"""

import argparse
import itertools
import json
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

from job_file import EXAMPLES, BenchError, environment, load_job
from live_run import DEADLINE_SECONDS, ENDLESS
from results import table, with_range
from troupe_runs import add_troupe_option, positive, run_command

NODES = 3
# Steps of the earlier generation may still be logged for this long after an event.
SETTLING_SECONDS = 0.5
SETTINGS = {**ENDLESS, "cluster.nodes": None, "cluster.workers": NODES, "cluster.servers": NODES,
            "train.report.every": 1, "train.validate": None, "train.test": None}
LOSSES = {"leaves": signal.SIGTERM, "is killed": signal.SIGKILL, "falls silent": signal.SIGSTOP}
WHOM = {"worker": "Another node", "tracker": "The Tracker's node"}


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
        # When each step was logged, and when the last generation began.
        self.steps: list[float] = []
        self.resumed = 0.0

    def add(self) -> None:
        name = f"n{next(self.numbers)}"
        with open(self.scratch / f"{name}.log", "wb") as log:
            process = self.stack.enter_context(subprocess.Popen(
                [*self.command, "--node", name, "--join", "--log-format", "json"],
                env=environment(), stdout=log, stderr=log))
        self.stack.callback(process.kill)
        self.nodes[name] = Node(process, Path(log.name))

    def read_logs(self) -> None:
        for name, node in self.nodes.items():
            for line in node.new_lines():
                when = datetime.fromisoformat(line["time"]).timestamp()
                if line["message"].startswith("step ") and line["level"] == "info":
                    self.steps.append(when)
                    self.tracker = name
                elif line["message"].startswith("resuming from"):
                    self.resumed = when

    def until_training(self, since: Callable[[], float]) -> None:
        deadline = time.monotonic() + DEADLINE_SECONDS
        while max(self.steps, default=0) < since():
            if time.monotonic() > deadline:
                raise BenchError("the job ended or stalled:\n" + "\n".join(
                    node.log.read_text()[-2000:] for node in self.nodes.values()))
            time.sleep(0.1)
            self.read_logs()

    def time_pause(self, event: Callable[[], object]) -> float:
        self.read_logs()
        self.steps, began = [max(self.steps)], time.time()
        event()

        def settled() -> float:
            first = min((step for step in self.steps if step > self.resumed > began),
                        default=float("inf"))
            return first + SETTLING_SECONDS

        self.until_training(settled)
        return max(later - earlier for earlier, later in itertools.pairwise(sorted(self.steps)))

    def time_loss(self, whom: str, number: int) -> float:
        name = next(name for name in self.nodes if (name == self.tracker) == (whom == "tracker"))
        seconds = self.time_pause(lambda: self.nodes[name].process.send_signal(number))
        self.nodes.pop(name).process.kill()
        return seconds


def measure(cluster: Cluster, only: list[str], repeats: int) -> dict[str, list[float]]:
    cluster.add()
    cluster.until_training(lambda: 1)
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
