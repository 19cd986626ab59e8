"""A base for tests of `troupe serve`, with a small model of tables."""

import http.client
import json
import re
import socket

from processes import DEADLINE_SECONDS
from scraping import Metrics, Reply, address_of
from small_tables import HEADER, TableTest


def as_body(rows):
    return json.dumps({"rows": [dict(zip(HEADER[:-1], row)) for row in rows]}).encode()


def headers_for(length, extra=b""):
    return b"POST /predict HTTP/1.1\r\nHost: localhost\r\n%sContent-Length: %d\r\n\r\n" % (
        extra, length)


def endless_chunks(size):
    """The start of a request whose body has had this many bytes, and has not ended."""
    return (b"POST /predict HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
            b"%x\r\n%s\r\n" % (size, b" " * size))


def reply_on(client):
    """Reads one reply from a socket."""
    with http.client.HTTPResponse(client) as reply:
        reply.begin()
        return Reply(reply.status, reply.headers, reply.read().decode())


def probabilities(reply):
    assert reply.status == 200, reply.text
    return [each["probability"] for each in json.loads(reply.text)["predictions"]]


class Server:
    def __init__(self, process, url):
        self.process, self.url = process, url

    def ask(self, path, body=None, **headers):
        """Posts if there is a body. An underscore in a header's name stands for a dash."""
        connection = http.client.HTTPConnection(*address_of(self.url), timeout=DEADLINE_SECONDS)
        try:
            connection.request("GET" if body is None else "POST", path, body,
                               {name.replace("_", "-"): text for name, text in headers.items()})
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read().decode())
        finally:
            connection.close()

    def predict(self, rows):
        return probabilities(self.ask("/predict", as_body(rows)))

    def metrics(self):
        return Metrics(self.ask("/metrics").text)


class ModelServerTest(TableTest):
    def serve(self, model, *arguments, listen="127.0.0.1:0", **options):
        process = self.troupe("serve", model, "--listen", listen, *arguments, **options)
        found = self.until(lambda: re.search(r"serving .* at (http\S+)\s", process.stderr),
                           "the server to listen")
        return Server(process, found[1])

    def connect(self, server, request=b""):
        client = self.enterContext(
            socket.create_connection(address_of(server.url), DEADLINE_SECONDS))
        client.sendall(request)
        return client

    def predicted(self, out, rows):
        """What `troupe predict` gives."""
        return [float(line) for line in self.scores(out, self.table(rows)).split()[1:]]

    def assert_same_scores(self, actual, expected):
        self.assertEqual(len(actual), len(expected))
        for one, other in zip(actual, expected):
            self.assertAlmostEqual(one, other, delta=1e-5)
