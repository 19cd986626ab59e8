"""Worker groups and server groups: Downpour, Hogwild and Geo."""

import signal

from harness import ClusterTest
from jobs import BATCH_SIZE, CHECKPOINT_STEPS, STEPS_PER_EPOCH, TRAIN_ROWS, small_job
from sparse_jobs import deep_fm, sparse_job

STYLES = {
    "downpour": {"worker_groups": 2, "workers": 2, "servers": 2},
    "downpour on the ring": {"worker_groups": 2, "workers": 3, "exchange": "allreduce"},
    "shared parameters": {"worker_groups": 3, "workers": 1, "share_parameters": True, "nodes": 1},
    "hogwild": {"worker_groups": 2, "server_groups": 2, "workers": 1, "servers": 3},
    "local sgd": {"worker_groups": 2, "server_groups": 2, "workers": 2, "exchange": "allreduce"},
    "both": {"worker_groups": 4, "server_groups": 2, "workers": 1},
}


def in_style(job, name):
    return job.cluster(exchange=None, servers=None).cluster(**STYLES[name])


def plain_sparse_job():
    return sparse_job().model(layers=deep_fm())


def reported_steps(out):
    return [line["group_steps"] for line in out.metrics() if "group_steps" in line]


class GroupsTest(ClusterTest):
    def test_every_style_reads_each_row_once_an_epoch_and_learns(self):
        job = small_job().train(steps=None, epochs=5, sync_every=3)
        usual = self.train(job).summary()["test"]["accuracy"]
        for name in STYLES:
            with self.subTest(name):
                out = self.train(in_style(job, name))
                summary = out.summary()
                self.assertEqual((summary["steps"], summary["samples"]),
                                 (5 * STEPS_PER_EPOCH, 5 * TRAIN_ROWS))
                self.assertEqual(sum(reported_steps(out)[-1]), summary["steps"])
                self.assertGreater(summary["test"]["accuracy"], usual - 0.1)

    def test_syncs_lose_no_update(self):
        # So small a rate leaves the gradients as they are, so the order of updates cannot matter.
        for job in (small_job(), plain_sparse_job()):
            job = job.train(steps=12, sync_every=2, sync_scale=1,
                            optimizer={"type": "sgd", "lr": 1e-4})
            start, expected = self.train(job.train(steps=0)).tensors(), self.train(job).tensors()
            for name in ("hogwild", "both"):
                actual = self.train(in_style(job, name)).tensors()
                for tensor, wanted in expected.items():
                    first = start[tensor].values if start[tensor].shape == wanted.shape else None
                    if not first or tensor.endswith(".keys"):
                        self.assertEqual(actual[tensor].shape, wanted.shape, tensor)
                        continue
                    moved = sum(abs(a - b) for a, b in zip(wanted.values, first))
                    error = sum(abs(a - b) for a, b in zip(wanted.values, actual[tensor].values))
                    self.assertLess(error, 0.03 * moved, f"{name}: {tensor}")

    def test_a_warm_up_is_the_first_groups_alone_and_reaches_all_unscaled(self):
        job = small_job().cluster(workers=1).train(steps=9)
        alone = self.train(job).tensors()
        warm = in_style(job, "hogwild").train(warmup_steps=9, sync_every=2)
        self.assert_close(self.train(warm).tensors(), alone, 1e-4)
        steps = reported_steps(self.train(warm.train(steps=21)))
        self.assertEqual(steps[:9], [[step, 9] for step in range(1, 10)])
        self.assertEqual(steps[-1], [15, 15])

    def test_running_statistics_stay_statistics_under_syncs_that_add(self):
        layers = [{"type": "flatten"}, {"name": "norm", "type": "batch_norm", "momentum": 1},
                  {"type": "linear", "units": 10}]
        job = in_style(small_job(), "both").model(layers=layers).train(sync_scale=1, sync_every=3)
        variances = self.train(job).tensors()["norm.running_var"].values
        self.assertTrue(all(0 < value < 0.3 for value in variances), variances)

    def run_with_one_group_frozen(self, job, until):
        """Group 1 has a node of its own, with no Server."""
        nodes = [{"name": "fast"}, {"name": "slow", "roles": ["worker"]}]
        job = job.cluster(nodes=nodes, worker_groups=2, workers=1, servers=1, exchange=None,
                          failure_timeout="10m").endless()
        run = self.start(job)
        self.until_training()
        pid = self.signal_node(run, "slow", signal.SIGSTOP)
        self.until(lambda: until(*reported_steps(self.out)[-1]), "the first group to lead")
        run.send(signal.SIGCONT, pid)
        self.until_training()
        self.stop(run)

    def test_a_frozen_group_holds_up_no_other_when_staleness_is_unbounded(self):
        self.run_with_one_group_frozen(small_job(), lambda fast, slow: fast > slow + 300)
        # The first group is now past its share of so short a job.
        steps = self.out.newest_checkpoint() + 2
        job = small_job().cluster(worker_groups=2, workers=1, exchange=None)
        self.start(job.train(steps=steps)).expect(0)
        self.assertEqual(self.out.summary()["steps"], steps)

    def test_no_group_leads_by_more_than_max_staleness(self):
        # A group that has finished its last permitted step is one further in the report.
        self.run_with_one_group_frozen(small_job().train(max_staleness=2),
                                       lambda fast, slow: fast == slow + 3)
        self.assertEqual(max(abs(fast - slow) for fast, slow in reported_steps(self.out)), 3)

    def test_a_killed_node_is_survived_with_the_usual_quality(self):
        for job, name, metric in ((small_job(), "downpour", "accuracy"),
                                  (small_job(), "hogwild", "accuracy"),
                                  (plain_sparse_job(), "hogwild", "auc")):
            with self.subTest(name=name, metric=metric):
                self.out = self.new_out()
                endless = in_style(job, name).endless()
                run = self.start(endless)
                self.until_training()
                self.signal_node(run, "node1", signal.SIGKILL)
                self.until_said(run, "resuming from the checkpoint")
                self.until_training()
                self.stop(run)
                ending = self.with_an_end(endless)
                self.start(ending).expect(0)
                summary, steps = self.out.summary(), ending.document["train"]["steps"]
                self.assertEqual((summary["steps"], summary["recoveries"]), (steps, 1))
                usual = self.train(job.train(steps=steps)).summary()["test"][metric]
                self.assertGreater(summary["test"][metric], usual - 0.08)

    def test_a_stop_during_the_warm_up_and_a_resume_in_another_style(self):
        job = in_style(small_job(), "hogwild").endless().train(warmup_steps=10**8)
        run = self.start(job)
        self.until_training()
        self.stop(run)
        steps = self.out.newest_checkpoint() + 2 * CHECKPOINT_STEPS
        self.start(in_style(small_job(), "both").train(steps=steps)).expect(0, "resuming")
        self.start(small_job().train(steps=steps + 1)).expect(0, "resuming")
        self.assertEqual(self.out.summary()["steps"], steps + 1)
        self.assertGreater(self.out.summary()["samples"], steps * (BATCH_SIZE - 1))

    def test_bad_groups_are_refused_by_key(self):
        job = small_job().cluster(exchange=None)
        for wrong, words in (
                (job.cluster(worker_groups=3, server_groups=2),
                 "cluster.server_groups: 2 does not divide"),
                (job.cluster(worker_groups=2, share_parameters=True, exchange="allreduce"),
                 "cluster.share_parameters"),
                (job.cluster(worker_groups=4000), "cluster.worker_groups"),
                (in_style(job, "hogwild").train(optimizer={"type": "ftrl"}), "train.optimizer"),
                (job.train(max_staleness=-1), "train.max_staleness")):
            self.start(wrong).expect(2, words)
            self.assertFalse(self.out.path.exists())
