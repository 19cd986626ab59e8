"""Who may use `troupe serve`: host names, browsers, tokens and TLS."""

import contextlib
import http.client
import re
import signal
import ssl
import subprocess
import sys
import time
from pathlib import Path

from model_servers import (ModelServerTest, as_body, endless_chunks, headers_for, probabilities,
                           reply_on)
from namespaces import Network
from processes import DEADLINE_SECONDS
from scraping import address_of

TOKEN = "correct-horse-battery-staple"
BEARER = f"Bearer {TOKEN}"


def stays_asleep(pid):
    """Whether the thread that speaks HTTP does not run at all for a while."""
    thread, = (task for task in Path(f"/proc/{pid}/task").iterdir()
               if (task / "comm").read_text() == "troupe-http\n")

    def activity():
        return re.findall(r"State:\t.|\w+_switches:.*", (thread / "status").read_text())

    before = activity()
    time.sleep(0.1)
    return before[0] == "State:\tS" and activity() == before


class AccessTest(ModelServerTest):
    def setUp(self):
        super().setUp()
        self.model = self.fit().path
        self.body = as_body(self.today[:1])
        self.token = ["--token-file", self.text_file(TOKEN + "\r\n")]

    def make_tls(self):
        certificate, key = self.new_path("cert.pem"), self.new_path("key.pem")
        subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
                       "-subj /CN=test -addext subjectAltName=IP:127.0.0.1".split()
                       + ["-out", certificate, "-keyout", key], check=True, capture_output=True)
        return ["--tls-cert", certificate, "--tls-key", key]

    def test_on_loopback_other_sites_are_refused_by_host_and_by_origin(self):
        server = self.serve(self.model, "--allow-host", "App.example")
        for path in ("/healthz", "/metrics", "/v2"):
            self.assertEqual(server.ask(path, Host="site.example").status, 403)
        for status, headers in [
                (200, {"Host": "localhost:9"}), (200, {"Host": "app.example"}),
                (200, {"Origin": server.url}), (200, {"Origin": "https://app.example"}),
                (403, {"Host": "127.0.0.1.site.example"}), (403, {"Origin": "null"}),
                (403, {"Origin": "https://site.example"}), (403, {"Origin": "http://localhost:9"}),
                (403, {"Origin": "http://192.0.2.1"})]:
            self.assertEqual(server.ask("/predict", self.body, **headers).status, status, headers)

    def test_all_but_health_needs_the_token(self):
        server = self.serve(self.model, *self.token)
        for given in ("", "Bearer", "Bearer ", TOKEN, BEARER[:-1], BEARER + "x", f"Basic {TOKEN}"):
            reply = server.ask("/predict", self.body, Authorization=given)
            self.assertEqual((reply.status, reply.headers["WWW-Authenticate"]), (401, "Bearer"))
        for given in (BEARER, f"bearer  {TOKEN}"):
            probabilities(server.ask("/predict", self.body, Authorization=given))
        self.assertEqual([server.ask(path).status for path in (
            "/healthz", "/v2/health/live", "/v2/health/ready", "/metrics", "/v2/models/model")],
            [200, 200, 200, 401, 401])
        self.assertNotIn(TOKEN, server.ask("/metrics", Authorization=BEARER).text
                         + server.process.stderr)
        for text in ("", "short", "two words of enough length"):
            self.troupe("serve", self.model, "--listen", "127.0.0.1:0", "--token-file",
                        self.text_file(text)).expect(2, "--token-file")

    def test_tls(self):
        tls = self.make_tls()
        server = self.serve(self.model, *tls, "--max-body", "1MiB")
        self.assertRegex(server.url, "^https://")
        client = self.enterContext(ssl.create_default_context(cafile=tls[1]).wrap_socket(
            self.connect(server), server_hostname="127.0.0.1"))
        for rows in (self.today, self.today * 30):
            client.sendall(headers_for(len(as_body(rows))) + as_body(rows))
            self.assertEqual(len(probabilities(reply_on(client))), len(rows))
        client.sendall(endless_chunks(2 << 20))
        self.assertEqual(reply_on(client).status, 413)
        with self.assertRaises((OSError, http.client.HTTPException)):
            server.ask("/healthz")

        for wrong in ([*tls[:3], self.make_tls()[3]], [*tls[:3], self.token[1]], tls[:2]):
            self.troupe("serve", self.model, "--listen", "127.0.0.1:0",
                        *wrong).expect(2, "--tls-key")

    def test_stalled_handshakes_cost_nothing_and_may_go_on(self):
        tls = self.make_tls()
        server = self.serve(self.model, *tls, prefix=["prlimit", "--nofile=128:128"])
        stalled = [self.connect(server, b"\x16\x03\x01\x02\x00") for _ in range(64)]
        self.until(lambda: stays_asleep(server.process.pid), "the server to sleep")
        slow = self.enterContext(ssl.create_default_context(cafile=tls[1]).wrap_socket(
            self.connect(server), server_hostname="127.0.0.1", do_handshake_on_connect=False))
        slow.setblocking(False)
        with contextlib.suppress(ssl.SSLWantReadError):
            slow.do_handshake()
        self.assertEqual(stalled[0].recv(1), b"", "the newcomer displaces it")
        self.until(lambda: stays_asleep(server.process.pid), "the server to sleep again")
        slow.settimeout(DEADLINE_SECONDS)
        slow.do_handshake()
        slow.sendall(headers_for(len(self.body), b"Padding: %s\r\n" % (b"x" * 12_000)) + self.body)
        probabilities(reply_on(slow))
        server.process.send(signal.SIGTERM)
        server.process.expect(0)

    def test_beyond_loopback_it_needs_a_token_and_tls_or_the_word(self):
        first, second = Network(self, 2).hosts
        tls = self.make_tls()
        for given, lacking in [([], "--token-file, --tls-cert"), (tls, "add --token-file, or"),
                               (self.token, "add --tls-cert")]:
            self.troupe("serve", self.model, "--listen", "0.0.0.0", *given,
                        prefix=first.prefix).expect(2, lacking, "--insecure")
        self.serve(self.model, *self.token, *tls, listen="0.0.0.0:0", prefix=first.prefix)
        server = self.serve(self.model, "--insecure", listen=first.address, prefix=first.prefix)
        self.assertEqual(address_of(server.url), (first.address, 8080))
        script = (f"from scraping import ask; print(ask({server.url!r}, '/metrics', "
                  "Host='alias.example').status)")
        self.assertEqual(subprocess.check_output([*second.prefix, sys.executable, "-Bc", script],
                                                 cwd=Path(__file__).parent), b"200\n")

        default = self.troupe("serve", self.model, prefix=second.prefix)
        self.until(lambda: re.search(r"at http://127\.0\.0\.1:8080\s", default.stderr),
                   "the server to listen on loopback")
