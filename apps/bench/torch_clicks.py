"""A timed PyTorch run of the benchmark's DeepFM, on arrays from click_log.py."""

import argparse
import itertools
import json
import time
from pathlib import Path

import numpy
import torch
from sklearn.metrics import roc_auc_score
from torch import distributed, nn

from job_file import Job, load_job
from torch_twin import batches

WARM_UP_STEPS = 10


# mypy runs without PyTorch, so it knows nothing of the base class.
class DeepFm(nn.Module):  # type: ignore[misc]
    def __init__(self, job: Job, ids: int, fields: int, counts: int) -> None:
        super().__init__()
        layers = {layer.get("name"): layer for layer in job.document["model"]["layers"]}
        dim, first, second = layers["embed"]["dim"], layers["fc1"]["units"], layers["fc2"]["units"]
        self.wide = nn.Embedding(ids, 1, sparse=True)
        self.embed = nn.Embedding(ids, dim, sparse=True)
        self.deep = nn.Sequential(nn.Linear(fields * dim + counts, first), nn.ReLU(inplace=True),
                                  nn.Linear(first, second), nn.ReLU(inplace=True),
                                  nn.Linear(second, 1))
        nn.init.zeros_(self.wide.weight)
        nn.init.normal_(self.embed.weight, std=0.01)

    def forward(self, ids: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
        vectors = self.embed(ids)
        pairs = (vectors.sum(1).square().sum(1) - vectors.square().sum((1, 2))) / 2
        deep = self.deep(torch.cat([vectors.flatten(1), counts], 1))
        return self.wide(ids).sum((1, 2)) + pairs + deep.squeeze(1)


def train(job: Job, model: nn.Module, data: dict[str, torch.Tensor], rank: int,
          ranks: int) -> float:
    """Returns the seconds that the training loop took."""
    ids, counts, labels = (data[f"train_{name}"] for name in ("ids", "counts", "labels"))
    if ranks > 1:
        model = nn.parallel.DistributedDataParallel(model, broadcast_buffers=False)
    optimizer = torch.optim.Adagrad(model.parameters(), job.document["train"]["optimizer"]["lr"])

    def find_gradients(batch: torch.Tensor) -> None:
        own = batch.tensor_split(ranks)[rank]
        optimizer.zero_grad()
        logits = model(ids.index_select(0, own), counts.index_select(0, own))
        nn.functional.binary_cross_entropy_with_logits(logits, labels[own]).backward()

    for batch in itertools.islice(batches(job, len(labels)), WARM_UP_STEPS):
        find_gradients(batch)
    start = time.perf_counter()
    for batch in batches(job, len(labels)):
        find_gradients(batch)
        optimizer.step()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Path)
    parser.add_argument("arrays", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rank", type=int, default=0)
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--store", help="a new file, in which several ranks meet")
    arguments = parser.parse_args()
    torch.set_flush_denormal(True)
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(1)
    job = load_job(arguments.job, {})
    data = {name: torch.from_numpy(array) for name, array in numpy.load(arguments.arrays).items()}
    samples, fields = data["train_ids"].shape
    model = DeepFm(job, 1 + int(max(data["train_ids"].max(), data["test_ids"].max())), fields,
                   data["train_counts"].shape[1])
    if arguments.ranks > 1:
        distributed.init_process_group(
            "gloo", store=distributed.FileStore(arguments.store, arguments.ranks),
            rank=arguments.rank, world_size=arguments.ranks)
    seconds = train(job, model, data, arguments.rank, arguments.ranks)
    if arguments.ranks > 1:
        distributed.barrier()
        distributed.destroy_process_group()
    with torch.no_grad():
        scores = model(data["test_ids"], data["test_counts"])
    print(json.dumps({"samples": samples, "samples_per_second": samples / seconds,
                      "test": {"auc": roc_auc_score(data["test_labels"], scores)}}))


if __name__ == "__main__":
    main()
