"""A cost model for many machines, from what a step, a hop and a byte cost on this one.

docs/performance.md states the model.
"""

import re
import statistics
from dataclasses import dataclass

from allreduce import SIZES, time_troupe
from job_file import Job, load_job, perceptron
from processes import run_together
from results import Bench, rounded, table
from training import FASHION_CNN, FASHION_MLP
from troupe_runs import set_options, summary_of

MACHINES = [8, 16, 32, 64, 128, 256]

# Assumed, not measured.
LINK_BYTES_PER_SECOND = 10e9 / 8
LINK_LATENCY_SECONDS = 25e-6


@dataclass(frozen=True)
class Model:
    hop_seconds: float
    byte_seconds: float
    compute_seconds: float
    gradient_bytes: int
    buckets: int

    def sent_bytes(self, machines: int) -> float:
        return 2 * self.gradient_bytes * (machines - 1) / machines

    def core_seconds(self, machines: int) -> float:
        return (self.compute_seconds + self.sent_bytes(machines) * self.byte_seconds
                + 2 * (machines - 1) * self.buckets * self.hop_seconds)

    def step_seconds(self, machines: int) -> tuple[float, float]:
        """If the network's time is hidden wholly, and if not at all."""
        core = self.core_seconds(machines)
        network = (self.sent_bytes(machines) / LINK_BYTES_PER_SECOND
                   + 2 * (machines - 1) * LINK_LATENCY_SECONDS)
        return max(core, network), core + network


def link_costs(bench: Bench) -> tuple[float, float]:
    """The seconds of a hop, and of a byte that a rank both sends and receives."""
    runs = [{timing["bytes"]: timing["median_us"] / 1e6
             for timing in time_troupe(bench, 2, "--transport=tcp")} for _ in range(bench.repeats)]
    small, large = (statistics.median(run[SIZES[size]] for run in runs)
                    for size in ("8 B", "16 MiB"))
    # Two ranks swap their values in one hop.
    return small, large / SIZES["16 MiB"]


def step_seconds(bench: Bench, job: Job, workers: int) -> float:
    """Each worker gets the job's whole batch."""
    grown = load_job(job.file, {
        **job.settings, "data.test": None,
        "cluster": {"nodes": workers, "workers": workers, "transport": "tcp"},
        "train.batch_size": workers * job.document["train"]["batch_size"]})
    summary = summary_of(bench.troupe, grown)
    return float(summary["train_seconds"] / summary["steps"])


def bucket_sizes(bench: Bench, job: Job) -> list[int]:
    checked = run_together([[bench.troupe, "check", job.file, *set_options(job)]], {})[0]
    plan = checked[checked.index("\nPlan:"):checked.index("\nA step")]
    return list(map(int, re.findall(r"^ +\d+ +(\d+) ", plan, re.MULTILINE)))


def section(bench: Bench) -> str:
    jobs = {
        "`fashion-mlp`": load_job(FASHION_MLP, {"train.steps": 400}),
        "`fashion-cnn`": load_job(FASHION_CNN, {"train.steps": 60}),
        "8 layers of 1,024": load_job(FASHION_MLP, {
            "model.layers": perceptron([1024] * 8), "train.batch_size": 512, "train.steps": 8})}
    hop, byte = link_costs(bench)
    inputs, projected = [], []
    for name, job in jobs.items():
        runs = [[step_seconds(bench, job, workers) for workers in (1, 2)]
                for _ in range(bench.repeats)]
        alone, paired = (statistics.median(run[place] for run in runs) for place in range(2))
        sizes = bucket_sizes(bench, job)
        model = Model(hop, byte, alone, 4 * sum(sizes), len(sizes))
        inputs.append([name, job.document["train"]["batch_size"], rounded(1000 * alone),
                       rounded(model.gradient_bytes / 2**20), model.buckets,
                       rounded(1000 * model.core_seconds(2)), rounded(1000 * paired)])
        projected.append([name, *("–".join(f"{machines * alone / seconds:.0f}"
                                           for seconds in reversed(model.step_seconds(machines)))
                                  for machines in MACHINES)])
    return "\n".join([
        f"Measured: *h* is {rounded(hop * 1e6)} µs, and *β* is {rounded(byte * 1e9)} ns.\n",
        table(["Measured", "Rows a machine", "*c*, ms", "*B*, MiB", "*k*",
               "The core's time for 2, ms", "2 over loopback, ms"], inputs),
        table(["**Projected** speed-up", *map(str, MACHINES)], projected)])
