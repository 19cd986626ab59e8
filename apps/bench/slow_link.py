"""Two hosts, as network namespaces, and how much of a slow link's time a step hides."""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from job_file import BenchError, Job, load_job, perceptron
from processes import run_together
from results import Bench, rounded, table, with_range
from training import FASHION_CNN, FASHION_MLP
from troupe_runs import run_command

# Each job's link is slowed until a step's bytes take this share of the time of a step.
TRANSFER_SHARE = 0.5

# This much passes at once after a pause. With less than a 64 KiB segment and its headers, the
# kernel cuts each into packets, on the cores that train, which costs as much as the transfer.
BURST_BYTES = 72 << 10


@dataclass(frozen=True)
class Host:
    name: str
    address: str
    # The process whose namespace it is.
    holder: int

    def command(self, *words: object) -> list[object]:
        return ["nsenter", f"--net=/proc/{self.holder}/ns/net", *words]

    def run(self, line: str) -> str:
        return run_together([self.command(*line.split())], {"PATH": "/usr/sbin:/usr/bin"})[0]

    def sent_bytes(self) -> int:
        wire = json.loads(self.run("ip -json -stats link show wire"))[0]
        return int(wire["stats64"]["tx"]["bytes"])

    def limit(self, bytes_per_second: float | None) -> None:
        if bytes_per_second is None:
            self.run("tc qdisc replace dev wire root pfifo")
        else:
            self.run(f"tc qdisc replace dev wire root tbf rate {8 * bytes_per_second:.0f} "
                     f"burst {BURST_BYTES} limit 16mb")


@contextmanager
def two_hosts() -> Iterator[list[Host]]:
    """One wire joins them, and nothing leads out. They end with the processes that hold them."""
    with ExitStack() as stack:
        hosts = []
        for place, name in enumerate("ab"):
            holder = stack.enter_context(subprocess.Popen(
                ["unshare", "--net", "sh", "-c", "echo && exec cat"], stdin=subprocess.PIPE,
                stdout=subprocess.PIPE))
            if not (holder.stdout and holder.stdout.readline()):
                raise BenchError("the slow link needs network namespaces, which only root may make")
            hosts.append(Host(name, f"10.0.0.{place + 1}", holder.pid))
        hosts[0].run(f"ip link add name wire type veth peer name wire netns {hosts[1].holder}")
        for host in hosts:
            host.run(f"ip address add {host.address}/24 dev wire")
            host.run("ip link set wire up")
            host.run("ip link set lo up")
        yield hosts


def step_on(bench: Bench, hosts: list[Host], job: Job, rate: float | None) -> tuple[float, float]:
    """A step's seconds, and the bytes that it puts on the wire in one direction."""
    for host in hosts:
        host.limit(rate)
    nodes = [{"name": host.name, "host": host.address, "port": 24600} for host in hosts]
    cluster = {"nodes": nodes, "insecure": True, "transport": "tcp"}
    placed = load_job(job.file, {"cluster": cluster, **job.settings})
    before = hosts[0].sent_bytes()
    with tempfile.TemporaryDirectory(prefix="troupe-link-") as folder:
        command = run_command(bench.troupe, placed, Path(folder))
        run_together([host.command(*command, "--node", host.name) for host in hosts], {})
        summary = json.loads((Path(folder) / "summary.json").read_text())
    return (summary["train_seconds"] / summary["steps"],
            (hosts[0].sent_bytes() - before) / summary["steps"])


def rows_for(bench: Bench, hosts: list[Host], name: str, job: Job) -> list[list[str]]:
    halved = load_job(job.file, {**job.settings, "cluster.wire_precision": "bfloat16"})
    seconds, step_bytes = step_on(bench, hosts, job, None)
    rate = step_bytes / (TRANSFER_SHARE * seconds)
    rows = []
    for title, variant in (name, job), ("… with bfloat16 on the wire", halved):
        free, slow, transfer = [], [], 0.0
        for repeat in range(bench.repeats):
            print(f"{title} on a slow link, {repeat + 1}/{bench.repeats}", file=sys.stderr)
            free.append(1000 * step_on(bench, hosts, variant, None)[0])
            seconds, step_bytes = step_on(bench, hosts, variant, rate)
            slow.append(1000 * seconds)
            transfer = 1000 * step_bytes / rate
        exposed = statistics.median(one - other for one, other in zip(slow, free))
        rows.append([title, rounded(8 * rate / 1e6), rounded(transfer), with_range(free),
                     with_range(slow), f"{1 - exposed / transfer:.0%}"])
    return rows


def section(bench: Bench) -> str:
    untested = {"data.test": None}
    jobs = {
        "`fashion-cnn`": load_job(FASHION_CNN, {**untested, "train.steps": 150}),
        "8 layers of 1,024, batch 512": load_job(FASHION_MLP, {
            **untested, "model.layers": perceptron([1024] * 8), "train.batch_size": 512,
            "train.steps": 20}),
        "`fashion-mlp`": load_job(FASHION_MLP, {**untested, "train.steps": 600})}
    with two_hosts() as hosts:
        rows = [row for name, job in jobs.items() for row in rows_for(bench, hosts, name, job)]
    return table(["Job", "Link, Mbit/s", "Transfer, ms", "Step on a free link, ms",
                  "Step on that link, ms", "Hidden"], rows)
