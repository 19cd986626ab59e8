"""A small table of orders, and what the tests of the package share."""

import os
import subprocess

import numpy as np
import pandas as pd

TROUPE = os.environ["TROUPE"]
CITIES = {"Oslo": -2.0, "Köln": 0.0, "São Paulo": 2.0}


def orders(rows=600, seed=0):
    """`returned`, `size` and `minutes` follow from `city` and `price`, with some noise."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"city": random.choice(list(CITIES), rows),
                          "user_id": 2**60 + random.integers(20, size=rows),
                          "price": random.normal(size=rows)})
    score = frame["city"].map(CITIES) + 2 * frame["price"] + random.normal(size=rows)
    frame.loc[::50, "price"] = np.nan
    return frame.assign(returned=np.where(score > 0, "yes", "no"), minutes=100 + 10 * score,
                        size=np.digitize(score, [-1.5, 1.5]) * 5)


def job(label="returned", **train):
    return {"data": {"label": label, "categorical": ["city", "user_id"], "numeric": ["price"]},
            "model": {"type": "wide_deep", "dim": 4, "hidden": [8]},
            "train": {"epochs": 3, "optimizer": {"type": "adam", "lr": 0.03}, **train}}


def command(*words, status=0):
    done = subprocess.run([TROUPE, *map(str, words)], capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stderr
    return done
