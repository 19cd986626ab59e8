"""The benchmark's section on `troupe serve`, beside the same model in ONNX Runtime."""

import http.client
import itertools
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from job_file import BenchError, environment, load_job
from predicting import run_predict
from processes import ONNX_PYTHON, json_from, peer_variables, script
from results import Bench, rounded, table, with_range
from training import DEEP_FM
from troupe_runs import run_troupe

Row = dict[str, Any]

SECONDS = 3
# So many that their keys' rows do not stay in the processor's cache.
DISTINCT_ROWS = 20_000
# A context has the counts and half of the ids.
COUNTS, CONTEXT_COLUMNS = 13, 26
SAME_SCORE = 1e-5


@dataclass(frozen=True)
class Load:
    name: str
    rows: int
    connections: int
    has_context: bool = False

    def bodies(self, rows: list[Row]) -> Iterator[str]:
        for first in range(0, len(rows), self.rows):
            own = rows[first:first + self.rows]
            request: dict[str, Any] = {"rows": own}
            if self.has_context:
                request = {"context": dict(list(own[0].items())[:CONTEXT_COLUMNS]), "candidates": [
                    dict(list(row.items())[CONTEXT_COLUMNS:]) for row in own]}
            yield json.dumps(request, separators=(",", ":"))


LOADS = [Load("1 row", 1, 1), Load("1 row", 1, 64), Load("100 candidates", 100, 1, True),
         Load("100 candidates", 100, 16, True), Load("1,000 rows", 1000, 16)]


def on_cores(cores: list[int], command: list[object]) -> list[object]:
    return ["taskset", "--cpu-list", ",".join(map(str, cores)), *command]


def read_rows(file: Path) -> list[Row]:
    """The model knows its columns by their numbers."""
    with file.open() as lines:
        return [{str(column): cell if column > COUNTS else int(cell) if cell else None
                 for column, cell in enumerate(line.rstrip("\n").split("\t")) if column > 0}
                for line in itertools.islice(lines, DISTINCT_ROWS)]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def listening(command: list[object], variables: dict[str, str]) -> Iterator[None]:
    """Runs a server, which prints a line with its address once it listens."""
    with subprocess.Popen(list(map(str, command)), env=environment() | variables, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as server:
        try:
            assert server.stdout
            printed = ""
            while "http://" not in printed:
                if not (line := server.stdout.readline()):
                    raise BenchError(f"{command} ended before it listened:\n{printed}")
                printed += line
            yield
        finally:
            server.terminate()


def scores_from(port: int, body: str) -> list[float]:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
        return [row["probability"] for row in json.load(connection.getresponse())["predictions"]]


def run_wrk(port: int, load: Load, bodies: Path, cores: list[int]) -> dict[str, float]:
    found: dict[str, float] = json_from([on_cores(cores, [
        "wrk", "--threads", 1, "--connections", load.connections, "--duration", SECONDS,
        "--script", Path(__file__).with_name("post_lines.lua"),
        f"http://127.0.0.1:{port}/predict", "--", bodies])], {})
    if found["errors"]:
        raise BenchError(f"{load.name}: {found['errors']} requests failed")
    return found


def compare(ports: dict[str, int], load: Load, rows: list[Row], wrk_cores: list[int],
            repeats: int) -> list[list[str]]:
    """A row of the table for each server. They take turns, and Troupe is the first."""
    bodies = list(load.bodies(rows))
    ours, theirs = (scores_from(port, bodies[0]) for port in ports.values())
    if (gap := max(abs(one - other) for one, other in zip(ours, theirs, strict=True))) > SAME_SCORE:
        raise BenchError(f"{load.name}: the servers' scores differ by {gap}")
    with tempfile.NamedTemporaryFile("w") as file:
        print(*bodies, sep="\n", file=file, flush=True)
        # The first turn only warms them up.
        _, *turns = [[run_wrk(port, load, Path(file.name), wrk_cores) for port in ports.values()]
                     for _ in range(1 + repeats)]
    lines: list[list[str]] = []
    speeds = []
    for name, runs in zip(ports, zip(*turns)):
        speeds.append(statistics.median(run["per_second"] for run in runs))
        lines.append([
            *(["", ""] if lines else [load.name, str(load.connections)]), name,
            *(rounded(statistics.median(run[key] for run in runs) / 1000)
              for key in ("median_us", "p99_us")),
            with_range([run["per_second"] for run in runs]), rounded(speeds[-1] * load.rows),
            f"{speeds[0] / speeds[-1]:.2f}" if lines else ""])
        print(*lines[-1], sep=" | ", file=sys.stderr)
    return lines


def measure_servers(bench: Bench, model: Path, rows: list[Row], loads: list[Load],
                    cores: list[int], wrk_cores: list[int]) -> str:
    with ExitStack() as stack:
        ours = free_port()
        stack.enter_context(listening(
            on_cores(cores, [bench.troupe, "serve", model, "--listen", f"127.0.0.1:{ours}"]), {}))
        theirs = free_port()
        for _ in cores:
            stack.enter_context(listening(
                on_cores(cores, script("onnx_server.py", model, theirs, python=ONNX_PYTHON)),
                peer_variables(1)))
        ports = {"Troupe": ours, "ONNX Runtime": theirs}
        lines = [line for load in loads
                 for line in compare(ports, load, rows, wrk_cores, bench.repeats)]
    return table(["Request", "Connections", "Server", "Median, ms", "99th percentile, ms",
                  "Requests/s", "Rows/s", "Troupe's ratio"], lines, 3)


def section(bench: Bench) -> str:
    job = load_job(DEEP_FM, {})
    file = job.path(job.document["data"]["train"])
    with tempfile.TemporaryDirectory(prefix="troupe-serve-") as name:
        folder = Path(name)
        run_troupe(bench.troupe, job, folder / "run")
        model = folder / "run" / "model.safetensors"
        rows, cores = read_rows(file), sorted(os.sched_getaffinity(0))
        shared = measure_servers(bench, model, rows, LOADS, cores, cores)
        apart = measure_servers(bench, model, rows, LOADS[:2], cores[:-1], cores[-1:])
        speeds = [run_predict(bench.troupe, model, file, folder / "scores")["samples_per_second"]
                  for _ in range(bench.repeats)]
    return (f"With `wrk` on the server's cores:\n\n{shared}\n"
            f"There, `troupe predict` scores {with_range(speeds)} rows a second.\n\n"
            f"With one core for the server, and the other for `wrk`:\n\n{apart}")
