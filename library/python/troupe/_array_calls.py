"""Checks the NumPy arrays of a communicator's calls, and starts those."""

import math
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy
from numpy import ndarray

from ._calls import (ALGORITHMS, ELEMENT_TYPES, OPAQUE, OPERATIONS, Buffer, Call, Kind, position_of,
                     whole_number)
from ._errors import BadInputError
from ._ranks import Ranks
from ._requests import Part, Request

_TYPE_OF = {numpy.dtype(name): number for number, name in enumerate(ELEMENT_TYPES)
            if name not in ("bfloat16", "opaque")}


def _element_type(dtype: Any) -> int:
    known = _TYPE_OF.get(dtype)
    if known is not None:
        return known
    # NumPy has no bfloat16 of its own, but ml_dtypes adds one.
    return ELEMENT_TYPES.index("bfloat16") if dtype.name == "bfloat16" else OPAQUE


def _buffer(values: ndarray) -> Buffer:
    return Buffer(values, values.ctypes.data, values.size, _element_type(values.dtype),
                  values.itemsize)


def _require_array(values: Any, name: str) -> None:
    if not isinstance(values, ndarray):
        raise BadInputError(f"{name} must be a NumPy array, not {type(values).__name__}")
    if type(values) is not ndarray and isinstance(values, numpy.ma.MaskedArray):
        raise BadInputError(f"{name} is a masked array, whose mask would not be sent; fill it")
    if values.dtype.hasobject:
        raise BadInputError(f"{name} has the dtype {values.dtype}, whose elements point into this "
                            "process; pickle them, and send the bytes")


def _read(values: ndarray, name: str) -> Buffer:
    _require_array(values, name)
    return _buffer(numpy.ascontiguousarray(values))


def _written(values: ndarray, name: str) -> Buffer:
    _require_array(values, name)
    if not values.flags.writeable:
        raise BadInputError(f"{name} is read-only, but the call writes to it; pass a copy")
    if not values.flags.c_contiguous:
        raise BadInputError(f"{name} is not contiguous in C order, but the call works in place; "
                            "make it with numpy.ascontiguousarray")
    return _buffer(values)


def _in_rows(buffer: Buffer, values: ndarray) -> Buffer:
    """Each row becomes one element, so that ranks whose rows differ in size get an error."""
    if values.ndim < 2:
        return buffer
    return buffer._replace(length=len(values), element_type=OPAQUE,
                           element_bytes=values.itemsize * math.prod(values.shape[1:]))


def _require_one_dtype(sent: ndarray, out: ndarray) -> None:
    if sent.dtype != out.dtype:
        raise BadInputError(f"out has the dtype {out.dtype}, but what is sent has {sent.dtype}")


def _reducible(values: ndarray, op: str) -> ndarray:
    """`values`, or the same numbers in a type that the library combines."""
    if _element_type(values.dtype) != OPAQUE:
        return values
    if values.dtype == numpy.float16:
        return values.astype(numpy.float32)
    if values.dtype in (numpy.complex64, numpy.complex128) and op == "sum":
        return values.reshape(-1).view(values.real.dtype)
    raise BadInputError(f"values has the dtype {values.dtype}, which has no {op} here; convert it "
                        "to integers or floats in this machine's byte order")


class ArrayCalls:
    """`is_awaited` says that the caller waits at once for each request."""

    def __init__(self, ranks: Ranks, is_awaited: bool) -> None:
        self._ranks = ranks
        self._is_awaited = is_awaited

    def _start(self, call: Call, finish: Callable[[], Any]) -> Request[Any]:
        return Request([self._ranks.start(call, self._is_awaited)], finish)

    def _start_unsized(self, kind: Kind, own: Buffer, finish: Callable[[bytearray], Any],
                       rank: int = 0) -> Request[Any]:
        pending = self._ranks.start(Call(kind, read=own, rank=rank, is_unsized=True),
                                    self._is_awaited)
        return Request([pending], lambda: finish(pending.bytes_of(Part.RECEIVED)))

    def reduction(self, kind: Kind, values: ndarray, op: str, root: int = 0,
                  algorithm: str = "auto") -> Request[ndarray]:
        buffer = _written(values, "values")
        members = {"operation": position_of(op, "op", OPERATIONS),
                   "algorithm": position_of(algorithm, "algorithm", ALGORITHMS),
                   "rank": whole_number(root, "root")}
        combined = _reducible(values, op)
        if kind == Kind.REDUCE_SCATTER and combined.size != values.size:
            raise BadInputError("reduce_scatter could split a complex number between two ranks; "
                                "give it the real and the imaginary parts apart")

        def finish() -> ndarray:
            if combined.itemsize > values.itemsize:
                numpy.copyto(values, combined)
            if kind == Kind.REDUCE_SCATTER:
                return numpy.asarray(values).reshape(-1)[
                    self._ranks.segment_of(self._ranks.rank, values.size)]
            return values

        return self._start(
            Call(kind, buffer if combined is values else _buffer(combined), None, None, **members),
            finish)

    def broadcast(self, values: ndarray, root: int) -> Request[ndarray]:
        root = whole_number(root, "root")
        buffer = (_read if root == self._ranks.rank else _written)(values, "values")
        return self._start(Call(Kind.BROADCAST, buffer, rank=root), lambda: values)

    def broadcast_bytes(self, data: bytes, root: int) -> Request[bytes]:
        root = whole_number(root, "root")
        own = numpy.frombuffer(as_bytes(data, "data") if root == self._ranks.rank else b"", "uint8")
        return self._start_unsized(Kind.BROADCAST, _buffer(own), bytes, root)

    def allgather(self, own: ndarray, out: ndarray | None,
                  counts: Iterable[int] | None) -> Request[ndarray]:
        sent = _read(own, "own")
        if out is None:
            if counts is not None:
                raise BadInputError("counts is only for a call with out; leave it out")
            return self._start_unsized(
                Kind.ALLGATHER, _in_rows(sent, own),
                lambda received: numpy.frombuffer(received, own.dtype).reshape(-1, *own.shape[1:]))
        buffer = _written(out, "out")
        _require_one_dtype(own, out)
        lengths = None if counts is None else [
            whole_number(count, "a count", 0, sys.maxsize) for count in counts]
        return self._start(Call(Kind.ALLGATHER, buffer, sent, lengths), lambda: out)

    def all_to_all(self, values: ndarray, out: ndarray | None) -> Request[ndarray]:
        sent = _read(values, "values")
        received = numpy.empty(values.shape, values.dtype) if out is None else out
        buffer = _written(received, "out")
        _require_one_dtype(values, received)
        return self._start(Call(Kind.ALL_TO_ALL, buffer, sent), lambda: received)

    def send(self, values: ndarray, to: int, tag: int) -> Request[None]:
        return self._start(Call(Kind.SEND, read=_read(values, "values"),
                                rank=whole_number(to, "to"), tag=whole_number(tag, "tag")),
                           lambda: None)

    def receive(self, values: ndarray, source: int, tag: int) -> Request[ndarray]:
        return self._start(Call(Kind.RECEIVE, _written(values, "values"),
                                rank=whole_number(source, "source"), tag=whole_number(tag, "tag")),
                           lambda: values)

    def barrier(self) -> Request[None]:
        return self._start(Call(Kind.BARRIER), lambda: None)


def as_bytes(data: Any, name: str) -> bytes:
    """`bytes(7)` would make seven zeros."""
    if not isinstance(data, (bytes, bytearray, memoryview)):
        raise BadInputError(f"{name} must be bytes, not {type(data).__name__}")
    return bytes(data)
