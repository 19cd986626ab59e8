"""Collectives on NumPy arrays."""

import contextlib
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, NamedTuple

from numpy import ndarray

from . import _launched
from ._array_calls import ArrayCalls, as_bytes
from ._calls import Kind
from ._errors import BadInputError, Error
from ._ranks import Ranks
from ._requests import Request

_SETTINGS = ("rank", "world_size", "tracker", "host", "call_timeout", "failure_timeout",
             "start_timeout", "connect_attempts", "ring_above_count", "chunk_bytes",
             "bytes_in_flight", "transport", "tls", "insecure", "out", "identity")


class Checkpoint(NamedTuple):
    """With version 0, there has been none, and both states are empty."""

    version: int
    state: bytes
    local_state: bytes


def _setting_text(name: str, value: object) -> object:
    if name not in _SETTINGS:
        raise BadInputError(f"{name}: no such setting; there are {', '.join(_SETTINGS)}")
    if isinstance(value, timedelta):
        value = value.total_seconds()
    return f"{value:f}s" if name.endswith("_timeout") and isinstance(value, (int, float)) else value


class Communicator:
    """One rank's connection with the others.

    All ranks make the same collective calls in the same order, and get identical bits. A call
    returns the array that it wrote. One with a wrong argument raises `BadInputError` on its own
    rank, and is not made. Any other failure is raised on every rank, by all later calls too.

    Each `_async` form returns a `Request` at once.
    """

    def __init__(self, ranks: Ranks) -> None:
        """Use `from_environment` or `group`."""
        self._ranks = ranks
        self._blocking = ArrayCalls(ranks, is_awaited=True)
        self._background = ArrayCalls(ranks, is_awaited=False)

    @classmethod
    def from_environment(cls, **settings: object) -> "Communicator":
        """Returns once all ranks have joined. Without a launcher, this is rank 0 of 1.

        A setting wins over its variable: `call_timeout="5m"` stands for `TROUPE_CALL_TIMEOUT`.
        A timeout may also be seconds or a `timedelta`.
        """
        given = {name: _setting_text(name, value)
                 for name, value in settings.items() if value is not None}
        if not _launched.place() or given.keys() & {"rank", "world_size", "tracker"}:
            return cls(Ranks.join(given))
        if given and _launched.joined():
            raise BadInputError(f"{', '.join(given)}: this process has already joined the world of "
                                "troupe launch; make the communicator that has settings first")
        return cls(_launched.world(lambda: Ranks.join(given)))

    @property
    def rank(self) -> int:
        return self._ranks.rank

    @property
    def size(self) -> int:
        return self._ranks.size

    @property
    def attempt(self) -> int:
        """How often the launcher has restarted this rank."""
        return self._ranks.attempt

    def __repr__(self) -> str:
        return f"<troupe.Communicator: rank {self.rank} of {self.size}>"

    def __reduce__(self) -> Any:
        raise TypeError("a Communicator cannot be copied or pickled; each process joins by itself")

    def group(self, ranks: Iterable[int], name: str = "") -> "Communicator":
        """The given ranks, numbered in that order. Only they call this, and it sends nothing.

        While a group lives, another of the same ranks needs another name.
        """
        return Communicator(self._ranks.group(ranks, str(name)))

    def allreduce(self, values: ndarray, op: str = "sum", algorithm: str = "auto") -> ndarray:
        """Every rank gets the combination of all ranks' values, in place.

        `op` is `sum`, `product`, `min`, `max`, `bit_and`, `bit_or` or `bit_xor`. `algorithm` may
        force `ring` or `tree`.
        """
        return self._blocking.reduction(Kind.ALLREDUCE, values, op, 0, algorithm).wait_or_abandon()

    def allreduce_async(self, values: ndarray, op: str = "sum",
                        algorithm: str = "auto") -> Request[ndarray]:
        return self._background.reduction(Kind.ALLREDUCE, values, op, 0, algorithm)

    def reduce(self, values: ndarray, op: str = "sum", root: int = 0) -> ndarray:
        """Only `root` gets the combination. The other ranks' values are scratch space."""
        return self._blocking.reduction(Kind.REDUCE, values, op, root).wait_or_abandon()

    def reduce_async(self, values: ndarray, op: str = "sum", root: int = 0) -> Request[ndarray]:
        return self._background.reduction(Kind.REDUCE, values, op, root)

    def reduce_scatter(self, values: ndarray, op: str = "sum") -> ndarray:
        """Returns a flat view of this rank's segment of the combination. The rest is scratch."""
        return self._blocking.reduction(Kind.REDUCE_SCATTER, values, op).wait_or_abandon()

    def reduce_scatter_async(self, values: ndarray, op: str = "sum") -> Request[ndarray]:
        return self._background.reduction(Kind.REDUCE_SCATTER, values, op)

    def segment_of(self, rank: int, count: int) -> slice:
        """What `rank` owns of `count` elements: four ranks split 10 as 3, 3, 3, 1."""
        return self._ranks.segment_of(rank, count)

    def broadcast(self, values: ndarray, root: int = 0) -> ndarray:
        """Every rank gets the root's values, in place."""
        return self._blocking.broadcast(values, root).wait_or_abandon()

    def broadcast_async(self, values: ndarray, root: int = 0) -> Request[ndarray]:
        return self._background.broadcast(values, root)

    def broadcast_bytes(self, data: bytes = b"", root: int = 0) -> bytes:
        """Returns the root's `data`, whose size the others need not know."""
        return self._blocking.broadcast_bytes(data, root).wait_or_abandon()

    def broadcast_bytes_async(self, data: bytes = b"", root: int = 0) -> Request[bytes]:
        return self._background.broadcast_bytes(data, root)

    def allgather(self, own: ndarray, out: ndarray | None = None,
                  counts: Iterable[int] | None = None) -> ndarray:
        """All ranks' arrays, in rank order.

        Without `out`, they are joined along the first axis, on which they may differ. With it,
        `counts` gives each rank's count of elements, unless all are equal.
        """
        return self._blocking.allgather(own, out, counts).wait_or_abandon()

    def allgather_async(self, own: ndarray, out: ndarray | None = None,
                        counts: Iterable[int] | None = None) -> Request[ndarray]:
        return self._background.allgather(own, out, counts)

    def all_to_all(self, values: ndarray, out: ndarray | None = None) -> ndarray:
        """Of `size` equal blocks, block j of rank i's values becomes block i of rank j's result."""
        return self._blocking.all_to_all(values, out).wait_or_abandon()

    def all_to_all_async(self, values: ndarray, out: ndarray | None = None) -> Request[ndarray]:
        return self._background.all_to_all(values, out)

    def send(self, values: ndarray, to: int, tag: int = 0) -> None:
        """Sends and receives between two ranks match in order, under each tag."""
        self._blocking.send(values, to, tag).wait_or_abandon()

    def send_async(self, values: ndarray, to: int, tag: int = 0) -> Request[None]:
        return self._background.send(values, to, tag)

    def receive(self, values: ndarray, source: int, tag: int = 0) -> ndarray:
        return self._blocking.receive(values, source, tag).wait_or_abandon()

    def receive_async(self, values: ndarray, source: int, tag: int = 0) -> Request[ndarray]:
        return self._background.receive(values, source, tag)

    def barrier(self) -> None:
        self._blocking.barrier().wait_or_abandon()

    def barrier_async(self) -> Request[None]:
        return self._background.barrier()

    def print(self, line: object) -> None:
        """Returns once the line is on the standard output of the Tracker's process."""
        self._ranks.print(str(line))

    def checkpoint(self, state: bytes, local_state: bytes = b"") -> int:
        """Stores rank 0's `state` and each rank's `local_state`, and returns the new version."""
        return self._ranks.checkpoint(as_bytes(state, "state"),
                                      as_bytes(local_state, "local_state"))

    def load_checkpoint(self) -> Checkpoint:
        """The last version. After `RankLostError`, it first waits for the rank's restart."""
        return Checkpoint(*self._ranks.load_checkpoint())

    def shutdown(self) -> None:
        """Finishes the calls in flight, and leaves the world. So does dropping it, or exiting."""
        self._ranks.shutdown()

    def __enter__(self) -> "Communicator":
        return self

    def __exit__(self, kind: type[BaseException] | None, cause: BaseException | None,
                 traceback: object) -> None:
        """Shuts the world down. An exception fails it, so that no rank waits for this one."""
        if kind is not None and not (isinstance(cause, SystemExit) and not cause.code):
            with contextlib.suppress(Error):
                self._ranks.abort(f"raised {kind.__name__}")
        if self._ranks.is_world:
            self.shutdown()
