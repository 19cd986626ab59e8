"""How the ranks of a process group find their Tracker, through PyTorch's store."""

import contextlib
import ipaddress
import os
import socket
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from torch import distributed

from .._errors import BadInputError, FailureError
from .._launched import LOOPBACK
from .._ranks import Ranks


def milliseconds(timeout: timedelta) -> int:
    """Within the library's bounds."""
    return max(1, min(timeout, timedelta(days=365)) // timedelta(milliseconds=1))


def join(timeout: timedelta, **settings: object) -> Ranks:
    return Ranks.join({"call_timeout": f"{milliseconds(timeout)}ms", **settings},
                      b"the process group's timeout")


def _store_under(store: Any) -> Any:
    while isinstance(store, distributed.PrefixStore):
        store = store.underlying_store
    return store


def _own_loopback() -> str:
    """Two processes give the same text if they reach each other over loopback."""
    return Path("/proc/sys/kernel/random/boot_id").read_text() + os.readlink("/proc/self/ns/net")


def _take(store: Any, key: str) -> str:
    """The store may outlast this group, as through torchrun's restarts, so no key may stay."""
    value: bytes = store.get(key)
    store.delete_key(key)
    return value.decode()


def _tracker_host(store: Any, is_one_machine: bool) -> str:
    if host := os.environ.get("TROUPE_HOST"):
        return host.strip("[]")
    if is_one_machine:
        return LOOPBACK
    # Rank 0 of the default group runs where the store does. That of a subgroup need not.
    inner = _store_under(store)
    if isinstance(inner, distributed.TCPStore) and not distributed.is_initialized():
        return str(inner.host)
    return socket.gethostname()


@contextlib.contextmanager
def _reserved_port(host: str) -> Iterator[tuple[str, int]]:
    """While this socket is bound, the system gives its port to none but the Tracker, which asks."""
    with contextlib.ExitStack() as stack:
        try:
            family, _, _, _, address = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)[0]
            holder = stack.enter_context(socket.socket(family))
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(address)
        except OSError as cause:
            raise FailureError(f"rank 0 cannot listen on {host}: {cause.strerror}; set TROUPE_HOST "
                               "to an address of its machine that the others can dial") from None
        yield holder.getsockname()[:2]


def join_through(store: Any, rank: int, size: int, timeout: timedelta) -> Ranks:
    """Rank 0 hosts the Tracker on a free port, and on loopback if all ranks share that."""
    if rank != 0:
        store.set(f"machine/{rank}", _own_loopback())
        tracker = _take(store, f"tracker/{rank}")
        return join(timeout, rank=rank, world_size=size, tracker=tracker)
    machines = {_own_loopback(), *(_take(store, f"machine/{other}") for other in range(1, size))}
    name = _tracker_host(store, len(machines) == 1)
    with _reserved_port(name) as (host, port):
        if len(machines) > 1 and ipaddress.ip_address(host).is_loopback:
            raise BadInputError(f"rank 0 knows itself as {name}, which is a loopback address, but "
                                "some ranks are on other machines; set TROUPE_HOST on rank 0 to "
                                "an address that they can dial")
        tracker = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        for other in range(1, size):
            store.set(f"tracker/{other}", tracker)
        return join(timeout, rank=0, world_size=size, tracker=tracker)
