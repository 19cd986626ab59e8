"""The benchmark's synthetic click log, and the forms in which the peers read it.

A row is a label, 13 counts and 26 ids, as in Criteo's logs. An id's popularity follows a power
law, and the label follows a logistic model that all files share.
"""

import functools
import itertools
import math
import operator
import os
import shutil
from array import array
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy

from job_file import ROOT

OWN_FOLDER = ROOT / "data" / "bench-clicks"
COUNTS = 13
VOCABULARIES = [10 ** (1 + field % 6) for field in range(24)] + [30, 300]
ROWS = {"train": 1_000_000, "test": 100_000}


def log_file(folder: Path, part: str) -> Path:
    return folder / f"clicks-{part}.tsv"


def as_cells(numbers: Any, base: int, width: int, is_padded: bool) -> Any:
    """A row of bytes for each number: a tab, and its digits. A byte of 0 stands for nothing."""
    powers = base ** numpy.arange(width - 1, -1, -1)
    digits = numpy.frombuffer(b"0123456789abcdef", numpy.uint8)[numbers[:, None] // powers % base]
    if not is_padded:
        digits[:, :-1] *= numbers[:, None] >= powers[:-1]
    return numpy.insert(digits, 0, ord("\t"), 1)


@functools.cache
def hidden_ids(field: int) -> tuple[Any, Any]:
    """The cell and the weight of each id, by its rank in popularity."""
    hidden, size = numpy.random.default_rng([len(ROWS), field]), VOCABULARIES[field]
    cells = as_cells(hidden.integers(2**32, size=size), 16, 8, True)
    return cells, hidden.uniform(-0.5, 0.5, size)


def draw_lines(chance: Any, rows: int) -> bytes:
    counts = chance.exponential(10, (COUNTS, rows)).astype(int)
    logits = 0.3 * (numpy.log1p(counts[0]) - numpy.log1p(counts[1])) - 1.2
    count_cells = as_cells(numpy.arange(counts.max() + 1), 10, len(str(counts.max())), False)
    columns = list(count_cells[counts])
    for field, size in enumerate(VOCABULARIES):
        cells, weights = hidden_ids(field)
        ranks = (size ** chance.random(rows)).astype(int)
        is_given = chance.random(rows) >= 0.05
        logits += weights[ranks] * is_given
        columns.append(cells[ranks])
        columns[-1][~is_given, 1:] = 0
    labels = (chance.logistic(size=rows) < logits) + numpy.uint8(ord("0"))
    lines = numpy.column_stack([labels, *columns, numpy.full(rows, ord("\n"), numpy.uint8)])
    return bytes(lines).replace(b"\0", b"")


def write_log(folder: Path, training_millions: int = 1) -> None:
    """Leaves files that are already there."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed, (part, rows) in enumerate(ROWS.items()):
        if log_file(folder, part).exists():
            continue
        chance, unfinished = numpy.random.default_rng(seed), folder / "unfinished"
        with unfinished.open("wb") as file:
            for _ in range(training_millions if part == "train" else 1):
                file.write(draw_lines(chance, rows))
        unfinished.rename(log_file(folder, part))


def provide() -> None:
    """Sees to it that CLICKS names a folder with a log."""
    write_log(Path(os.environ.setdefault("CLICKS", str(OWN_FOLDER))))


def converted(name: str, convert: Callable[[Path, Path], None]) -> Path:
    """The log that CLICKS names in a peer's form, which is kept until the log changes."""
    folder = Path(os.environ["CLICKS"])
    stamp = "-".join(str(log_file(folder, part).stat().st_mtime_ns) for part in ROWS)
    kept, unfinished = OWN_FOLDER / stamp / name, OWN_FOLDER / "converting" / name
    if not kept.exists():
        shutil.rmtree(unfinished.parent, ignore_errors=True)
        for path in kept, unfinished:
            path.parent.mkdir(parents=True, exist_ok=True)
        convert(folder, unfinished)
        unfinished.rename(kept)
    return kept


def parse_for_pytorch(folder: Path, out: Path) -> None:
    """Writes arrays, in which each id is a row of one table."""
    next_row = itertools.count().__next__
    numbers = [defaultdict[str, int](next_row) for _ in VOCABULARIES]
    arrays = {}
    for part in ROWS:
        figures, ids = array("f"), array("q")
        for line in log_file(folder, part).read_text().splitlines():
            cells = line.split("\t")
            figures.extend(map(float, cells[:1 + COUNTS]))
            ids.extend(map(operator.getitem, numbers, cells[1 + COUNTS:]))
        values = numpy.array(figures).reshape(-1, 1 + COUNTS)
        arrays[f"{part}_labels"] = values[:, 0]
        arrays[f"{part}_counts"] = numpy.log1p(values[:, 1:])
        arrays[f"{part}_ids"] = numpy.array(ids).reshape(-1, len(VOCABULARIES))
    numpy.savez(out, **arrays)


def rewrite_for_vowpal_wabbit(folder: Path, out: Path) -> None:
    """Writes its text format, with the logarithms already taken."""
    fields = [chr(ord("a") + field) for field in range(len(VOCABULARIES))]
    out.mkdir()

    @functools.cache
    def entry(place: int, count: str) -> str:
        return f"{place}:{math.log1p(int(count)):.3g}"

    for part in ROWS:
        lines = []
        for line in log_file(folder, part).read_text().splitlines():
            label, *cells = line.split("\t")
            counts = " ".join(map(entry, range(COUNTS), cells))
            # One namespace parses faster than one for each field.
            ids = " ".join(field + cell for field, cell in zip(fields, cells[COUNTS:]))
            lines.append(f"{2 * int(label) - 1} | {counts} {ids}\n")
        (out / f"{part}.txt").write_text("".join(lines))
        if part == "train":
            for half in range(2):
                (out / f"half-{half}.txt").write_text("".join(lines[half::2]))
