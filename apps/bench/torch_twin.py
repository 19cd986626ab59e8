"""The PyTorch twin of a Troupe job: the same data, batches, layers, names and optimizer."""

import itertools
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from idx_files import load_images
from job_file import BenchError, Job

OPTIMIZERS = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adagrad": torch.optim.Adagrad}


@dataclass(frozen=True)
class Rows:
    images: torch.Tensor
    labels: torch.Tensor

    def select(self, numbers: torch.Tensor) -> "Rows":
        # index_select is faster than indexing, but would lose a channels-last layout.
        if self.images.dim() == 4 and self.images.stride(1) == 1:
            images = self.images.movedim(1, 3).index_select(0, numbers).movedim(3, 1)
        else:
            images = self.images.index_select(0, numbers)
        return Rows(images, self.labels.index_select(0, numbers))


def load_rows(job: Job, part: str) -> Rows:
    """Loads `data.train` or `data.test`."""
    images, labels = map(torch.from_numpy, load_images(job, part))
    return Rows(images.unsqueeze(1) if images.dim() == 3 else images, labels)


def batches(job: Job, rows: int) -> Iterator[torch.Tensor]:
    """Yields each step's row numbers. They are Troupe's own unless the job shuffles."""
    train = job.document["train"]
    generator = torch.Generator().manual_seed(train.get("seed", 0))
    epochs = range(train["epochs"]) if "epochs" in train else itertools.count()
    shuffle = train.get("shuffle", True)
    orders = (torch.randperm(rows, generator=generator) if shuffle else torch.arange(rows)
              for _ in epochs)
    steps = (batch for order in orders for batch in order.split(train["batch_size"]))
    return itertools.islice(steps, train.get("steps"))


def build_layer(layer: dict[str, Any], inputs: int, previous: nn.Module | None) -> nn.Module:
    """`inputs` counts the features or channels that come in."""
    bias = layer.get("bias", True)
    padding = layer.get("padding", 0)
    match layer["type"]:
        case "linear":
            return nn.Linear(inputs, layer["units"], bias=bias)
        case "conv2d":
            return nn.Conv2d(inputs, layer["channels"], layer["kernel"], layer.get("stride", 1),
                             padding, bias=bias)
        case "max_pool":
            return nn.MaxPool2d(layer["kernel"], layer.get("stride"), padding)
        case "relu":
            # These two do not need their output for the backward pass.
            return nn.ReLU(inplace=isinstance(previous, (nn.Linear, nn.Conv2d)))
        case "flatten":
            return nn.Flatten()
    raise BenchError(f"the PyTorch twin has no layer of type {layer['type']}")


def build_model(job: Job, rows: Rows) -> nn.Module:
    """Builds the job's layers for `rows`, with initial weights from the job's seed."""
    model = job.document["model"]
    if model["loss"] != "cross_entropy" or any("inputs" in layer for layer in model["layers"]):
        raise BenchError(f"{job.file}: the PyTorch twin needs a plain chain and cross_entropy")
    torch.manual_seed(job.document["train"].get("seed", 0))
    modules: OrderedDict[str, nn.Module] = OrderedDict()
    module = None
    example = rows.images[:1]
    for place, layer in enumerate(model["layers"]):
        module = build_layer(layer, example.shape[1], module)
        modules[layer.get("name", f"{layer['type']}_{place}")] = module
        example = module(example)
    return nn.Sequential(modules)


def build_optimizer(job: Job, model: nn.Module, **implementation: bool) -> torch.optim.Optimizer:
    """`implementation` chooses among PyTorch's versions of it, as `fused=True` does."""
    options = dict(job.document["train"]["optimizer"])
    name = options.pop("type")
    if name not in OPTIMIZERS:
        raise BenchError(f"{job.file}: the PyTorch twin has no optimizer of type {name}")
    return OPTIMIZERS[name](model.parameters(), **options, **implementation)


def train_step(model: nn.Module, optimizer: torch.optim.Optimizer, rows: Rows,
               batch: torch.Tensor, rank: int = 0, ranks: int = 1) -> None:
    """Trains on this rank's part of `batch`."""
    part = batch if ranks == 1 else batch.tensor_split(ranks)[rank]
    optimizer.zero_grad()
    chosen = rows.select(part)
    logits, labels = model(chosen.images), chosen.labels
    if len(part) * ranks == len(batch):
        loss = nn.functional.cross_entropy(logits, labels)
    else:
        # DDP averages over ranks, which is the mean over the batch only if the parts are equal.
        loss = nn.functional.cross_entropy(logits, labels, reduction="sum") * (ranks / len(batch))
    loss.backward()
    optimizer.step()


def accuracy(model: nn.Module, rows: Rows) -> float:
    with torch.no_grad():
        guesses = torch.cat([model(images).argmax(1) for images in rows.images.split(500)])
    return int((guesses == rows.labels).sum()) / len(rows.labels)
