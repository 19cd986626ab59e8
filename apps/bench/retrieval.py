"""Trains a two-tower model, and measures `troupe recommend` on pairs that it has not seen.

Each user's training pairs are left out of the ranking. The manual's figures are for MovieLens-1M,
by GroupLens (Harper and Konstan, 2015), split as in UltraGCN (Mao and others, 2021).
"""

import argparse
import csv
import functools
import math
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import fmean

from job_file import JOBS, BenchError, load_job
from results import rounded, table
from troupe_runs import add_troupe_option, positive, run_troupe

# Each user's items, in order.
Lists = dict[str, list[str]]


def by_user(lines: Iterable[str]) -> Lists:
    lists = defaultdict(list)
    for row in csv.DictReader(lines):
        lists[row["user"]].append(row["item"])
    return dict(lists)


def read_pairs(file: Path) -> Lists:
    try:
        with file.open(encoding="utf-8-sig", newline="") as lines:
            return by_user(lines)
    except OSError as cause:
        raise BenchError(f"{file}: {cause.strerror}") from None
    except KeyError as column:
        raise BenchError(f"{file}: has no column {column}") from None


@dataclass(frozen=True)
class Sets:
    train: Path
    seen: Lists
    wanted: Lists
    items: list[str]


@functools.cache
def read_sets(folder: Path) -> Sets:
    train = (folder / "train.csv").resolve()
    seen, wanted = read_pairs(train), read_pairs(folder / "test.csv")
    items = sorted({item for lists in (seen, wanted) for own in lists.values() for item in own})
    return Sets(train, seen, wanted, items)


def quality(ranked: Lists, wanted: Lists, count: int) -> tuple[float, float]:
    """Recall and NDCG, averaged over the users of `wanted`."""
    gains = [1 / math.log2(place + 2) for place in range(count)]
    recalls, ndcgs = [], []
    for user, items in wanted.items():
        relevant = set(items)
        hits = [gain for gain, item in zip(gains, ranked.get(user, [])) if item in relevant]
        recalls.append(len(hits) / len(relevant))
        ndcgs.append(sum(hits) / sum(gains[:len(relevant)]))
    return fmean(recalls), fmean(ndcgs)


def most_popular(seen: Lists, users: Iterable[str], count: int) -> Lists:
    order = [item for item, _ in
             Counter(item for items in seen.values() for item in items).most_common()]

    def unseen(own: set[str]) -> list[str]:
        return list(islice((item for item in order if item not in own), count))

    return {user: unseen(set(seen.get(user, []))) for user in users}


def write_column(file: Path, name: str, cells: Iterable[str]) -> Path:
    with file.open("w", encoding="utf-8", newline="") as lines:
        csv.writer(lines).writerows([cell] for cell in [name, *cells])
    return file


def recommend(troupe: Path, run: Path, sets: Sets, count: int) -> tuple[Lists, float]:
    """The best items for each user of the test, and the command's seconds."""
    users = write_column(run.with_name("users.csv"), "user", sets.wanted)
    catalogue = write_column(run.with_name("items.csv"), "item", sets.items)
    start = time.perf_counter()
    lines = subprocess.check_output(
        [troupe, "recommend", run, users, "--items", catalogue, "-k", str(count),
         "--exclude", sets.train, "--keep", "user"], text=True)
    seconds = time.perf_counter() - start
    return by_user(lines.splitlines()), seconds


def quality_cells(ranked: Lists, sets: Sets, count: int) -> list[str]:
    return [f"{figure:.4f}" for figure in quality(ranked, sets.wanted, count)]


def measure(troupe: Path, file: Path, sets: Sets, count: int) -> list[str]:
    with tempfile.TemporaryDirectory(prefix="troupe-retrieval-") as folder:
        run = Path(folder) / "out"
        summary = run_troupe(troupe, load_job(file, {"data.train": str(sets.train)}), run)
        ranked, seconds = recommend(troupe, run, sets, count)
    return [f"`{file.stem}`", *quality_cells(ranked, sets, count),
            rounded(summary["samples_per_second"]), rounded(seconds)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path,
                        help="a folder with train.csv and test.csv, of the columns user and item")
    parser.add_argument("jobs", type=Path, nargs="*", default=[JOBS / "bench-two-tower.json"],
                        help="each gets that train.csv (default: a job of defaults)")
    parser.add_argument("-k", type=positive, default=20, help="items for a user (default: 20)")
    add_troupe_option(parser)
    arguments = parser.parse_args()
    sets, count = read_sets(arguments.data), arguments.k
    rows = [measure(arguments.troupe, file, sets, count) for file in arguments.jobs]
    rows.append(["The most popular items",
                 *quality_cells(most_popular(sets.seen, sets.wanted, count), sets, count), "", ""])
    print(table(["Job", f"Recall@{count}", f"NDCG@{count}", "Samples/s", "`recommend`, seconds"],
                rows), end="")


if __name__ == "__main__":
    try:
        main()
    except (BenchError, subprocess.CalledProcessError) as cause:
        sys.exit(str(cause))
