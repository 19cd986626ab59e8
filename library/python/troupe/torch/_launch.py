"""Under `troupe launch`, gives a script what torchrun would: its variables, and `env://`.

What the script says for itself wins, so one that runs without this import runs the same with it.
"""

import importlib
import multiprocessing
import os
import socket
import uuid
from collections.abc import Iterator
from datetime import timedelta
from typing import Any
from urllib.parse import parse_qsl, urlparse

import numpy
from torch import distributed

from .. import _launched
from .._array_calls import ArrayCalls
from .._errors import BadInputError
from .._launched import LOOPBACK
from .._ranks import Ranks
from ._rendezvous import join

# `register_rendezvous_handler` refuses to replace one.
_handlers = importlib.import_module("torch.distributed.rendezvous")._rendezvous_handlers
_meet_at_master = _handlers["env"]

# A launch serves one world, so this keeps it through `destroy_process_group`.
_world: Ranks | None = None


def _recovered_world(timeout: timedelta) -> Ranks:
    global _world
    _world = _launched.world(lambda: join(timeout))
    # After a loss, this waits for the rank's restart.
    _world.load_checkpoint()
    return _world


def _told_by_rank_0(ranks: Ranks, text: object) -> str:
    calls = ArrayCalls(ranks, is_awaited=True)
    return calls.broadcast_bytes(str(text).encode(), 0).wait_or_abandon().decode()


def whole_launch(rank: int, size: int, timeout: timedelta) -> Ranks | None:
    """None unless the default group is that of the launch's own processes."""
    place = _launched.place()
    if not place or size != place["world_size"]:
        return None
    if multiprocessing.parent_process() and not _world:
        return None
    world = _recovered_world(timeout)
    given = ArrayCalls(world, is_awaited=True).allgather(numpy.array([rank]), None, None)
    ranks = given.wait_or_abandon().tolist()
    if sorted(ranks) != list(range(size)):
        raise BadInputError(f"the processes of troupe launch give the ranks {ranks}, but need each "
                            f"from 0 to {size - 1} once; leave rank and RANK out")
    # An exception's traceback may keep an earlier group alive, so this one takes a new name.
    return world.group(map(ranks.index, range(size)), _told_by_rank_0(world, uuid.uuid4()))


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
    place = _launched.place()
    if not place or os.environ.get("MASTER_ADDR") and os.environ.get("MASTER_PORT"):
        yield from _meet_at_master(url, timeout=timeout, **options)
        return
    arguments = dict(parse_qsl(urlparse(url).query))
    for name, own in place.items():
        source = name if name in arguments else name.upper()
        given = arguments.get(source) or os.environ.get(source) or own
        if int(given) != own:
            raise BadInputError(f"{source} is {given}, but troupe launch gives this process {own}; "
                                "leave it out, or set MASTER_ADDR and MASTER_PORT")
    ranks = _recovered_world(timeout)
    yield _store_for(ranks, timeout), ranks.rank, ranks.size


def stand_in_for_torchrun() -> None:
    if place := _launched.place():
        for name, value in place.items():
            os.environ.setdefault(name.upper(), str(value))
            os.environ.setdefault(f"LOCAL_{name.upper()}", str(value))
        _handlers["env"] = _meet
