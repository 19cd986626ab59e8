"""Times Troupe, PyTorch DDP and one PyTorch process on the same job and the same two cores.

The three take turns, so that a change in the machine's speed falls on all of them. Only the
training loop is timed. Run this through peers.sh.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

from job_file import EXAMPLES, BenchError, Job, load_job
from troupe_runs import add_troupe_option, positive, run_troupe

CORES = 2


@dataclass
class Contender:
    name: str
    # Trains in a new folder, and returns the summary.
    run: Callable[[Path], dict[str, Any]]
    speeds: list[float] = field(default_factory=list)
    accuracies: list[float] = field(default_factory=list)


def peer_environment(threads: int) -> dict[str, str]:
    # The OpenBLAS variables override its own choice of kernels, which can be much slower.
    kept = {name: value for name, value in os.environ.items()
            if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    counts = {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "MKL", "OPENBLAS")}
    # Otherwise glibc hands large tensors back to the kernel, and every step faults them in again.
    keep_pages = {"MALLOC_TRIM_THRESHOLD_": str(1 << 30), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}
    return kept | counts | keep_pages | {"GLOO_SOCKET_IFNAME": "lo"}


def run_pytorch(job: Job, ranks: int, out: Path) -> dict[str, Any]:
    out.mkdir()
    threads = CORES // ranks
    command = [sys.executable, str(Path(__file__).with_name("torch_training.py")), str(job.file),
               f"--out={out}", f"--settings={json.dumps(job.settings)}", f"--ranks={ranks}",
               f"--threads={threads}"]
    processes = [subprocess.Popen([*command, f"--rank={rank}"], env=peer_environment(threads),
                                  stdout=subprocess.DEVNULL) for rank in range(ranks)]
    try:
        # All are watched at once, since a rank would go on waiting for one that has failed.
        while (statuses := [process.poll() for process in processes]) != [0] * ranks:
            if any(statuses):
                raise BenchError(f"PyTorch failed; its ranks' exit statuses are {statuses}")
            time.sleep(0.25)
    finally:
        for process in processes:
            process.kill()
            process.wait()
    summary: dict[str, Any] = json.loads((out / "summary.json").read_text())
    return summary


def measure(contenders: list[Contender], repeats: int) -> int:
    """Returns how many samples each run trained on."""
    samples: set[int] = set()
    for repeat in range(repeats):
        for contender in contenders:
            with tempfile.TemporaryDirectory(prefix="troupe-training-") as folder:
                summary = contender.run(Path(folder) / "run")
            samples.add(summary["samples"])
            if len(samples) > 1:
                raise BenchError(f"the runs did unequal work: {sorted(samples)} samples")
            contender.speeds.append(summary["samples_per_second"])
            contender.accuracies.append(summary["test"]["accuracy"])
            print(f"{repeat + 1}/{repeats} {contender.name}: {contender.speeds[-1]:,.0f} samples/s",
                  file=sys.stderr)
    return samples.pop()


def print_table(contenders: list[Contender]) -> None:
    """The first contender is Troupe."""
    print("| Trainer | Median samples/s | Slowest to fastest | Test accuracy | Troupe's ratio |")
    print("|---|--:|--:|--:|--:|")
    troupe = statistics.median(contenders[0].speeds)
    for contender in contenders:
        median = statistics.median(contender.speeds)
        print(f"| {contender.name} | {median:,.0f} "
              f"| {min(contender.speeds):,.0f} to {max(contender.speeds):,.0f} "
              f"| {statistics.median(contender.accuracies):.4f} | {troupe / median:.2f}x |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", metavar="JOB", type=Path, nargs="?",
                        default=EXAMPLES / "fashion-mlp.json",
                        help="a job file (default: the fashion-mlp example)")
    parser.add_argument("--repeats", type=positive, default=5, help="runs of each (default: 5)")
    parser.add_argument("--epochs", type=positive, help="replaces the job's own")
    add_troupe_option(parser)
    arguments = parser.parse_args()
    job = load_job(arguments.job, {"train.epochs": arguments.epochs} if arguments.epochs else {})
    if "test" not in job.document.get("data", {}):
        raise BenchError(f"{job.file}: needs data.test, to compare what the runs learned")

    # Every process started from here inherits these cores.
    cores = sorted(os.sched_getaffinity(0))[:CORES]
    os.sched_setaffinity(0, cores)
    contenders = [
        Contender("Troupe", partial(run_troupe, arguments.troupe, job)),
        Contender(f"PyTorch DDP, {CORES} processes", partial(run_pytorch, job, CORES)),
        Contender(f"PyTorch, 1 process of {CORES} threads", partial(run_pytorch, job, 1)),
    ]
    samples = measure(contenders, arguments.repeats)
    print(f"`{job.file.stem}` on cores {cores}, against PyTorch {metadata.version('torch')}. "
          f"Samples a run: {samples:,}. Runs of each: {arguments.repeats}.\n")
    print_table(contenders)


if __name__ == "__main__":
    try:
        main()
    except BenchError as failure:
        sys.exit(str(failure))
