"""Dropout and batch_norm, which look beyond one row, give one model however a job is spread."""

import csv
import io
import math
import signal
import statistics

from harness import ClusterTest
from jobs import CLASSES, EXCHANGES, TEST_ROWS, TRAIN_ROWS, make_rows, write_rows

LAYERS = [
    {"name": "pixels", "type": "batch_norm", "affine": False},
    {"name": "conv", "type": "conv2d", "channels": 4, "kernel": 3, "bias": False},
    {"name": "norm1", "type": "batch_norm"},
    {"type": "gelu"},
    {"type": "avg_pool", "kernel": 2},
    {"type": "flatten"},
    {"type": "dropout", "p": 0.3},
    {"name": "fc1", "type": "linear", "units": 20, "bias": False},
    {"name": "norm2", "type": "batch_norm"},
    {"type": "tanh"},
    {"name": "fc2", "type": "linear", "units": CLASSES},
]


class LayersTest(ClusterTest):
    def setUp(self):
        super().setUp()
        self.job = self.job.model(layers=LAYERS).train(optimizer={"type": "adam", "lr": 0.01})

    def test_nodes_do_not_change_the_model(self):
        for exchange in EXCHANGES:
            job = self.job.cluster(exchange=exchange)
            self.assert_undisturbed(job, self.train(job))

    def test_a_killed_node_does_not_change_the_model(self):
        job = self.job.endless()
        run = self.start(job)
        self.until_training()
        self.signal_node(run, "node1", signal.SIGKILL)
        self.until_training()
        self.stop(run)
        self.assertEqual(self.out.summary()["recoveries"], 1, run.transcript())
        self.assert_resumes_undisturbed(job)

    def test_workers_change_only_the_rounding(self):
        # The second size leaves an epoch's last batch one row, and so two workers none.
        for batch_size in (24, TRAIN_ROWS - 1):
            job = self.job.train(steps=20, batch_size=batch_size,
                                 optimizer={"type": "sgd", "lr": 0.01})
            one, three = (self.train(job.cluster(nodes=1, workers=workers)).tensors()
                          for workers in (1, 3))
            self.assert_close(three, one, 1e-5)

    def test_running_statistics_follow_the_batch_and_not_the_optimizer(self):
        pixels = [value / 255 for image, _ in make_rows(TRAIN_ROWS, seed=1) for value in image]
        mean = statistics.fmean(pixels)
        variance = statistics.fmean((pixel - mean) ** 2 for pixel in pixels)
        kept = 0.9 ** 3
        for exchange in EXCHANGES:
            job = self.job.cluster(exchange=exchange).train(
                steps=3, batch_size=TRAIN_ROWS, clip={"norm": 0.01},
                optimizer={"type": "adam", "weight_decay": 0.5})
            tensors = self.train(job).tensors()
            self.assertAlmostEqual(tensors["pixels.running_mean"].values[0], (1 - kept) * mean, 5)
            self.assertAlmostEqual(tensors["pixels.running_var"].values[0],
                                   kept + (1 - kept) * variance, 5)

    def test_predictions_match_the_run_and_ignore_other_rows(self):
        out = self.train(self.job)
        rows = make_rows(TEST_ROWS, seed=2)

        def predict(name, chosen):
            images = write_rows(self.folder, name, chosen)["images"]
            text = self.troupe("predict", out.model, images).expect(0).stdout
            return [float(scored[f"probability_{label}"]) for scored, (_, label)
                    in zip(csv.DictReader(io.StringIO(text)), chosen, strict=True)]

        together, results = predict("all", rows), out.summary()["test"]
        self.assertGreater(results["accuracy"], 0.7)
        self.assertAlmostEqual(-statistics.fmean(map(math.log, together)), results["loss"], 4)
        self.assertAlmostEqual(predict("last", rows[-1:])[0], together[-1], 5)
