"""Checks that Troupe and PyTorch reach the same weights from the same start.

Both take 20 unshuffled steps of plain SGD. Momentum and Adam are left out, since they magnify
rounding so much that two correct programs drift apart. Run this through peers.sh.
"""

import argparse
import copy
import itertools
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from safetensors.numpy import load_file, save_file
from torch import nn

from job_file import EXAMPLES, BenchError, Job, load_job
from torch_twin import Rows, batches, build_model, build_optimizer, load_rows, train_step
from troupe_runs import add_troupe_option, positive, run_troupe

TOLERANCE = 1e-4
WORKERS = (1, 2, 3)
EXCHANGES = ("allreduce", "servers")
SETTINGS: dict[str, Any] = {
    "train.shuffle": False,
    "train.steps": 20,
    "train.optimizer": {"type": "sgd", "lr": 0.01},
}


# These go through NumPy, since safetensors.torch needs a package that conda-forge leaves out.
def save_weights(model: nn.Module, file: Path) -> None:
    save_file({name: tensor.numpy() for name, tensor in model.state_dict().items()}, file)


def load_weights(model: nn.Module, file: Path) -> None:
    """Fails unless the file has exactly the model's names and shapes."""
    weights = {name: torch.from_numpy(array) for name, array in load_file(file).items()}
    model.load_state_dict(weights, strict=True)


def largest_difference(left: nn.Module, right: nn.Module) -> float:
    """It is NaN if any weight is."""
    weights = [nn.utils.parameters_to_vector(model.parameters()) for model in (left, right)]
    return float((weights[0] - weights[1]).detach().abs().max())


def trained_by_pytorch(job: Job, start: nn.Module, rows: Rows) -> nn.Module:
    model = copy.deepcopy(start)
    optimizer = build_optimizer(job, model)
    for batch in batches(job, len(rows.labels)):
        train_step(model, optimizer, rows, batch)
    return model


def trained_by_troupe(binary: Path, job: Job, start: nn.Module, workers: int,
                      exchange: str) -> nn.Module:
    model = copy.deepcopy(start)
    with tempfile.TemporaryDirectory(prefix="troupe-agreement-") as name:
        folder = Path(name)
        save_weights(start, folder / "start.safetensors")
        settings = job.settings | {
            "train.init_from": str(folder / "start.safetensors"),
            "cluster.workers": workers,
            "cluster.nodes": workers,
            "cluster.exchange": exchange,
        }
        run_troupe(binary, load_job(job.file, settings), folder / "run")
        load_weights(model, folder / "run" / "model.safetensors")
    return model


def agrees(binary: Path, job: Job) -> bool:
    """Prints a line of the table for each arrangement of Troupe."""
    rows = load_rows(job, "train")
    start = build_model(job, rows)
    expected = trained_by_pytorch(job, start, rows)
    verdicts = []
    for workers, exchange in itertools.product(WORKERS, EXCHANGES):
        model = trained_by_troupe(binary, job, start, workers, exchange)
        difference = largest_difference(model, expected)
        verdicts.append(difference <= TOLERANCE)
        print(f"| {job.file.stem} | {job.document['train']['batch_size']} | {workers} "
              f"| {exchange} | {largest_difference(model, start):.1e} | {difference:.1e} "
              f"| {'yes' if verdicts[-1] else 'NO'} |", flush=True)
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", metavar="JOB", type=Path, nargs="*",
                        default=[EXAMPLES / "fashion-mlp.json", EXAMPLES / "fashion-cnn.json"],
                        help="job files (default: the two Fashion-MNIST examples)")
    parser.add_argument("--batch-size", type=positive, help="replaces the jobs' own")
    add_troupe_option(parser)
    arguments = parser.parse_args()
    resized = {"train.batch_size": arguments.batch_size} if arguments.batch_size else {}
    jobs = [load_job(file, SETTINGS | resized) for file in arguments.jobs]

    print(f"| Job | Batch | Workers | Exchange | Largest move from the start "
          f"| Largest difference from PyTorch {torch.__version__} | Within {TOLERANCE:.0e} |")
    print("|---|--:|--:|---|--:|--:|---|", flush=True)
    verdicts = [agrees(arguments.troupe, job) for job in jobs]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as failure:
        sys.exit(str(failure))
