"""One rank of an allreduce from Python, timed by the method of `troupe bench allreduce`."""

import argparse
import importlib
import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy
from numpy import ndarray


@dataclass(frozen=True)
class Peer:
    # Each returns the result, and may have written it over its argument.
    add: Callable[[ndarray], ndarray]
    greatest: Callable[[ndarray], ndarray]
    leave: Callable[[], None]


def join_pytorch(backend: str, store: str, rank: int, ranks: int) -> Peer:
    import torch
    from torch import distributed

    torch.set_num_threads(1)
    if backend == "troupe":
        importlib.import_module("troupe.torch")
    distributed.init_process_group(backend, store=distributed.FileStore(store, ranks), rank=rank,
                                   world_size=ranks)

    def reduce(values: ndarray, operation: distributed.ReduceOp) -> ndarray:
        distributed.all_reduce(torch.from_numpy(values), operation)
        return values

    return Peer(lambda values: reduce(values, distributed.ReduceOp.SUM),
                lambda values: reduce(values, distributed.ReduceOp.MAX),
                distributed.destroy_process_group)


def join_xgboost(tracker: str, rank: int) -> Peer:
    from xgboost import collective

    collective.init(**json.loads(tracker), dmlc_task_id=str(rank))
    return Peer(lambda values: collective.allreduce(values, collective.Op.SUM),
                lambda values: collective.allreduce(values, collective.Op.MAX),
                collective.finalize)


def median_us(peer: Peer, size: int, rank: int, ranks: int) -> float:
    repeats = min(max((256 << 20) // ((size + 1) * ranks), 9), 100) | 1
    warm_ups = 2 + repeats // 10
    terms = numpy.random.default_rng(0).integers(1024, size=size // 4).astype(numpy.float32)
    expected = ranks * terms + ranks * (ranks - 1) // 2
    values, token = numpy.empty_like(terms), numpy.zeros(1, numpy.float32)
    times = []
    for _ in range(warm_ups + repeats):
        numpy.add(terms, rank, out=values)
        peer.add(token)
        start = time.perf_counter()
        sums = peer.add(values)
        times.append((time.perf_counter() - start) * 1e6)
        peer.add(token)
        if not numpy.array_equal(sums, expected):
            raise SystemExit(f"a wrong sum of {size} bytes on rank {rank}")
    return float(statistics.median(peer.greatest(numpy.array(times[warm_ups:]))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["gloo", "troupe", "xgboost"])
    parser.add_argument("meeting", help="PyTorch's file, or the JSON of XGBoost's tracker")
    parser.add_argument("rank", type=int)
    parser.add_argument("ranks", type=int)
    parser.add_argument("sizes", type=int, nargs="+")
    given = parser.parse_args()
    peer = (join_xgboost(given.meeting, given.rank) if given.peer == "xgboost"
            else join_pytorch(given.peer, given.meeting, given.rank, given.ranks))
    timings = [{"bytes": size, "median_us": median_us(peer, size, given.rank, given.ranks)}
               for size in given.sizes]
    peer.leave()
    print(json.dumps(timings))


if __name__ == "__main__":
    main()
