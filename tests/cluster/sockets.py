"""Ports for a test's jobs, and what the kernel shows of a process's sockets and shared memory."""

import contextlib
import ipaddress
import os
import re
import socket
import struct
from collections import namedtuple
from pathlib import Path

ESTABLISHED, SYN_SENT, LISTEN = 1, 2, 10

Socket = namedtuple("Socket", "local remote state")


def reserve_port(host):
    """A socket that is bound but does not listen.

    A node can still listen on its port, since both set SO_REUSEADDR, but the kernel gives the
    port to nobody else, not even while that node is away.
    """
    holder = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        holder.bind((host, 0))
    except OSError:
        holder.close()
        raise
    return holder


def split_address(text):
    host, _, port = text.rpartition(":")
    return host.strip("[]"), int(port)


def _decode(text):
    host, port = text.split(":")
    words = [int(host[first:first + 8], 16) for first in range(0, len(host), 8)]
    return str(ipaddress.ip_address(struct.pack(f"={len(words)}I", *words))), int(port, 16)


def tcp_sockets(pid):
    targets = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            targets.add(os.readlink(descriptor))
    rows = [line.split() for table in Path(f"/proc/{pid}/net").glob("tcp*")
            for line in table.read_text().splitlines()[1:]]
    return {Socket(_decode(row[1]), _decode(row[2]), int(row[3], 16))
            for row in rows if f"socket:[{row[9]}]" in targets}


def listeners(pid):
    return {entry.local for entry in tcp_sockets(pid) if entry.state == LISTEN}


def shared_regions(pid):
    """The size of each of Troupe's shared regions that `pid` has mapped, by name."""
    mappings = re.findall(r"^(\w+)-(\w+) ...s .*(troupe-\w+)",
                          Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE)
    return {name: int(end, 16) - int(start, 16) for start, end, name in mappings}
