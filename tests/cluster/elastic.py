"""What the tests of nodes that come and go share, whichever store holds the run."""

import itertools
import signal

from harness import TROUPE
from jobs import CHECKPOINT_STEPS
from watching import WatchingTest

CLIENT = TROUPE.parent / "tests" / "scripted_client"


class FinishedEarly(Exception):
    """The job was over before the test had done to it what it meant to."""


class ElasticTest(WatchingTest):
    """`self.nodes` has the processes that should be running, by name.

    On a busy machine a lease may lapse by itself, so no test counts on who holds it.
    """

    steps = 500

    def setUp(self):
        super().setUp()
        self.nodes = {}

    def elastic(self, job):
        return job.endless().cluster(failure_timeout="1s", rejoin_timeout="300ms",
                                     max_restarts=1000)

    def launch(self, name, *arguments):
        self.nodes[name] = self.start_node(self.job, name, *arguments)

    def new_run(self):
        return self.new_out()

    def launch_listed(self):
        for name in self.job.node_names:
            self.launch(name)
        self.until_working()

    def join(self, name):
        self.launch(name, "--join")
        self.until_working()

    def kill(self, name):
        self.nodes.pop(name).send(signal.SIGKILL)

    def tracker(self):
        return next(iter(self.out.nodes()))

    def until_running(self, condition, what):
        def has_ended():
            return any(node.status is not None for node in self.nodes.values())

        self.until(lambda: condition() or has_ended(), what)
        if self.out.summary().get("status") == "finished":
            raise FinishedEarly
        self.assertFalse(has_ended(), self.transcripts())

    def until_working(self, without=None):
        """Waits until just these nodes have joined, and have committed work of their own."""
        names = self.nodes.keys() - {without}
        self.until_running(lambda: self.out.nodes().keys() == names, f"{sorted(names)} alone")
        target = self.out.newest_checkpoint() + 3 * CHECKPOINT_STEPS
        self.until_running(lambda: self.out.newest_checkpoint() >= target, f"step {target}")

    def assert_finishes_undisturbed(self, disturb):
        """Gives the job an end, and a later one if `disturb` has not got through before it."""
        for doublings in itertools.count():
            self.job = self.job.train(steps=self.steps << doublings)
            try:
                disturb()
                break
            except FinishedEarly:
                self.end_processes()
                self.nodes, self.out = {}, self.new_run()
        self.expect_all_finish(self.nodes.values())
        self.assert_undisturbed(self.job)

    def add_a_third_and_lose_the_first(self):
        self.launch_listed()
        self.join("third")
        self.kill(self.job.node_names[0])
        self.until_working()

    def replace_every_node(self):
        self.launch_listed()
        for name in self.job.node_names:
            self.join(f"new-{name}")
            self.kill(name)
            self.until_working()
