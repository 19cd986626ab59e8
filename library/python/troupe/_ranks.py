"""A `troupe_communicator`: some ranks of a world, apart from any kind of array."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_void_p

from ._calls import Call, whole_number
from ._errors import Error, warn
from ._library import Handle, c_text, checked, function
from ._requests import Part, Pending, in_flight

_OUT = POINTER(c_void_p)
_join = checked("troupe_communicator_join", POINTER(c_char_p), c_size_t, c_char_p, _OUT)
_joined = checked("troupe_request_communicator", c_void_p, _OUT)
_group = checked("troupe_communicator_group", c_void_p, POINTER(c_int), c_size_t, c_char_p, _OUT)
_rank = function("troupe_communicator_rank", c_int, c_void_p)
_size = function("troupe_communicator_size", c_int, c_void_p)
_attempt = function("troupe_communicator_attempt", c_int, c_void_p)
_segment = checked("troupe_communicator_segment", c_void_p, c_int, c_size_t, POINTER(c_size_t),
                   POINTER(c_size_t))
_start = checked("troupe_communicator_start", c_void_p, POINTER(Call), _OUT)
_print = checked("troupe_communicator_print", c_void_p, c_char_p, _OUT)
_checkpoint = checked("troupe_communicator_checkpoint", c_void_p, c_char_p, c_size_t, c_char_p,
                      c_size_t, _OUT)
_load_checkpoint = checked("troupe_communicator_load_checkpoint", c_void_p, _OUT)
_shutdown = checked("troupe_communicator_shutdown", c_void_p, _OUT)
_abort = checked("troupe_communicator_abort", c_void_p, c_char_p, _OUT)
_free = function("troupe_communicator_free", None, c_void_p)


class Ranks:
    def __init__(self, handle: Handle, world: "Ranks | None" = None) -> None:
        self._handle = handle
        # None if this is the whole world.
        self._world = world
        self._process = os.getpid()
        self.rank: int = _rank(handle)
        self.size: int = _size(handle)
        self.attempt: int = _attempt(handle)

    @classmethod
    def join(cls, settings: Mapping[str, object], timeout_name: bytes | None = None) -> "Ranks":
        """`settings` are named as the variables are, in lower case and without `TROUPE_`."""
        words = [c_text(f"troupe_{name}={value}") for name, value in settings.items()]
        if settings.keys() >= {"rank", "tracker"}:
            # This world is not the launcher's, whose task id several of its ranks may inherit.
            words.append(b"DMLC_TASK_ID=NULL")
        handle = Handle(_free)
        _joined(Pending.completed(_join, (c_char_p * len(words))(*words), len(words), timeout_name),
                handle.out)
        return cls(handle)

    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        # Freeing the handle would shut down too, but deaf to Ctrl-C. At exit the library does it,
        # since only it learns the exit status. This module's globals may be gone by then.
        if self._world is None and not is_exiting() and self._process == os.getpid():
            self.shutdown_or_warn()

    def group(self, ranks: Iterable[int], name: str) -> "Ranks":
        members = [whole_number(rank, "a rank of the group") for rank in ranks]
        handle = Handle(_free)
        _group(self._handle, (c_int * len(members))(*members), len(members), c_text(name),
               handle.out)
        return Ranks(handle, self._world or self)

    def segment_of(self, rank: int, count: int) -> slice:
        first, length = c_size_t(), c_size_t()
        _segment(self._handle, whole_number(rank, "rank"),
                 whole_number(count, "count", 0, sys.maxsize), byref(first), byref(length))
        return slice(first.value, first.value + length.value)

    def start(self, call: Call, is_awaited: bool) -> Pending:
        call.is_awaited = is_awaited
        pending = Pending()
        # First, so that Ctrl-C cannot come between the start and this.
        in_flight.add(pending, call, self._world or self)
        try:
            _start(self._handle, call, pending.out)
        except BaseException as cause:
            pending.abandon(f"gave up a call, because of {type(cause).__name__}")
            raise
        return pending

    def print(self, line: str) -> None:
        Pending.completed(_print, self._handle, c_text(line))

    def checkpoint(self, shared: bytes, local: bytes) -> int:
        return Pending.completed(_checkpoint, self._handle, shared, len(shared), local,
                                 len(local)).version()

    def load_checkpoint(self) -> tuple[int, bytes, bytes]:
        loaded = Pending.completed(_load_checkpoint, self._handle)
        return (loaded.version(), bytes(loaded.bytes_of(Part.GLOBAL_STATE)),
                bytes(loaded.bytes_of(Part.LOCAL_STATE)))

    def abort(self, deed: str) -> None:
        Pending.completed(_abort, self._handle, c_text(deed))

    def shutdown(self) -> None:
        Pending.completed(_shutdown, self._handle)

    def shutdown_or_warn(self) -> None:
        try:
            self.shutdown()
        except Error as cause:
            warn(str(cause))

    @property
    def is_world(self) -> bool:
        return self._world is None
