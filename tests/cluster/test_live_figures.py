"""`/status` stays true while a node is frozen or lost, and as the job ends."""

import json
import os
import signal
import socket

from processes import DEADLINE_SECONDS, state_and_session
from scraping import address_of, ask
from sparse_jobs import TRAIN_ROWS, deep_fm, make_clicks, sparse_job
from watching import WatchingTest


class LiveFiguresTest(WatchingTest):
    def url(self, name="node0"):
        return self.until(lambda: self.out.nodes().get(name), name)["telemetry"]

    def until_served(self, condition, what):
        return self.until(
            lambda: condition(status := json.loads(ask(self.url(), "/status").text)) and status,
            what)

    def test_rows_count_once_and_outlast_a_node_whose_rates_do_not(self):
        job = self.with_tracker_port(sparse_job().endless()).model(layers=deep_fm()).cluster(
            nodes=2, worker_groups=2, server_groups=2, workers=1, servers=2, exchange="servers",
            failure_timeout="5m", rejoin_timeout="5m")
        keys = len({key for row in make_clicks(TRAIN_ROWS, seed=1) for key in row[3:]})
        nodes = self.start_nodes(job)

        def rows(status):
            return [table["rows"] for table in status["job"]["tables"]]

        def held(status):
            return sum(actor["figures"].get("table_rows", {}).get("wide", 0)
                       for actor in status["actors"])

        self.assertEqual(rows(self.until_served(lambda seen: held(seen) == 2 * keys, "all keys")),
                         [keys, keys])
        nodes["node1"].send(signal.SIGSTOP)
        status = self.until_served(lambda seen: seen["nodes"][1]["state"] == "silent", "silence")
        self.assertEqual([node["rates"]["cpu_seconds"] is None for node in status["nodes"]],
                         [False, True])
        self.assertEqual({actor["rates"]["work_seconds"] for actor in status["actors"]
                          if actor["node"] == "node1"}, {None})
        self.assertRegex(self.status().stdout,
                         r"(?s)\nnode1 +silent +\d+ +- +- .*\nworker 1 +node1 +silent ")
        nodes["node1"].send(signal.SIGKILL)
        status = self.until_served(lambda seen: held(seen) == 0, "the servers to go")
        self.assertEqual(rows(status), [keys, keys])

    def test_each_node_keeps_its_last_status_for_a_follower(self):
        run = self.start(self.endless)
        self.until_training()
        urls = [self.url(), self.url("node1")]

        def ending(url):
            return json.loads(ask(url, "/status?follower=test").text)["ended"]

        self.assertEqual([ending(url) for url in urls], [None, None])
        run.send(signal.SIGTERM)
        endings = {}

        def all_ended():
            endings.update({url: ending(url) for url in urls if not endings.get(url)})
            return all(endings.values())

        self.until(all_ended, "the endings")
        self.assertEqual(set(endings.values()), {"stopped"})

    def test_the_launcher_tells_of_the_end_if_the_tracker_cannot(self):
        run = self.start(self.endless.cluster(max_restarts=0))
        self.until_training()
        pid = self.signal_node(run, "node0", signal.SIGSTOP)
        self.until(lambda: {state_and_session(task)[0] for task in os.listdir(f"/proc/{pid}/task")}
                   == {"T"}, "the node to stop")
        client = self.enterContext(
            socket.create_connection(address_of(self.url()), DEADLINE_SECONDS))
        client.sendall(b"GET /status HTTP/1.0\r\n\r\n")
        run.send(signal.SIGKILL, pid)
        self.assertIn(b'"ended":"failed"', client.makefile("rb").read())
