"""Nodes on one host share memory when they may and can, and leave nothing behind."""

import os
import signal

from harness import INTERRUPTED, ClusterTest
from jobs import EXCHANGES
from processes import poll
from sockets import shared_regions


class SharedMemoryTest(ClusterTest):
    def regions_by_node(self, out):
        self.until_training(out)
        return [shared_regions(node["pid"]) for node in out.nodes().values()]

    def test_nodes_map_the_same_regions(self):
        for exchange in EXCHANGES:
            out = self.new_out()
            run = self.start(self.job.endless().cluster(nodes=2, exchange=exchange), out=out)
            first, second = self.regions_by_node(out)
            self.assertTrue(first.keys() & second.keys(), (first, second))
            self.stop(run)

    def test_tcp_maps_none(self):
        self.start(self.job.endless().cluster(transport="tcp"))
        self.assertEqual(self.regions_by_node(self.out), [{}, {}, {}])

    def test_too_little_of_it_gives_the_same_model(self):
        # Holds the model's file, but not the several copies of it that a node has in flight.
        limit = 640 * 1024
        for exchange in EXCHANGES:
            out = self.new_out()
            job = self.job.endless().cluster(exchange=exchange)
            run = self.start(job, out=out, file_size_limit=limit)
            sizes = [size for regions in self.regions_by_node(out) for size in regions.values()]
            self.assertLessEqual(max(sizes, default=0), limit)
            self.stop(run)
            job = self.with_an_end(job, out)
            self.start(job, out=out, file_size_limit=limit).expect(0)
            self.assert_undisturbed(job, out)

    def test_a_new_generation_lets_go_of_the_old_regions(self):
        run = self.start(self.job.endless())
        old = set().union(*self.regions_by_node(self.out))
        self.signal_node(run, "node2", signal.SIGKILL)
        new = set().union(*self.regions_by_node(self.out))
        self.assertTrue(new - old)
        self.until(lambda: not any(old & shared_regions(pid).keys() for pid in run.family()),
                   "the old regions to be unmapped")


class NothingLeftTest(ClusterTest):
    def setUp(self):
        super().setUp()
        self.launcher = self.start(self.job.endless())
        self.until_training()
        self.assertEqual(len(self.launcher.family()), 4)
        self.regions = {name for pid in self.launcher.family() for name in shared_regions(pid)}
        self.assertTrue(self.regions)

    def assert_nothing_left(self):
        self.assertEqual(self.launcher.family(), [])
        self.assertEqual(self.regions & set(os.listdir("/dev/shm")), set())

    def test_after_ctrl_c(self):
        self.launcher.send_to_group(signal.SIGINT)
        self.launcher.expect(INTERRUPTED)
        self.assert_nothing_left()

    def test_after_a_second_ctrl_c_with_a_frozen_node(self):
        self.signal_node(self.launcher, "node0", signal.SIGSTOP)

        def gone_after_ctrl_c():
            self.launcher.send_to_group(signal.SIGINT)
            return self.launcher.status is not None

        poll(gone_after_ctrl_c, interval=0.2)
        self.launcher.expect(INTERRUPTED, "without a last checkpoint")
        self.assert_nothing_left()
        self.assertEqual(self.out.summary()["status"], "stopped")

    def test_after_the_launcher_is_killed(self):
        self.signal_node(self.launcher, "node1", signal.SIGSTOP)
        self.launcher.send(signal.SIGKILL)
        poll(lambda: not self.launcher.family())
        self.assert_nothing_left()
