"""The reader's end of the socket to Troupe. Once Troupe is gone, the process exits."""

import enum
import os
import select
import socket
import struct
import threading

_VERSION = 0x7A770002
_HEADER = struct.Struct("III")


class Kind(enum.IntEnum):
    OPEN = 0
    READ = 1
    CLOSE = 2
    SCHEMA = 3
    BATCH = 4
    END = 5
    REFUSAL = 6
    FETCH = 7
    FETCHED = 8


class Channel:
    def __init__(self) -> None:
        self._socket = socket.socket(fileno=0)
        threading.Thread(target=self._exit_with_parent, args=[os.getppid()], daemon=True).start()

    def receive(self) -> tuple[Kind, bytes, list[int]]:
        """A request's kind and content, and any descriptor, which the caller must close."""
        start, descriptors, _, _ = socket.recv_fds(self._socket, 1, 1)
        version, kind, size = _HEADER.unpack(start + self._receive_all(_HEADER.size - 1))
        if version != _VERSION:
            # Any frame tells Troupe that the versions differ.
            self.send(Kind.REFUSAL, b"")
            os._exit(1)
        return Kind(kind), self._receive_all(size), descriptors

    def send(self, kind: Kind, content: bytes) -> None:
        try:
            self._socket.sendall(_HEADER.pack(_VERSION, kind, len(content)) + content)
        except OSError:
            os._exit(0)

    def _receive_all(self, size: int) -> bytes:
        received = bytearray()
        while len(received) < size:
            received += self._socket.recv(size - len(received)) or os._exit(0)
        return bytes(received)

    def _exit_with_parent(self, parent: int) -> None:
        """The socket alone is not enough, since a fork of the parent keeps it open."""
        watched = select.poll()
        watched.register(self._socket, select.POLLRDHUP)
        while os.getppid() == parent and not watched.poll(200):
            pass
        os._exit(0)
