"""A timed run of a ready-made model's PyTorch twin, on a job from public_jobs.py."""

import argparse
import csv
import itertools
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.nn import functional

from job_file import Job, load_job
from torch_recipes import WARM_UP_STEPS, Rows, Table, TableLayout, Twin, select
from torch_twin import batches

# Each (feature, cell) has a row of the one table. Row 0 is an empty place in a history.
Numbering = dict[tuple[str, str], int]
RANKED = 20


def load_set(job: Job, file: Path, numbers: Numbering) -> Rows:
    data = job.document["data"]
    with file.open(newline="") as lines:
        names, *records = csv.reader(lines)
    columns = dict(zip(names, zip(*records)))

    def numbered(feature: str, cells: Any) -> list[int]:
        return [numbers.setdefault((feature, cell), len(numbers) + 1) for cell in cells]

    ids = torch.tensor([numbered(name, columns[name]) for name in data["categorical"]])
    rows = {"ids": ids.T.contiguous(), "numbers": torch.zeros(len(records), 0)}
    if "label" in data:
        rows["labels"] = torch.tensor([[float(cell)] for cell in columns[data["label"]]])
    else:
        items = ids[data["categorical"].index("item")]
        rows["prior"] = items.bincount()[items].float().log()
    for sequence in data.get("features", []):
        length = sequence["length"]
        latest = (numbered(sequence["keys_of"], cell.split()[-length:])
                  for cell in columns[sequence["name"]])
        rows["history"] = torch.from_numpy(
            numpy.array([[0] * (length - len(own)) + own for own in latest]))
        rows["is_empty"] = rows["history"] == 0
    return rows


def build_twin(job: Job, rows: Rows, layout: TableLayout) -> Twin:
    """With the first values that Troupe's recipes draw."""
    twin = Twin(job, rows, layout)
    for part in twin.children():
        if isinstance(part, Table):
            nn.init.normal_(part.weight, std=0.01)
        elif type(part) is nn.Linear:
            nn.init.xavier_normal_(part.weight)
    return twin


def build_update(job: Job, twin: Twin) -> Callable[[Tensor], None]:
    """Returns what applies the gradients of a batch that has these ids."""
    table, options = twin.embedding.weight, job.document["train"]["optimizer"]
    rule = {"adam": torch.optim.Adam, "adagrad": torch.optim.Adagrad}[options["type"]]
    if twin.layout.is_sparse:
        others = [each for each in twin.parameters() if each is not table]
        table_rule = torch.optim.SparseAdam if options["type"] == "adam" else rule
        optimizers = [table_rule([table], options["lr"]),
                      *([rule(others, options["lr"], fused=True)] if others else [])]
    else:
        optimizers = [rule(twin.parameters(), options["lr"], fused=True)]
    decay = job.document["model"].get("embedding_decay", 0)

    def update(ids: Tensor) -> None:
        if decay:
            touched = ids.flatten().bincount().nonzero()[:, 0]
            (decay / 2 * twin.embed(touched).square().sum()).backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()

    return update


def train(job: Job, twin: Twin, rows: Rows, most_steps: int | None = None) -> tuple[int, float]:
    """Returns the samples, and the seconds that the loop took."""
    update = build_update(job, twin)
    samples, start = 0, time.perf_counter()
    for batch in itertools.islice(batches(job, len(rows["ids"])), most_steps):
        chosen = select(rows, batch)
        twin(chosen).backward()
        update(chosen["ids"])
        samples += len(batch)
    return samples, time.perf_counter() - start


def recall(twin: Twin, seen: Tensor, wanted: Tensor) -> float:
    """Both hold pairs of a user and an item. A user's seen items are left out of the ranking."""
    users, items = (torch.cat([seen, wanted])[:, side].unique(return_inverse=True)
                    for side in (0, 1))
    scores = functional.normalize(twin.embed(users[0])) @ functional.normalize(
        twin.embed(items[0])).T
    scores[users[1][:len(seen)], items[1][:len(seen)]] = -torch.inf
    is_wanted = torch.zeros_like(scores)
    is_wanted[users[1][len(seen):], items[1][len(seen):]] = 1
    hits = is_wanted.gather(1, scores.topk(RANKED).indices).sum(1)
    return float((hits / is_wanted.sum(1)).nanmean())


def quality(twin: Twin, train_rows: Rows, test_rows: Rows) -> dict[str, float]:
    twin.eval()
    with torch.no_grad():
        if "labels" not in test_rows:
            return {f"recall@{RANKED}": recall(twin, train_rows["ids"], test_rows["ids"])}
        logits = []
        twin.out.register_forward_hook(lambda _part, _input, output: logits.append(output))
        twin(test_rows)
    return {"auc": roc_auc_score(test_rows["labels"], logits[0])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Path)
    parser.add_argument("--settings", type=json.loads, default={}, help="JSON, by dotted key")
    parser.add_argument("--tables", choices=["dense", "sparse"], default="sparse")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    torch.set_flush_denormal(True)
    torch.set_num_threads(arguments.threads)
    job = load_job(arguments.job, arguments.settings)
    data = job.document["data"]
    numbers: Numbering = {}
    train_rows, test_rows = (load_set(job, Path(data["train"]).with_stem(part), numbers)
                             for part in ("train", "test"))
    layout = TableLayout(len(numbers) + 1, data["categorical"].index("item"),
                         arguments.tables == "sparse")
    train(job, build_twin(job, train_rows, layout), train_rows, WARM_UP_STEPS)
    twin = build_twin(job, train_rows, layout)
    samples, seconds = train(job, twin, train_rows)
    print(json.dumps({"samples": samples, "samples_per_second": samples / seconds,
                      "test": quality(twin, train_rows, test_rows)}))


if __name__ == "__main__":
    main()
