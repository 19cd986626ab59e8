"""A job for each ready-made model, on a synthetic log that PyTorch gets as arrays."""

import json
from pathlib import Path
from typing import Any

import numpy

from job_file import Job, load_job

# An id's popularity follows a power law.
VOCABULARIES = {"user": 20_000, "item": 5_000,
                **{f"id{field}": 10 ** (1 + field % 4) for field in range(14)}}
NUMBERS = [f"number{place}" for place in range(8)]
LABELS = ["clicked", "bought"]
HISTORY = 20

PLAIN: dict[str, Any] = {"hidden": [256, 128], "batch_norm": False, "dropout": 0}
NORMALISED = {**PLAIN, "batch_norm": True}
# Every option that shapes the net is given, so that the twins need not know the defaults.
MODELS: dict[str, dict[str, Any]] = {
    "logistic": {},
    "fm": {"dim": 16},
    "wide_deep": {"dim": 16, **PLAIN},
    "deepfm": {"dim": 16, **PLAIN},
    "dlrm": {"dim": 16, **PLAIN},
    "dcn_v2": {"dim": 16, "cross_layers": 3, **NORMALISED},
    "din": {"dim": 16, **PLAIN},
    "mmoe": {"dim": 16, "experts": 4, **PLAIN},
    "two_tower": {"dim": 32, "query": ["user"], "item": ["item"], "temperature": 0.1, **PLAIN},
}


def write_log(folder: Path, rows: int) -> None:
    """Writes log.csv and log.npz. An id is at least 1, and 0 is an empty place in a history."""
    chance = numpy.random.default_rng(1)

    def draw(size: int, *shape: int) -> Any:
        return (size ** chance.random(shape)).astype(int)

    ids = numpy.stack([draw(size, rows) for size in VOCABULARIES.values()], 1)
    numbers = chance.normal(size=(rows, len(NUMBERS))).round(3)
    is_filled = numpy.arange(HISTORY) >= chance.integers(HISTORY + 1, size=(rows, 1))
    history = draw(VOCABULARIES["item"], rows, HISTORY) * is_filled
    logits = numbers[:, :len(LABELS)] + ids[:, :len(LABELS)] % 3 - 1
    labels = (chance.logistic(size=logits.shape) < logits).astype(int)
    numpy.savez(folder / "log.npz", ids=ids, numbers=numbers.astype(numpy.float32),
                history=history, labels=labels.astype(numpy.float32))
    with (folder / "log.csv").open("w") as file:
        print(*LABELS, *VOCABULARIES, *NUMBERS, "history", sep=",", file=file)
        for *cells, seen in zip(*(array.tolist() for array in (labels, ids, numbers, history))):
            file.write(",".join(str(cell) for part in cells for cell in part))
            file.write(f",{' '.join(str(item) for item in seen if item)}\n")


def write_job(folder: Path, name: str, train: dict[str, Any]) -> Job:
    """`folder` has the log."""
    data: dict[str, Any] = {"label": LABELS[0], "categorical": [*VOCABULARIES], "numeric": NUMBERS}
    match name:
        case "din":
            data["features"] = [{"name": "history", "type": "sequence", "separator": " ",
                                 "length": HISTORY, "keys_of": "item"}]
        case "mmoe":
            data["label"] = LABELS
        case "two_tower":
            data = {"categorical": ["user", "item"]}
    file = folder / f"{name}.json"
    file.write_text(json.dumps({"cluster": {"nodes": 2, "workers": 2},
                                "data": {"format": "csv", "train": "log.csv", **data},
                                "model": {"type": name, **MODELS[name]}, "train": train}))
    return load_job(file, {})
