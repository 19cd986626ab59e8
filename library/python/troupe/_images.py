"""Writes arrays of images as IDX files, which are their bytes after a short header."""

import os
import struct
import tempfile
import weakref
from typing import IO, Any

import numpy as np

from ._errors import BadInputError


def are_images(rows: Any) -> bool:
    return isinstance(rows, np.ndarray) and rows.ndim in (3, 4)


def store_images(images: Any, labels: Any, folder: str, name: str) -> dict[str, str]:
    """Returns the set of a job that names them. `labels` may be None."""
    paths = {}
    for key, values in ("images", images), ("labels", labels):
        if values is not None:
            paths[key] = os.path.join(folder, f"{name}.{key}")
            with open(paths[key], "xb") as file:
                _write(values, key, file)
    return paths


class UnnamedFiles(list[str]):
    """Paths by which this process reads arrays as IDX files, for as long as the list lasts."""

    def add(self, values: Any, key: str) -> "UnnamedFiles":
        file = tempfile.TemporaryFile()
        weakref.finalize(self, file.close)
        _write(values, key, file)
        self.append(f"/proc/self/fd/{file.fileno()}")
        return self


def _write(values: Any, key: str, file: IO[bytes]) -> None:
    array = np.asarray(values)
    # Floats could be scaled to 1 or to 255.
    if array.dtype.kind not in "iu" or (array.size and not 0 <= array.min() <= array.max() < 256):
        raise BadInputError(f"{key}: expected an array of integers from 0 to 255")
    file.write(struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape))
    file.write(np.ascontiguousarray(array, np.uint8).data)
    file.flush()
