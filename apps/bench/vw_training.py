"""A timed pass of Vowpal Wabbit's own parser and learner over a text file."""

import argparse
import json
import time
from pathlib import Path

from sklearn.metrics import roc_auc_score
from vowpalwabbit import Workspace

# Adagrad alone, as in Troupe's job, is also quicker than its default update.
SETTINGS = ["--quiet", "--loss_function=logistic", "--bit_precision=22", "--adaptive",
            "--learning_rate=0.05", "--holdout_off"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--start", type=float, default=0, help="waits for this time of the clock")
    arguments = parser.parse_args()

    time.sleep(max(0, arguments.start - time.time()))
    start = time.perf_counter()
    learner = Workspace(arg_list=[*SETTINGS, f"--data={arguments.train}"])
    seconds = time.perf_counter() - start
    samples = int(learner.get_weighted_examples())

    # A process that trains beside this one may not be done yet.
    time.sleep(1)
    lines = arguments.test.read_text().splitlines()
    auc = roc_auc_score([line.startswith("1") for line in lines],
                        [learner.predict(line) for line in lines])
    print(json.dumps({"samples": samples, "samples_per_second": samples / seconds,
                      "test": {"auc": auc}}))


if __name__ == "__main__":
    main()
