"""Times Troupe and its peers on the same job and the same two cores.

They take turns, so that a change in the machine's speed falls on all of them. Only the training
loop is timed, unless a peer parses text in its own. Run this through peers.sh, for one job on
images.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import click_log
from job_file import EXAMPLES, JOBS, BenchError, Job, load_job
from live_run import endless_run
from processes import (CORES, VOWPAL_WABBIT_PYTHON, json_from, keep_to_cores, peer_variables,
                       run_together, script)
from results import Bar, Bench, plot_bars, rounded, table, with_range
from troupe_runs import add_troupe_option, positive, run_troupe

FASHION_MLP, FASHION_CNN = EXAMPLES / "fashion-mlp.json", EXAMPLES / "fashion-cnn.json"
DEEP_FM, LOGISTIC = JOBS / "bench-deepfm.json", JOBS / "bench-logistic.json"

Summary = dict[str, Any]
TITLES = ["Trainer", "Samples/s", "Test quality", "Troupe's ratio"]

# Runs that did the same work differ by less than this in accuracy or AUC.
SAME_QUALITY = 0.02


@dataclass
class Contender:
    name: str
    # Trains in a new folder.
    run: Callable[[Path], Summary]
    speeds: list[float] = field(default_factory=list)
    qualities: list[float] = field(default_factory=list)
    metric: str = ""

    def speed(self) -> float:
        return statistics.median(self.speeds)

    def quality(self) -> str:
        name = "AUC" if self.metric == "auc" else self.metric
        return f"{name} {statistics.median(self.qualities):.4f}"


def troupe(binary: Path, job: Job, name: str = "Troupe") -> Contender:
    return Contender(name, partial(run_troupe, binary, job))


def run_with_parsing(binary: Path, job: Job, out: Path) -> Summary:
    """Troupe parses before its loop, so this times the whole command."""
    began = time.perf_counter()
    summary = run_troupe(binary, job, out)
    return {**summary, "samples_per_second": summary["samples"] / (time.perf_counter() - began)}


def run_pytorch(job: Job, ranks: int, out: Path) -> Summary:
    out.mkdir()
    threads = CORES // ranks
    run_together([script("torch_training.py", job.file, f"--out={out}", f"--ranks={ranks}",
                         f"--settings={json.dumps(job.settings)}", f"--threads={threads}",
                         f"--rank={rank}") for rank in range(ranks)], peer_variables(threads))
    summary: Summary = json.loads((out / "summary.json").read_text())
    return summary


def pytorch_arrangements(run: Callable[[int, Path], Summary]) -> list[Contender]:
    return [Contender(f"PyTorch, {CORES} threads", partial(run, 1)),
            Contender(f"PyTorch DDP, {CORES} processes", partial(run, CORES))]


def image_peers(job: Job) -> list[Contender]:
    return pytorch_arrangements(partial(run_pytorch, job))


def run_deep_fm(job: Job, arrays: Path, ranks: int, store: Path) -> Summary:
    threads = CORES // ranks
    summary: Summary = json_from(
        [script("torch_clicks.py", job.file, arrays, f"--threads={threads}", f"--rank={rank}",
                f"--ranks={ranks}", f"--store={store}") for rank in range(ranks)],
        peer_variables(threads))
    return summary


def deep_fm_peers(job: Job) -> list[Contender]:
    arrays = click_log.converted("arrays.npz", click_log.parse_for_pytorch)
    return pytorch_arrangements(partial(run_deep_fm, job, arrays))


def vowpal_wabbit(train: Path, *options: str) -> list[object]:
    return script("vw_training.py", train, train.with_name("test.txt"), *options,
                  python=VOWPAL_WABBIT_PYTHON)


def run_on_whole(texts: Path, _: Path) -> Summary:
    summary: Summary = json_from([vowpal_wabbit(texts / "train.txt")], peer_variables(1))
    return summary


def run_on_halves(texts: Path, _: Path) -> Summary:
    """Bounds its cluster mode from above, since the two models are never averaged."""
    start = time.time() + 3
    halves = [json.loads(printed) for printed in run_together(
        [vowpal_wabbit(texts / f"half-{half}.txt", f"--start={start}") for half in range(2)],
        peer_variables(1))]
    return {"samples": sum(half["samples"] for half in halves), "test": halves[0]["test"],
            "samples_per_second": 2 * min(half["samples_per_second"] for half in halves)}


def logistic_peers(_: Job) -> list[Contender]:
    texts = click_log.converted("texts", click_log.rewrite_for_vowpal_wabbit)
    return [Contender("Vowpal Wabbit, 2 threads", partial(run_on_whole, texts)),
            Contender("Vowpal Wabbit, 2 lone processes", partial(run_on_halves, texts))]


def measure(contenders: list[Contender], repeats: int) -> list[list[str]]:
    """Returns a row for each. The first is the one that the others are held against."""
    samples: set[int] = set()
    for repeat in range(repeats):
        for contender in contenders:
            with tempfile.TemporaryDirectory(prefix="troupe-training-") as folder:
                summary = contender.run(Path(folder) / "run")
            samples.add(summary["samples"])
            if len(samples) > 1:
                raise BenchError(f"the runs did unequal work: {sorted(samples)} samples")
            metric = contender.metric = "auc" if "auc" in summary["test"] else "accuracy"
            contender.speeds.append(summary["samples_per_second"])
            contender.qualities.append(summary["test"][metric])
            if abs(contender.qualities[-1] - contenders[0].qualities[0]) > SAME_QUALITY:
                raise BenchError(f"{contender.name} reached {metric} {contender.qualities[-1]}, "
                                 f"but {contenders[0].name} {contenders[0].qualities[0]}")
            print(f"{repeat + 1}/{repeats} {contender.name}: {contender.speeds[-1]:,.0f} samples/s",
                  file=sys.stderr)
    first = contenders[0]
    return [[each.name, with_range(each.speeds), each.quality(),
             "" if each is first else f"{first.speed() / each.speed():.2f}"] for each in contenders]


def ceiling(bench: Bench, job: Job) -> float:
    """Samples a second, if every core did nothing but the job's products."""
    return sum(map(float, run_together([[bench.build / "ceiling_bench", job.file]] * CORES, {})))


def start_seconds(bench: Bench, job: Job) -> float:
    with endless_run(bench.troupe, job.file, {"train.report.every": 1}) as run:
        return run.seconds_to_first_step()


def section(bench: Bench) -> str:
    rows, shares, panels = [], [], {}
    peers: dict[Path, Callable[[Job], list[Contender]]] = {
        FASHION_MLP: image_peers, FASHION_CNN: image_peers, DEEP_FM: deep_fm_peers,
        LOGISTIC: logistic_peers}
    for file, peers_of in peers.items():
        # The speed of a pass is the same in every epoch, and the peers' take minutes.
        job = load_job(file, {"train.epochs": 1} if file == FASHION_CNN else {})
        run = run_with_parsing if file == LOGISTIC else run_troupe
        contenders = [Contender("Troupe", partial(run, bench.troupe, job)), *peers_of(job)]
        name = f"`{file.stem}`, 1 epoch" if file == FASHION_CNN else f"`{file.stem}`"
        rows += [[name if place == 0 else "", *row]
                 for place, row in enumerate(measure(contenders, bench.repeats))]
        most = ceiling(bench, job)
        shares.append([f"`{file.stem}`", rounded(most),
                       f"{contenders[0].speed() / most:.0%}",
                       with_range([start_seconds(bench, job) for _ in range(bench.repeats)])])
        panels[file.stem] = [Bar(each.name, [speed / 1000 for speed in each.speeds],
                                 each is contenders[0]) for each in contenders]
    return "\n".join([table(["Job", *TITLES], rows, 2),
                      plot_bars(bench.page, "training", panels, "Thousand samples a second"),
                      table(["Job", "Ceiling, samples/s", "Troupe's share", "Seconds to step 1"],
                            shares)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", metavar="JOB", type=Path, nargs="?", default=FASHION_MLP,
                        help="a job file (default: the fashion-mlp example)")
    parser.add_argument("--repeats", type=positive, default=5, help="runs of each (default: 5)")
    parser.add_argument("--epochs", type=positive, help="replaces the job's own")
    add_troupe_option(parser)
    arguments = parser.parse_args()
    job = load_job(arguments.job, {"train.epochs": arguments.epochs} if arguments.epochs else {})
    if "test" not in job.document.get("data", {}):
        raise BenchError(f"{job.file}: needs data.test, to compare what the runs learned")
    keep_to_cores()
    print(table(TITLES, measure([troupe(arguments.troupe, job), *image_peers(job)],
                                arguments.repeats)), end="")


if __name__ == "__main__":
    try:
        main()
    except BenchError as failure:
        sys.exit(str(failure))
