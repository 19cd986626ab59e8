"""The ready-made models as PyTorch's users write them, with Troupe's names for their tensors.

As a program, it is one process of a timed run. recipes.py starts it.
"""

import argparse
import itertools
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy
import torch
from torch import Tensor, distributed, nn
from torch.nn import functional

from job_file import Job, load_job
from recipe_jobs import LABELS, VOCABULARIES
from torch_twin import batches, build_optimizer

Rows = dict[str, Tensor]
ITEM = [*VOCABULARIES].index("item")
# Where each feature's rows begin in a table, and where the last one's end.
FIRST_ROWS = [0, *itertools.accumulate(VOCABULARIES.values())]
WARM_UP_STEPS = 10


@dataclass(frozen=True)
class TableLayout:
    """By default that of the synthetic log."""

    rows: int = FIRST_ROWS[-1]
    # The item's place among a row's ids.
    item: int = ITEM
    is_sparse: bool = True
    # Troupe's file has it there, but DDP expects sparse gradients for all of a table's tensors.
    holds_bias: bool = True


def load_log(folder: Path) -> Rows:
    """Ids become rows of a table. `prior` is the log of how often each row's item occurs."""
    rows = {name: torch.from_numpy(array) for name, array in numpy.load(folder / "log.npz").items()}
    items = rows["ids"][:, ITEM]
    return {**rows, "prior": items.bincount()[items].float().log(),
            "ids": rows["ids"] + torch.tensor(FIRST_ROWS[:-1]), "is_empty": rows["history"] == 0,
            "history": rows["history"] + FIRST_ROWS[ITEM]}


# mypy runs without PyTorch, so it knows nothing of the base classes.
class Attention(nn.Linear):  # type: ignore[misc]
    def __init__(self, dim: int, units: int = 32) -> None:
        super().__init__(3 * dim, units)
        self.score = nn.Parameter(torch.randn(1, units) / units ** 0.5)

    def forward(self, keys: Tensor, query: Tensor, is_empty: Tensor) -> Tensor:
        queries = query.unsqueeze(1).expand_as(keys)
        hidden = super().forward(torch.cat([keys, queries, keys * queries], 2)).relu_()
        scores = (hidden @ self.score[0]).masked_fill(is_empty, -1e30)
        return ((scores.softmax(1) * ~is_empty).unsqueeze(1) @ keys).squeeze(1)


class Table(nn.Embedding):  # type: ignore[misc]
    def __init__(self, layout: TableLayout, dim: int, has_bias: bool) -> None:
        super().__init__(layout.rows, dim, sparse=layout.is_sparse)
        nn.init.normal_(self.weight, std=0.1)
        if has_bias:
            self.bias = nn.Parameter(torch.zeros(dim))


class Twin(nn.Module):  # type: ignore[misc]
    """Gives the loss of some rows. Each part is made when it is first used."""

    def __init__(self, job: Job, rows: Rows, layout: TableLayout = TableLayout()) -> None:
        super().__init__()
        self.layout = layout
        self.options: dict[str, Any] = job.document["model"]
        torch.manual_seed(1)
        with torch.no_grad():
            self(select(rows, torch.arange(64)))

    def forward(self, rows: Rows) -> Tensor:
        return LOSSES[self.options["type"]](self, rows)

    def part(self, name: str, make: Callable[[], nn.Module]) -> Any:
        if name not in self._modules:
            self.add_module(name, make())
        return self._modules[name]

    def embed(self, ids: Tensor) -> Tensor:
        return self.part("embedding", lambda: Table(self.layout, self.options["dim"], False))(ids)

    def linear(self, name: str, x: Tensor, units: int, bias: bool = True) -> Tensor:
        return self.part(name, lambda: nn.Linear(x.shape[1], units, bias))(x)

    def hidden(self, prefix: str, x: Tensor, widths: list[int] | None = None) -> Tensor:
        for number, units in enumerate(widths or self.options["hidden"], 1):
            x = self.linear(f"{prefix}{number}", x, units)
            if self.options["batch_norm"]:
                x = self.part(f"{prefix}{number}_norm", lambda: nn.BatchNorm1d(units))(x)
            x = x.relu_()
            if self.options["dropout"]:
                x = functional.dropout(x, self.options["dropout"], self.training)
        return x

    def wide_term(self, rows: Rows) -> Tensor:
        holds_bias = self.layout.holds_bias
        table = self.part("wide", lambda: Table(self.layout, 1, holds_bias))
        term = (table(rows["ids"]).sum(1)
                + self.linear("wide_numbers", rows["numbers"], 1, not holds_bias))
        return term + table.bias if holds_bias else term

    def pairs(self, vectors: Tensor, rows: Rows) -> Tensor:
        numbers = self.linear("number_vector", rows["numbers"], vectors.shape[2], False)
        total, squares = vectors.sum(1) + numbers, vectors.square().sum(1) + numbers.square()
        return (total.square() - squares).sum(1, keepdim=True) / 2

    def deep_term(self, vectors: Tensor, rows: Rows) -> Tensor:
        return self.linear("deep", self.hidden("hidden", flat(vectors, rows)), 1, False)


def select(rows: Rows, batch: Tensor) -> Rows:
    return {name: tensor.index_select(0, batch) for name, tensor in rows.items()}


def flat(vectors: Tensor, rows: Rows, *others: Tensor) -> Tensor:
    return torch.cat([vectors.flatten(1), rows["numbers"], *others], 1)


def log_loss(logits: Tensor, rows: Rows, label: int = 0) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits[:, 0], rows["labels"][:, label])


def logistic(net: Twin, rows: Rows) -> Tensor:
    return log_loss(net.wide_term(rows), rows)


def fm(net: Twin, rows: Rows) -> Tensor:
    return log_loss(net.wide_term(rows) + net.pairs(net.embed(rows["ids"]), rows), rows)


def wide_deep(net: Twin, rows: Rows) -> Tensor:
    return log_loss(net.wide_term(rows) + net.deep_term(net.embed(rows["ids"]), rows), rows)


def deepfm(net: Twin, rows: Rows) -> Tensor:
    vectors = net.embed(rows["ids"])
    shallow = net.wide_term(rows) + net.pairs(vectors, rows)
    return log_loss(shallow + net.deep_term(vectors, rows), rows)


def dlrm(net: Twin, rows: Rows) -> Tensor:
    bottom = net.hidden("bottom", rows["numbers"], [4 * net.options["dim"], net.options["dim"]])
    vectors = torch.cat([net.embed(rows["ids"]), bottom.unsqueeze(1)], 1)
    fields = vectors.shape[1]
    later, earlier = torch.tril_indices(fields, fields, -1)
    pairs = (vectors @ vectors.mT).flatten(1).index_select(1, later * fields + earlier)
    return log_loss(net.linear("out", net.hidden("hidden", torch.cat([bottom, pairs], 1)), 1), rows)


def dcn_v2(net: Twin, rows: Rows) -> Tensor:
    crossed = first = flat(net.embed(rows["ids"]), rows)
    for number in range(1, net.options["cross_layers"] + 1):
        crossed = crossed.addcmul(first, net.linear(f"cross{number}", crossed, first.shape[1]))
    both = torch.cat([crossed, net.hidden("hidden", first)], 1)
    return log_loss(net.linear("out", both, 1), rows)


def din(net: Twin, rows: Rows) -> Tensor:
    vectors = net.embed(rows["ids"])
    item = vectors[:, net.layout.item]
    attention = net.part("history_attention", lambda: Attention(item.shape[1]))
    pooled = attention(net.embed(rows["history"]), item, rows["is_empty"])
    hidden = net.hidden("hidden", flat(vectors, rows, pooled, pooled * item))
    return log_loss(net.linear("out", hidden, 1), rows)


def mmoe(net: Twin, rows: Rows) -> Tensor:
    x = flat(net.embed(rows["ids"]), rows)
    *shared, own = net.options["hidden"]
    experts = torch.stack([net.hidden(f"expert{number + 1}_hidden", x, shared)
                           for number in range(net.options["experts"])], 1)
    losses = []
    for place, label in enumerate(LABELS):
        shares = net.linear(f"gate_{label}", x, experts.shape[1], False).softmax(1)
        tower = net.hidden(f"tower_{label}", (shares.unsqueeze(1) @ experts).squeeze(1), [own])
        losses.append(log_loss(net.linear(f"out_{label}", tower, 1), rows, place))
    return sum(losses)


def two_tower(net: Twin, rows: Rows) -> Tensor:
    def tower(name: str, ids: Tensor) -> Tensor:
        x = net.embed(ids)
        if net.options["hidden"]:
            x = net.linear(f"{name}_out", net.hidden(f"{name}_hidden", x), net.options["dim"])
        return functional.normalize(x)

    items = rows["ids"][:, net.layout.item]
    logits = torch.addmm(-rows["prior"], tower("query", rows["ids"][:, 0]), tower("item", items).T,
                         alpha=1 / net.options["temperature"])
    repeats = (items.unsqueeze(1) == items).fill_diagonal_(False)
    return functional.cross_entropy(logits.masked_fill_(repeats, -torch.inf),
                                    torch.arange(len(items)))


LOSSES = {loss.__name__: loss
          for loss in (logistic, fm, wide_deep, deepfm, dlrm, dcn_v2, din, mmoe, two_tower)}


def fit(job: Job, model: nn.Module, rows: Rows, rank: int = 0, ranks: int = 1,
        most_steps: int | None = None) -> tuple[int, float]:
    """Returns the samples of all ranks, and the seconds that the loop took."""
    optimizer = build_optimizer(job, model)
    samples, start = 0, time.perf_counter()
    for batch in itertools.islice(batches(job, len(rows["ids"])), most_steps):
        optimizer.zero_grad()
        model(select(rows, batch.tensor_split(ranks)[rank])).backward()
        optimizer.step()
        samples += len(batch)
    return samples, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Path, help="a job from recipe_jobs.py, beside its log")
    parser.add_argument("store", help="a new file, in which several ranks meet")
    for name in "rank", "ranks", "threads":
        parser.add_argument(name, type=int)
    arguments = parser.parse_args()
    torch.set_flush_denormal(True)
    torch.set_num_threads(arguments.threads)
    job, rows = load_job(arguments.job, {}), load_log(arguments.job.parent)
    rank, ranks = arguments.rank, arguments.ranks
    model = Twin(job, rows, TableLayout(holds_bias=ranks == 1))
    if ranks > 1:
        store = distributed.FileStore(arguments.store, ranks)
        distributed.init_process_group("gloo", store=store, rank=rank, world_size=ranks)
        model = nn.parallel.DistributedDataParallel(model, broadcast_buffers=False)
    fit(job, model, rows, rank, ranks, WARM_UP_STEPS)
    samples, seconds = fit(job, model, rows, rank, ranks)
    print(json.dumps({"samples": samples, "samples_per_second": samples / seconds}))
    if ranks > 1:
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
