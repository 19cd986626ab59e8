"""Hands tables and paths to the library. Columns cross by Arrow's C stream interface."""

import ctypes
from collections.abc import Mapping
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

import pyarrow as pa

from ._json import to_json
from ._library import Handle, c_text, checked, function, stoppable

_from_arrow = checked("troupe_table_from_arrow", c_void_p, c_char_p, c_void_p)
_store = checked("troupe_table_store", c_void_p, c_char_p, c_void_p)
_free_table = function("troupe_table_free", None, c_void_p)
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi))


def import_table(table: pa.Table, name: str) -> Handle:
    capsule = table.__arrow_c_stream__()
    handle = Handle(_free_table)
    _from_arrow(_capsule_pointer(capsule, b"arrow_array_stream"), name.encode(), handle.out)
    return handle


def store_table(table: pa.Table, name: str, path: str) -> None:
    """Writes the typed columns to a file that a job can name."""
    stoppable(lambda stop: _store(import_table(table, name), c_text(path), ctypes.byref(stop)))


class Rows(ctypes.Structure):
    """A `troupe_rows`, which keeps alive what it points to."""

    _fields_ = [("table", c_void_p), ("paths", POINTER(c_char_p)), ("path_count", c_size_t),
                ("settings", c_char_p), ("stop", POINTER(c_int))]

    def __init__(self, source: pa.Table | list[str], name: str,
                 settings: Mapping[str, Any] | None, stop: c_int) -> None:
        super().__init__(settings=to_json(settings or {}).encode(), stop=ctypes.pointer(stop))
        if isinstance(source, list):
            self.paths = (c_char_p * len(source))(*map(c_text, source))
            self.path_count = len(source)
        else:
            self._handle = import_table(source, name)
            self.table = self._handle._as_parameter_
