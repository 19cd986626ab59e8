"""The benchmark's sections on how a whole command's time grows, with its rows and with its keys."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import click_log
from job_file import Job, load_job
from results import Bench, rounded, table, with_range
from training import DEEP_FM, LOGISTIC
from troupe_runs import run_troupe

MILLION = 1_000_000
KEYS_IN_A_ROW = 20


def timed_parts(binary: Path, job: Job) -> dict[str, float]:
    """A run's seconds, part by part. Its files' times tell when each part ended."""
    with tempfile.TemporaryDirectory(prefix="troupe-large-") as folder:
        out = Path(folder) / "out"
        summary, ended = run_troupe(binary, job, out), time.time()
        trained, saved = (file.stat().st_mtime for file in (
            out / "metrics.jsonl", max(out.glob("checkpoints/step-*/manifest.json"))))
    whole, loop = summary["command_seconds"], summary["train_seconds"]
    return {"whole": whole, "before": whole - loop - (ended - trained), "loop": loop,
            "checkpoint": saved - trained, "export": ended - saved, "after": ended - trained,
            "keys": max(summary["table_rows"].values())}


def take_turns(runs: list[tuple[Path, Job]], repeats: int) -> list[dict[str, list[float]]]:
    """For each run, each part's figures."""
    turns = []
    for repeat in range(repeats):
        turns.append([timed_parts(binary, job) for binary, job in runs])
        print(f"{repeat + 1}/{repeats}", *(f"{run['whole']:.2f} s" for run in turns[-1]),
              file=sys.stderr)
    return [{part: [run[part] for run in own] for part in own[0]} for own in zip(*turns)]


def medians(figures: dict[str, list[float]], *parts: str) -> list[str]:
    return [rounded(statistics.median(figures[part])) for part in parts]


def rows_section(bench: Bench) -> str:
    logs = {millions: click_log.OWN_FOLDER / f"{millions}-million" for millions in (1, 10)}
    for millions, folder in logs.items():
        click_log.write_log(folder, millions)
    rows = []
    for file in LOGISTIC, DEEP_FM:
        jobs = [load_job(file, {f"data.{part}": str(click_log.log_file(folder, part))
                                for part in click_log.ROWS}) for folder in logs.values()]
        turns = take_turns([(bench.troupe, job) for job in jobs], bench.repeats)
        rows += [[f"`{file.stem}`", millions, *medians(own, "keys", "before", "loop", "after"),
                  with_range(own["whole"]), rounded(statistics.median(own["whole"]) / millions)]
                 for millions, own in zip(logs, turns)]
    return table(["Job", "Million rows", "Keys", "Seconds before the loop", "In it", "After it",
                  "Whole command", "For a million rows"], rows)


def write_table_job(folder: Path, keys: int, dim: int) -> Job:
    """Each key occurs once. Equal cells in different columns are different keys."""
    data, file = folder / f"{keys}.tsv", folder / f"{keys}-{dim}.json"
    data.write_text("".join(str(row % 2) + f"\tk{row:x}" * KEYS_IN_A_ROW + "\n"
                            for row in range(keys // KEYS_IN_A_ROW)))
    layers = [{"name": "table", "type": "embedding", "inputs": ["categorical"], "dim": dim},
              {"type": "flatten"}, {"type": "linear", "units": 1}]
    file.write_text(json.dumps({
        "cluster": {"nodes": 2, "workers": 2, "servers": 2},
        "data": {"format": "csv", "train": data.name, "header": False, "label": 0,
                 "categorical": [{"from": 1, "to": KEYS_IN_A_ROW}]},
        "model": {"layers": layers, "loss": "binary_cross_entropy"},
        "train": {"epochs": 1, "batch_size": 1024, "optimizer": {"type": "adagrad"}}}))
    return load_job(file, {})


def keys_section(bench: Bench) -> str:
    cases = [(dim, millions, "", bench.troupe) for dim in (1, 16) for millions in (1, 10)]
    if bench.release:
        cases.append((16, 10, ", in the last release", bench.release))
    with tempfile.TemporaryDirectory(prefix="troupe-large-") as folder:
        turns = take_turns([(binary, write_table_job(Path(folder), millions * MILLION, dim))
                            for dim, millions, _, binary in cases], bench.repeats)
    return table(["Table", "Million keys", "Seconds in the loop", "Last checkpoint",
                  "Export and exit", "Whole command"],
                 ([f"`dim` {dim}{remark}", millions, *medians(own, "loop", "checkpoint"),
                   with_range(own["export"]), with_range(own["whole"])]
                  for (dim, millions, remark, _), own in zip(cases, turns)))
