"""Under `troupe launch`, gives a script what torchrun would: its variables, and `env://`."""

import importlib
import os
import socket
import uuid
from collections.abc import Iterator
from datetime import timedelta
from typing import Any
from urllib.parse import parse_qsl, urlparse

from torch import distributed

from .._array_calls import ArrayCalls
from .._errors import BadInputError
from .._ranks import Ranks
from ._rendezvous import LOOPBACK, join, store_under

# A launch serves one world, so this outlasts `destroy_process_group`.
_world: Ranks | None = None
# What the last `env://` gave: its store, and the ranks for its process group.
_meeting: tuple[Any, Ranks] | None = None


def ranks_meeting_at(store: Any) -> Ranks | None:
    """None unless the store is that of the launch."""
    return _meeting[1] if _meeting and store_under(store) is _meeting[0] else None


def _told_by_rank_0(ranks: Ranks, text: object) -> str:
    calls = ArrayCalls(ranks, is_awaited=True)
    return calls.broadcast_bytes(str(text).encode(), 0).wait_or_abandon().decode()


def _store_for(ranks: Ranks, timeout: timedelta) -> Any:
    """Troupe needs no store, but PyTorch does. Its own would listen beyond loopback."""
    if ranks.rank != 0:
        return distributed.TCPStore(LOOPBACK, int(_told_by_rank_0(ranks, "")), timeout=timeout)
    listener = socket.create_server((LOOPBACK, 0))
    port = listener.getsockname()[1]
    store = distributed.TCPStore(LOOPBACK, port, is_master=True, timeout=timeout,
                                 master_listen_fd=listener.detach())
    _told_by_rank_0(ranks, port)
    return store


def _meet(url: str, timeout: timedelta = distributed.default_pg_timeout,
          **options: Any) -> Iterator[tuple[Any, int, int]]:
    global _world, _meeting
    ranks = _world = _world or join(timeout)
    place = {"rank": ranks.rank, "world_size": ranks.size}
    for name, value in parse_qsl(urlparse(url).query):
        if name in place and int(value) != place[name]:
            raise BadInputError(f"{name} is {value}, but troupe launch gives this process "
                                f"{place[name]}; leave it out")
    # After a loss, this waits for the rank's restart.
    ranks.load_checkpoint()
    store = _store_for(ranks, timeout)
    # An exception's traceback may keep an earlier group alive, so this one takes a new name.
    _meeting = store, ranks.group(range(ranks.size), _told_by_rank_0(ranks, uuid.uuid4()))
    yield store, ranks.rank, ranks.size


def stand_in_for_torchrun() -> None:
    """A torchrun inside the launch gives ranks of its own."""
    rank, size = os.environ.get("TROUPE_RANK"), os.environ.get("TROUPE_WORLD_SIZE")
    if (not rank or not size or os.environ.get("DMLC_TRACKER_URI") != LOOPBACK
            or distributed.is_torchelastic_launched()):
        return
    os.environ.update(RANK=rank, LOCAL_RANK=rank, WORLD_SIZE=size, LOCAL_WORLD_SIZE=size)
    # `register_rendezvous_handler` refuses to replace one.
    importlib.import_module("torch.distributed.rendezvous")._rendezvous_handlers["env"] = _meet
