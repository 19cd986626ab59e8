"""What the tests of `troupe status` and `troupe top` share."""

import contextlib
import json
import socket
import threading

from harness import ClusterTest

HOSTILE = "a\x1b[2J\x07\x7f\x9b\u202e\n\u4e16"


def http(body, code=200, headers=b""):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return b"HTTP/1.1 %d X\r\n%sContent-Length: %d\r\n\r\n%s" % (code, headers, len(body), body)


def findings(status, kind):
    return [finding for finding in status["diagnosis"] if finding["kind"] == kind]


class WatchingTest(ClusterTest):
    def setUp(self):
        super().setUp()
        # No deadline ends a freeze, however slowly the test goes.
        self.endless = self.job.endless().cluster(failure_timeout="5m", step_timeout="10m")

    def serve(self, reply):
        """The URL of a server that sends `reply` to every request."""
        server = self.enterContext(socket.create_server(("127.0.0.1", 0)))

        def answer():
            with contextlib.suppress(OSError):
                while True:
                    with server.accept()[0] as client, contextlib.suppress(ConnectionError):
                        client.recv(4096)
                        client.sendall(reply)

        threading.Thread(target=answer, daemon=True).start()
        self.addCleanup(server.shutdown, socket.SHUT_RDWR)
        return f"http://127.0.0.1:{server.getsockname()[1]}"

    def status(self, *arguments, target=None, **options):
        command = self.troupe("status", target or self.out.path, *arguments, **options)
        command.wait()
        return command

    def until_status(self, condition, what, target=None):
        """Returns the first status that meets `condition`."""
        def ask():
            command = self.status("--json", target=target)
            self.processes.remove(command)
            command.close()
            shown[:] = [command.stdout or "{}"]
            status = json.loads(shown[0])
            return status if status and condition(status) else None

        shown = []
        try:
            return self.until(ask, what)
        except AssertionError as problem:
            raise AssertionError(f"{problem}\nlast: {json.loads(shown[0]).get('diagnosis')}")

    def until_all_work(self, workers=3):
        return self.until_status(
            lambda status: status["job"] and workers == sum(
                actor["role"] == "worker" and bool(actor["step"]) for actor in status["actors"]),
            "all workers to be seen")
