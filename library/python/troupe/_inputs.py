"""Holds an estimator's later rows to the columns of those that it was fitted on."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from . import _tables
from ._errors import BadInputError, warn


@dataclass(frozen=True)
class Layout:
    width: int
    # None if the columns are known by their places.
    names: list[str] | None
    is_sparse: bool


def first_rows(X: Any) -> tuple[pa.Table, Layout]:
    if _tables.is_sparse(X):
        return _tables.sparse_table(X), Layout(X.shape[1], None, True)
    table = _dense(X)
    names = table.column_names if _tables.has_names(table) else None
    return table, Layout(table.num_columns, names, False)


def later_rows(X: Any, layout: Layout, estimator: str) -> pa.Table:
    """Columns are found by name if both sides have names, and otherwise by place."""
    if _tables.is_sparse(X):
        _require_width(X.shape[-1], layout, estimator)
        if layout.is_sparse:
            return _tables.sparse_table(X)
        table = _tables.dense_columns(X, range(layout.width))
    else:
        table = _dense(X)
    # Such as a frame that was made of an array, and then reordered.
    if sorted(table.column_names) == sorted(_tables.places(table.num_columns)):
        table = table.select(_tables.places(table.num_columns))
    has_names = _tables.has_names(table)
    if has_names and layout.names is not None:
        return table
    _require_width(table.num_columns, layout, estimator)
    if has_names or layout.names is not None:
        warn(f"only one of X and the rows that {estimator} was fitted on has feature names, so "
             "the columns are matched by their places")
    table = table.rename_columns(layout.names or _tables.places(layout.width))
    return _tables.to_sparse_table(table) if layout.is_sparse else table


def _dense(X: Any) -> pa.Table:
    if _tables.paths_in(X) is not None:
        raise BadInputError("X must be a table, or a matrix in memory. Files are for troupe.run, "
                            "and for an estimator's model_")
    return _tables.to_table(X)


def _require_width(width: int, layout: Layout, estimator: str) -> None:
    if width != layout.width:
        raise BadInputError(f"X has {width} features, but {estimator} is expecting {layout.width} "
                            "features as input")
