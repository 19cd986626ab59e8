"""Every version opens the run in fixtures/format-1, and goes on as the one that wrote it did.

Stored values must come back exactly. Computed ones get a tolerance, since their last bits depend
on the CPU.
"""

import shutil
from pathlib import Path

from harness import ClusterTest
from run_folder import RunFolder, read_tensors

FIXTURE = Path(__file__).resolve().parent / "fixtures" / "format-1"


class Format1Test(ClusterTest):
    def setUp(self):
        super().setUp()
        self.old = RunFolder(shutil.copytree(FIXTURE / "run", self.new_path("old")))

    def run_fixture(self, out, *settings):
        options = [word for setting in settings for word in ("--set", setting)]
        return self.troupe("run", FIXTURE / "job.json", "--out", out.path, *options)

    def assert_holds_the_stored_values(self, out):
        tensors = out.tensors()
        self.assertEqual(list(tensors["conv.bias"].values),
                         [-0.21972054243087769, -0.3140200972557068])
        self.assertEqual(tensors, read_tensors(FIXTURE / "run" / "model.safetensors"))
        self.assertAlmostEqual(out.summary()["test"]["loss"], 2.2051157, delta=1e-5)

    def test_it_is_known_to_be_finished(self):
        self.assertIn("6 steps", self.run_fixture(self.old).expect(0, "already finished").stdout)

    def test_its_checkpoint_holds_its_model(self):
        self.old.model.unlink()
        self.run_fixture(self.old, "cluster.workers=1").expect(0, "checkpoint at step 6\n")
        self.assert_holds_the_stored_values(self.old)

    def test_it_resumes(self):
        self.run_fixture(self.old, "train.steps=10").expect(0, "checkpoint at step 6\n")
        self.assert_close(self.old.tensors(), read_tensors(FIXTURE / "resumed.safetensors"), 1e-5)

    def test_it_can_be_continued_from(self):
        self.run_fixture(self.out, f"train.continue_from={self.old.path}").expect(0)
        self.assert_close(self.out.tensors(), read_tensors(FIXTURE / "continued.safetensors"), 1e-5)

    def test_its_model_loads(self):
        self.run_fixture(self.out, f"train.init_from={self.old.model}", "train.steps=0").expect(0)
        self.assert_holds_the_stored_values(self.out)
