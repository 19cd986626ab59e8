"""`troupe status` names what holds up a job of real processes."""

import os
import re
import signal
import threading

from jobs import Job
from watching import WatchingTest, findings


class DiagnosisTest(WatchingTest):
    def freeze(self, name):
        """Returns the status that names the node, having found its sentence in the log too."""
        run = self.start(self.endless)
        self.until_all_work()
        self.signal_node(run, name, signal.SIGSTOP)
        status = self.until_status(lambda seen: findings(seen, "silent_node"), "a silent node")
        first = status["diagnosis"][0]
        self.assertEqual((status["state"], first["kind"], first["node"]),
                         ("running", "silent_node", name))
        self.assertRegex(first["text"], rf"^step {first['step']}: node {name} ")
        self.assertGreater(first["step"], 0)
        sentence = re.sub(r"(?<=step\\ )\d+|(?<=for\\ )[^;]+", r"\\S+", re.escape(first["text"]))
        self.until(lambda: re.search(f"^warning: {sentence}", run.stderr, re.M), "the log's line")
        self.assertRegex(self.status().expect(0).stdout, rf"\A(- )?{sentence}\n")
        self.assertNotIn("going back", run.stderr)

        self.signal_node(run, name, signal.SIGCONT)
        self.until_status(lambda seen: findings(seen, "progress") and seen["job"]
                          and seen["job"]["step"] > first["step"] + 2, "the job to go on")
        return status

    def test_a_frozen_worker_node(self):
        status = self.freeze("node1")
        self.assertEqual([node["state"] for node in status["nodes"]], ["live", "silent", "live"])
        self.assertEqual(status["diagnosis"][0]["step"], status["job"]["step"])

    def test_the_frozen_node_of_the_tracker(self):
        status = self.freeze("node0")
        self.assertIsNone(status["job"])
        self.assertEqual([node["name"] for node in status["unanswered"]], ["node0"])
        self.assertEqual(len(findings(status, "silent_node")), 1)
        self.assertLessEqual({"worker 1", "worker 2"}, {each["name"] for each in status["actors"]})

    def test_a_slow_worker_is_the_straggler(self):
        run = self.start(self.endless)
        self.until_all_work()
        pid, named = self.out.nodes()["node2"]["pid"], threading.Event()

        def throttle():
            while not named.wait(0.05):
                run.send(signal.SIGSTOP, pid)
                named.wait(0.2)
                run.send(signal.SIGCONT, pid)

        thread = threading.Thread(target=throttle)
        thread.start()
        self.addCleanup(thread.join)
        self.addCleanup(named.set)
        status = self.until_status(
            lambda seen: seen["diagnosis"][0]["kind"] == "straggler"
            and seen["diagnosis"][0]["node"] == "node2", "the straggler")
        self.assertIn("worker 2 on node node2 is the straggler", status["diagnosis"][0]["text"])

    def test_nodes_that_share_one_core_are_on_a_busy_machine(self):
        self.start(self.endless, prefix=["taskset", "-c", min(os.sched_getaffinity(0))])
        status = self.until_status(lambda seen: findings(seen, "busy_machine"), "a busy machine")
        self.assertIsNone(findings(status, "busy_machine")[0]["node"])
        self.assertRegex(findings(status, "busy_machine")[0]["text"], r"for a core .*\d+% of")

    def test_a_healthy_job_misses_nobody_and_its_figures_agree(self):
        self.start(self.endless.train(report={"every": 10**6}))
        seen = self.until_status(lambda seen: seen["job"] and seen["job"]["status"] == "running",
                                 "the first step")
        self.assertEqual(findings(seen, "missing_node"), [])
        job = self.until_status(lambda seen: seen["job"]["step"] > 100, "more steps")["job"]
        self.assertGreater(job["epoch"], 1)
        self.assertGreater(job["samples"], job["step"])
        self.assertGreater(job["train_seconds"], 0)

    def test_a_long_step_names_the_worker_that_computes(self):
        # These share one weight, so a step takes a trillion operations in little memory.
        tied = {"type": "linear", "units": 2048, "bias": False,
                "parameters": {"weight": {"share_from": "first.weight"}}}
        wide = [{"type": "linear", "units": 2048},
                {"name": "first", "type": "linear", "units": 2048}, *[tied] * 20]
        rows = self.new_path("rows.csv")
        rows.write_text("label,x\n" + "0,1\n1,2\n" * 1000)
        run = self.start(Job({
            "cluster": {"step_timeout": "2s"},
            "data": {"format": "csv", "train": str(rows), "label": 0, "numeric": [1]},
            "model": {"layers": [*wide, {"type": "linear", "units": 1}], "loss": "mse"},
            "train": {"steps": 10**9, "batch_size": 2000, "optimizer": {"type": "sgd", "lr": 0}}}))
        self.until(lambda: re.search(r"has stalled for \S+: worker 0 on node node0 has been "
                                     r"computing for [\d.]+m?s", run.stderr), "the stall's line")

    def test_starved_input(self):
        rows = self.new_path("rows.csv")
        rows.write_text("label,x\n" + "".join(f"{number % 2},{number}\n" for number in range(1000)))
        # Buckets are found as a batch is read, though no layer uses these.
        buckets = [{"name": f"x{index}", "type": "bucket", "column": "x", "boundaries": [index]}
                   for index in range(300)]
        self.start(Job({
            "data": {"format": "csv", "train": str(rows), "label": "label", "numeric": ["x"],
                     "features": buckets},
            "model": {"layers": [{"type": "linear", "inputs": ["numeric"], "units": 1}],
                      "loss": "binary_cross_entropy"},
            "train": {"steps": 10**9, "batch_size": 500, "optimizer": {"type": "sgd"}}}))
        status = self.until_status(lambda seen: findings(seen, "input"), "starved input")
        self.assertIn("input is the bottleneck", status["diagnosis"][0]["text"])
        seconds = status["job"]["step_seconds"]
        self.assertGreater(seconds["data"], seconds["compute"])
