"""Every version opens the runs in fixtures/, and goes on as the one that wrote them did.

Stored values must come back exactly. Computed ones get a tolerance, since their last bits depend
on the CPU.
"""

import shutil
from pathlib import Path

from harness import ClusterTest
from run_folder import RunFolder, read_tensors

FIXTURES = Path(__file__).resolve().parent / "fixtures"


class StoredRunTests:
    """For a `fixture` whose model has `stored` at the start of the named tensors, and `loss`."""

    def setUp(self):
        super().setUp()
        self.old = RunFolder(shutil.copytree(self.fixture / "run", self.new_path("old")))

    def run_fixture(self, out, *settings):
        options = [word for setting in settings for word in ("--set", setting)]
        return self.troupe("run", self.fixture / "job.json", "--out", out.path, *options)

    def assert_holds_the_stored_values(self, out):
        tensors = out.tensors()
        for name, values in self.stored.items():
            self.assertEqual(list(tensors[name].values[:len(values)]), values)
        self.assertEqual(tensors, read_tensors(self.fixture / "run" / "model.safetensors"))
        self.assertAlmostEqual(out.summary()["test"]["loss"], self.loss, delta=1e-5)

    def test_it_is_known_to_be_finished(self):
        self.assertIn("6 steps", self.run_fixture(self.old).expect(0, "already finished").stdout)

    def test_its_checkpoint_holds_its_model(self):
        self.old.model.unlink()
        self.run_fixture(self.old, "cluster.workers=1").expect(0, "checkpoint at step 6  [")
        self.assert_holds_the_stored_values(self.old)

    def test_it_resumes(self):
        self.run_fixture(self.old, "train.steps=10").expect(0, "checkpoint at step 6  [")
        self.assert_close(self.old.tensors(),
                          read_tensors(self.fixture / "resumed.safetensors"), 1e-5)

    def test_it_can_be_continued_from(self):
        self.run_fixture(self.out, f"train.continue_from={self.old.path}").expect(0)
        self.assert_close(self.out.tensors(),
                          read_tensors(self.fixture / "continued.safetensors"), 1e-5)

    def test_its_model_loads(self):
        self.run_fixture(self.out, f"train.init_from={self.old.model}", "train.steps=0").expect(0)
        self.assert_holds_the_stored_values(self.out)


class DenseTest(StoredRunTests, ClusterTest):
    fixture = FIXTURES / "format-1"
    stored = {"conv.bias": [-0.21972054243087769, -0.3140200972557068]}
    loss = 2.2051157


class SparseTest(StoredRunTests, ClusterTest):
    fixture = FIXTURES / "format-1-sparse"
    stored = {"embed.keys": [259730676543809000, 934999129968181174],
              "embed.values": [0.010661975480616093, -0.0013674055226147175]}
    loss = 0.4519173

    def test_its_model_scores(self):
        lines = self.troupe("predict", self.old.model, self.fixture / "clicks.csv").expect(0).stdout
        self.assertAlmostEqual(float(lines.split()[1]), 0.64552665, delta=1e-6)
