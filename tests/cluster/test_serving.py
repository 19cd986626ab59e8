"""Each node's HTTP server: where it listens, and what clients can do to it."""

import contextlib
import json
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

from harness import ClusterTest
from namespaces import Network
from processes import DEADLINE_SECONDS
from scraping import address_of, ask
from sockets import LISTEN, listeners, split_address, tcp_sockets

MOST_CLIENTS = 64
PATHS = ["/", "/status", "/metrics", "/healthz"]

MALFORMED = [b"\x16\x03\x01\x02\x00" + bytes(range(256)), b"GET\r\n\r\n", b"GET / HTTP/9.9\r\n\r\n",
             b"GET /" + b"a" * 100_000, b"GET / HTTP/1.1\r\n" + b"A: b\r\n" * 20_000,
             b"GET / HTTP/1.1\r\nHost: localhost\r\nContent-Length: -1\r\n\r\n",
             b"GET / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\nab",
             b"GET / HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
             b"GET /../../etc/passwd HTTP/1.0\r\n\r\n"]


class ServingTest(ClusterTest):
    def urls(self):
        self.until_training()
        return [node["telemetry"] for node in self.out.nodes().values()]

    def connect(self, url, request=b""):
        client = self.enterContext(socket.create_connection(address_of(url), DEADLINE_SECONDS))
        with contextlib.suppress(ConnectionError):
            client.sendall(request)
        return client


class PagesTest(ServingTest):
    def test_every_node_serves_its_pages_on_loopback_and_only_to_read(self):
        run = self.start(self.job.endless())
        urls = self.urls()
        self.assertEqual(re.findall(r"http://\S+", run.stderr), urls[:1])
        for name, url in zip(self.job.node_names, urls):
            self.assertEqual(address_of(url)[0], "127.0.0.1")
            self.assertEqual(json.loads(ask(url, "/status?any=query").text)["served_by"], name)
            self.assertEqual(ask(url, "/healthz")[::2], (200, "ok\n"))
        for path, kind in [("/", "text/html"), ("/status", "application/json"),
                           ("/metrics", "text/plain"), ("/healthz", "text/plain")]:
            reply = ask(urls[0], path, "HEAD")
            self.assertEqual((reply.status, reply.headers.get_content_type()), (200, kind))
            self.assertEqual(reply.headers["X-Content-Type-Options"], "nosniff")
            self.assertIn("default-src 'none'", reply.headers["Content-Security-Policy"])
        self.assertEqual(ask(urls[0], "/model.safetensors").status, 404)
        for method in ("POST", "PUT", "DELETE"):
            self.assertEqual(ask(urls[0], "/status", method).status, 405)

    def test_a_foreign_host_name_is_refused_and_no_page_has_the_runs_id(self):
        self.start(self.job.endless())
        url = self.urls()[0]
        run_id = json.loads((self.out.path / "run.json").read_text())["id"]
        for path in PATHS:
            self.assertNotIn(run_id, ask(url, path).text)
            self.assertEqual(ask(url, path, Host="site.example:9100").status, 403)
        # A tunnel has a port of its own.
        for host in ("localhost:9", "LOCALHOST", "[::1]:9", "127.0.0.1:9", socket.gethostname()):
            self.assertEqual(ask(url, "/status", Host=host).status, 200, host)
        for host in ("localhost.site.example", "127.0.0.1.site.example", "site:1:2", ""):
            self.assertEqual(ask(url, "/status", Host=host).status, 403, host)

    def test_bad_clients_hold_up_neither_training_nor_others(self):
        job = self.job.endless()
        run = self.start(job)
        url = self.urls()[0]
        for request in MALFORMED:
            with self.subTest(request=request[:70]), contextlib.suppress(ConnectionError):
                self.assertNotIn(b" 200 ", self.connect(url, request).recv(20))

        whole = b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n"
        held = whole.replace(b"/metrics", b"/status?follower=a&wait")
        for request in [b"", whole[:20], whole * 500, held] * MOST_CLIENTS:
            self.connect(url, request)
        for _ in range(20):
            self.connect(url, whole * 50).close()
        self.assertEqual(json.loads(ask(url, "/status").text)["job"]["status"], "running")
        pid = self.out.nodes()["node0"]["pid"]
        self.assertLessEqual(sum(entry.local == address_of(url) and entry.state != LISTEN
                                 for entry in tcp_sockets(pid)), MOST_CLIENTS + 16)
        self.until_training()
        self.stop(run)
        self.assertEqual(self.out.summary()["recoveries"], 0)

    def test_the_server_sleeps_until_it_is_asked(self):
        self.start(self.job.endless())
        url = self.urls()[0]
        tasks = Path(f"/proc/{self.out.nodes()['node0']['pid']}/task")
        thread, = (task for task in tasks.iterdir()
                   if (task / "comm").read_text() == "troupe-http\n")

        def sleeps():
            return int(re.search(r"\nvoluntary\w+:\s*(\d+)", (thread / "status").read_text())[1])

        self.until_training()
        before = sleeps()
        self.assertLess(before, 10)
        ask(url, "/healthz")
        self.until(lambda: sleeps() > before, "the server to sleep again")


class ListeningTest(ServingTest):
    def test_the_trackers_node_takes_the_port_and_urls_outlast_restarts(self):
        port = self.free_port()
        run = self.start(self.job.endless(), "--set", f"telemetry.listen=127.0.0.1:{port}")
        urls = self.urls()
        self.assertEqual((urls[0], len(set(urls))), (f"http://127.0.0.1:{port}", 3))
        for index, name in enumerate(["node0", "node1"]):
            pid = self.signal_node(run, name, signal.SIGKILL)
            self.until(lambda: self.out.nodes().get(name, {"pid": pid})["pid"] != pid, name)
            self.assertEqual(self.urls(), urls)
            self.assertEqual(json.loads(ask(urls[index], "/status").text)["served_by"], name)
        self.assertEqual(run.stderr.count(urls[0]), 1)

    def test_a_resumed_run_takes_its_free_ports_again_if_it_can(self):
        run = self.start(self.job.endless())
        urls = self.urls()
        self.stop(run)
        self.enterContext(socket.create_server(address_of(urls[1])))
        run = self.start(self.job.endless())
        self.assertEqual([now == then for now, then in zip(self.urls(), urls)], [True, False, True])
        self.assertNotIn("telemetry.listen", run.stderr)

    def test_an_earlier_node_leaves_the_port_to_the_trackers(self):
        job = self.with_tracker_port(self.job.endless()).cluster(nodes=2)
        address = f"127.0.0.1:{self.free_port()}"
        early = self.start_node(job, "node1", "--set", f"telemetry.listen={address}")
        self.until(lambda: len(listeners(early.pid)) == 2, "node1 to listen")
        self.start_node(job, "node0", "--set", f"telemetry.listen={address}")
        self.assertEqual(self.urls()[0], f"http://{address}")

    def test_a_taken_port_is_refused_before_the_folder_is_touched(self):
        port = self.enterContext(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        job = self.with_tracker_port(self.job)
        for flags in ([], ["--fresh"], ["--node", "node0"]):
            self.start(job, "--set", f"telemetry.listen=127.0.0.1:{port}", *flags).expect(
                1, "telemetry.listen", "node0", f"127.0.0.1:{port}", "in use")
            self.assertFalse(self.out.path.exists())

    def test_without_telemetry_there_is_no_port(self):
        run = self.start(self.job.endless(), "--set", "telemetry.enabled=false")
        self.assertEqual(self.urls(), [None] * 3)
        for node in self.out.nodes().values():
            self.assertEqual(listeners(node["pid"]), {split_address(node["address"])})
        self.assertNotIn("http", run.stderr)

    def test_on_several_hosts(self):
        first, second = Network(self, 2).hosts
        hosts = [first, first, second, second]
        job = self.job.endless().cluster(insecure=True, nodes=[
            {"host": host.address, "port": 24600 + index} for index, host in enumerate(hosts)])
        # The last is told an address that only the first host has.
        for index, given in [(1, "0.0.0.0"), (2, "0.0.0.0"), (3, first.address), (0, "0.0.0.0")]:
            node = self.start_node(job, f"node{index}", "--set", f"telemetry.listen={given}:9100",
                                   prefix=hosts[index].prefix)
            self.until(lambda: len(listeners(node.pid)) == 2, f"node{index} to listen")
        urls = self.urls()
        self.assertEqual([(host, port == 9100) for host, port in map(address_of, urls)],
                         [(first.address, True), (first.address, False), (second.address, True),
                          ("127.0.0.1", False)])
        self.assertIn("warning: telemetry.listen: node node3 cannot listen",
                      self.processes[2].stderr)
        script = (f"from scraping import ask; print(*(ask({urls[0]!r}, path, **headers).status "
                  f"for headers in ({{}}, {{'Host': 'alias.example'}}) for path in {PATHS}))")
        self.assertEqual(subprocess.check_output([*second.prefix, sys.executable, "-Bc", script],
                                                 cwd=Path(__file__).parent),
                         b"200 200 200 200 403 403 200 200\n")
