"""Where actors run, and how their messages travel, never changes the model."""

import itertools
import math

from harness import ClusterTest
from jobs import CONVOLUTIONAL, EXCHANGES, nodes_with_roles
from run_folder import Tensor, write_tensors


class SameFileTest(ClusterTest):
    def assert_same_on(self, job, clusters):
        for cluster in clusters:
            with self.subTest(**{**job.document["cluster"], **cluster}):
                self.assertEqual(self.train(job.cluster(**cluster)).digest(), self.undisturbed(job))

    def test_on_any_nodes_and_transport_by_allreduce(self):
        for workers in (3, 4):
            self.assert_same_on(self.job.cluster(workers=workers), [
                {"nodes": nodes, "transport": transport}
                for nodes, transport in itertools.product((1, 2, 3), ("auto", "tcp"))])

    def test_on_the_ring(self):
        self.assert_same_on(self.job.on_the_ring(), [
            {"nodes": 2, "transport": "tcp"}, {"servers": 2}, {"servers": 5}])

    def test_with_two_workers(self):
        for job in (self.job, self.job.train(batch_size=140)):
            self.assert_same_on(job.cluster(workers=2), [
                {"nodes": 2, "transport": "tcp"}, {"servers": 1}])

    def test_on_any_nodes_transport_and_servers(self):
        for workers in (3, 4):
            self.assert_same_on(self.job.cluster(workers=workers, exchange="servers"), [
                {"nodes": nodes, "transport": transport, "servers": servers}
                for nodes, transport, servers
                in itertools.product((1, 2, 3), ("auto", "tcp"), (1, 2, 3))])

    def test_with_five_workers_run_after_run(self):
        for exchange in EXCHANGES:
            self.assert_same_on(self.job.cluster(workers=5, exchange=exchange),
                                [{"nodes": 2, "transport": "tcp"}] + 3 * [{"nodes": 3}])

    def test_with_convolutions(self):
        for exchange, workers in itertools.product(EXCHANGES, (3, 4)):
            job = self.job.model(layers=CONVOLUTIONAL).cluster(workers=workers, exchange=exchange)
            self.assert_same_on(job, [{"nodes": 2, "transport": "tcp"}, {"nodes": 3}])

    def test_with_roles_on_separate_nodes(self):
        layouts = [nodes_with_roles(ps="s", w0="w", w1="w"),
                   nodes_with_roles(w0="w", ps0="s", ps1="s"),
                   nodes_with_roles(tracker="", both="ws", w="w", ps="s")]
        for exchange in EXCHANGES:
            self.assert_same_on(self.job.cluster(exchange=exchange), [
                {"nodes": nodes, "transport": transport}
                for nodes, transport in itertools.product(layouts, ("auto", "tcp"))])

    def test_by_allreduce_with_other_counts_of_servers(self):
        self.assert_same_on(self.job, [{"servers": 1}, {"servers": 2}, {"servers": 5}])

    def test_with_an_idle_node(self):
        for exchange in EXCHANGES:
            self.assert_same_on(self.job.cluster(exchange=exchange), [{"nodes": 4}])

    def test_with_checkpoints_at_every_step(self):
        for exchange in EXCHANGES:
            job = self.job.cluster(exchange=exchange).train(checkpoint={"every": 1})
            self.assert_same_on(job, [{}])

    def test_but_not_with_another_seed_or_one_more_step(self):
        jobs = [self.job, self.job.train(seed=8), self.job.train(steps=31)]
        self.assertEqual(len({self.undisturbed(job) for job in jobs}), 3)


class SplitBatchTest(ClusterTest):
    def assert_agrees_with_one_worker(self, job, workers):
        job = job.train(steps=25, optimizer={"type": "sgd", "lr": 0.01})
        alone = self.train(job.cluster(nodes=1, workers=1))
        untrained = self.train(job.cluster(nodes=1, workers=1).train(steps=0))
        with self.assertRaises(AssertionError, msg="training moved less than the tolerance"):
            self.assert_close(untrained.tensors(), alone.tensors(), 1e-3)
        for exchange in EXCHANGES:
            with self.subTest(exchange=exchange):
                split = self.train(job.cluster(workers=workers, exchange=exchange))
                self.assert_close(split.tensors(), alone.tensors(), 1e-4)
                self.assertEqual(split.summary()["samples"], alone.summary()["samples"])
                self.assertEqual(split.summary()["test"]["rows"], alone.summary()["test"]["rows"])
                self.assertAlmostEqual(split.summary()["test"]["loss"],
                                       alone.summary()["test"]["loss"], delta=1e-4)

    def test_a_batch_that_does_not_divide(self):
        self.assert_agrees_with_one_worker(self.job.train(batch_size=23), workers=3)

    def test_a_batch_that_does_not_divide_with_convolutions(self):
        job = self.job.model(layers=CONVOLUTIONAL).train(batch_size=7)
        self.assert_agrees_with_one_worker(job, workers=4)

    def test_fewer_rows_than_workers(self):
        self.assert_agrees_with_one_worker(self.job.train(batch_size=2), workers=5)

    def test_an_epoch_that_ends_with_one_row(self):
        self.assert_agrees_with_one_worker(self.job.train(batch_size=499), workers=3)


class InitFromTest(ClusterTest):
    def test_a_model_passes_through_unchanged(self):
        trained = self.train(self.job)
        for exchange in EXCHANGES:
            job = self.job.cluster(exchange=exchange).train(
                steps=0, seed=99, init_from=str(trained.model))
            loaded = self.train(job)
            self.assertEqual(loaded.digest(), trained.digest())
            self.assertAlmostEqual(loaded.summary()["test"]["loss"],
                                   trained.summary()["test"]["loss"], delta=1e-6)

    def test_starting_from_the_initial_model_changes_nothing(self):
        initial = self.train(self.job.train(steps=0))
        self.assert_undisturbed(self.job, self.train(self.job.train(init_from=str(initial.model))))

    def test_later_files_win_and_matches_are_reported(self):
        initial = self.train(self.job.train(steps=0))
        # Subnormal values and the sign of zero must survive the links too.
        bias = Tensor([10], [-0.0, math.ldexp(1, -149), *range(8)])
        patch = write_tensors(self.new_path("patch.safetensors"),
                              {"fc3.bias": bias, "stranger": Tensor([1], [0])})
        job = self.job.cluster(transport="tcp").train(
            steps=0, seed=99, init_from=[str(initial.model), patch])
        self.start(job).expect(0, "train.init_from", "stranger")
        tensors = self.out.tensors()
        self.assertEqual(list(map(repr, tensors["fc3.bias"].values)),
                         [repr(float(value)) for value in bias.values])
        self.assertEqual(tensors["fc1.weight"], initial.tensors()["fc1.weight"])

    def test_a_wrong_shape_is_refused(self):
        file = write_tensors(self.new_path("bias.safetensors"), {"fc3.bias": Tensor([2], [0, 0])})
        self.start(self.job.train(init_from=file)).expect(2, file, "fc3.bias", "[2]", "[10]")
