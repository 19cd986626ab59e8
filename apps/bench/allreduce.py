"""The benchmark's allreduce section: Troupe, Open MPI, Gloo and XGBoost take turns."""

import json
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from processes import CORES, json_from, peer_variables, run_together, script
from results import Bar, Bench, plot_bars, table, with_range

SIZES = {"8 B": 8, "64 KiB": 64 << 10, "1 MiB": 1 << 20, "16 MiB": 16 << 20, "128 MiB": 128 << 20}
ALLOCATOR, ORDINARY, TCP, TLS = (f"Troupe, {way}" for way in (
    "its allocator", "ordinary buffers", "TCP", "TLS"))
MPI, MPI_TCP = "Open MPI, shared memory", "Open MPI, TCP"
GLOO, XGBOOST = "Gloo, TCP", "XGBoost, TCP"
OTHER_COLLECTIVES = ["reduce", "reduce-scatter", "broadcast", "allgather", "all-to-all"]
RATIOS = {"Allocator ÷ Open MPI": (ALLOCATOR, MPI), "Ordinary ÷ Open MPI": (ORDINARY, MPI),
          "TCP ÷ Open MPI, TCP": (TCP, MPI_TCP), "TCP ÷ Gloo": (TCP, GLOO),
          "TLS ÷ TCP": (TLS, TCP)}


def time_troupe(bench: Bench, ranks: int, *options: str, **variables: str) -> Any:
    return json_from([[bench.troupe, "bench", "allreduce", "-n", ranks, "--json", *options,
                       "--bytes", ",".join(map(str, SIZES.values()))]], variables)


def time_mpi(bench: Bench, ranks: int, transport: str) -> Any:
    sharing = ["--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"]
    return json_from([["mpirun", "--allow-run-as-root", "-n", ranks, "--mca", "pml", "ob1",
                       "--mca", "btl", f"self,{transport}", "--mca", "btl_tcp_if_include", "lo",
                       "--mca", "oob_tcp_if_include", "lo",
                       *(sharing if ranks > CORES else []),
                       bench.build / "mpi_allreduce_bench", *SIZES.values()]], {})


def time_in_python(peer: str, meeting: object, ranks: int, **variables: str) -> Any:
    return json_from([script("peer_allreduce.py", peer, meeting, rank, ranks, *SIZES.values())
                      for rank in range(ranks)], peer_variables(1) | variables)


def time_pytorch(backend: str, ranks: int, **variables: str) -> Any:
    with tempfile.TemporaryDirectory(prefix="troupe-store-") as folder:
        return time_in_python(backend, Path(folder) / "store", ranks, **variables)


def time_xgboost(ranks: int) -> Any:
    from xgboost.tracker import RabitTracker

    tracker = RabitTracker(n_workers=ranks, host_ip="127.0.0.1", sortby="task")
    tracker.start()
    timings = time_in_python("xgboost", json.dumps(tracker.worker_args()), ranks)
    tracker.wait_for()
    return timings


def measure(bench: Bench, ranks: int, certificates: Path) -> dict[tuple[str, int], list[float]]:
    """Each run's median in microseconds, by contender and size."""
    contenders: dict[str, Callable[[], Any]] = {
        ALLOCATOR: lambda: time_troupe(bench, ranks, "--buffers=shared"),
        ORDINARY: lambda: time_troupe(bench, ranks),
        MPI: lambda: time_mpi(bench, ranks, "vader"),
        TCP: lambda: time_troupe(bench, ranks, "--transport=tcp"),
        MPI_TCP: lambda: time_mpi(bench, ranks, "tcp"),
        GLOO: lambda: time_pytorch("gloo", ranks),
        XGBOOST: lambda: time_xgboost(ranks),
        TLS: lambda: time_troupe(bench, ranks, "--transport=tcp", TROUPE_TLS=str(certificates))}
    times = defaultdict(list)
    for repeat in range(bench.repeats):
        print(f"allreduce on {ranks} processes, {repeat + 1}/{bench.repeats}", file=sys.stderr)
        for name, run in contenders.items():
            for timing in run():
                times[name, timing["bytes"]].append(timing["median_us"])
    return times


def other_collectives(bench: Bench) -> str:
    sizes = {name: SIZES[name] for name in ("8 B", "64 KiB", "1 MiB", "16 MiB")}
    rows = []
    for name in OTHER_COLLECTIVES:
        for transport, way in ("auto", "one host"), ("tcp", "TCP"):
            command = [bench.troupe, "bench", name, "-n", 2, "--json", "--transport", transport,
                       "--bytes", ",".join(map(str, sizes.values()))]
            runs = [json_from([command], {}) for _ in range(bench.repeats)]
            rows.append([f"`{name}`, {way}", *(with_range([timing["median_us"] for timing in size])
                                               for size in zip(*runs))])
    return table(["2 processes, µs", *sizes], rows) + "\n"


def section(bench: Bench) -> str:
    text, panels = "", {}
    with tempfile.TemporaryDirectory(prefix="troupe-tls-") as folder:
        certificates = Path(folder) / "tls"
        run_together([[bench.troupe, "certs", certificates]], {})
        for ranks in 2, 4:
            times = measure(bench, ranks, certificates)
            names = list(dict.fromkeys(name for name, _ in times))
            medians = {key: statistics.median(values) for key, values in times.items()}
            rows = [[name, *(with_range(times[name, size]) for size in SIZES.values())]
                    for name in names]
            rows += [[f"**{title}**", *(f"**{medians[ours, size] / medians[theirs, size]:.2f}**"
                                        for size in SIZES.values())]
                     for title, (ours, theirs) in RATIOS.items()]
            text += table([f"{ranks} processes, µs", *SIZES], rows) + "\n"
            for size in "64 KiB", "128 MiB":
                panels[f"{size} on {ranks} processes"] = [
                    Bar(name, [time / 1000 for time in times[name, SIZES[size]]],
                        name.startswith("Troupe")) for name in names[:6]]
    text += other_collectives(bench)
    return text + plot_bars(bench.page, "allreduce", panels, "Milliseconds a call")
