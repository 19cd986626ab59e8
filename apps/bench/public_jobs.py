"""Jobs of ready-made models on public data, in the folder that PUBLIC_SETS names.

The manual says whose the sets are. An epoch is as fast as any other, so each job trains only long
enough to show that both sides learn alike.
"""

import json
import os
from pathlib import Path
from typing import Any

from job_file import BenchError, Job, load_job

FRAPPE_IDS = ["user", "item", "daytime", "weekday", "isweekend", "homework", "cost", "weather",
              "country", "city"]
PLAIN: dict[str, Any] = {"batch_norm": False, "dropout": 0}

# The set's folder, and the job's sections. As in recipe_jobs.py, the models rely on no default.
PUBLIC_JOBS: dict[str, tuple[str, dict[str, Any], dict[str, Any], dict[str, Any]]] = {
    "frappe-dcn-v2": (
        "frappe", {"label": "label", "categorical": FRAPPE_IDS},
        {"type": "dcn_v2", "dim": 10, "cross_layers": 4, "hidden": [400] * 3, "batch_norm": True,
         "dropout": 0.2, "embedding_decay": 0.05},
        {"epochs": 2, "batch_size": 4096, "optimizer": {"type": "adam", "lr": 0.001}}),
    "beauty-din": (
        "beauty", {"label": "label", "categorical": ["item"],
                   "features": [{"name": "history", "type": "sequence", "separator": " ",
                                 "length": 20, "keys_of": "item"}]},
        {"type": "din", "dim": 32, "hidden": [64], **PLAIN},
        {"epochs": 1, "batch_size": 512, "optimizer": {"type": "adagrad", "lr": 0.05}}),
    "movielens-two-tower": (
        "ml-1m", {"categorical": ["user", "item"]},
        {"type": "two_tower", "query": ["user"], "item": ["item"], "dim": 64, "hidden": [],
         "temperature": 0.1, **PLAIN},
        {"epochs": 1, "batch_size": 1024, "optimizer": {"type": "adam", "lr": 0.003}})}


def has_public_sets() -> bool:
    return "PUBLIC_SETS" in os.environ


def write_public_job(name: str, folder: Path, settings: dict[str, Any]) -> Job:
    if not has_public_sets():
        raise BenchError(f"{name} needs PUBLIC_SETS to name the folder of the public sets")
    set_name, data, model, train = PUBLIC_JOBS[name]
    files = Path(os.environ["PUBLIC_SETS"]).resolve() / set_name
    # A model without labels is measured by what it recommends.
    parts = {part: str(files / f"{part}.csv")
             for part in (["train", "test"] if "label" in data else ["train"])}
    file = folder / f"{name}.json"
    file.write_text(json.dumps({"cluster": {"nodes": 2, "workers": 2},
                                "data": {"format": "csv", **parts, **data}, "model": model,
                                "train": {"seed": 1, **train}}))
    return load_job(file, settings)
