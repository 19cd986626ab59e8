"""A model can be had from a file, a run's folder or a checkpoint, and is never stale or damaged."""

import errno
import os
import shutil
import signal
from pathlib import Path

from harness import ClusterTest
from run_folder import RunFolder, digest, read_tensors
from sparse_jobs import make_clicks, sparse_job, write_csv

FIXTURE = Path(__file__).resolve().parent / "fixtures" / "format-1-sparse"


class ModelSourceTest(ClusterTest):
    def setUp(self):
        super().setUp()
        self.job = sparse_job().cluster(nodes=1, workers=1)
        self.rows = self.job.document["data"]["test"]

    def scores(self, model, *phrases):
        return self.troupe("predict", model, self.rows).expect(0, *phrases).stdout

    def export(self, source, *phrases):
        file = self.new_path("exported.safetensors")
        self.troupe("export", source, file).expect(0, *phrases)
        return file

    def run_and_end(self, job, number):
        run = self.start(job.endless())
        self.until_training()
        run.send_to_group(number)
        run.wait()
        self.until(lambda: not run.family(), "its nodes to go")
        return self.out.newest_checkpoint()


class LatestModelTest(ModelSourceTest):
    def test_of_a_stopped_or_killed_run_whose_data_is_gone(self):
        for number in (signal.SIGTERM, signal.SIGKILL):
            self.out = self.new_out()
            data = shutil.copy(self.job.document["data"]["train"], self.new_path("train.csv"))
            step = self.run_and_end(self.job.data(train=str(data)), number)
            os.remove(data)
            self.assertEqual(digest(self.export(self.out.path, "not finished", f"step {step},")),
                             self.undisturbed(self.job.train(steps=step)))

    def test_of_a_finished_run_that_was_extended_and_stopped(self):
        self.start(self.job).expect(0)
        old = self.scores(self.out.path)
        step = self.run_and_end(self.job, signal.SIGTERM)
        new = self.scores(self.train(self.job.train(steps=step)).path)
        self.assertNotEqual(new, old)
        self.assertEqual(self.scores(self.out.path, f"step {step},"), new)
        self.assertEqual(self.scores(self.out.model, "may be older than its run"), old)

    def test_of_a_live_run_that_prunes_its_checkpoints(self):
        self.start(self.job.endless().train(checkpoint={"every": 1}))
        self.until_training()
        for _ in range(5):
            self.scores(self.out.path, "the latest checkpoint")
        self.start(self.job.train(continue_from=str(self.out.path)), out=self.new_out()).expect(
            2, "still going", "train.init_from")

    def test_past_a_damaged_checkpoint(self):
        self.start(self.job.train(checkpoint={"every": 10})).expect(0)
        (self.out.path / "summary.json").unlink()
        (self.out.checkpoint(40) / "shard-0.bin").write_text("")
        self.assertEqual(digest(self.export(self.out.path, "step 30,", "damaged")),
                         digest(self.export(self.out.checkpoint(30))))

    def test_of_a_run_of_format_1(self):
        old = RunFolder(shutil.copytree(FIXTURE / "run", self.new_path("old")))
        self.rows = FIXTURE / "clicks.csv"
        scores, tensors = self.scores(old.path), old.tensors()
        old.model.unlink()
        (old.path / "summary.json").unlink()
        self.assertEqual(self.scores(old.path, "step 6,"), scores)
        self.assertEqual(read_tensors(self.export(old.path)), tensors)

    def test_export_replaces_nothing_but_a_model(self):
        file = self.write_json("precious")
        self.troupe("export", FIXTURE / "run", file).expect(2, file)
        self.assertEqual(file.read_text(), '"precious"')


class StartingPointTest(ModelSourceTest):
    def test_each_key_takes_the_folder_the_model_or_the_checkpoint(self):
        first = self.train(self.job)
        for key in ("continue_from", "init_from"):
            models = {self.train(self.job.train(steps=3, **{key: str(source)})).digest()
                      for source in (first.path, first.model, first.checkpoint(40))}
            self.assertEqual(len(models), 1)
        alone = shutil.copy(first.model, self.folder / "model.safetensors")
        self.start(self.job.train(continue_from=str(alone))).expect(
            2, "train.continue_from", "name the folder", "train.init_from")

    def test_a_stopped_run_goes_on_after_a_row_is_appended(self):
        file = self.new_path("growing.csv")
        job = self.job.data(train=write_csv(file, make_clicks(500, seed=1)))
        self.start(job).expect(0)
        step = self.run_and_end(job, signal.SIGTERM)
        expected = self.train(job.train(steps=step)).tensors()
        write_csv(file, make_clicks(501, seed=1))
        self.start(job).expect(2, "another job", "train.continue_from")
        for key in ("continue_from", "init_from"):
            out = self.new_out()
            self.start(job.train(steps=0, **{key: str(self.out.path)}), out=out).expect(
                0, f"step {step},")
            self.assertEqual(out.tensors(), expected)
        self.start(job.train(continue_from=str(self.out.model)), out=self.new_out()).expect(
            2, "older than its run", "name the folder")


class ModelFileTest(ModelSourceTest):
    def setUp(self):
        super().setUp()
        self.start(self.job).expect(0)

    def test_a_flipped_bit_is_refused(self):
        whole = self.out.model.read_bytes()
        for place in (len(whole) - 2, len(whole) // 2, whole.index(b"price"),
                      whole.index(b"troupe.checksum"), whole.index(b"troupe.checksum") + 20):
            self.out.model.write_bytes(whole[:place] + bytes([whole[place] ^ 1])
                                       + whole[place + 1:])
            self.troupe("predict", self.out.path, self.rows).expect(2, "checksum", "new copy")
        self.start(self.job.train(init_from=str(self.out.model)), out=self.new_out()).expect(
            2, "fails its checksum")

    def test_it_may_be_overwritten_while_it_is_loaded(self):
        expected = self.scores(self.out.model)
        pipe = self.new_path("rows")
        os.mkfifo(pipe)

        def open_once_read():
            try:
                return os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
            except OSError as error:
                self.assertEqual(error.errno, errno.ENXIO)
                return None

        reader = self.troupe("predict", self.out.model, pipe)
        with open(self.until(open_once_read, "the model to be loaded"), "wb") as rows:
            self.out.model.write_bytes(b"")
            rows.write(Path(self.rows).read_bytes())
        self.assertEqual(reader.expect(0).stdout, expected)
