"""Text is parsed once, nodes share that work, and the rows that train are those asked for."""

import os
import random
import signal
from pathlib import Path

from harness import STOPPED, ClusterTest
from jobs import Job
from sparse_jobs import WIDE, write_csv

NODES = 4


def bytes_read(process):
    """By system calls, which is how text is read. The cache is mapped."""
    counts = dict(line.split(": ") for line in
                  Path(f"/proc/{process.pid}/io").read_text().splitlines())
    return int(counts["rchar"])


class ParsingTest(ClusterTest):
    def use_log(self, count, note):
        """Site `n` is clicked in `n + 1` rows of 50. The notes only make the file long."""
        generator = random.Random(1)
        sites = [generator.randrange(4) for _ in range(count)]
        rows = [[int(generator.random() < (site + 1) / 50), f"s{site}", note] for site in sites]
        self.log = Path(write_csv(self.new_path("log.csv"), rows, ["clicked", "site", "note"]))
        self.cache = self.out.path / "cache"
        self.job = self.with_tracker_port(Job({
            "cluster": {"nodes": NODES, "workers": NODES},
            "data": {"format": "csv", "train": str(self.log), "label": "clicked",
                     "categorical": ["site"]},
            "model": {"layers": [WIDE], "loss": "binary_cross_entropy"},
            "train": {"steps": 20, "batch_size": 64, "optimizer": {"type": "adagrad", "lr": 0.3}},
            "telemetry": {"enabled": False}}))
        return rows

    def test_each_node_reads_its_share_and_a_resumed_run_reads_no_text(self):
        self.use_log(70_000, "z" * 150)
        size, job = self.log.stat().st_size, self.job.endless()
        nodes = list(self.start_nodes(job).values())
        self.until_training()
        shares = [bytes_read(node) / size for node in nodes]
        self.assertLess(max(shares), 0.35, shares)
        self.assertGreater(sum(shares), 1, shares)

        pieces = sorted(self.cache.iterdir())
        self.start(job).expect(2, "in use by a live job")
        self.start(job.data(missing=["s1"]), "--fresh").expect(2, "in use by a live job")
        self.assertEqual(sorted(self.cache.iterdir()), pieces)
        self.stop(*nodes)

        resumed = self.start(job.cluster(nodes=1))
        self.until_training()
        self.assertLess(bytes_read(resumed) / size, 0.05)
        self.stop(resumed)
        self.assertEqual(sorted(self.cache.iterdir()), pieces)
        self.assert_resumes_undisturbed(job)
        self.assertFalse(self.cache.exists())

    def test_a_node_that_is_lost_during_the_scan_harms_nobody(self):
        self.use_log(8000, "z" * 500)
        job = self.job.cluster(failure_timeout="2s")
        killed = self.start_node(job, "node2")
        self.until(lambda: any(self.cache.glob("*draft")) or any(self.cache.glob("*rows")),
                   "the scan to begin")
        killed.send(signal.SIGKILL)
        stopped = self.start_node(job.cluster(failure_timeout="3s"), "node1")
        self.until_said(stopped, "waiting for node node0 to parse")
        stopped.send(signal.SIGTERM)
        self.assertIn(stopped.wait(), (STOPPED, -signal.SIGTERM))

        nodes = [self.start_node(job, name) for name in ("node0", "node1")]
        self.until(lambda: (self.out.path / "run.json").exists(), "the scan to end")
        self.assertIn("take over its share", nodes[0].stderr + nodes[1].stderr)
        nodes += [self.start_node(job, name) for name in ("node2", "node3")]
        self.expect_all_finish(nodes)
        self.assert_undisturbed(job)
        self.assertFalse(self.cache.exists())

    def test_a_node_whose_copy_differs_in_one_byte_is_refused(self):
        self.use_log(3000, "z" * 500)
        text, copy = self.log.read_text(), self.new_path("copy.csv")
        copy.write_text(text[:50_000] + text[50_000:].replace("s1", "s2", 1))
        os.utime(copy, (1, 1))
        job = self.job.cluster(nodes=2)
        self.start_node(job, "node0")
        self.start_node(job.data(train=str(copy)), "node1").expect(
            2, "another modification time", "data.train", "fingerprint")

    def test_a_tenth_of_the_negatives_gives_calibrated_probabilities(self):
        rows = self.use_log(60_000, "")
        job = self.job.in_one_process().cluster(workers=1).data(keep_negatives=0.1).train(
            steps=None, epochs=8, batch_size=128)
        out = self.train(job)
        clicks = sum(row[0] for row in rows)
        self.assertAlmostEqual(out.summary()["samples"] / 8, clicks + (len(rows) - clicks) / 10,
                               delta=300)
        sites = [f"s{site}" for site in range(4)]
        asked = write_csv(self.new_path("sites.csv"), [[site] for site in sites], ["site"])
        scores = self.troupe("predict", out.path, asked).expect(0).stdout.split()[1:]
        for site, score in zip(sites, scores, strict=True):
            labels = [row[0] for row in rows if row[1] == site]
            self.assertAlmostEqual(float(score) * len(labels) / sum(labels), 1, delta=0.1)
