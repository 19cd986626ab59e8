"""The example job learns real data, from Debian's dataset-fashion-mnist."""

from harness import ROOT, ClusterTest


class FashionMnistTest(ClusterTest):
    def test_the_perceptron_reaches_its_accuracy(self):
        job = ROOT / "config" / "examples" / "fashion-mlp.json"
        run = self.troupe("run", job, "--out", self.out.path)
        # Each wait has a deadline, so a slow machine passes as long as it makes progress.
        while run.status is None:
            step = self.out.step()
            self.until(lambda: self.out.step() > step or run.status is not None, "progress")
        run.expect(0)
        summary = self.out.summary()
        self.assertEqual((summary["samples"], summary["test"]["rows"]), (5 * 60000, 10000))
        self.assertGreaterEqual(summary["test"]["accuracy"], 0.865)
        self.assertIn(f"test accuracy {summary['test']['accuracy']:.4f}", run.stdout)
