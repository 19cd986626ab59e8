"""The benchmark's sections on a cluster's options: bfloat16, threads, and logical workers."""

from pathlib import Path
from typing import Any

from contenders import Contender, measure, troupe
from job_file import load_job
from processes import CORES, cpu_flags
from results import Bench, table, with_range
from training import DEEP_FM, FASHION_CNN, FASHION_MLP, LOGISTIC

TITLES = ["Job, 1 epoch", "Setting", "Samples/s", "Test quality", "Gain"]


def compare(bench: Bench, file: Path, variants: dict[str, dict[str, Any]]) -> list[list[str]]:
    """Each variant is a change to the cluster section, and is held against the first."""
    contenders: list[Contender] = []
    for name, changes in variants.items():
        settings = {f"cluster.{key}": value for key, value in changes.items()}
        job = load_job(file, {"train.epochs": 1, **settings})
        contenders.append(troupe(bench.troupe, job, name))
    measure(contenders, bench.repeats)
    first = contenders[0]
    return [[f"`{file.stem}`" if each is first else "", each.name, with_range(each.speeds),
             each.quality(),
             "" if each is first else f"{each.speed() / first.speed():.2f}"]
            for each in contenders]


def section(bench: Bench) -> str:
    precisions: dict[str, dict[str, Any]] = {
        "float32": {}, "bfloat16 on the wire": {"wire_precision": "bfloat16"}}
    remarks = []
    if "avx512_bf16" in cpu_flags():
        precisions["bfloat16 compute"] = {"compute_precision": "bfloat16"}
    else:
        remarks.append("This CPU has no bfloat16, so `compute_precision` is not measured.\n")
    lone = {"nodes": 1, "workers": 1, "servers": 1}
    threads = {"1 worker of 1 thread": lone,
               f"1 worker of {CORES} threads": {**lone, "threads_per_worker": CORES}}
    tables = [table(TITLES, [row for file in (FASHION_MLP, FASHION_CNN, DEEP_FM)
                             for row in compare(bench, file, variants)], 2)
              for variants in (precisions, threads)]
    return "\n".join([tables[0], *remarks, tables[1]])


def workers_section(bench: Bench) -> str:
    counts = {f"{count} workers on 2 nodes": {"workers": count} for count in (2, 8)}
    return table(TITLES, [row for file in (FASHION_MLP, FASHION_CNN, DEEP_FM, LOGISTIC)
                          for row in compare(bench, file, counts)], 2)
