"""One process of a timed PyTorch run, at its best settings. training_peers.py starts it."""

import argparse
import copy
import datetime
import importlib
import itertools
import json
import sys
import time
from pathlib import Path

import torch
from torch import distributed, nn

from job_file import BenchError, Job, load_job
from torch_twin import Rows, accuracy, batches, build_model, build_optimizer, load_rows, train_step

IMPLEMENTATIONS = ({"fused": True}, {"foreach": True}, {"foreach": False})
TRIAL_STEPS = 10


def channels_last(rows: Rows) -> Rows:
    return Rows(rows.images.to(memory_format=torch.channels_last), rows.labels)


def fastest_implementation(job: Job, model: nn.Module, rows: Rows, ranks: int) -> dict[str, bool]:
    """Tries each version of the optimizer on a copy of the model, which also warms PyTorch up."""
    def best_step_seconds(implementation: dict[str, bool]) -> float:
        trial = copy.deepcopy(model)
        optimizer = build_optimizer(job, trial, **implementation)
        seconds = []
        for batch in itertools.islice(batches(job, len(rows.labels)), TRIAL_STEPS):
            start = time.perf_counter()
            train_step(trial, optimizer, rows, batch, 0, ranks)
            seconds.append(time.perf_counter() - start)
        return min(seconds)

    return min(IMPLEMENTATIONS, key=best_step_seconds)


def train(job: Job, model: nn.Module, rows: Rows, rank: int, ranks: int) -> tuple[int, float]:
    """Returns the samples of all ranks, and the seconds that the training loop took."""
    choice = [fastest_implementation(job, model, rows, ranks)]
    if ranks > 1:
        # The versions round differently, and the ranks' weights must stay equal.
        distributed.broadcast_object_list(choice)
        model = nn.parallel.DistributedDataParallel(
            model, gradient_as_bucket_view=True, broadcast_buffers=False, static_graph=True)
    optimizer = build_optimizer(job, model, **choice[0])
    if ranks > 1:
        distributed.barrier()
    samples = 0
    start = time.perf_counter()
    for batch in batches(job, len(rows.labels)):
        train_step(model, optimizer, rows, batch, rank, ranks)
        samples += len(batch)
    return samples, time.perf_counter() - start


def run(job: Job, out: Path, rank: int, ranks: int, backend: str) -> None:
    """Rank 0 leaves a summary.json in `out`, with Troupe's keys."""
    train_rows, test_rows = load_rows(job, "train"), load_rows(job, "test")
    model = build_model(job, train_rows)
    if any(isinstance(module, nn.Conv2d) for module in model):
        model = model.to(memory_format=torch.channels_last)
        train_rows, test_rows = channels_last(train_rows), channels_last(test_rows)
    if backend == "troupe":
        importlib.import_module("troupe.torch")
    if ranks > 1:
        distributed.init_process_group(
            backend, store=distributed.FileStore(str(out / "rendezvous"), ranks), rank=rank,
            world_size=ranks, timeout=datetime.timedelta(minutes=2))
    samples, seconds = train(job, model, train_rows, rank, ranks)
    if ranks > 1:
        distributed.barrier()
        distributed.destroy_process_group()
    if rank == 0:
        (out / "summary.json").write_text(json.dumps({
            "samples": samples,
            "samples_per_second": samples / seconds,
            "test": {"accuracy": accuracy(model, test_rows)},
        }))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="a folder that the ranks share")
    parser.add_argument("--settings", type=json.loads, default={}, help="JSON, by dotted key")
    parser.add_argument("--rank", type=int, default=0)
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--backend", choices=["gloo", "troupe"], default="gloo")
    arguments = parser.parse_args()
    # Adam's moments decay into subnormals, which are slow. Threads started later inherit this.
    torch.set_flush_denormal(True)
    torch.set_num_threads(arguments.threads)
    run(load_job(arguments.job, arguments.settings), arguments.out, arguments.rank, arguments.ranks,
        arguments.backend)


if __name__ == "__main__":
    try:
        main()
    except BenchError as failure:
        sys.exit(str(failure))
