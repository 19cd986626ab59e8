"""What `/metrics` holds, as Prometheus and its linter see it."""

import json
import math
import re
import shutil
import subprocess
import unittest
from urllib.parse import urlencode

from harness import ROOT, ClusterTest
from jobs import BATCH_SIZE, HIDDEN, SIDE
from processes import Process
from scraping import Metrics, ask, scrape
from sockets import listeners
from sparse_jobs import deep_fm, sparse_job
from test_collectives import TRANSPORTS, WorldTest

NODE_NAMES = ['a",role="b\\', "<b>é} 1 #", "plain"]
TABLE_NAME = 'wide\\n"{}'

needs_prometheus = unittest.skipUnless(shutil.which("prometheus") and shutil.which("promtool"),
                                       "prometheus is not installed")


def documented_metrics():
    """Each one's type and labels, by name."""
    rows = re.findall(r"^\| `(troupe_\w+)` \| (\w+) \|([^|]*)\|",
                      (ROOT / "docs" / "monitoring.md").read_text(), re.M)
    shared = {"actor": {"node", "role", "rank"}, "link": {"node", "peer"}, "node": {"node"}}
    return {name: (kind, set(re.findall(r"\w+", labels)) | shared.get(name.split("_")[1], set()))
            for name, kind, labels in rows}


class MetricsTest(ClusterTest):
    def urls(self):
        self.until_training()
        return [node["telemetry"] for node in self.out.nodes().values()]

    def scrape_until(self, url, condition, what):
        return self.until(lambda: condition(metrics := scrape(url)) and metrics, what)

    def start_odd_job(self):
        layers = deep_fm(wide={"name": TABLE_NAME})
        layers[-1] = {"type": "add", "inputs": [TABLE_NAME, "pairs", "deep"]}
        job = sparse_job().endless().model(layers=layers).cluster(
            nodes=[{"name": name} for name in NODE_NAMES])
        self.start(job)
        urls = self.urls()
        return urls, self.scrape_until(
            urls[0], lambda seen: len(seen.texts("troupe_actor_table_rows", "node")) == 3,
            "the tables of all nodes")

    def test_names_stay_plain_text_and_the_manual_lists_what_is_served(self):
        urls, metrics = self.start_odd_job()
        self.assertEqual(metrics.texts("troupe_actor_state", "node"), set(NODE_NAMES))
        self.assertEqual(metrics.texts("troupe_link_info", "peer"), set(NODE_NAMES))
        self.assertEqual(metrics.texts("troupe_actor_table_rows", "table"), {TABLE_NAME, "embed"})
        self.assertEqual(metrics.sum("troupe_job_status", status="running"), 1)
        self.assertEqual(metrics.sum("troupe_job_planned_steps"), 10**9)
        self.assertEqual(metrics.sum("troupe_node_state", state="live"), 3)

        other = scrape(urls[1])
        self.assertEqual(other.texts("troupe_actor_state", "node"), {NODE_NAMES[1]})
        self.assertNotIn("troupe_job_step", other.types)

        documented = documented_metrics()
        for name, labels in metrics.series:
            self.assertEqual((metrics.types[name], set(dict(labels))), documented.get(name), name)

    def test_a_name_that_is_not_utf_8_is_refused(self):
        for key in "cluster.nodes[0].name", "model.layers[0].name":
            self.check(self.job.cluster(nodes=[{}]), "--set", f"{key}=bad\udcff").expect(
                2, f"{key}: is not UTF-8")

    def test_the_manual_lists_every_metric_and_no_other(self):
        fixed = re.findall(r'\{"(troupe_\w+)", \{',
                           (ROOT / "library/telemetry/metrics_text.cpp").read_text())
        measures = re.findall(r'measure_scope::(\w+), "(\w+)", (\w+),',
                              (ROOT / "actors/monitor/measures.cpp").read_text())
        self.assertCountEqual(documented_metrics(), fixed + [
            f"troupe_{scope}_{name}{'_total' * (kind == 'counter')}"
            for scope, name, kind in measures])

    @needs_prometheus
    def test_prometheus_scrapes_a_live_job_and_its_linter_is_silent(self):
        urls, _ = self.start_odd_job()
        for url in urls:
            lint = subprocess.run(["promtool", "check", "metrics"], capture_output=True,
                                  input=scrape(url).text.encode())
            self.assertEqual((lint.returncode, lint.stdout + lint.stderr), (0, b""))

        address = f"127.0.0.1:{self.free_port()}"
        config = self.write_json({"scrape_configs": [{
            "job_name": "troupe", "scrape_interval": "1s",
            "static_configs": [{"targets": [urls[0].removeprefix("http://")]}]}]})
        server = Process(["prometheus", f"--config.file={config}",
                          f"--web.listen-address={address}",
                          f"--storage.tsdb.path={self.new_path('series')}"], self.folder)
        self.processes.append(server)
        self.until(lambda: server.status is not None or listeners(server.pid), "Prometheus")

        def query(expression):
            reply = ask(f"http://{address}", "/api/v1/query?" + urlencode({"query": expression}))
            return reply.status == 200 and json.loads(reply.text)["data"]["result"]

        steps = self.until(lambda: query('sum by (node) (troupe_actor_steps_total{role="worker"})'),
                           "the first scrape")
        self.assertCountEqual([series["metric"]["node"] for series in steps], NODE_NAMES)
        self.assertGreater(float(query("troupe_job_step")[0]["value"][1]), 0)

    def test_each_step_of_a_job_sends_its_share_of_the_parameters_round_the_ring(self):
        size = 4 * sum(math.prod(tensor.shape) for tensor in
                       self.train(self.job.train(steps=1)).tensors().values())
        self.start(self.job.on_the_ring().endless())
        metrics = self.scrape_until(
            self.urls()[0], lambda seen: seen.sum("troupe_actor_steps_total", role="worker") > 300,
            "100 steps")
        for rank, node in enumerate(self.job.node_names):
            steps = metrics.sum("troupe_actor_steps_total", role="worker", rank=str(rank))
            for sent in (metrics.sum("troupe_actor_sent_bytes_total", role="collective",
                                     rank=str(rank), type="chunk"),
                         metrics.sum("troupe_link_sent_bytes_total", node=node)):
                # The node is inspected in the midst of a step.
                self.assertAlmostEqual(sent / (size * 2 * 2 / 3), steps, delta=2)

    def test_factors_cross_once_to_a_node_with_several_servers(self):
        self.start(self.job.endless().cluster(nodes=2, workers=6, transport="tcp"))
        metrics = self.scrape_until(
            self.urls()[0], lambda seen: seen.sum("troupe_actor_steps_total", role="worker",
                                                  rank="0") > 100, "100 steps")
        steps = metrics.sum("troupe_actor_steps_total", role="worker", rank="0")
        sent = metrics.sum("troupe_link_sent_bytes_total", node="node0") / steps / 4
        weights = HIDDEN * (SIDE * SIDE + HIDDEN)
        factors = BATCH_SIZE * (SIDE * SIDE + 3 * HIDDEN)
        # Half of each, and the small last layer.
        self.assertGreater(sent, 0.95 * (weights + factors) / 2)
        self.assertLess(sent, weights / 2 + factors)


class RingTrafficTest(WorldTest):
    def test_each_rank_sends_twice_all_but_its_own_share(self):
        count = 600_000
        for transport in TRANSPORTS:
            for size in (2, 3, 4):
                with self.subTest(transport=transport, size=size):
                    ranks = self.world(size, "traffic", count, TROUPE_TRANSPORT=transport)
                    self.expect_all_finish(ranks)
                    for rank, process in enumerate(ranks):
                        self.check_rank(Metrics(process.stdout), rank, size, transport,
                                        4 * count * 2 * (size - 1) // size)

    def check_rank(self, metrics, rank, size, transport, expected):
        via = {"via": "socket"} if transport == "tcp" else {}
        for verb, peer in (("sent", rank + 1), ("received", rank - 1)):
            self.assertEqual(metrics.sum(f"troupe_actor_{verb}_bytes_total", role="collective",
                                         rank=str(rank), type="chunk"), expected)
            self.assertEqual(metrics.sum(f"troupe_link_{verb}_bytes_total", node=f"rank {rank}",
                                         peer=f"rank {peer % size}", **via), expected)
            self.assertEqual(metrics.sum(f"troupe_link_{verb}_bytes_total"), expected)
