"""Turns the library's results into a frame."""

import ctypes
import logging
from collections.abc import Callable, Mapping
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ._errors import warn
from ._json import parse
from ._library import Handle, function

_FLOAT32, _INT64, _TEXT = range(3)


class _Column(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("type", c_int), ("values", c_void_p), ("offsets", c_void_p)]


_lines = function("troupe_results_lines", c_size_t, c_void_p)
_columns = function("troupe_results_columns", POINTER(_Column), c_void_p, POINTER(c_size_t))
_rows = function("troupe_results_rows", c_void_p, c_void_p)
_report = function("troupe_results_report", c_char_p, c_void_p)
_free = function("troupe_results_free", None, c_void_p)


def _copy_of(address: int | None, dtype: Any, count: int) -> np.ndarray:
    array = np.empty(count, dtype)
    if address is not None:
        ctypes.memmove(array.ctypes.data, address, array.nbytes)
    return array


def pass_on(report: Mapping[str, Any]) -> None:
    """Gives the user what the command would have logged."""
    for note in report.get("notes", ()):
        logging.getLogger("troupe").info("%s", note)
    for warning in report.get("warnings", ()):
        warn(warning)


class Results:
    """What a call that fills in a `troupe_results**` gives, copied out of the library."""

    def __init__(self, call: Callable[..., None], *arguments: Any) -> None:
        handle = Handle(_free)
        call(*arguments, handle.out)
        lines = _lines(handle)
        count = c_size_t()
        columns = _columns(handle, ctypes.byref(count))[:count.value]
        self.names: list[str] = [column.name.decode(errors="replace") for column in columns]
        self.columns: list[Any] = [_values_of(column, lines) for column in columns]
        self.rows = _copy_of(_rows(handle), np.int64, lines)
        self.report = parse(_report(handle))

    def convert(self, place: int, kind: pa.DataType) -> None:
        """Gives a column of texts back the type of whole numbers that it was written from."""
        if pa.types.is_dictionary(kind):
            kind = kind.value_type
        if pa.types.is_integer(kind):
            self.columns[place] = self.columns[place].cast(kind)

    def prepend(self, name: str, values: pd.Series) -> None:
        self.names.insert(0, name)
        self.columns.insert(0, values)

    def to_frame(self, index: pd.Index | None) -> pd.DataFrame:
        """Each line gets its row's label in `index`, or else its row's number."""
        pass_on(self.report)
        # By place, since a kept column may have the name of a result.
        frame = pd.DataFrame(dict(enumerate(map(_to_pandas, self.columns))), copy=False)
        frame.columns = self.names
        frame.index = self.rows if index is None else index.take(self.rows)
        frame.attrs = {key: self.report[key] for key in ("skipped_rows", "unknown_keys")}
        return frame


def _values_of(column: _Column, lines: int) -> np.ndarray | pa.Array:
    if column.type != _TEXT:
        return _copy_of(column.values, np.float32 if column.type == _FLOAT32 else np.int64, lines)
    offsets = _copy_of(column.offsets, np.int64, lines + 1)
    text = _copy_of(column.values, np.uint8, int(offsets[-1]) if lines else 0)
    filled = np.packbits(np.diff(offsets) > 0, bitorder="little")
    return pa.LargeStringArray.from_buffers(lines, pa.py_buffer(offsets), pa.py_buffer(text),
                                            pa.py_buffer(filled))


def _to_pandas(values: Any) -> Any:
    return values.to_pandas() if isinstance(values, pa.Array) else values
