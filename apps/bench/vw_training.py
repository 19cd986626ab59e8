"""Timed passes of Vowpal Wabbit's own parser and learner, over a text file or over its cache."""

import argparse
import json
import tempfile
import time
from pathlib import Path

from sklearn.metrics import roc_auc_score
from vowpalwabbit import Workspace

# Adagrad alone, as in Troupe's job, is also quicker than its default update.
SETTINGS = ["--quiet", "--loss_function=logistic", "--bit_precision=22", "--adaptive",
            "--learning_rate=0.05", "--holdout_off"]


def auc_on(test: Path, learner: Workspace) -> float:
    with tempfile.TemporaryDirectory(prefix="troupe-vw-") as folder:
        model, scores = Path(folder) / "model", Path(folder) / "scores"
        learner.save(str(model))
        Workspace(arg_list=["--quiet", "--testonly", f"--initial_regressor={model}",
                            f"--data={test}", f"--predictions={scores}"]).finish()
        return float(roc_auc_score([line.startswith("1") for line in test.read_text().splitlines()],
                                   list(map(float, scores.read_text().split()))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--cache", type=Path, help="is read instead, and first made if need be")
    parser.add_argument("--passes", type=int, default=1, help="more than one needs a cache")
    parser.add_argument("--start", type=float, default=0, help="waits for this time of the clock")
    arguments = parser.parse_args()

    options = [*SETTINGS, f"--data={arguments.train}"]
    if arguments.cache:
        options.append(f"--cache_file={arguments.cache}")
        if not arguments.cache.exists():
            Workspace(arg_list=options).finish()
    time.sleep(max(0, arguments.start - time.time()))
    start = time.perf_counter()
    learner = Workspace(arg_list=[*options, f"--passes={arguments.passes}"])
    seconds = time.perf_counter() - start
    samples = int(learner.get_weighted_examples())

    if arguments.start:
        time.sleep(1)  # A process that trains beside this one may not be done yet.
    print(json.dumps({"samples": samples, "samples_per_second": samples / seconds,
                      "test": {"auc": auc_on(arguments.test, learner)}}))


if __name__ == "__main__":
    main()
