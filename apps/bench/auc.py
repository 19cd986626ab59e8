"""Trains binary jobs, and compares their AUC with scikit-learn's over `troupe predict`."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from sklearn.metrics import roc_auc_score

from job_file import BenchError, load_job
from troupe_runs import add_troupe_option, run_troupe


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", type=Path, nargs="+", help="each with one file as data.test")
    add_troupe_option(parser)
    arguments = parser.parse_args()
    print("| Job | Accuracy | AUC | scikit-learn's AUC differs by | Samples/s |")
    print("|---|--:|--:|--:|--:|")
    for file in arguments.jobs:
        job = load_job(file, {})
        data = job.document["data"]
        test, is_csv = job.path(data["test"]), data["format"] == "csv"
        with tempfile.TemporaryDirectory() as folder:
            summary = run_troupe(arguments.troupe, job, Path(folder) / "out")
            keep = ["--keep", str(data["label"])] if is_csv else []
            scored = subprocess.check_output(
                [arguments.troupe, "predict", Path(folder) / "out", test, *keep], text=True)
        rows = [line.split(",") for line in scored.splitlines()[1:]]
        texts = ([row[0] for row in rows] if is_csv
                 else [line.split()[0] for line in test.read_text().splitlines()])
        labels = [float(data.get("label_values", {}).get(text, text)) for text in texts]
        theirs = roc_auc_score(labels, [float(row[-1]) for row in rows])
        ours = summary["test"]
        print(f"| `{file.stem}` | {ours['accuracy']:.4f} | {ours['auc']:.4f} "
              f"| {abs(ours['auc'] - theirs):.0e} | {summary['samples_per_second']:,.0f} |")


if __name__ == "__main__":
    try:
        main()
    except (BenchError, subprocess.CalledProcessError) as cause:
        sys.exit(str(cause))
