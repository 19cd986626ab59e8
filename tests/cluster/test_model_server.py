"""`troupe serve`: its batches, metrics and limits, and how it stops."""

import contextlib
import json
import select
import signal
import socket
from pathlib import Path

from model_servers import (ModelServerTest, as_body, endless_chunks, headers_for, probabilities,
                           reply_on)
from processes import state_and_session
from scraping import address_of
from sockets import listeners

KIB = 1 << 10
MIB = 1 << 20


def padded(body, size):
    return body + b" " * (size - len(body))


def unread_bytes(server):
    """What the kernel holds at either end of the server's connections."""
    port = f":{address_of(server.url)[1]:04X}"
    entries = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    return sum(int(count, 16) for _, local, remote, state, queues, *_ in entries
               if state == "01" and port in (local[-5:], remote[-5:])
               for count in queues.split(":"))


class RunningTest(ModelServerTest):
    def setUp(self):
        super().setUp()
        self.out = self.fit()
        self.body = as_body(self.today[:1])
        self.request = headers_for(len(self.body)) + self.body

    def send_at_once(self, server, bodies):
        """The replies to requests that all came while the server was frozen."""
        clients = [self.connect(server) for _ in bodies]
        for client in clients:
            client.sendall(self.request)
            probabilities(reply_on(client))
        server.process.send(signal.SIGSTOP)
        threads = Path(f"/proc/{server.process.pid}/task")
        self.until(lambda: all(state_and_session(thread.name)[0] == "T"
                               for thread in threads.iterdir()), "the server to freeze")
        for client, body in zip(clients, bodies):
            client.sendall(headers_for(len(body)) + body)
        server.process.send(signal.SIGCONT)
        return [reply_on(client) for client in clients]


class AnswersTest(RunningTest):
    def test_small_large_and_chunked_requests_get_the_scores_of_predict(self):
        server = self.serve(self.out.path)
        expected = self.predicted(self.out, self.today)
        self.assert_same_scores(server.predict(self.today), expected)
        self.assert_same_scores(server.predict(self.today * 30), expected * 30)
        body = as_body(self.today)
        self.assert_same_scores(probabilities(server.ask("/predict", iter([body[:9], body[9:]]))),
                                expected)

    def test_a_client_that_has_finished_sending_gets_all_its_replies(self):
        server = self.serve(self.out.path)
        self.connect(server)
        client = self.connect(server, self.request * 2 + self.request.replace(b"1.1", b"1.0", 1))
        client.shutdown(socket.SHUT_WR)
        with client.makefile("rb") as replies:
            self.assertEqual(replies.read().count(b'{"predictions"'), 3)

    def test_concurrent_requests_share_batches_and_each_gets_its_own_reply(self):
        server = self.serve(self.out.path, "--threads", "1")
        rows = self.today[:20]
        bad, *good = self.send_at_once(server, [b"{"] + [as_body([row]) for row in rows])
        self.assertEqual(bad.status, 400)
        self.assert_same_scores([probabilities(reply)[0] for reply in good],
                                self.predicted(self.out, rows))
        metrics = server.metrics()
        self.assertLess(metrics.sum("troupe_serve_batch_requests_count"),
                        metrics.sum("troupe_serve_batch_requests_sum"))

    def test_metrics_count_requests_and_unknown_keys_and_are_all_in_the_manual(self):
        server = self.serve(self.out.path)
        self.assertEqual(server.ask("/healthz")[::2], (200, "ok\n"))
        self.assertEqual(server.ask("/healthz", b"{}").headers["Allow"], "GET, HEAD")
        server.predict([[1, "Oslo", 2], [2, "Rome", 2], [3, "Lima", 2], [4, "Oslo", 2]])
        self.assertEqual(server.ask("/predict", b"[").status, 400)
        self.assertEqual(server.ask("/no%0Asuch%22page").status, 404)
        metrics = server.metrics()
        self.assertEqual({(labels["route"], labels["status"]): count for labels, count
                          in metrics.select("troupe_serve_requests_total")},
                         {("health", "200"): 1, ("health", "405"): 1, ("predict", "200"): 1,
                          ("predict", "400"): 1, ("other", "404"): 1})
        self.assertEqual(metrics.sum("troupe_serve_request_seconds_count", route="predict"), 2)
        self.assertEqual(metrics.sum("troupe_serve_rows_total"), 4)
        self.assertEqual({labels["feature"]: share for labels, share
                          in metrics.select("troupe_serve_unknown_key_share")},
                         {"user": 0, "city": 0.25})
        self.assertEqual(metrics.sum("troupe_serve_unknown_keys_total"), 1)
        manual = (Path(__file__).parents[2] / "docs" / "serving.md").read_text()
        self.assertEqual([name for name in metrics.types if f"`{name}`" not in manual], [])

    def test_bad_options_are_refused(self):
        taken = self.enterContext(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        self.troupe("serve", self.out.path, "--listen", f"127.0.0.1:{taken}").expect(1, "in use")
        self.troupe("serve", "absent", "--listen", "127.0.0.1:0").expect(2, "absent")
        for option, value in [("--max-body", "5GB"), ("--reload-every", "0s"), ("--threads", "0"),
                              ("--exclude", "pairs.csv"), ("--allow-host", "a/b")]:
            self.troupe("serve", self.out.path, "--listen", "127.0.0.1:0", option,
                        value).expect(2, option)


class LimitsTest(RunningTest):
    def test_a_body_beyond_the_limit_gets_413_however_it_is_sent(self):
        server = self.serve(self.out.path, "--max-body", "100KiB")
        self.assertEqual(server.ask("/predict", padded(self.body, 100 * KIB)).status, 200)
        for body in (padded(self.body, 100 * KIB + 1), padded(self.body, 12 * MIB),
                     iter([self.body] + [b" " * KIB] * 200)):
            reply = server.ask("/predict", body)
            self.assertEqual(reply.status, 413)
            self.assertIn("--max-body", json.loads(reply.text)["error"])
        for extra in (b"", b"Expect: 100-continue\r\n"):
            unsent = self.connect(server, headers_for(1 << 40, extra))
            self.assertEqual(reply_on(unsent).status, 413)
        unended = self.connect(server, endless_chunks(MIB))
        reply = reply_on(unended)
        self.assertEqual((reply.status, reply.headers["Connection"], reply.headers["Content-Type"],
                          unended.recv(1)), (413, "close", "application/json", b""))
        self.assertEqual(server.ask("/predict", self.body, Content_Encoding="gzip").status, 415)

    def test_a_full_queue_gives_503(self):
        server = self.serve(self.out.path, "--threads", "1", "--max-queue", "12")
        first = self.send_at_once(server, [self.body] * 12)
        self.assertEqual({reply.status for reply in first}, {200})
        replies = self.send_at_once(server, [self.body] * 40)
        self.assertEqual({(reply.status, reply.headers["Retry-After"]) for reply in replies},
                         {(200, None), (503, "1")})
        server.predict(self.today)

    def test_idle_slow_and_malformed_clients_hold_up_nobody(self):
        server = self.serve(self.out.path, prefix=["prlimit", "--nofile=128:128"])
        for request in [b"", self.request[:20], self.request[:-1], self.request * 50,
                        b"\x16\x03\x01" + bytes(range(256))] * 40:
            with contextlib.suppress(ConnectionError):
                self.connect(server, request)
        for _ in range(20):
            self.connect(server, self.request).close()
        server.predict(self.today)
        self.assertLessEqual(server.metrics().sum("troupe_serve_connections"), 64 + 16)

    def test_stalled_uploads_give_up_their_memory(self):
        server = self.serve(self.out.path, "--max-body", "1MiB")
        stalled = [self.connect(server, headers_for(MIB) + b" " * (MIB - 1)) for _ in range(16)]
        # Until all has been read, another large request could take the room of one of these.
        self.until(lambda: not unread_bytes(server), "the server to read them")

        def one_is_dropped():
            server.predict(self.today[:1])
            self.assertIn(server.ask("/predict", padded(self.body, 80 * KIB)).status, (200, 503))
            return select.select(stalled, [], [], 0.2)[0]

        self.until(one_is_dropped, "a stalled client to be dropped")
        self.assertEqual(server.ask("/predict", padded(self.body, 80 * KIB)).status, 200)


class StoppingTest(RunningTest):
    def test_sigterm_closes_the_port_and_finishes_what_has_begun(self):
        server = self.serve(self.out.path)
        begun = self.connect(server, headers_for(len(self.body) + 100_000) + self.body)
        probes = [self.connect(server, b"GET %s HTTP/1.1\r\nHost: localhost\r\n" % path)
                  for path in (b"/healthz", b"/v2/health/ready")]
        server.predict(self.today)
        server.process.send(signal.SIGTERM)
        spaces = iter(range(100_000))

        def has_stopped_listening():
            begun.sendall(b" ")
            next(spaces)
            return "stopping" in server.process.stderr

        self.until(has_stopped_listening, "the server to stop listening")
        self.assertNotIn(address_of(server.url), listeners(server.process.pid))
        for probe in probes:
            probe.sendall(b"\r\n")
        self.assertEqual([reply_on(probe).status for probe in probes], [503, 503])
        begun.sendall(b" " * len(list(spaces)))
        reply = reply_on(begun)
        self.assertEqual((len(probabilities(reply)), reply.headers["Connection"]), (1, "close"))
        server.process.expect(0)
        self.assertNotIn("warning", server.process.stderr)

    def test_an_idle_client_does_not_keep_it_from_stopping(self):
        server = self.serve(self.out.path)
        idle = self.connect(server, self.request)
        probabilities(reply_on(idle))
        server.process.send(signal.SIGINT)
        server.process.expect(0)
        self.assertEqual(idle.recv(1), b"")
