"""Runs the processes of one contender."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from job_file import BenchError, environment

CORES = 2
DEADLINE_SECONDS = 900
# Where peers.sh puts the Pythons that have these.
VOWPAL_WABBIT_PYTHON = Path(sys.prefix) / "envs" / "vowpal-wabbit" / "bin" / "python"
JAX_PYTHON = Path(sys.prefix) / "envs" / "jax" / "bin" / "python"
ONNX_PYTHON = Path(sys.prefix) / "envs" / "serving" / "bin" / "python"


def cpu_facts() -> dict[str, str]:
    return dict(re.findall(r"^(.*?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))


def cpu_flags() -> list[str]:
    return cpu_facts().get("flags", "").split()


def keep_to_cores() -> None:
    """Every process started afterwards inherits the same cores."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])


def script(name: str, *arguments: object, python: object = sys.executable) -> list[object]:
    return [python, "-B", Path(__file__).with_name(name), *arguments]


def peer_variables(threads: int) -> dict[str, str]:
    counts = {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "MKL", "OPENBLAS")}
    # Otherwise glibc hands large tensors back to the kernel, and every step faults them in again.
    keep_pages = {"MALLOC_TRIM_THRESHOLD_": str(1 << 30), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}
    return counts | keep_pages | {"GLOO_SOCKET_IFNAME": "lo"}


def run_together(commands: list[list[object]], variables: dict[str, str]) -> list[str]:
    """Returns what each printed. All are watched, since a rank would wait for a failed one."""
    with ExitStack() as stack:
        def new_file() -> Any:
            return stack.enter_context(tempfile.TemporaryFile("w+"))

        log, outputs = new_file(), [new_file() for _ in commands]
        processes = []
        for command, output in zip(commands, outputs):
            processes.append(stack.enter_context(subprocess.Popen(
                list(map(str, command)), env=environment() | variables, stdout=output, stderr=log)))
            stack.callback(processes[-1].terminate)
        deadline = time.monotonic() + DEADLINE_SECONDS
        while (statuses := [process.poll() for process in processes]) != [0] * len(processes):
            if any(statuses) or time.monotonic() > deadline:
                log.seek(0)
                raise BenchError(f"{shlex.join(map(str, commands[0]))}\nhas the exit statuses "
                                 f"{statuses}:\n{log.read()}")
            time.sleep(0.05)
        for output in outputs:
            output.seek(0)
        printed = [output.read() for output in outputs]
    return printed


def json_from(commands: list[list[object]], variables: dict[str, str]) -> Any:
    """What the first of them printed last. Some peers log to standard output."""
    printed = run_together(commands, variables)[0]
    starts = [found.start() for found in re.finditer(r'^(\[\{|\{")', printed, re.MULTILINE)]
    if not starts:
        raise BenchError(f"{commands[0]} printed no results:\n{printed}")
    return json.JSONDecoder().raw_decode(printed, starts[-1])[0]
