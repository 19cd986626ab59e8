"""What a job takes as it grows: start-up time, messages, memory, and the CPU when idle."""

import os
import re
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from job_file import load_job, perceptron
from live_run import endless_run
from results import Bench, rounded, table
from training import FASHION_MLP

WORKER_COUNTS = [2, 4, 8, 16, 32, 64]
EXCHANGES = ["allreduce", "servers"]
MIB = 1 << 20
IDLE_SECONDS = 10


@dataclass(frozen=True)
class Footprint:
    """Of a job with one worker on each node. All but the first are of a mean node."""

    start_seconds: float
    step_messages: float
    step_bytes: float
    memory_bytes: float


def memory_bytes(process: int) -> int:
    """A page that several processes map is divided among them."""
    rollup = Path(f"/proc/{process}/smaps_rollup").read_text()
    return 1024 * sum(map(int, re.findall(r"^Pss: +(\d+)", rollup, re.MULTILINE)))


def cpu_seconds(process: int) -> float:
    return sum(int(file.read_text().split()[0])
               for file in Path(f"/proc/{process}/task").glob("*/schedstat")) / 1e9


def counts_by_node(status: dict[str, Any]) -> dict[str, list[float]]:
    """Steps, messages handled, and bytes sent to other nodes. A node takes all at one time."""
    counts = {node["name"]: [0.0, 0.0, 0.0] for node in status["nodes"]}
    for actor in status["actors"]:
        if actor["role"] == "worker":
            counts[actor["node"]][0] += actor["figures"]["steps"]
        counts[actor["node"]][1] += sum(actor["figures"].get("messages", {}).values())
    for link in status["links"]:
        counts[link["node"]][2] += sum(link["figures"]["sent_bytes"].values())
    return counts


def footprint(bench: Bench, workers: int, exchange: str) -> Footprint:
    # The test set is smaller, so that reading the data does not hide Troupe's own share.
    images = load_job(FASHION_MLP, {}).document["data"]["test"]
    with endless_run(bench.troupe, FASHION_MLP, {
            "cluster": {"nodes": workers, "workers": workers, "exchange": exchange},
            "data": {"format": "idx", "train": images}, "train.checkpoint.every": "1h",
            "train.report.every": 1}) as run:
        start_seconds = run.seconds_to_first_step()
        run.until(lambda: all(steps >= 60 for steps, *_ in counts_by_node(run.status()).values()),
                  interval=1)
        counts = counts_by_node(run.status()).values()
        return Footprint(start_seconds,
                         sum(messages / steps for steps, messages, _ in counts) / workers,
                         sum(sent / steps for steps, _, sent in counts) / workers,
                         sum(map(memory_bytes, run.process_ids().values())) / workers)


def growth_table(bench: Bench) -> str:
    rows = []
    for exchange in EXCHANGES:
        for workers in WORKER_COUNTS:
            print(f"{workers} workers by {exchange}", file=sys.stderr)
            taken = footprint(bench, workers, exchange)
            rows.append([f"`{exchange}`" if workers == WORKER_COUNTS[0] else "", workers,
                         rounded(taken.start_seconds), rounded(taken.step_messages),
                         rounded(taken.step_bytes / MIB), rounded(taken.memory_bytes / MIB)])
    return table(["Exchange", "Workers", "Seconds to step 1", "Messages a step", "MiB sent a step",
                  "MiB of memory"], rows)


def large_model_row(bench: Bench, exchange: str) -> list[str]:
    with endless_run(bench.troupe, FASHION_MLP, {
            "model.layers": perceptron([8000, 8000, 4000]), "cluster.exchange": exchange,
            "train.checkpoint.every": "1h", "train.report.every": 1}) as run:
        start_seconds = run.seconds_to_first_step()
        reports = []
        for step in 3, 13:
            run.until(lambda: run.last_report()["step"] >= step, 0.05)
            reports.append(run.last_report())
        seconds, steps = (reports[1][key] - reports[0][key] for key in ("train_seconds", "step"))
        memory = sum(map(memory_bytes, run.process_ids().values()))
    return [f"`{exchange}`", rounded(start_seconds), rounded(seconds / steps),
            rounded(memory / MIB)]


def large_model_table(bench: Bench) -> str:
    return table(["102 million parameters", "Seconds to step 1", "Seconds a step",
                  "MiB of memory, both nodes"],
                 [large_model_row(bench, exchange) for exchange in EXCHANGES])


def idle_shares(bench: Bench) -> list[float]:
    """Of a core, for the nodes that wait in mid-step for a frozen one."""
    with endless_run(bench.troupe, FASHION_MLP, {
            "cluster": {"nodes": 3, "workers": 3, "failure_timeout": "1h"}}) as run:
        run.seconds_to_first_step()
        *waiting, frozen = run.process_ids().values()
        os.kill(frozen, signal.SIGSTOP)
        try:
            run.until(lambda: run.status()["diagnosis"][0]["kind"] == "silent_node", 0.2)
            before = list(map(cpu_seconds, waiting))
            time.sleep(IDLE_SECONDS)
            return [(cpu_seconds(process) - earlier) / IDLE_SECONDS
                    for process, earlier in zip(waiting, before)]
        finally:
            os.kill(frozen, signal.SIGCONT)


def section(bench: Bench) -> str:
    idle = (f"Of two nodes that wait for a frozen third, the busier uses "
            f"{max(idle_shares(bench)):.2%} of a core.\n")
    return "\n".join([growth_table(bench), large_model_table(bench), idle])
