"""A mistake in the command, the job file or the data gives status 2, its place and its cause."""

import gzip
import json
from pathlib import Path

from harness import ClusterTest
from jobs import CLASSES, SIDE, TRAIN_ROWS, WIDE, make_rows, nodes_with_roles, write_idx, write_rows
from run_folder import Tensor, snapshot, write_tensors


class BadInputTest(ClusterTest):
    def assert_file_refused(self, file, *phrases, arguments=()):
        for command in (["check"], ["run", "--out", self.out.path]):
            with self.subTest(command=command[0], phrases=phrases):
                run = self.troupe(*command, file, *arguments).expect(2, "error", *phrases)
                self.assertEqual(run.stdout, "")
                self.assertFalse(self.out.path.exists())

    def assert_refused(self, job, *phrases, arguments=()):
        self.assert_file_refused(self.write_json(job.document), *phrases, arguments=arguments)

    def write(self, content):
        file = self.new_path("input")
        file.write_bytes(content)
        return file

    def test_usage(self):
        file = self.write_json(self.job.document)
        run = ["run", file, "--out", self.out.path]
        for arguments, *phrases in [
            ([], "no command"),
            (["rnu", file], "rnu"),
            (["run", file], "--out"),
            (["run", "--out", self.out.path], "JOB"),
            (["run", file, "--out", ""], "--out", "empty"),
            ([*run, "--frseh"], "--frseh"),
            ([*run, "--node", "node7"], "--node", "node7"),
            ([*run, "--node", "node1"], "--node", "port"),
            ([*run, "--node", "node0", "--fresh"], "--fresh", "--node"),
            ([*run, "--listen", "127.0.0.1"], "--listen", "--node"),
            ([*run, "--node", "node0", "--listen", "127.0.0.1:99999"], "--listen", "99999"),
            (["certs"], "DIR"),
        ]:
            with self.subTest(arguments=arguments):
                self.troupe(*arguments).expect(2, *phrases)
                self.assertFalse(self.out.path.exists())

    def test_overrides(self):
        self.assert_refused(self.job, "--set", "train.steps", arguments=["--set", "train.steps"])
        self.assert_refused(self.job, "train.step", '"steps"', arguments=["--set", "train.step=1"])
        self.assert_refused(self.job, "absent.json", "No such file",
                            arguments=["--cluster", "absent.json"])

    def test_a_broken_job_file(self):
        text = json.dumps(self.job.document)
        self.assert_file_refused(self.folder / "absent.json", "absent.json", "No such file")
        self.assert_file_refused(self.folder, self.folder)
        for content, *phrases in [("",), ("[]", "object"), (text[:-20],),
                                  ('{\n  "train": oops\n}', "2")]:
            file = self.write(content.encode())
            self.assert_file_refused(file, file.name, *phrases)
        repeated = text.replace('"seed": 7', '"seed": 7, "seed": 8')
        self.assert_file_refused(self.write(repeated.encode()), "train.seed")

    def test_bad_keys_and_values(self):
        job = self.job
        for bad, *phrases in [
            (job.train(sead=1), "train.sead", 'did you mean "seed"'),
            (job.train(batch_size="many"), "train.batch_size", "many"),
            (job.train(batch_size=0), "train.batch_size", "0"),
            (job.train(batch_size=None), "batch_size"),
            (job.train(steps=None), "epochs", "steps"),
            (job.train(optimizer={"type": "adma"}), "train.optimizer.type", "adam"),
            (job.train(optimizer={"type": "sgd", "lr": -1}), "train.optimizer.lr", "-1"),
            (job.train(checkpoint={"every": "soon"}), "train.checkpoint.every", "soon"),
            (job.cluster(workers=0), "cluster.workers"),
            (job.cluster(exchange="ring"), "cluster.exchange", "allreduce"),
            (job.cluster(nodes=[{"name": "twin"}, {"name": "twin"}]), "cluster.nodes", "twin"),
            (job.cluster(nodes=nodes_with_roles(only="w")), "cluster.nodes", "server"),
            (job.cluster(failure_timeout=10), "cluster.failure_timeout"),
            (job.cluster(tls="absent"), "cluster.tls", "absent"),
            (job.data(format="xdi"), "data.format", "idx"),
            (job.model(loss="hinge"), "model.loss", "cross_entropy"),
        ]:
            self.assert_refused(bad, *phrases)

    def test_layers_that_do_not_fit(self):
        huge_kernel = {"type": "conv2d", "channels": 1, "kernel": SIDE + 1}
        for layers, *phrases in [
            (WIDE[1:], "model.layers[0]", "[1, 16, 16]", "flatten"),
            ([huge_kernel, *WIDE], "model.layers[0].kernel", "17"),
            ([*WIDE, {"type": "max_pool", "kernel": 2}], "model.layers[6]", "[10]"),
            ([*WIDE, {"type": "relu", "inputs": ["fc9"]}], "inputs", "fc9"),
            ([*WIDE, {"type": "linaer"}], "model.layers[6].type", "linear"),
            ([{"type": "flatten"}], "model.layers", "nothing to train"),
        ]:
            self.assert_refused(self.job.model(layers=layers), *phrases)

    def test_a_label_out_of_range(self):
        rows = make_rows(20, seed=3)
        rows[17] = (rows[17][0], CLASSES + 32)
        files = write_rows(self.folder, "mislabelled", rows)
        for key in ("train", "test"):
            self.assert_refused(self.job.data(**{key: files}), files["labels"], "label 42")

    def test_missing_or_damaged_data(self):
        files = self.job.document["data"]["train"]
        images = Path(files["images"]).read_bytes()
        for file, cause in [(self.folder / "absent.idx", "No such file"),
                            (self.write(b""), "empty"),
                            (self.write(images[:6]), "truncated"),
                            (self.write(images[:-1]), "truncated"),
                            (self.write(gzip.compress(images)[:-100]), "truncated"),
                            (self.write(images + b"x"), "longer"),
                            (self.write(b"<html>Not found</html>"), "not an IDX file")]:
            self.assert_refused(self.job.data(train={**files, "images": str(file)}),
                                "data.train.images", file, cause)

    def test_data_that_does_not_match(self):
        files = self.job.document["data"]["train"]
        short, small = self.new_path("labels.idx"), self.new_path("images.idx")
        write_idx(short, [TRAIN_ROWS - 1], bytes(TRAIN_ROWS - 1))
        write_idx(small, [TRAIN_ROWS, 4, 4], bytes(TRAIN_ROWS * 16))
        self.assert_refused(self.job.data(train={**files, "labels": str(short)}), short, 499, 500)
        self.assert_refused(self.job.data(test={**files, "images": str(small)}),
                            "data.test", "[1, 4, 4]", "[1, 16, 16]")
        self.assert_refused(self.job.data(train={**files, "images": "${NOT_SET_ANYWHERE}/x"}),
                            "data.train.images", "NOT_SET_ANYWHERE")

    def test_bad_starting_weights(self):
        not_finite = write_tensors(self.new_path("nan.safetensors"),
                                   {"fc3.bias": Tensor([10], [float("nan")] * 10)})
        self.assert_refused(self.job.train(init_from=not_finite), not_finite, "not finite")
        cut = self.write(Path(not_finite).read_bytes()[:-1])
        self.assert_refused(self.job.train(init_from=str(cut)), cut)
        self.assert_refused(self.job.train(init_from="absent"), "train.init_from", "No such file")
        self.assert_refused(self.job.train(continue_from="absent"), "train.continue_from", "absent")

    def test_out_is_a_file(self):
        self.out.path.write_text("mine")
        self.start(self.job).expect(2, self.out.path)
        self.assertEqual(self.out.path.read_text(), "mine")

    def test_out_holds_files_that_are_not_ours(self):
        self.out.path.mkdir()
        self.out.model.write_text("mine")
        before = snapshot(self.out.path)
        for arguments in ([], ["--fresh"]):
            self.start(self.job, *arguments).expect(2, self.out.path, "model.safetensors")
            self.assertEqual(snapshot(self.out.path), before)
