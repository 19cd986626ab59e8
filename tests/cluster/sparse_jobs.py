"""Small click logs, and jobs with sparse tables."""

import atexit
import functools
import math
import random
import shutil
import tempfile
from pathlib import Path

from jobs import Job

COLUMNS = ["id", "clicked", "price", "site", "ad", "user"]
TRAIN_ROWS = 1500
TEST_ROWS = 301

WIDE = {"name": "wide", "type": "sparse_linear", "inputs": ["categorical"], "units": 1}
EMBED = {"name": "embed", "type": "embedding", "inputs": ["categorical"], "dim": 4}


def deep_fm(wide=None, embed=None):
    """Its layers, with further keys for either table."""
    return [{**WIDE, **(wide or {})},
            {**EMBED, **(embed or {})},
            {"name": "pairs", "type": "fm"},
            {"type": "concat", "inputs": ["embed", "numeric"]},
            {"name": "fc", "type": "linear", "units": 8},
            {"type": "relu"},
            {"name": "deep", "type": "linear", "units": 1},
            {"type": "add", "inputs": ["wide", "pairs", "deep"]}]


def make_clicks(count, seed):
    """Rows of COLUMNS. The label follows the site and the price, and most users are rare."""
    generator = random.Random(seed)
    rows = []
    for number in range(count):
        site, price = generator.randrange(8), generator.randrange(-2, 20)
        clicked = generator.random() < 1 / (1 + math.exp(3.5 - site + price / 20))
        rows.append([f"row {number}", int(clicked), price, f"s{site}",
                     f"a{generator.randrange(60)}", f"u{int(3000 ** generator.random())}"])
    return rows


def write_csv(file, rows, header=COLUMNS):
    file.write_text("".join(",".join(map(str, row)) + "\n" for row in [header, *rows] if row))
    return str(file)


def auc(labels, scores):
    """By its definition: the share of (positive, negative) pairs that are in order."""
    positive = [score for label, score in zip(labels, scores) if label]
    negative = [score for label, score in zip(labels, scores) if not label]
    return sum((high > low) + (high == low) / 2
               for high in positive for low in negative) / (len(positive) * len(negative))


@functools.cache
def sparse_job():
    """A DeepFM on five workers, whose tables admit and evict in each way that there is."""
    folder = Path(tempfile.mkdtemp(prefix="cluster-clicks-"))
    atexit.register(shutil.rmtree, folder)
    return Job({
        "cluster": {"nodes": 3, "workers": 5, "exchange": "allreduce", "rejoin_timeout": "30s"},
        "data": {"format": "csv",
                 "train": write_csv(folder / "train.csv", make_clicks(TRAIN_ROWS, seed=1)),
                 "test": write_csv(folder / "test.csv", make_clicks(TEST_ROWS, seed=2)),
                 "label": "clicked", "numeric": ["price"], "numeric_transform": "standardize",
                 "categorical": ["site", "ad", "user"]},
        "model": {"layers": deep_fm(
            wide={"optimizer": {"type": "ftrl", "lr": 0.3}, "admit": {"probability": 0.5},
                  "evict": {"idle_steps": 9}},
            embed={"admit": {"count": 2}, "evict": {"memory": "32k"}}),
            "loss": "binary_cross_entropy"},
        "train": {"steps": 40, "batch_size": 64, "seed": 7,
                  "optimizer": {"type": "adam", "lr": 0.01}, "report": {"every": 1}},
    })
