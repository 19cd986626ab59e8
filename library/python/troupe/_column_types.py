"""Gives later columns the types of fitting, where the same value would be read otherwise."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from ._errors import BadInputError


def as_fitted(table: pa.Table, types: Mapping[str, pa.DataType]) -> pa.Table:
    for place, (name, kind) in enumerate(zip(table.column_names, table.schema.types)):
        if (fitted := types.get(name, kind)) != kind:
            table = table.set_column(place, name, _converted(table[place], fitted, name))
    return table


def _converted(column: pa.ChunkedArray, fitted: pa.DataType, name: str) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_timestamp(kind) and pa.types.is_timestamp(fitted):
        _require_same_clock(kind.tz, fitted.tz, name)
    # As categories, True is not 1, and 0.1 in float32 is another number once it is widened.
    if kind == pa.bool_() and _is_number(fitted):
        return column.cast(pa.int8())
    is_widened = (fitted, kind) == (pa.float32(), pa.float64())
    if is_widened or (fitted == pa.bool_() and _is_number(kind)):
        values = column.to_numpy()
        is_missing = np.isnan(values)
        with np.errstate(over="ignore"):
            narrow = values.astype(fitted.to_pandas_dtype())
        if ((narrow == values) | is_missing).all():
            return pa.chunked_array([pa.array(narrow, mask=is_missing)])
    return column


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def _require_same_clock(zone: str | None, fitted: str | None, name: str) -> None:
    """A time without a zone is read as UTC, so beside another zone it would be hours off."""
    if (zone is None) != (fitted is None) and (zone or fitted) not in ("UTC", "Etc/UTC", "+00:00"):
        raise BadInputError(f"column {name!r} has the time zone {zone}, but had {fitted} in fit; "
                            "add or remove the zone with tz_localize, so that both are alike")
