"""Runs `troupe init` and `troupe run`, with nothing changed, beside LightGBM with its defaults.

Both learn from the training file alone, and scikit-learn measures both on the test file.

Adult is by Becker and Kohavi (1996), from the UCI Machine Learning Repository. Frappe is by
Baltrunas, Church, Karatzoglou and Oliver (2015), as split by Cheng, Shen and Huang (2020).
"""

import argparse
import io
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.metrics import log_loss, roc_auc_score

from job_file import BenchError, load_job
from results import table
from troupe_runs import add_troupe_option, run_troupe

ADULT_COLUMNS = ["age", "workclass", "fnlwgt", "education", "education_years", "marital_status",
                 "occupation", "relationship", "race", "sex", "capital_gain", "capital_loss",
                 "hours_per_week", "country", "income"]
CLICK_COUNTS = 13
TITLES = ["Data", "Troupe's AUC", "LightGBM's", "Troupe's log loss", "LightGBM's",
          "Troupe's seconds", "LightGBM's"]


@dataclass(frozen=True)
class DataSet:
    name: str
    train: Path
    test: Path
    label: str | int
    positive: str | int
    # LightGBM is told which columns are quantities, and Troupe is not.
    numbers: list[Any]
    separator: str = ","

    def read(self, file: Path) -> pd.DataFrame:
        return pd.read_csv(file, sep=self.separator, low_memory=False,
                           header=None if isinstance(self.label, int) else 0)


def adult(source: Path, folder: Path) -> DataSet:
    """Its files lack a header, and the test file has a comment and a dot after each label."""
    for name in "adult.data", "adult.test":
        rows = pd.read_csv(source / name, names=ADULT_COLUMNS, skipinitialspace=True, comment="|")
        rows["income"] = rows["income"].str.rstrip(".")
        rows.to_csv(folder / f"{name}.csv", index=False)
    return DataSet("Adult", folder / "adult.data.csv", folder / "adult.test.csv", "income", ">50K",
                   list(rows.select_dtypes("number")))


def troupe_scores(binary: Path, data: DataSet, folder: Path) -> Any:
    job, out = folder / f"{data.name}.json", folder / data.name
    job.write_bytes(subprocess.check_output([binary, "init", data.train, f"--label={data.label}"]))
    run_troupe(binary, load_job(job, {}), out)
    scored = subprocess.check_output([binary, "predict", out, data.test])
    return pd.read_csv(io.BytesIO(scored))["probability"]


def lightgbm_scores(data: DataSet) -> Any:
    train, test = data.read(data.train), data.read(data.test)
    labels = train.pop(data.label) == data.positive
    for column in train.columns.difference(data.numbers):
        train[column] = train[column].astype("category")
        known = test[column].where(test[column].isin(train[column].cat.categories))
        test[column] = known.astype(train[column].dtype)
    model = LGBMClassifier(verbose=-1).fit(train, labels)
    return model.predict_proba(test[train.columns])[:, 1]


def compare(binary: Path, data: DataSet, folder: Path) -> list[str]:
    labels = data.read(data.test)[data.label] == data.positive
    start = time.monotonic()
    ours = troupe_scores(binary, data, folder)
    middle = time.monotonic()
    theirs = lightgbm_scores(data)
    return [data.name,
            *(f"{metric(labels, scores):.4f}" for metric in (roc_auc_score, log_loss)
              for scores in (ours, theirs)),
            f"{middle - start:.0f}", f"{time.monotonic() - middle:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--adult", type=Path, help="a folder with adult.data and adult.test")
    parser.add_argument("--frappe", type=Path, help="a folder with train.csv and test.csv")
    parser.add_argument("--clicks", type=Path,
                        help="a folder with clicks-train.tsv and clicks-test.tsv")
    add_troupe_option(parser)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sets = [adult(arguments.adult, folder)] if arguments.adult else []
        if frappe := arguments.frappe:
            sets.append(DataSet("Frappe", frappe / "train.csv", frappe / "test.csv", "label", 1,
                                []))
        if clicks := arguments.clicks:
            sets.append(DataSet("Clicks", clicks / "clicks-train.tsv", clicks / "clicks-test.tsv",
                                0, 1, list(range(1, 1 + CLICK_COUNTS)), "\t"))
        if not sets:
            parser.error("give at least one of --adult, --frappe and --clicks")
        print(table(TITLES, [compare(arguments.troupe.resolve(), data, folder) for data in sets]),
              end="")


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError, subprocess.CalledProcessError) as cause:
        sys.exit(str(cause))
