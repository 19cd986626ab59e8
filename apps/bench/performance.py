"""Runs Troupe beside its peers, and writes the tables and plots of docs/performance.md."""

import argparse
import os
import sys
from pathlib import Path

import allreduce
import click_log
import footprint
import options
import projection
import slow_link
import training
from job_file import ROOT, BenchError
from processes import CORES, VOWPAL_WABBIT_PYTHON, cpu_facts, cpu_flags, keep_to_cores, run_together
from results import Bench, write_section
from troupe_runs import positive

SECTIONS = {"training": training.section, "allreduce": allreduce.section,
            "options": options.section, "scale": footprint.section,
            "link": slow_link.section, "projection": projection.section}
WITH_PEERS = {"training", "allreduce"}


def ask(module: str, question: str = "__version__", python: object = sys.executable) -> str:
    program = f"import {module}; print({module}.{question})"
    return run_together([[python, "-c", program]], {})[0].strip()


def peers() -> str:
    mpi = run_together([["mpirun", "--version"]], {})[0].splitlines()[0].split()[-1]
    has_mkl = ask("torch", "backends.mkl.is_available()") == "True"
    return (f"The peers are PyTorch {ask('torch')} {'with' if has_mkl else 'without'} MKL, "
            f"Vowpal Wabbit {ask('vowpalwabbit', python=VOWPAL_WABBIT_PYTHON)}, "
            f"XGBoost {ask('xgboost')} and Open MPI {mpi}.\n")


def machine(has_peers: bool) -> str:
    facts, flags = cpu_facts(), cpu_flags()
    features = [name for flag, name in (("avx2", "AVX2"), ("avx512f", "AVX-512"),
                                        ("avx512_bf16", "bfloat16")) if flag in flags]
    return (f"Measured on {CORES} cores of: {facts.get('model name', 'an unnamed processor')}, "
            f"family {facts.get('cpu family', 'unknown')}, with {', '.join(features)}.\n"
            f"{peers() if has_peers else ''}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="run.sh", description=__doc__)
    parser.add_argument("--only", choices=SECTIONS, action="append",
                        help="a section to measure (default: all)")
    parser.add_argument("--repeats", type=positive, default=5, help="runs of each (default: 5)")
    parser.add_argument("--page", type=Path, default=ROOT / "docs" / "performance.md",
                        help="the page to rewrite (default: docs/performance.md)")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    bench = Bench(arguments.build, arguments.page, arguments.repeats)
    if len(os.sched_getaffinity(0)) < CORES:
        raise BenchError(f"the benchmark needs {CORES} cores")
    keep_to_cores()
    click_log.write_log(Path(os.environ.setdefault("CLICKS", str(click_log.OWN_FOLDER))))
    for name in arguments.only or SECTIONS:
        text = f"{machine(name in WITH_PEERS)}\n{SECTIONS[name](bench)}"
        print(text, flush=True)
        write_section(bench.page, name, text)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as failure:
        sys.exit(str(failure))
