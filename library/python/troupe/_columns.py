"""Turns one column of pandas, NumPy, Polars or plain Python into an Arrow array."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ._errors import BadInputError

_CONTAINERS = (list, tuple, set, dict, np.ndarray)
# pyarrow recurses into cells without a bound, so a list that holds itself would crash it.
_MOST_DEPTH = 32


def to_column(values: Any, name: str) -> pa.Array | pa.ChunkedArray:
    """The result is read as the same column of a CSV file is. `name` is for errors."""
    try:
        return _convert(values)
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise BadInputError(f"column {name!r}: {error}") from error


def _convert(values: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, (pa.Array, pa.ChunkedArray)):
        return values
    if isinstance(values, pd.Series):
        return _from_pandas(values)
    if isinstance(values, (pd.Index, pd.api.extensions.ExtensionArray)):
        return _from_pandas(pd.Series(values, dtype=values.dtype, copy=False))
    if hasattr(values, "__arrow_c_stream__"):
        return pa.chunked_array(values)
    if isinstance(values, (list, tuple, range)):
        return _from_objects(np.fromiter(values, object, len(values)))
    return _from_numpy(np.asanyarray(values))


def _from_pandas(series: pd.Series) -> pa.Array | pa.ChunkedArray:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        categories = _convert(dtype.categories)
        if isinstance(categories, pa.ChunkedArray):
            categories = categories.combine_chunks()
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), categories)
    if isinstance(dtype, (pd.IntervalDtype, pd.PeriodDtype)):
        return _as_text(series.to_numpy(object))
    if isinstance(dtype, (np.dtype, pd.SparseDtype)):
        return _from_numpy(series.to_numpy())
    return pa.array(series, from_pandas=True)


def _from_numpy(array: np.ndarray) -> pa.Array | pa.ChunkedArray:
    if array.ndim != 1:
        raise ValueError(f"expected a value for each row, found the shape {array.shape}")
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if array.dtype.kind in "OSUT":
        cells = np.ma.getdata(array).astype(object, copy=False)
        return _from_objects(np.where(array.mask, None, cells) if np.ma.is_masked(array) else cells)
    dtype = np.float64 if array.dtype == np.longdouble else array.dtype.newbyteorder("=")
    # A mask is left out if it hides nothing, since pyarrow refuses NumPy's scalar for that.
    mask = np.ma.getmaskarray(array) if np.ma.is_masked(array) else None
    return pa.array(np.ma.getdata(array).astype(dtype, copy=False), mask=mask)


def _from_objects(cells: np.ndarray) -> pa.Array | pa.ChunkedArray:
    _require_shallow(cells)
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):
        # Such as numbers beside words, or ids beyond 64 bits.
        return _as_text(cells)


def _as_text(cells: np.ndarray) -> pa.Array:
    texts = [None if is_missing else str(cell) for cell, is_missing in zip(cells, pd.isna(cells))]
    return pa.array(texts, pa.large_string())


def _require_shallow(cells: np.ndarray) -> None:
    holders: Any = [cells]
    for _ in range(_MOST_DEPTH):
        kinds = set(map(type, itertools.chain.from_iterable(holders)))
        if not any(issubclass(kind, _CONTAINERS) for kind in kinds):
            return
        inner = {id(cell): cell for cell in itertools.chain.from_iterable(holders)
                 if isinstance(cell, _CONTAINERS)}
        holders = [_objects_in(cell) for cell in inner.values()]
    raise ValueError(f"a cell is nested more than {_MOST_DEPTH} levels deep")


def _objects_in(container: Any) -> Any:
    if isinstance(container, np.ndarray):
        return container.ravel() if container.dtype == object else ()
    return container.values() if isinstance(container, dict) else container
