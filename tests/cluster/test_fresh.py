"""--fresh removes only what Troupe wrote, and only once the new job is accepted."""

import signal

from harness import ClusterTest
from jobs import CLASSES, HIDDEN
from run_folder import Tensor, write_tensors
from sparse_jobs import sparse_job


def lasting_files(out):
    """The digest of each file, but for those of generations, which are numbered on."""
    return {name: entry[0] for name, entry in out.snapshot().items()
            if entry and not name.startswith("generations/")}


class FreshTest(ClusterTest):
    def setUp(self):
        super().setUp()
        self.job = self.job.cluster(nodes=1)
        self.start(self.job.train(seed=8, steps=5)).expect(0)

    def test_other_files_among_the_checkpoints_stay(self):
        checkpoints = self.out.path / "checkpoints"
        names = ["epoch-3.pt", "step-7", "step-000000009", "step-000000005.copy/manifest.json"]
        for name in [*names, "step-000000005/notes.txt"]:
            (checkpoints / name).parent.mkdir(exist_ok=True)
            (checkpoints / name).write_text("mine")
        self.start(self.job, "--fresh").expect(0)
        self.assert_undisturbed(self.job)
        self.assertFalse(self.out.checkpoint(5).exists())
        for name in [*names, "kept-from-step-000000005/notes.txt"]:
            self.assertEqual((checkpoints / name).read_text(), "mine")
        self.assertEqual(len(list(self.out.path.rglob("shard-0.bin"))), 1)

    def test_a_job_that_is_refused_or_fails_as_it_starts_costs_nothing(self):
        before = lasting_files(self.out)
        clicks = sparse_job().cluster(nodes=1)
        without_auc = clicks.data(validation=clicks.document["data"]["test"]).train(
            batch_size=1, validate={"steps": 1}, early_stopping={"metric": "auc"})
        huge = write_tensors(self.new_path("huge.safetensors"), {
            "fc2.bias": Tensor([HIDDEN], [1e30] * HIDDEN),
            "fc3.weight": Tensor([CLASSES, HIDDEN], [1e30] * (CLASSES * HIDDEN))})
        diverging = self.job.train(optimizer={"type": "sgd", "lr": 1e30})
        for job, status, phrase in [(without_auc, 2, "give no auc"),
                                    (self.job.train(init_from=huge), 1, "not finite"),
                                    (diverging, 1, "step 1/")]:
            self.start(job, "--fresh").expect(status, "training", phrase)
            self.assertEqual(lasting_files(self.out), before)
        earlier = self.job.train(seed=8)
        self.start(earlier).expect(0, "checkpoint at step 5  [")
        self.assert_undisturbed(earlier)
        self.assertEqual(self.out.summary()["recoveries"], 0)

    def test_a_kill_before_the_first_checkpoint_costs_nothing(self):
        model, exported = self.out.model.read_bytes(), self.new_path("model.safetensors")
        run = self.start(self.job.train(steps=10**9, checkpoint={"every": "1d"}), "--fresh")
        self.until_said(run, "step 1/")
        run.send_to_group(signal.SIGKILL)
        self.until(lambda: run.status is not None and not run.family(), "its processes to end")
        self.troupe("export", self.out.path, exported).expect(0, "the run before it")
        self.assertEqual(exported.read_bytes(), model)
        self.start(self.job.train(seed=8, steps=5)).expect(0, "already finished")
        self.assertEqual(self.out.model.read_bytes(), model)

    def test_a_damaged_model_is_written_again_from_its_checkpoint(self):
        model = self.out.model.read_bytes()
        self.out.model.write_bytes(model[:-1] + bytes([model[-1] ^ 1]))
        self.troupe("export", self.out.path, self.out.model).expect(2, "delete the file")
        self.out.model.unlink()
        self.troupe("export", self.out.path, self.out.model).expect(0)
        self.assertEqual(self.out.model.read_bytes(), model)

    def test_it_spares_the_run_that_the_job_starts_from_under_any_name(self):
        before = self.out.snapshot()
        for key in ("init_from", "continue_from"):
            for source in (self.out.path, self.out.model, self.out.checkpoint(5)):
                self.start(self.job.train(**{key: str(source)}), "--fresh").expect(
                    2, f"train.{key}", "another --out")
        self.assertEqual(self.out.snapshot(), before)
