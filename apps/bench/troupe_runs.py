"""Runs the troupe binary on behalf of a benchmark."""

import argparse
import json
import os
import shlex
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from job_file import ROOT, BenchError, Job, environment


def positive(text: str) -> int:
    """An argparse type for counts."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def add_troupe_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--troupe", type=Path, default=ROOT / "build" / "troupe",
                        help="the binary (default: build/troupe)")


def add_contender_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--release", type=Path, metavar="BINARY",
                        help="an earlier troupe, which takes its turn too")
    parser.add_argument("--without", metavar="PATTERN", default="",
                        help="leaves out the peers whose names match, such as 'DDP|bound'")


def set_options(job: Job) -> list[str]:
    options = []
    for key, value in job.settings.items():
        text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
        options += ["--set", f"{key}={text}"]
    return options


def run_command(binary: Path, job: Job, out: Path | str) -> list[str]:
    if not (binary.is_file() and os.access(binary, os.X_OK)):
        raise BenchError(f"{binary} is not a program; build Troupe, or give --troupe")
    return [str(binary.resolve()), "run", str(job.file), "--out", str(out), *set_options(job)]


def run_troupe(binary: Path, job: Job, out: Path) -> dict[str, Any]:
    """Runs `job` to its end in the new folder `out`, and returns its summary.

    To that it adds `command_seconds`, from the start of the process to its exit.
    """
    command = run_command(binary, job, out)
    began = time.perf_counter()
    run = subprocess.run(command, env=environment(), capture_output=True, text=True)
    seconds = time.perf_counter() - began
    if run.returncode != 0:
        raise BenchError(f"{shlex.join(command)}\nexited with {run.returncode}:\n{run.stderr}")
    summary: dict[str, Any] = json.loads((out / "summary.json").read_text())
    return {**summary, "command_seconds": seconds}


def summary_of(binary: Path, job: Job) -> dict[str, Any]:
    """Runs `job` to its end, and keeps none of its files."""
    with tempfile.TemporaryDirectory(prefix="troupe-run-") as folder:
        return run_troupe(binary, job, Path(folder) / "out")
