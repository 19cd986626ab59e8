"""Schemas and rows as the protocol's frames."""

import ctypes
import struct
from collections.abc import Callable, Iterator
from ctypes import POINTER, c_char_p, c_size_t, c_void_p
from typing import Any

import pyarrow as pa

from .._library import checked
from .._rows import import_table

_RESULT = POINTER(c_void_p), POINTER(c_size_t)
_schema_frame = checked("troupe_reader_schema", c_void_p, *_RESULT)
_batch_frame = checked("troupe_reader_batch", c_void_p, POINTER(c_char_p), c_size_t, *_RESULT)


def schema_frame(schema: Any, groups: list[tuple[int, int]]) -> tuple[bytes, list[bytes]]:
    """The frame, and the names of its columns."""
    frame = _encoded(_schema_frame, schema, [])
    names, end = [], 4
    for _ in range(_count_at(frame, 0)):
        name_end = end + 4 + _count_at(frame, end)
        names.append(frame[end + 4:name_end])
        # The name of its type, and a byte each for its shape and its type.
        end = name_end + 4 + _count_at(frame, name_end) + 2
    sizes = b"".join(struct.pack("QQ", *group) for group in groups)
    return frame[:end] + struct.pack("I", len(groups)) + sizes, names


def batch_frames(batch: Any, names: list[bytes], most_rows: int) -> Iterator[tuple[bytes, int]]:
    """Each frame, and its count of rows."""
    columns = (c_char_p * len(names))(*names)
    first, step = 0, most_rows
    while first < batch.num_rows:
        part = batch.slice(first, step)
        frame = _encoded(_batch_frame, batch.schema, [part], columns, len(names))
        rows = _count_at(frame, 0)
        yield frame, rows
        first, step = first + rows, min(2 * rows, most_rows)


def refusal_frame(place: str, problem: str) -> bytes:
    texts = (text.encode(errors="replace") for text in (place, problem))
    return b"".join(struct.pack("I", len(text)) + text for text in texts)


def _count_at(frame: bytes, offset: int) -> int:
    return int(struct.unpack_from("I", frame, offset)[0])


def _encoded(encode: Callable[..., None], schema: Any, batches: list[Any], *more: Any) -> bytes:
    table = import_table(pa.RecordBatchReader.from_batches(schema, batches), "")
    frame, size = c_void_p(), c_size_t()
    encode(table, *more, ctypes.byref(frame), ctypes.byref(size))
    return ctypes.string_at(frame, size.value)
