"""The example jobs on the synthetic click log, and census data where it is at hand."""

import shutil
import subprocess
import sys
import unittest

from harness import ROOT, ClusterTest

SHARED_JOBS = ROOT.parent / "shared" / "jobs"


class QualityTest(ClusterTest):
    def results_of(self, job, *arguments):
        out = self.new_out()
        self.troupe("run", job, "--out", out.path, *arguments).expect(0)
        return out.summary()["test"]

    def test_the_examples_run_on_the_generated_log(self):
        for folder in ("config/examples", "apps/examples"):
            shutil.copytree(ROOT / folder, self.folder / folder)
        subprocess.run([sys.executable, "apps/examples/make_click_log.py"], cwd=self.folder,
                       check=True, capture_output=True)
        aucs = {name: self.results_of(self.folder / f"config/examples/clicks-{name}.json")["auc"]
                for name in ("logistic", "fm", "wide-deep", "deepfm", "features")}
        logistic = aucs.pop("logistic")
        self.assertGreater(logistic, 0.65)
        self.assertGreater(min(aucs.values()), logistic + 0.04, aucs)

    @unittest.skipUnless(SHARED_JOBS.is_dir(), "the census data is not part of the project")
    def test_census_income(self):
        any_port = ["--set", "cluster.nodes[0].port=0"]
        for name, arguments, accuracy, auc in [("a9a-logistic", [], 0.847, 0.90),
                                               ("adult-wide-deep", any_port, 0.85, 0.905)]:
            results = self.results_of(SHARED_JOBS / f"{name}.json", *arguments)
            self.assertEqual(results["rows"], 16281)
            self.assertGreaterEqual(results["accuracy"], accuracy)
            self.assertGreaterEqual(results["auc"], auc)
