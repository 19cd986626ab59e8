"""Writes the files of test_formats.py. It runs under the Python that has pandas and pyarrow.

    pandas_files.py FOLDER [PARQUET_FILE...]

FOLDER/expected.json then has pyarrow's values for the files of many types, and for those named.
"""

import datetime
import decimal
import json
import math
import random
import sys
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

EPOCH = datetime.datetime(1970, 1, 1)


def click_frame():
    dice = random.Random(1)
    rows = [{"user": None if row % 29 == 0 else dice.randrange(10**11, 10**11 + 12),
             "city": dice.choice(["Oslo", "Köln", 'Lima, "PE"', "NA", None]),
             "price": round(dice.uniform(1, 90), 2),
             "member": dice.random() < 0.5,
             "tags": dice.sample(["a", "b c", "it's", "é"], dice.randrange(4)),
             "history": [dice.randrange(9) for _ in range(dice.randrange(5))],
             "title": [dice.randrange(-9, 9) / 4 for _ in range(3)],
             "time": EPOCH + datetime.timedelta(days=19723 + row // 100, minutes=7 * (row % 100)),
             "day": f"2024-01-0{1 + row // 100}",
             "unused": {"a": [[row]]},
             "clicked": dice.randrange(2)} for row in range(300)]
    frame = pd.DataFrame(rows)
    assert frame["user"].dtype == "float64"
    return frame


def write_stream(table, file, rows=100):
    with pa.ipc.new_stream(file, table.schema) as stream:
        stream.write_table(table, rows)


WRITERS = {
    "csv": lambda frame, file: frame.to_csv(file, index=False),
    "parquet": lambda frame, file: frame.to_parquet(file, row_group_size=70),
    "feather": lambda frame, file: frame.reset_index(drop=True).to_feather(file, chunksize=70),
    "arrows": lambda frame, file: write_stream(pa.Table.from_pandas(frame), file),
    "jsonl": lambda frame, file: frame.to_json(file, orient="records", lines=True,
                                               date_format="iso"),
}


def write_clicks(folder):
    frame = click_frame()
    for suffix, write in WRITERS.items():
        write(frame, folder / f"clicks.{suffix}")
        for day, rows in frame.groupby("day"):
            part = folder / f"by-day-{suffix}" / f"day={day.replace('-', '%2D')}"
            part.mkdir(parents=True)
            write(rows.drop(columns="day"), part / f"part-0.{suffix}")

    (folder / "retyped").mkdir()
    users = frame["user"].astype("Int64")
    for part, types in enumerate([
            {"user": users, "price": frame["price"].astype("float32")},
            {"user": users.astype("string"), "city": frame["city"].astype("category")},
            {"time": frame["time"].dt.tz_localize("UTC").dt.tz_convert("+05:30")}]):
        rows = frame.assign(**types)[100 * part:100 * part + 100]
        rows.to_parquet(folder / "retyped" / f"{part}.parquet")
    frame.assign(user=frame["time"]).to_parquet(folder / "user-as-time.parquet")
    frame.drop(columns="city").to_parquet(folder / "no-city.parquet")
    frame.assign(city=frame["tags"]).to_parquet(folder / "city-as-list.parquet")
    frame.to_parquet(folder / "checksums.parquet", write_page_checksum=True, compression=None,
                     write_statistics=False)
    huge = pa.DictionaryArray.from_arrays([0] * 300, ["x" * (32 << 20)])
    table = pa.Table.from_pandas(frame.drop(columns="city")).append_column("city", huge)
    with pa.ipc.new_file(folder / "huge.feather", table.schema,
                         options=pa.ipc.IpcWriteOptions(compression="zstd")) as file:
        file.write_table(table)
    pq.write_table(table, folder / "huge.parquet", compression="zstd", write_statistics=False,
                   dictionary_pagesize_limit=64 << 20, store_schema=False)
    # Older writers do not declare the length of texts, so here that number becomes 0.
    length = 2 * 300 * (32 << 20)
    declared = bytes(length >> shift & 127 | (shift < 28) << 7 for shift in range(0, 35, 7))
    stored = (folder / "huge.parquet").read_bytes()
    assert declared in stored
    (folder / "hidden.parquet").write_bytes(stored.replace(declared, b"\x80\x80\x80\x80\0"))


def many_types():
    """Those that Parquet can hold, and those that only Arrow can."""
    numbers, words = [1, None, 120], ["Köln", None, "a text of more than twelve bytes"]
    money = [decimal.Decimal("-1.25"), None, decimal.Decimal("7")]
    lists = [[1, None], None, [3, 4]]
    columns = {str(kind): pa.array(values, kind) for values, kinds in [
        (numbers, [pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(),
                   pa.uint32(), pa.date32(), pa.duration("s"), pa.time32("s")]),
        ([2**64 - 1, None, 0], [pa.uint64()]),
        ([0.1, None, math.nan], [pa.float32(), pa.float64()]),
        ([True, None, False], [pa.bool_()]),
        ([None] * 3, [pa.null()]),
        ([-86400000, None, 1700006400000], [pa.date64()]),
        ([-1000, None, 1700000000], [pa.timestamp(unit) for unit in ("s", "ms", "us", "ns")]),
        (words, [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(),
                 pa.binary_view()]),
        ([b"\0\xff", None, b"ok"], [pa.binary(2)]),
        (lists, [pa.list_(pa.int8()), pa.large_list(pa.float64())]),
        ([[1, None], [0, 0], [3, 4]], [pa.list_(pa.int16(), 2)]),
        ([[], None, [[1]]], [pa.list_(pa.list_(pa.int8()))]),
        ([[("a", 1)], None, []], [pa.map_(pa.string(), pa.int8())]),
    ] for kind in kinds}
    # --keep has commas between its names.
    columns = {name.replace(",", ""): values for name, values in columns.items()}
    columns |= {
        "half": pa.array(np.array([0.5, -2, 1024], np.float16)),
        "decimal": pa.array(money, pa.decimal128(9, 2)),
        "wide decimal": pa.array([decimal.Decimal(0), None, decimal.Decimal(10**40)],
                                 pa.decimal256(60, 18)),
        "zoned": pa.array([0, None, 1700000000], pa.timestamp("s", "+02:00")),
        "uuid": pa.array([uuid.UUID(int=7).bytes, None, b"0123456789abcdef"], pa.uuid()),
        "dictionary": pa.array(words).dictionary_encode(),
        "struct": pa.array([{"unused": [[1]], "inner": {"id": 1}}, None, {"inner": None}]),
        "structs": pa.array([[{"id": 1, "x": "a"}, None, {"x": "b"}], None, []]),
    }
    only_arrow = {
        "view": pa.array(lists, pa.list_view(pa.int8())),
        "large view": pa.array(lists, pa.large_list_view(pa.int8())),
        "decimal32": pa.array(money, pa.decimal32(5, 2)),
        "decimal64": pa.array(money, pa.decimal64(12, 2)),
        "dictionaries": pa.ListArray.from_arrays([0, 2, 2, 3], columns["dictionary"]),
        "union": pa.UnionArray.from_sparse(pa.array([0, 0, 0], pa.int8()), [pa.array(numbers)]),
    }
    return pa.table(columns), pa.table(columns | only_arrow)


def is_list(kind):
    return isinstance(kind, (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType,
                             pa.LargeListViewType)) and not pa.types.is_map(kind)


def columns_in(name, kind, path=(), lists=0):
    """Each column's name, and the fields that lead to its values if it has a meaning."""
    while is_list(kind):
        kind, lists = kind.value_type, lists + 1
    has_meaning = lists <= 1 and not any(
        test(kind) for test in (pa.types.is_nested, pa.types.is_duration, pa.types.is_time))
    yield name, path if has_meaning else None
    for field in kind if pa.types.is_struct(kind) else []:
        yield from columns_in(f"{name}.{field.name}", field.type, (*path, field.name), lists)


def plain(scalar, path):
    """A value as JSON can hold it. A tag says how to compare it with a text."""
    if not scalar.is_valid:
        return None
    if is_list(scalar.type):
        return [plain(element, path) for element in scalar.values]
    if path:
        return plain(scalar[path[0]], path[1:])
    if pa.types.is_timestamp(scalar.type):
        return {"time": scalar.value * 10**6 // {"s": 1, "ms": 10**3, "us": 10**6,
                                                 "ns": 10**9}[scalar.type.unit]}
    value = scalar.as_py()
    if isinstance(value, datetime.date):
        return {"time": (value - EPOCH.date()).days * 86400 * 10**6}
    if isinstance(value, bytes):
        is_text = b"\0" not in value and value.decode(errors="ignore").encode() == value
        return value.decode() if is_text else "0x" + value.hex()
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, (float, decimal.Decimal)):
        is_short = scalar.type in (pa.float16(), pa.float32())
        return {"number": str(np.float32(value) if is_short else value)}
    return str(value).lower() if isinstance(value, bool) else str(value)


def values_of(table):
    return {name: path if path is None else [plain(cell, path) for cell in table[field.name]]
            for field in table.schema for name, path in columns_in(field.name, field.type)}


def main(folder, *others):
    write_clicks(folder)
    storable, everything = many_types()
    pq.write_table(storable, folder / "types.parquet")
    write_stream(everything, folder / "types.arrows", rows=2)
    tables = {folder / "types.parquet": storable, folder / "types.arrows": everything}
    tables |= {file: pq.ParquetFile(file, coerce_int96_timestamp_unit="us").read()
               for file in others}
    (folder / "expected.json").write_text(
        json.dumps({str(file): values_of(table) for file, table in tables.items()}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
