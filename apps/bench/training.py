"""Times Troupe and its peers on the same job and the same two cores. Run this through peers.sh."""

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import click_log
import retrieval
from contenders import TITLES, Contender, Summary, measure, rows_of
from job_file import EXAMPLES, JOBS, BenchError, Job, load_job
from processes import CORES, keep_to_cores, run_together
from public_jobs import PUBLIC_JOBS, has_public_sets, write_public_job
from results import Bar, Bench, plot_bars, rounded, table
from training_peers import deep_fm_peers, image_peers, peers_on_cache, peers_on_text, public_peers
from troupe_runs import add_contender_options, add_troupe_option, positive, run_troupe

FASHION_MLP, FASHION_CNN = EXAMPLES / "fashion-mlp.json", EXAMPLES / "fashion-cnn.json"
DEEP_FM, LOGISTIC = JOBS / "bench-deepfm.json", JOBS / "bench-logistic.json"


def run_whole_command(binary: Path, job: Job, out: Path) -> Summary:
    summary = run_troupe(binary, job, out)
    return {**summary, "samples_per_second": summary["samples"] / summary["command_seconds"]}


def run_later_epochs(binary: Path, job: Job, out: Path) -> Summary:
    """Times the loop from its first report after the first epoch."""
    summary = run_troupe(binary, job, out)
    reports = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
    first = next(report for report in reports if report.get("epoch", 0) > 1)
    samples, seconds = (summary[key] - first[key] for key in ("samples", "train_seconds"))
    return {**summary, "samples_per_second": samples / seconds}


def run_and_recommend(binary: Path, job: Job, out: Path) -> Summary:
    summary = run_troupe(binary, job, out)
    pairs = retrieval.read_sets(Path(job.document["data"]["train"]).parent)
    ranked, _ = retrieval.recommend(binary, out, pairs, 20)
    return {**summary, "test": {"recall@20": retrieval.quality(ranked, pairs.wanted, 20)[0]}}


@dataclass(frozen=True)
class Comparison:
    title: str
    # None for a job of public_jobs.py.
    file: Path | None
    peers: Callable[[Job], list[Contender]]
    run: Callable[[Path, Job, Path], Summary] = run_troupe
    settings: dict[str, Any] = field(default_factory=dict)


COMPARISONS = {
    "logistic-command": Comparison("`bench-logistic`, whole command", LOGISTIC, peers_on_text,
                                   run_whole_command),
    "logistic-epoch": Comparison("`bench-logistic`, a later epoch", LOGISTIC, peers_on_cache,
                                 run_later_epochs, {"train.epochs": 3}),
    "deepfm": Comparison("`bench-deepfm`", DEEP_FM, deep_fm_peers),
    "fashion-mlp": Comparison("`fashion-mlp`", FASHION_MLP, image_peers),
    # The speed of a pass is the same in every epoch, and the peers' take minutes.
    "fashion-cnn": Comparison("`fashion-cnn`", FASHION_CNN, image_peers,
                              settings={"train.epochs": 1}),
    **{name: Comparison(f"`{name}`", None, public_peers,
                        run_troupe if "label" in data else run_and_recommend)
       for name, (_, data, _, _) in PUBLIC_JOBS.items()}}


def compare(name: str, comparison: Comparison, binary: Path, release: Path | None, repeats: int,
            settings: dict[str, Any], without: str = "") -> list[Contender]:
    """`without` is a pattern for the names of peers to leave out."""
    with tempfile.TemporaryDirectory(prefix="troupe-job-") as folder:
        settings = comparison.settings | settings
        job = (load_job(comparison.file, settings) if comparison.file
               else write_public_job(name, Path(folder), settings))
        if "test" not in job.document.get("data", {}) and comparison.run is run_troupe:
            raise BenchError(f"{job.file}: needs data.test, to compare what the runs learned")
        binaries = {"Troupe": binary, "Troupe's last release": release if comparison.file else None}
        contenders = [Contender(title, partial(comparison.run, program, job), is_peer=False)
                      for title, program in binaries.items() if program]
        contenders += [peer for peer in comparison.peers(job)
                       if not (without and re.search(without, peer.name))]
        measure(contenders, repeats, survives_crashes=True)
    return contenders


@dataclass(frozen=True)
class Outcome:
    """Of one comparison. It is kept in the build folder, so that each can be measured alone."""

    rows: list[list[str]]
    # Of the contenders that ran, Troupe first.
    speeds: dict[str, list[float]]
    share_of_ceiling: list[str]


def outcome_of(bench: Bench, name: str) -> Outcome:
    comparison, share = COMPARISONS[name], []
    contenders = compare(name, comparison, bench.troupe, bench.release, bench.repeats, {},
                         bench.without)
    if comparison.file:
        ceiling = sum(map(float, run_together(
            [[bench.build / "ceiling_bench", comparison.file]] * CORES, {})))
        share = [comparison.title, rounded(ceiling), f"{contenders[0].speed() / ceiling:.0%}"]
    return Outcome(rows_of(contenders),
                   {each.name: each.speeds for each in contenders if each.speeds}, share)


def section(bench: Bench, names: list[str] | None = None) -> str:
    """Measures those comparisons, or all, and shows the others as they were last measured."""
    folder = bench.build / "bench-results"
    folder.mkdir(exist_ok=True)
    possible = [name for name, each in COMPARISONS.items() if each.file or has_public_sets()]
    for name in names or possible:
        (folder / name).write_text(json.dumps(asdict(outcome_of(bench, name))))
    outcomes = {each.title: Outcome(**json.loads((folder / name).read_text()))
                for name, each in COMPARISONS.items() if (folder / name).exists()}
    rows = [[title if place == 0 else "", *row]
            for title, outcome in outcomes.items() for place, row in enumerate(outcome.rows)]
    panels = {title.replace("`", ""): [Bar(name, [speed / 1000 for speed in speeds],
                                           name == "Troupe")
                                       for name, speeds in outcome.speeds.items()]
              for title, outcome in outcomes.items()}
    shares = [each.share_of_ceiling for each in outcomes.values() if each.share_of_ceiling]
    return "\n".join([table(["Job", *TITLES], rows, 2),
                      plot_bars(bench.page, "training", panels, "Thousand samples a second"),
                      table(["Job", "Ceiling, samples/s", "Troupe's share"], shares)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", metavar="JOB", nargs="*", default=["fashion-mlp"],
                        help=f"one of {', '.join(COMPARISONS)}, or the file of a job on images")
    parser.add_argument("--repeats", type=positive, default=5, help="runs of each (default: 5)")
    parser.add_argument("--epochs", type=positive, help="replaces the job's own")
    add_troupe_option(parser)
    add_contender_options(parser)
    arguments = parser.parse_args()
    keep_to_cores()
    for name in arguments.jobs:
        comparison = COMPARISONS.get(name) or Comparison(name, Path(name), image_peers)
        if comparison.file in (DEEP_FM, LOGISTIC):
            click_log.provide()
            if arguments.epochs and comparison.run is not run_later_epochs:
                parser.error(f"the peers of {name} take one epoch")
        if comparison.run is run_later_epochs and arguments.epochs == 1:
            parser.error(f"{name} needs a second epoch")
        contenders = compare(name, comparison, arguments.troupe, arguments.release,
                             arguments.repeats,
                             {"train.epochs": arguments.epochs} if arguments.epochs else {},
                             arguments.without)
        print(f"{comparison.title}\n\n{table(TITLES, rows_of(contenders))}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except BenchError as failure:
        sys.exit(str(failure))
