"""Trains DCN-V2 on Frappe and DIN on Amazon Beauty, and prints what each reaches.

Frappe is by Baltrunas, Church, Karatzoglou and Oliver (2015), as split by Cheng, Shen and Huang
(2020). Beauty is from McAuley's Amazon reviews (2015), as prepared for S3-Rec.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from job_file import BenchError, load_job
from results import table
from troupe_runs import add_troupe_option, summary_of

FILES = {"train": "train.csv", "validation": "valid.csv", "test": "test.csv"}
HISTORY = {"name": "history", "type": "sequence", "separator": " ", "length": 20, "keys_of": "item"}

# By the data's folder.
SECTIONS: dict[str, dict[str, dict[str, Any]]] = {
    "frappe": {
        "data": {"categorical": [{"from": "user", "to": "city"}]},
        "model": {"type": "dcn_v2", "dim": 10, "cross_layers": 4, "hidden": [400] * 3,
                  "batch_norm": True, "dropout": 0.2, "embedding_decay": 0.05},
        "train": {"epochs": 40, "batch_size": 4096, "optimizer": {"type": "adam", "lr": 0.001},
                  "schedule": {"type": "plateau"},
                  "early_stopping": {"metric": "auc", "patience": 2}}},
    "beauty": {
        "data": {"features": [{"name": "item", "type": "id"}, HISTORY]},
        "model": {"type": "din", "dim": 32, "hidden": [64]},
        "train": {"epochs": 3, "batch_size": 512, "optimizer": {"type": "adagrad", "lr": 0.05}}},
}


def measure(binary: Path, folder: Path, seed: int) -> list[object]:
    sections = SECTIONS[folder.name]
    files = {part: str(folder / name) for part, name in FILES.items()}
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump({"cluster": {"nodes": 2, "workers": 2}, "model": sections["model"],
                   "data": {"label": "label", **files, **sections["data"]},
                   "train": {**sections["train"], "seed": seed}}, file)
        file.flush()
        summary = summary_of(binary, load_job(Path(file.name), {}))
    return [folder.name, f"`{sections['model']['type']}`", summary["steps"],
            *(f"{summary[part]['auc']:.4f}" for part in ("validation", "test")),
            f"{summary['test']['log_loss']:.4f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="FOLDER", type=Path,
                        help=f"has a folder for each set, with {', '.join(FILES.values())}")
    parser.add_argument("--only", choices=[*SECTIONS])
    parser.add_argument("--seed", type=int, default=1, help="(default: 1)")
    add_troupe_option(parser)
    arguments = parser.parse_args()
    rows = [measure(arguments.troupe, arguments.folder.resolve() / name, arguments.seed)
            for name in ([arguments.only] if arguments.only else SECTIONS)]
    print(table(["Data", "Model", "Steps", "Validation AUC", "Test AUC", "Test log loss"], rows, 2))


if __name__ == "__main__":
    try:
        main()
    except BenchError as failure:
        sys.exit(str(failure))
