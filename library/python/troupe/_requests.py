"""Waiting for other ranks, in a way that Ctrl-C can end."""

import atexit
import ctypes
import enum
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, Generic, TypeVar

from ._errors import Error
from ._library import SIGNAL_CHECK_SECONDS, Handle, c_text, checked, function

Result = TypeVar("Result")

_wait = checked("troupe_request_wait", c_void_p, c_uint32, POINTER(c_int))
_abandon = checked("troupe_request_abandon", c_void_p, c_char_p)
_bytes = checked("troupe_request_bytes", c_void_p, c_int, POINTER(c_void_p), POINTER(c_size_t))
_version = checked("troupe_request_version", c_void_p, POINTER(c_uint64))
_free = function("troupe_request_free", None, c_void_p)


class Part(enum.IntEnum):
    """`troupe_request_part`."""

    RECEIVED = 0
    GLOBAL_STATE = 1
    LOCAL_STATE = 2


class _CallsInFlight:
    """Keeps the buffers that the library uses alive, even if the program drops its request."""

    def __init__(self) -> None:
        # With each, its call and the communicator of its whole world.
        self.calls: dict[Pending, tuple[Any, Any]] = {}
        self._sweep_above = 0

    def add(self, pending: "Pending", call: Any, world: Any) -> None:
        if len(self.calls) > self._sweep_above:
            self._sweep()
        self.calls[pending] = call, world

    def _sweep(self) -> None:
        for pending in self.calls.copy():
            pending.is_over()
        self._sweep_above = 2 * len(self.calls)

    def end_before_exit(self) -> None:
        """The interpreter is about to free the buffers. A rank that fails waits for no other."""
        self._sweep()
        try:
            if not hasattr(sys, "last_value"):
                for _, world in self.calls.copy().values():
                    world.shutdown_or_warn()
        finally:
            for pending in self.calls.copy():
                pending.abandon("exited with a call in flight")


in_flight = _CallsInFlight()
atexit.register(in_flight.end_before_exit)
os.register_at_fork(after_in_child=in_flight.calls.clear)


class Pending(Handle):
    """A `troupe_request`."""

    def __init__(self) -> None:
        super().__init__(_free)

    @classmethod
    def completed(cls, start: Callable[..., None], *arguments: Any) -> "Pending":
        """Waits for a function that uses none of the caller's memory once it has returned."""
        pending = cls()
        start(*arguments, pending.out)
        pending.wait()
        return pending

    def wait(self, deadline: float = math.inf) -> bool:
        """Whether it ended by `deadline`, on the monotonic clock. Raises if it has failed."""
        is_over = c_int()
        while not is_over.value:
            seconds = max(0, min(SIGNAL_CHECK_SECONDS, deadline - time.monotonic()))
            try:
                _wait(self, math.ceil(seconds * 1000), byref(is_over))
            except Error:
                in_flight.calls.pop(self, None)
                raise
            if seconds == 0 and not is_over.value:
                return False
        in_flight.calls.pop(self, None)
        return True

    def is_over(self) -> bool:
        # Another thread may be just starting it.
        if not self._as_parameter_:
            return False
        try:
            return self.wait(0)
        except Error:
            return True

    def abandon(self, deed: str) -> None:
        if self._as_parameter_:
            _abandon(self, c_text(deed))
        in_flight.calls.pop(self, None)

    def bytes_of(self, part: Part) -> bytearray:
        address, count = c_void_p(), c_size_t()
        _bytes(self, part, byref(address), byref(count))
        return bytearray((ctypes.c_char * count.value).from_address(address.value or 0))

    def version(self) -> int:
        version = c_uint64()
        _version(self, byref(version))
        return version.value


class Request(Generic[Result]):
    """A call in flight. Leave its arrays alone until `wait` has returned."""

    def __init__(self, parts: Sequence[Pending], finish: Callable[[], Result]) -> None:
        self._parts = parts
        self._finish: Callable[[], Result] | None = finish
        self._finishing = threading.Lock()

    def wait(self, timeout: float | None = None) -> Result:
        """Returns what the blocking form of the call returns, or raises its error.

        Raises `TimeoutError` after `timeout` seconds. The call then goes on, as after Ctrl-C.
        """
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        for part in self._parts:
            if not part.wait(deadline):
                raise TimeoutError(f"the call has not ended within {timeout} s")
        with self._finishing:
            if self._finish is not None:
                self._result = self._finish()
                self._finish = None
        return self._result

    def done(self) -> bool:
        """Whether `wait` would return, or raise, without waiting for another rank."""
        return all(part.is_over() for part in self._parts)

    def wait_or_abandon(self) -> Result:
        """As `wait`, but Ctrl-C fails the world, so that the arrays are the caller's again."""
        try:
            return self.wait()
        except BaseException as cause:
            for part in self._parts:
                part.abandon(f"gave up a call, because of {type(cause).__name__}")
            raise
