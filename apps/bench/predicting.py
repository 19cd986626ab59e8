"""The benchmark's section on `troupe predict`."""

import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from contenders import Contender, Summary, measure
from job_file import BenchError, Job, load_job
from results import Bench, table, with_range
from training import DEEP_FM, FASHION_CNN, FASHION_MLP, LOGISTIC
from troupe_runs import run_troupe


def run_predict(binary: Path, model: Path, rows: Path, out: Path) -> Summary:
    with out.open("wb") as lines:
        began = time.perf_counter()
        run = subprocess.run([binary, "predict", model, rows], stdout=lines, stderr=subprocess.PIPE)
        seconds = time.perf_counter() - began
    if run.returncode != 0:
        raise BenchError(f"{binary} predict exited with {run.returncode}:\n{run.stderr.decode()}")
    count = out.read_bytes().count(b"\n") - 1
    return {"samples": count, "samples_per_second": count / seconds}


def row_of(bench: Bench, job: Job) -> list[str]:
    train = job.document["data"]["train"]
    rows = job.path(train if isinstance(train, str) else train["images"])
    with tempfile.TemporaryDirectory(prefix="troupe-predict-") as folder:
        contenders = []
        # Each trains its own model, since a release cannot read a later format.
        for number, binary in enumerate(filter(None, [bench.troupe, bench.release])):
            model = Path(folder) / str(number)
            run_troupe(binary, job, model)
            contenders.append(Contender(str(binary), partial(run_predict, binary, model, rows)))
        measure(contenders, bench.repeats)
    return [f"`{job.file.stem}`", *(with_range(each.speeds) for each in contenders)]


def section(bench: Bench) -> str:
    # A table must have its keys, but a dense model is as quick after one step as after all.
    jobs = [*(load_job(file, {}) for file in (LOGISTIC, DEEP_FM)),
            *(load_job(file, {"train.steps": 1}) for file in (FASHION_MLP, FASHION_CNN))]
    return table(["Model", "Rows/s", *(["In the last release"] if bench.release else [])],
                 [row_of(bench, job) for job in jobs])
