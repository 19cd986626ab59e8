"""Holds each ready-made model against a PyTorch twin. Run this through peers.sh.

Agreement: from the same weights, both take 20 unshuffled steps of plain SGD. Speed: they take turns
on the same two cores, and only the training loop is timed. PyTorch's ids are numbered beforehand.
"""

import argparse
import ctypes
import functools
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy
from safetensors.numpy import load_file, save_file

from agreement import SETTINGS, TOLERANCE
from contenders import measure, troupe
from job_file import BenchError, Job, load_job
from processes import CORES, json_from, keep_to_cores, peer_variables, script
from recipe_jobs import MODELS, VOCABULARIES, write_job, write_log
from results import table, with_range
from torch_recipes import Table, Twin, fit, load_log
from training_peers import pytorch_arrangements
from troupe_runs import add_troupe_option, positive, run_troupe

Tensors = dict[str, Any]
AGREEMENT_BATCH = 256
# At the usual rate, these models' tables would move by less than the tolerance.
HIGHER_RATES = {"dlrm": 0.5, "din": 0.2, "mmoe": 0.2}


@functools.cache
def table_keys() -> Any:
    """The key of each row of a twin's table, by the library that Troupe itself hashes with."""
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    xxh3.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]
    xxh3.restype = ctypes.c_uint64

    def hashed(text: str, seed: int) -> int:
        return int(xxh3(text.encode(), len(text), seed))

    return numpy.array([hashed(str(number), hashed(name, 0)) for name, size in VOCABULARIES.items()
                        for number in range(size)], numpy.uint64)


def as_model_file(twin: Twin) -> Tensors:
    tensors = {name: tensor.numpy().copy() for name, tensor in twin.state_dict().items()
               if tensor.is_floating_point()}
    order = table_keys().argsort()
    for name, part in twin.named_children():
        if isinstance(part, Table):
            tensors[f"{name}.keys"] = table_keys()[order]
            tensors[f"{name}.values"] = tensors.pop(f"{name}.weight")[order]
    return tensors


def largest_gaps(left: Tensors, right: Tensors) -> list[float]:
    """Among the dense tensors, and among the tables. One is NaN if any value is."""
    if left.keys() != right.keys() or not all(
            numpy.array_equal(left[name], right[name]) for name in left if name.endswith(".keys")):
        raise BenchError(f"the models have other tensors or keys: {left.keys() ^ right.keys()}")
    gaps = {name: numpy.abs(left[name] - right[name]).max()
            for name in left if not name.endswith(".keys")}
    in_tables = [gaps.pop(name) for name in left if name.endswith(".values")]
    return [float(numpy.max([*gaps.values()])), float(numpy.max(in_tables))]


def agreement(binary: Path, folder: Path, name: str) -> tuple[list[str], bool]:
    """Returns a row of the table, and the verdict."""
    file = write_job(folder, name, {"batch_size": AGREEMENT_BATCH}).file
    settings = SETTINGS | {"train.optimizer.lr": HIGHER_RATES.get(name, 0.01)}
    job, rows = load_job(file, settings), load_log(folder)
    twin = Twin(job, rows)
    start = as_model_file(twin)
    save_file(start, folder / "start.safetensors")
    fit(job, twin, rows)
    expected, gaps = as_model_file(twin), []
    for workers in 1, 3:
        settings |= {"train.init_from": str(folder / "start.safetensors"),
                     "cluster.workers": workers, "cluster.nodes": workers}
        out = folder / f"{name}-{workers}"
        run_troupe(binary, load_job(file, settings), out)
        gaps.append(largest_gaps(load_file(out / "model.safetensors"), expected))
    figures = [*largest_gaps(start, expected), *numpy.max(gaps, 0)]
    agrees = bool(numpy.max(gaps) <= TOLERANCE)
    return [f"`{name}`", *(f"{each:.1e}" for each in figures), "yes" if agrees else "NO"], agrees


def run_twin(job: Job, ranks: int, store: Path) -> dict[str, Any]:
    summary: dict[str, Any] = json_from(
        [script("torch_recipes.py", job.file, store, rank, ranks, CORES // ranks)
         for rank in range(ranks)], peer_variables(CORES // ranks))
    return summary


def speed(binary: Path, job: Job, repeats: int) -> list[str]:
    contenders = [troupe(binary, job), *pytorch_arrangements(functools.partial(run_twin, job))]
    if "label" not in job.document["data"]:
        contenders.pop()  # Each of DDP's ranks would score only its own half of the batch's items.
    measure(contenders, repeats)
    own, *peers = (each.speed() for each in contenders)
    shown = [with_range(each.speeds) for each in contenders]
    return [f"`{job.file.stem}`", *[*shown, ""][:3], f"{own / max(peers):.2f}"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", metavar="MODEL", nargs="*", default=[*MODELS],
                        help=f"some of {', '.join(MODELS)} (default: all)")
    parser.add_argument("--only", choices=["agreement", "speed"])
    parser.add_argument("--rows", type=positive, default=200 * 1024, help="of a timed epoch")
    parser.add_argument("--repeats", type=positive, default=5, help="runs of each (default: 5)")
    parser.add_argument("--optimizer", choices=["adagrad", "sgd"], default="adagrad",
                        help="that of the timed runs (default: adagrad)")
    add_troupe_option(parser)
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - MODELS.keys():
        parser.error(f"there is no model {min(unknown)}")
    keep_to_cores()
    results = []
    with tempfile.TemporaryDirectory(prefix="troupe-recipes-") as name:
        folder = Path(name)
        if arguments.only != "speed":
            write_log(folder, SETTINGS["train.steps"] * AGREEMENT_BATCH)
            results = [agreement(arguments.troupe, folder, model) for model in arguments.models]
            print(table(["Model", "Largest move, dense", "Tables", "Largest difference, dense",
                         "Tables", f"Within {TOLERANCE:.0e}"], (row for row, _ in results)))
        if arguments.only != "agreement":
            write_log(folder, arguments.rows)
            train = {"epochs": 1, "batch_size": 1024,
                     "optimizer": {"type": arguments.optimizer, "lr": 0.01}}
            print(table(["Model", "Troupe, samples/s", f"PyTorch, {CORES} threads",
                         f"PyTorch DDP, {CORES} processes", "Troupe's ratio to the faster"],
                        (speed(arguments.troupe, write_job(folder, model, train), arguments.repeats)
                         for model in arguments.models)))
    return 0 if all(agrees for _, agrees in results) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as failure:
        sys.exit(str(failure))
