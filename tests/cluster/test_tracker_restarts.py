"""A Tracker that dies or fails at an awkward moment leaves no node waiting for the impossible."""

import signal

from harness import ClusterTest


class TrackerRestartTest(ClusterTest):
    def test_it_goes_on_although_no_node_has_survived(self):
        job = self.job.endless().cluster(nodes=2, failure_timeout="1s", rejoin_timeout="500ms")
        run = self.start(job)
        self.until_training()
        self.signal_node(run, "node1", signal.SIGSTOP)
        self.until_said(run, "going on without node node1")
        self.until_training()
        self.signal_node(run, "node0", signal.SIGKILL)
        self.until_said(run, "going on without node node1", times=2)
        self.until_training()
        self.stop(run)
        self.assert_resumes_undisturbed(job)

    def test_it_is_not_restarted_once_it_has_sent_the_others_home(self):
        run = self.start(self.job.endless().cluster(step_timeout="2s", failure_timeout="10m"))
        self.until_training()
        nodes = self.out.nodes()
        self.signal_node(run, "node2", signal.SIGSTOP)
        self.until(lambda: not run.owns(nodes["node1"]["pid"]), "node1 to be sent home")
        run.send(signal.SIGKILL, nodes["node0"]["pid"])
        run.expect(1, "cluster.step_timeout")
        self.assertEqual(self.out.summary()["status"], "failed")

    def test_it_is_not_restarted_once_it_has_recorded_a_failure(self):
        run = self.start(self.job.endless().cluster(nodes=2, step_timeout="2s",
                                                    failure_timeout="10m"))
        self.until_training()
        self.signal_node(run, "node1", signal.SIGSTOP)
        self.until(self.out.summary, "the summary")
        run.send(signal.SIGKILL, self.out.nodes()["node0"]["pid"])
        self.assertNotIn("restarting", run.expect(1, "cluster.step_timeout").stderr)

    def test_a_failed_start_reaches_the_nodes_that_were_waiting(self):
        self.start(self.job).expect(0)
        (self.out.checkpoint(30) / "manifest.json").write_text("")
        job = self.with_tracker_port(self.job).cluster(nodes=2).train(steps=40)
        member = self.start_node(job, "node1")
        self.until_said(member, "waiting for the Tracker")
        for node in (self.start_node(job, "node0"), member):
            node.expect(1, "every checkpoint is damaged")
