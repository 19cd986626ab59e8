"""The benchmark's section on PyTorch: the same scripts on Troupe's back end and on Gloo."""

import statistics
from collections import defaultdict
from functools import partial

from allreduce import SIZES, time_pytorch
from contenders import TITLES, Contender, measure, rows_of
from job_file import load_job
from processes import CORES
from results import Bench, table, with_range
from training import FASHION_CNN, FASHION_MLP
from training_peers import run_pytorch

# Each one's name in PyTorch, and Troupe's transport.
BACKENDS = {"Troupe": ("troupe", "auto"), "Troupe, TCP": ("troupe", "tcp"),
            "Gloo, TCP": ("gloo", "tcp")}


def variables_for(bench: Bench, transport: str) -> dict[str, str]:
    return {"PYTHONPATH": str(bench.build / "python"), "TROUPE_TRANSPORT": transport}


def allreduce_table(bench: Bench) -> str:
    times = defaultdict(list)
    for _ in range(bench.repeats):
        for name, (backend, transport) in BACKENDS.items():
            for timing in time_pytorch(backend, CORES, **variables_for(bench, transport)):
                times[name, timing["bytes"]].append(timing["median_us"])
    medians = {key: statistics.median(values) for key, values in times.items()}
    *ours, gloo = BACKENDS
    rows = [[name, *(with_range(times[name, size]) for size in SIZES.values())]
            for name in BACKENDS]
    rows += [[f"**{name} ÷ Gloo**", *(f"**{medians[name, size] / medians[gloo, size]:.2f}**"
                                      for size in SIZES.values())] for name in ours]
    return table([f"`all_reduce` on {CORES} processes, µs", *SIZES], rows)


def training_table(bench: Bench) -> str:
    rows = []
    for file in FASHION_MLP, FASHION_CNN:
        job = load_job(file, {"train.epochs": 1})
        contenders = [Contender(f"`{file.stem}`: {name}",
                                partial(run_pytorch, job, CORES, backend=backend,
                                        **variables_for(bench, transport)),
                                is_peer=backend == "gloo")
                      for name, (backend, transport) in BACKENDS.items()]
        measure(contenders, bench.repeats)
        rows += rows_of(contenders)
    return table([f"DDP on {CORES} processes, 1 epoch", *TITLES[1:]], rows)


def section(bench: Bench) -> str:
    return f"{allreduce_table(bench)}\n{training_table(bench)}"
