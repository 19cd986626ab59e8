"""A proxy in front of the tests' S3 server, which notes requests and injects faults."""

import contextlib
import http.client
import http.server
import math
import re
import socket
import socketserver
import subprocess
import sys
import threading
from collections import namedtuple
from urllib.parse import unquote

from processes import DEADLINE_SECONDS

# `path` has the query too, as it was sent. The names of `headers` are in lower case.
Request = namedtuple("Request", "method path headers")
Reply = namedtuple("Reply", "status body headers", defaults=[b"", {}])

ERROR_CODES = {"403": "AccessDenied", "500": "InternalError", "503": "SlowDown"}
FAULTS = [*ERROR_CODES, "slow", "hang", "drop_reply", "cut_body", "ignore_conditions"]
SLOW_SECONDS = 0.2

SEND_A_SOCKET = """import socket
made = socket.socket()
socket.send_fds(socket.socket(fileno=0), [b"."], [made.fileno()])"""


def error_reply(status, code, message="Injected", headers=None):
    body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
    return Reply(status, body.encode(), headers or {})


def _socket_under(prefix):
    """A socket stays in the network namespace in which it was made."""
    if not prefix:
        return socket.socket()
    ours, theirs = socket.socketpair()
    with ours, theirs:
        subprocess.run([*prefix, sys.executable, "-IS", "-c", SEND_A_SOCKET], stdin=theirs,
                       check=True)
        return socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])


class Fault:
    def __init__(self, kind, method, path, times):
        self.kind, self.method, self.path, self.times = kind, method, path, times
        self.count = 0
        self.ended = threading.Event()

    def applies_to(self, request):
        return (self.count < self.times and not self.ended.is_set()
                and self.method in (None, request.method) and re.search(self.path, request.path))

    def end(self):
        """It strikes no more, and the requests that it has made hang go on to the server."""
        self.ended.set()


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        # Tests kill clients at any moment.
        with contextlib.suppress(OSError, http.client.HTTPException):
            super().handle()

    def relay(self):
        proxy = self.server.proxy
        size = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(size)
        request = Request(self.command, self.path,
                          {name.lower(): value for name, value in self.headers.items()})
        reply, is_whole = proxy.answer(request, body) if len(body) == size else (None, False)
        self.close_connection = not is_whole
        if reply is None:
            return
        self.send_response_only(reply.status)
        headers = {name.lower(): value for name, value in reply.headers.items()}
        if self.command != "HEAD":
            headers["content-length"] = len(reply.body)
        for name, value in headers.items():
            if name not in ("connection", "transfer-encoding"):
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body if is_whole else reply.body[:len(reply.body) // 2])

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay


class _Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, proxy, listening):
        super().__init__(None, _Handler, bind_and_activate=False)
        self.socket.close()
        self.proxy, self.socket = proxy, listening


class FaultProxy:
    """Listens at `host`, in the network namespace that the command `prefix` enters.

    It runs in the test's process, so that namespace needs no route to the server. With an
    `ssl.SSLContext` as `tls`, it speaks HTTPS.
    """

    def __init__(self, test, server, host="127.0.0.1", prefix=(), tls=None):
        self._server = server
        self._lock = threading.Lock()
        self._faults, self._requests = [], []
        self._is_away = False
        listening = _socket_under(prefix)
        listening.bind((host, 0))
        listening.listen(128)
        self.endpoint = f"{'https' if tls else 'http'}://{host}:{listening.getsockname()[1]}"
        if tls:
            listening = tls.wrap_socket(listening, server_side=True, do_handshake_on_connect=False)
        self._listener = _Listener(self, listening)
        threading.Thread(target=self._listener.serve_forever, args=[0.05], daemon=True).start()
        test.addCleanup(self.close)

    def close(self):
        self.away()
        for fault in self._faults:
            fault.end()
        self._listener.shutdown()
        self._listener.server_close()

    def environment(self):
        return {**self._server.environment(), "AWS_ENDPOINT_URL": self.endpoint}

    def away(self):
        """Until `back`, it closes each request's connection, and the server hears nothing."""
        self._is_away = True

    def back(self):
        self._is_away = False

    def inject(self, kind, method=None, path="", times=math.inf):
        """Strikes the next requests in whose path the expression `path` is found.

        `kind` is one of FAULTS, a `Reply` to give in the server's place, or a function that makes
        one of a `Request` and its body. libcurl itself repeats a request whose reply is dropped
        on a connection that has been used before.
        """
        kind = str(kind) if isinstance(kind, int) else kind
        if isinstance(kind, str) and kind not in FAULTS:
            raise ValueError(f"{kind} is not among {FAULTS}")
        fault = Fault(kind, method, path, times)
        with self._lock:
            self._faults.append(fault)
        return fault

    def requests(self):
        with self._lock:
            return list(self._requests)

    def answer(self, request, body):
        """The reply, if there is to be one, and whether it is to arrive whole."""
        with self._lock:
            self._requests.append(request)
            if self._is_away:
                return None, False
            fault = next((each for each in self._faults if each.applies_to(request)), None)
            if fault:
                fault.count += 1
        kind = fault.kind if fault else ""
        if not isinstance(kind, str):
            return kind(request, body) if callable(kind) else kind, True
        if kind in ERROR_CODES:
            return error_reply(int(kind), ERROR_CODES[kind]), True
        if kind in ("slow", "hang"):
            fault.ended.wait(SLOW_SECONDS if kind == "slow" else None)
            if self._is_away:
                return None, False
        if kind == "ignore_conditions":
            return self._forward_without_conditions(request, body), True
        reply = self.forward(request, body)
        return None if kind == "drop_reply" else reply, kind not in ("drop_reply", "cut_body")

    def forward(self, request, body):
        connection = http.client.HTTPConnection("127.0.0.1", self._server.port,
                                                timeout=DEADLINE_SECONDS)
        with contextlib.closing(connection):
            # The server may refuse a request before it has read all of it.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                connection.request(request.method, request.path, body or None, {
                    name: value for name, value in request.headers.items() if name != "expect"})
            reply = connection.getresponse()
            return Reply(reply.status, reply.read(), dict(reply.getheaders()))

    def _forward_without_conditions(self, request, body):
        """The conditions are signed, so the request is made anew."""
        if request.method != "PUT" or not request.headers.keys() & {"if-match", "if-none-match"}:
            return self.forward(request, body)
        return self._server.request("PUT", unquote(request.path[1:]), body=body)
