"""Measures how a sparse job's time and peak memory grow with its data and with its tables.

Each run is one whole process with one Worker and one Server, from its start to the written model.
"""

import argparse
import gzip
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from job_file import BenchError
from troupe_runs import add_troupe_option, positive

MIB = 2**20
KEYS_IN_A_LINE = 20
CLICK_ROWS = 250_000
COPIES = (4, 40)
CLICK_IDS = 20


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    table_rows: int


@dataclass(frozen=True)
class Bench:
    troupe: Path
    folder: Path

    def run(self, data: dict[str, Any], table: dict[str, Any], optimizer: str) -> Run:
        layers = [{"name": "table", "type": "embedding", "pooling": "sum", **table},
                  {"type": "linear", "units": 1}]
        job, out = self.folder / "job.json", self.folder / "out"
        job.write_text(json.dumps({
            "data": data, "model": {"layers": layers, "loss": "binary_cross_entropy"},
            "train": {"epochs": 1, "batch_size": 256, "optimizer": {"type": optimizer}}}))
        with tempfile.TemporaryFile("w+") as log:
            began = time.monotonic()
            child = subprocess.Popen([self.troupe, "run", job, "--out", out],
                                     stdout=log, stderr=log)
            _, child.returncode, usage = os.wait4(child.pid, 0)
            seconds = time.monotonic() - began
            if child.returncode != 0:
                log.seek(0)
                raise BenchError(f"troupe failed:\n{log.read()}")
        rows = json.loads((out / "summary.json").read_text())["table_rows"]["table"]
        shutil.rmtree(out)
        return Run(seconds, usage.ru_maxrss * 1024, rows)

    def keys(self, count: int, distinct: int) -> dict[str, Any]:
        """A `data` section with `count` keys, which repeat after `distinct`."""
        file = self.folder / "keys.svm"
        # Keys of one length keep the text that the reader holds the same in every run.
        with file.open("w") as out:
            for first in range(0, count, KEYS_IN_A_LINE):
                keys = (key % distinct + 10**8 for key in range(first, first + KEYS_IN_A_LINE))
                out.write(f"{first // KEYS_IN_A_LINE % 2} {':1 '.join(map(str, keys))}:1\n")
        return {"format": "libsvm", "train": str(file)}

    def clicks(self, copies: int, packed: bool) -> dict[str, Any]:
        """The same rows several times over, so that the table does not grow."""
        generator = random.Random(1)
        once, file = self.folder / "once.tsv", self.folder / f"clicks-{copies}-{packed}"
        with gzip.open(once, "wt", compresslevel=1) if packed else once.open("w") as out:
            for row in range(CLICK_ROWS):
                ids = (f"{int(50_000 ** generator.random()):08x}" for _ in range(CLICK_IDS))
                out.write("\t".join([str(row % 2), *ids]) + "\n")
        with file.open("wb") as joined:
            for _ in range(copies):
                with once.open("rb") as part:
                    shutil.copyfileobj(part, joined)
        return {"format": "csv", "train": str(file), "header": False, "label": 0,
                "categorical": [{"from": 1, "to": CLICK_IDS}]}


def print_row_costs(bench: Bench, rows: int) -> None:
    print(f"| Table of {rows:,} rows | Values and state | Bytes a row | Limit |\n|---|--:|--:|--:|")
    tables = [(1, "sgd", 1), (1, "ftrl", 3), (16, "adagrad", 2), (16, "adam", 3)]
    peaks = []
    for distinct in (KEYS_IN_A_LINE * 256, rows):
        data = bench.keys(rows, distinct)
        peaks.append([bench.run(data, {"dim": dim}, rule) for dim, rule, _ in tables])
    for (dim, rule, arrays), small, large in zip(tables, *peaks):
        cost = (large.peak_bytes - small.peak_bytes) / (large.table_rows - small.table_rows)
        payload = 4 * dim * arrays
        print(f"| `dim` {dim}, {rule} | {payload} | {cost:.1f} | {1.3 * payload + 32:.1f} |")


def print_capped(bench: Bench, rows: int) -> None:
    print("\n| New keys, under a cap of 64MB | Rows kept | Peak MiB |\n|--:|--:|--:|")
    for count in (rows // 5, rows, 3 * rows):
        run = bench.run(bench.keys(count, count), {"dim": 16, "evict": {"memory": "64MB"}},
                        "adagrad")
        print(f"| {count:,} | {run.table_rows:,} | {run.peak_bytes / MIB:.0f} |")


def print_tenfold(bench: Bench, repeats: int) -> None:
    print("\n| File | Rows | Seconds | Peak MiB | Time against a tenth |\n|---|--:|--:|--:|--:|")
    for packed in (False, True):
        sections = [bench.clicks(copies, packed) for copies in COPIES]
        turns = [[bench.run(data, {"dim": 4}, "adagrad") for data in sections]
                 for _ in range(repeats)]
        medians = [statistics.median(run.seconds for run in runs) for runs in zip(*turns)]
        for copies, median, runs in zip(COPIES, medians, zip(*turns)):
            peak = max(run.peak_bytes for run in runs) / MIB
            ratio = f"{median / medians[0]:.1f}" if copies > COPIES[0] else ""
            print(f"| {'gzip' if packed else 'plain'} | {copies * CLICK_ROWS:,} | {median:.2f} "
                  f"| {peak:.0f} | {ratio} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_troupe_option(parser)
    parser.add_argument("--rows", type=positive, default=10_000_000, help="of the large tables")
    parser.add_argument("--repeats", type=positive, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="troupe-growth-") as folder:
        bench = Bench(arguments.troupe, Path(folder))
        print_row_costs(bench, arguments.rows)
        print_capped(bench, arguments.rows)
        print_tenfold(bench, arguments.repeats)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as cause:
        sys.exit(str(cause))
