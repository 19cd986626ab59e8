"""Times several programs on the same work.

They take turns, so that a change in the machine's speed falls on all of them. The first is Troupe,
which the others are held against.
"""

import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from job_file import BenchError, Job
from results import with_range
from troupe_runs import run_troupe

# Has `samples` and `samples_per_second`, and `test` if it has a quality, as Troupe's summary does.
Summary = dict[str, Any]

TITLES = ["Trainer", "Samples/s", "Test quality", "Troupe's ratio"]
METRICS = {"recall@20": "Recall@20", "auc": "AUC", "accuracy": "accuracy"}

# Runs that did the same work differ by less than this in each of those.
SAME_QUALITY = 0.02
TRIES_IN_A_TURN = 2


@dataclass
class Contender:
    name: str
    # Works in a new folder.
    run: Callable[[Path], Summary]
    # Whether it counts as a peer. An earlier Troupe does not, nor does a bound on a peer's speed.
    is_peer: bool = True
    speeds: list[float] = field(default_factory=list)
    qualities: list[float] = field(default_factory=list)
    metric: str = ""
    crashes: int = 0

    def speed(self) -> float:
        return statistics.median(self.speeds)

    def quality(self) -> str:
        if not self.qualities:
            return ""
        return f"{METRICS[self.metric]} {statistics.median(self.qualities):.4f}"


def troupe(binary: Path, job: Job, name: str = "Troupe") -> Contender:
    return Contender(name, partial(run_troupe, binary, job), is_peer=False)


def run_once(contender: Contender) -> Summary:
    with tempfile.TemporaryDirectory(prefix="troupe-bench-") as folder:
        return contender.run(Path(folder) / "run")


def run_despite_crashes(contender: Contender) -> Summary | None:
    """None if it fails in every try of this turn."""
    for _ in range(TRIES_IN_A_TURN):
        try:
            return run_once(contender)
        except BenchError as failure:
            contender.crashes += 1
            print(f"{contender.name} crashed: {failure}", file=sys.stderr)
    return None


def record(contender: Contender, summary: Summary, first: Contender) -> None:
    contender.speeds.append(summary["samples_per_second"])
    contender.metric = next((name for name in METRICS if name in summary.get("test", {})), "")
    if not contender.metric:
        return
    contender.qualities.append(summary["test"][contender.metric])
    if not abs(contender.qualities[-1] - first.qualities[0]) <= SAME_QUALITY:
        raise BenchError(f"{contender.name} reached {contender.metric} {contender.qualities[-1]}, "
                         f"but {first.name} {first.qualities[0]}")


def measure(contenders: list[Contender], repeats: int, survives_crashes: bool = False) -> None:
    """A failure of the first always ends the benchmark, and so does unequal work or quality."""
    first, samples = contenders[0], set()
    for repeat in range(repeats):
        for contender in contenders:
            may_crash = survives_crashes and contender is not first
            summary = run_despite_crashes(contender) if may_crash else run_once(contender)
            if summary is None:
                continue
            samples.add(summary["samples"])
            if len(samples) > 1:
                raise BenchError(f"the runs did unequal work: {sorted(samples)} samples")
            record(contender, summary, first)
            print(f"{repeat + 1}/{repeats} {contender.name}: {contender.speeds[-1]:,.0f} samples/s",
                  file=sys.stderr)


def rows_of(contenders: list[Contender]) -> list[list[str]]:
    """A row of `TITLES` for each. The ratio to the fastest peer is bold."""
    first = contenders[0]
    best = max((each for each in contenders if each.is_peer and each.speeds),
               key=Contender.speed, default=None)
    rows = []
    for each in contenders:
        crashes = f" ({each.crashes} of {each.crashes + len(each.speeds)} runs crashed)"
        name = each.name + (crashes if each.crashes else "")
        if not each.speeds:
            rows.append([name, "", "", ""])
            continue
        ratio = "" if each is first else f"{first.speed() / each.speed():.2f}"
        rows.append([name, with_range(each.speeds), each.quality(),
                     f"**{ratio}**" if each is best else ratio])
    return rows
