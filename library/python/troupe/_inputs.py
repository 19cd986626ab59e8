"""Holds an estimator's later rows to the columns of those that it was fitted on."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import pyarrow as pa

from . import _tables
from ._column_types import as_fitted
from ._errors import BadInputError, warn


@dataclass(frozen=True)
class Layout:
    width: int
    # None if the columns are known by their places.
    names: list[str] | None
    is_sparse: bool
    # By the names that the model has for the columns.
    types: dict[str, pa.DataType]

    def reading(self, columns: Iterable[str]) -> "Layout":
        """Holds only these columns to their types."""
        return replace(self, types={name: self.types[name] for name in columns
                                    if name in self.types})


def first_rows(X: Any) -> tuple[pa.Table, Layout]:
    if _tables.is_sparse(X):
        return _tables.sparse_table(X), Layout(X.shape[1], None, True, {})
    table = _dense(X)
    names = table.column_names if _tables.has_names(table) else None
    table = table.rename_columns(_distinct(table.column_names))
    types = dict(zip(table.column_names, table.schema.types))
    return table, Layout(table.num_columns, names, False, types)


def later_rows(X: Any, layout: Layout, estimator: str) -> pa.Table:
    """Columns are found by name if both sides have names, and otherwise by place."""
    if _tables.is_sparse(X):
        _require_width(X.shape[-1], layout, estimator)
        if layout.is_sparse:
            return _tables.sparse_table(X)
        table = _tables.dense_columns(X, range(layout.width))
    else:
        table = _dense(X)
    if layout.names is not None and _names_columns(X, table, layout.names):
        return as_fitted(_by_name(table, layout.names), layout.types)
    table = _by_place(table, layout, estimator)
    return _tables.to_sparse_table(table) if layout.is_sparse else as_fitted(table, layout.types)


def _names_columns(X: Any, table: pa.Table, fitted: list[str]) -> bool:
    """The numbers of a frame that was made of an array count only if `fitted` are among them."""
    if not _is_numbered(table):
        return True
    is_frame = isinstance(X, (pd.DataFrame, Mapping)) or hasattr(X, "__arrow_c_stream__")
    return is_frame and set(fitted) <= set(table.column_names)


def _is_numbered(table: pa.Table) -> bool:
    """In any order."""
    return set(table.column_names) == set(_tables.places(table.num_columns))


def _by_name(table: pa.Table, fitted: list[str]) -> pa.Table:
    if (distinct := _distinct(fitted)) == fitted:
        return table
    renamed = dict(zip(_counted(fitted), distinct))
    return table.rename_columns([renamed.get(key, key[0]) for key in _counted(table.column_names)])


def _by_place(table: pa.Table, layout: Layout, estimator: str) -> pa.Table:
    _require_width(table.num_columns, layout, estimator)
    places = _tables.places(layout.width)
    if is_numbered := _is_numbered(table):
        table = table.select(places)
    if not is_numbered or layout.names is not None:
        warn(f"only one of X and the rows that {estimator} was fitted on has feature names, so "
             "the columns are matched by their places")
    return table.rename_columns(places if layout.names is None else _distinct(layout.names))


def _distinct(names: list[str]) -> list[str]:
    """Troupe matches names whatever their case and padding, so `r` and `R` get their places too."""
    counts = Counter(name.strip().casefold() for name in names)
    return [name if name.strip() and counts[name.strip().casefold()] == 1
            else f"{name.strip() or 'column'}_{place}" for place, name in enumerate(names)]


def _counted(names: list[str]) -> Iterator[tuple[str, int]]:
    """Each name, and how often it has come by then."""
    counts: Counter[str] = Counter()
    for name in names:
        counts[name] += 1
        yield name, counts[name]


def _dense(X: Any) -> pa.Table:
    if _tables.paths_in(X) is not None:
        raise BadInputError("X must be a table, or a matrix in memory. Files are for troupe.run, "
                            "and for an estimator's model_")
    return _tables.to_table(X)


def _require_width(width: int, layout: Layout, estimator: str) -> None:
    if width != layout.width:
        raise BadInputError(f"X has {width} features, but {estimator} is expecting {layout.width} "
                            "features as input")
