"""Runs Troupe beside its peers, and writes the tables and plots of docs/performance.md."""

import argparse
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import allreduce
import click_log
import ddp
import footprint
import large_runs
import options
import predicting
import projection
import serving
import slow_link
import training
from job_file import ROOT, BenchError
from processes import (CORES, JAX_PYTHON, ONNX_PYTHON, VOWPAL_WABBIT_PYTHON, cpu_facts, cpu_flags,
                       keep_to_cores, run_together)
from results import Bench, write_section
from troupe_runs import add_contender_options, positive

SECTIONS: dict[str, Callable[[Bench], str]] = {
    "training": training.section, "workers": options.workers_section,
    "rows": large_runs.rows_section, "keys": large_runs.keys_section,
    "predict": predicting.section, "serve": serving.section, "allreduce": allreduce.section,
    "ddp": ddp.section, "options": options.section, "scale": footprint.section,
    "link": slow_link.section, "projection": projection.section}


def version_of(package: str, python: object = sys.executable) -> str:
    program = f"from importlib.metadata import version; print(version('{package}'))"
    return run_together([[python, "-c", program]], {})[0].strip()


def peers(section: str) -> str:
    if section == "training":
        others = (f"JAX {version_of('jax', JAX_PYTHON)} and "
                  f"Vowpal Wabbit {version_of('vowpalwabbit', VOWPAL_WABBIT_PYTHON)}")
    elif section == "allreduce":
        mpi = run_together([["mpirun", "--version"]], {})[0].splitlines()[0].split()[-1]
        others = f"XGBoost {version_of('xgboost')} and Open MPI {mpi}"
    elif section == "ddp":
        return f"PyTorch is {version_of('torch')}.\n"
    elif section == "serve":
        return (f"The peer is ONNX Runtime {version_of('onnxruntime', ONNX_PYTHON)} behind "
                f"Uvicorn {version_of('uvicorn', ONNX_PYTHON)}.\n")
    else:
        return ""
    has_mkl = any(Path(sys.prefix, "lib").glob("libmkl_core*"))
    return (f"The peers are PyTorch {version_of('torch')} {'with' if has_mkl else 'without'} MKL, "
            f"{others}.\n")


def machine(section: str) -> str:
    facts, flags = cpu_facts(), cpu_flags()
    features = [name for flag, name in (("avx2", "AVX2"), ("avx512f", "AVX-512"),
                                        ("avx512_bf16", "bfloat16")) if flag in flags]
    return (f"Measured on {CORES} cores of: {facts.get('model name', 'an unnamed processor')}, "
            f"family {facts.get('cpu family', 'unknown')}, with {', '.join(features)}.\n"
            f"{peers(section)}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="run.sh", description=__doc__)
    parser.add_argument("--only", choices=[*SECTIONS, *training.COMPARISONS], action="append",
                        help="a section to measure, or one job of training (default: all)")
    parser.add_argument("--repeats", type=positive, default=5, help="runs of each (default: 5)")
    parser.add_argument("--page", type=Path, default=ROOT / "docs" / "performance.md",
                        help="the page to rewrite (default: docs/performance.md)")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    add_contender_options(parser)
    arguments = parser.parse_args()
    bench = Bench(arguments.build, arguments.page, arguments.repeats, arguments.release,
                  arguments.without)
    if len(os.sched_getaffinity(0)) < CORES:
        raise BenchError(f"the benchmark needs {CORES} cores")
    keep_to_cores()
    click_log.provide()
    asked = arguments.only or [*SECTIONS]
    sections = {name: SECTIONS[name] for name in asked if name in SECTIONS}
    if jobs := [name for name in asked if name in training.COMPARISONS]:
        sections.setdefault("training", partial(training.section, names=jobs))
    for name, section in sections.items():
        text = f"{machine(name)}\n{section(bench)}"
        print(text, flush=True)
        write_section(bench.page, name, text)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as failure:
        sys.exit(str(failure))
