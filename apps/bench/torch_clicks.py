"""A timed PyTorch run of the benchmark's DeepFM, on arrays from click_log.py."""

import argparse
import json
import time
from pathlib import Path

import numpy
import torch
from sklearn.metrics import roc_auc_score
from torch import nn

from job_file import Job, load_job
from torch_twin import batches


def deep_fm(job: Job, ids: int, fields: int, counts: int) -> nn.ModuleDict:
    layers = {layer.get("name"): layer for layer in job.document["model"]["layers"]}
    dim, first, second = layers["embed"]["dim"], layers["fc1"]["units"], layers["fc2"]["units"]
    model = nn.ModuleDict({
        "wide": nn.Embedding(ids, 1, sparse=True),
        "embed": nn.Embedding(ids, dim, sparse=True),
        "deep": nn.Sequential(nn.Linear(fields * dim + counts, first), nn.ReLU(inplace=True),
                              nn.Linear(first, second), nn.ReLU(inplace=True),
                              nn.Linear(second, 1))})
    nn.init.zeros_(model["wide"].weight)
    nn.init.normal_(model["embed"].weight, std=0.01)
    return model


def logits_of(model: nn.ModuleDict, ids: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
    vectors = model["embed"](ids)
    pairs = (vectors.sum(1).square().sum(1) - vectors.square().sum((1, 2))) / 2
    deep = model["deep"](torch.cat([vectors.flatten(1), counts], 1))
    return model["wide"](ids).sum((1, 2)) + pairs + deep.squeeze(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Path)
    parser.add_argument("arrays", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    torch.set_flush_denormal(True)
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(1)
    job = load_job(arguments.job, {})
    data = {name: torch.from_numpy(array) for name, array in numpy.load(arguments.arrays).items()}
    ids, counts, labels = (data[f"train_{name}"] for name in ("ids", "counts", "labels"))
    model = deep_fm(job, 1 + int(max(ids.max(), data["test_ids"].max())), ids.shape[1],
                    counts.shape[1])
    optimizer = torch.optim.Adagrad(model.parameters(), job.document["train"]["optimizer"]["lr"])

    start = time.perf_counter()
    for batch in batches(job, len(labels)):
        optimizer.zero_grad()
        logits = logits_of(model, ids.index_select(0, batch), counts.index_select(0, batch))
        nn.functional.binary_cross_entropy_with_logits(logits, labels[batch]).backward()
        optimizer.step()
    seconds = time.perf_counter() - start

    with torch.no_grad():
        scores = logits_of(model, data["test_ids"], data["test_counts"])
    print(json.dumps({"samples": len(labels), "samples_per_second": len(labels) / seconds,
                      "test": {"auc": roc_auc_score(data["test_labels"], scores)}}))


if __name__ == "__main__":
    main()
