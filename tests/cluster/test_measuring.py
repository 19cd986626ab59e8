"""Periodic validation and tests, early stopping and debug reports."""

import math
import signal

from harness import ClusterTest
from jobs import BATCH_SIZE, EXCHANGES, TEST_ROWS, small_job
from sparse_jobs import sparse_job


def validated(job):
    return job.data(validation=job.document["data"]["test"])


def lines_with(out, key):
    return {line["step"]: line[key] for line in out.metrics() if key in line}


def steps_with(out, key):
    return [line["step"] for line in out.metrics() if key in line]


class MeasuringTest(ClusterTest):
    def test_sets_are_measured_when_due_and_the_model_is_not_disturbed(self):
        for job in (small_job(), small_job().cluster(exchange="servers"), sparse_job()):
            job = validated(job).train(steps=30)
            out = self.train(job.train(validate={"every": 10, "after": 5},
                                       test={"every": 15, "steps": 2}))
            self.assertEqual(steps_with(out, "validation"), [5, 15, 25])
            self.assertEqual(steps_with(out, "test"), [0, 15, 30])
            self.assertEqual(lines_with(out, "test")[15]["rows"],
                             2 * job.document["train"]["batch_size"])
            self.assert_undisturbed(job, out)
            self.assertEqual(lines_with(out, "validation")[15],
                             self.train(job.train(steps=15)).summary()["validation"])

    def test_a_resumed_run_validates_nothing_twice(self):
        job = validated(small_job()).train(validate={"every": 10})
        for steps in (10, 14, 30):
            self.start(job.train(steps=steps)).expect(0)
        self.assertEqual(steps_with(self.out, "validation"), [0, 10, 20, 30])
        self.assertEqual(self.out.summary()["validation"]["rows"], TEST_ROWS)

    def test_only_the_first_of_several_groups_measures(self):
        job = validated(small_job()).cluster(worker_groups=3, workers=1, exchange=None)
        out = self.train(job.train(validate={"every": 10, "after": 10}))
        self.assertEqual(len(steps_with(out, "validation")), 3)

    def overfitting(self):
        """Its validation loss is lowest after a few epochs."""
        return validated(small_job()).train(
            steps=2000, validate={"every": 7}, checkpoint={"every": 3},
            early_stopping={"metric": "loss", "patience": 12})

    def test_early_stopping_keeps_the_best_model_and_reports_its_metrics(self):
        job = self.overfitting()
        out = self.train(job)
        summary, losses = out.summary(), lines_with(out, "validation")
        best = min(losses, key=lambda step: losses[step]["loss"])
        self.assertEqual((summary["best_step"], summary["steps"], summary["stopped_early"]),
                         (best, best + 12 * 7, True))
        plain = self.train(job.train(early_stopping=None, validate=None, steps=best))
        self.assertEqual(out.digest(), plain.digest())
        self.assertEqual(summary["test"], plain.summary()["test"])
        self.start(job, out=out).expect(0, "already finished", "stopped early")

        short = self.train(job.train(steps=best + 10))
        self.assertEqual((short.digest(), short.summary()["stopped_early"]), (out.digest(), False))
        self.assertEqual(self.train(job.train(steps=10)).summary()["best_step"], 10)

    def test_an_extended_run_keeps_the_model_that_a_whole_one_does(self):
        job = self.overfitting().cluster(nodes=1).train(
            validate={"every": 20}, checkpoint=None, early_stopping={"patience": 2})
        whole = self.train(job)
        best = whole.summary()["best_step"]
        # No validation is due at these ends. Some are the best so far, and some are not.
        kept = []
        for steps in (5, best + 3, best + 21, best + 25, best + 30):
            self.start(job.train(steps=steps)).expect(0)
            kept.append(self.out.summary()["best_step"])
            self.assertFalse(self.out.summary()["stopped_early"])
        self.assertEqual((kept[0], kept[-1]), (5, best))
        self.start(job).expect(0)
        self.assertEqual((self.out.digest(), self.out.summary()["steps"]),
                         (whole.digest(), whole.summary()["steps"]))

    def test_early_stopping_gives_the_same_model_when_a_node_is_killed_or_stopped(self):
        job = self.overfitting().train(early_stopping={"metric": "loss", "patience": 30})
        expected = self.train(job)
        for node, number in (("node0", signal.SIGKILL), ("node2", signal.SIGKILL),
                             ("node1", signal.SIGTERM)):
            self.out = self.new_out()
            run = self.start(job)
            self.until(lambda: self.out.newest_checkpoint() > 30, "a checkpoint")
            self.signal_node(run, node, number)
            run.expect(0)
            self.assertEqual(self.out.digest(), expected.digest())
            self.assertEqual(lines_with(self.out, "validation"), lines_with(expected, "validation"))
            self.assertEqual(steps_with(self.out, "validation"), steps_with(expected, "validation"))

    def test_a_debug_report_has_the_norms_of_the_whole_batch(self):
        job = small_job().train(optimizer={"type": "sgd", "lr": 0.5})
        before, after = (self.train(job.train(steps=steps)).tensors() for steps in (3, 4))
        reports = []
        for exchange, workers in zip(EXCHANGES, (3, 1)):
            out = self.train(job.cluster(exchange=exchange, workers=workers)
                             .train(steps=9, debug={"every": 4}))
            self.assertEqual(steps_with(out, "debug"), [4, 8])
            reports.append(lines_with(out, "debug")[4])
        for name, tensor in before.items():
            norms = reports[0]["parameters"][name]
            self.assertAlmostEqual(norms["value_norm"], math.hypot(*tensor.values), delta=1e-4)
            self.assertAlmostEqual(norms["gradient_norm"],
                                   math.dist(tensor.values, after[name].values) / 0.5, delta=1e-4)
        for name in ("fc1", "fc3"):
            for norm, value in reports[1]["layers"][name].items():
                self.assertGreater(value, 1 / BATCH_SIZE ** 2)
                self.assertAlmostEqual(reports[0]["layers"][name][norm], value, delta=value * 1e-3)

    def test_what_cannot_be_measured_is_refused_by_key(self):
        job = validated(small_job())
        for wrong, words in (
                (small_job().train(validate={"every": 5}), "train.validate: the job has no"),
                (small_job().train(early_stopping={}), "train.early_stopping: the job has no"),
                (job.train(test={"every": "5s"}), "train.test.every: give a count of steps"),
                (job.train(early_stopping={"metric": "auc"}), "train.early_stopping.metric"),
                (job.cluster(worker_groups=2).train(early_stopping={}), "use one group")):
            self.start(wrong).expect(2, words)
        one_row = validated(sparse_job()).train(batch_size=1, validate={"steps": 1},
                                                early_stopping={"metric": "auc"})
        self.start(one_row).expect(2, "the validation's rows give no auc")
