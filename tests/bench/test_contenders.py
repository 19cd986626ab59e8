"""How the benchmark treats its contenders."""

import contextlib
import io
import sys
import unittest

from contenders import Contender, measure, rows_of
from job_file import BenchError
from processes import json_from


def steady(name, speed, auc=0.8, samples=100, **options):
    summary = {"samples": samples, "samples_per_second": speed, "test": {"auc": auc}}
    return Contender(name, lambda out: summary, **options)


def crashing(name, crashes):
    """Its process is killed in the first few runs."""
    runs = iter(range(100))

    def run(out):
        if next(runs) < crashes:
            json_from([[sys.executable, "-c", "import os; os.kill(os.getpid(), 9)"]], {})
        return steady(name, 20).run(out)

    return Contender(name, run)


class ContendersTest(unittest.TestCase):
    def measure(self, *contenders):
        with contextlib.redirect_stderr(io.StringIO()):
            measure(list(contenders), 2, survives_crashes=True)
        return rows_of(list(contenders))

    def test_the_benchmark_goes_on_after_a_crash_of_a_peer_and_reports_it(self):
        rows = self.measure(steady("Troupe", 60, is_peer=False), crashing("Flaky", 1),
                            crashing("Broken", 100), steady("Slow", 10),
                            steady("Bound", 30, is_peer=False))
        self.assertEqual(rows, [
            ["Troupe", "60 (60–60)", "AUC 0.8000", ""],
            ["Flaky (1 of 3 runs crashed)", "20 (20–20)", "AUC 0.8000", "**3.00**"],
            ["Broken (4 of 4 runs crashed)", "", "", ""],
            ["Slow", "10 (10–10)", "AUC 0.8000", "6.00"],
            ["Bound", "30 (30–30)", "AUC 0.8000", "2.00"]])

    def test_a_crash_of_troupe_ends_it(self):
        with self.assertRaisesRegex(BenchError, r"exit statuses \[-9\]"):
            self.measure(crashing("Troupe", 1), steady("Peer", 10))

    def test_so_does_other_work_or_quality(self):
        for cause, peer in [("unequal work", steady("Peer", 10, samples=99)),
                            ("Peer reached auc 0.77", steady("Peer", 10, auc=0.77)),
                            ("Peer reached auc nan", steady("Peer", 10, auc=float("nan")))]:
            with self.assertRaisesRegex(BenchError, cause):
                self.measure(steady("Troupe", 60), peer)
