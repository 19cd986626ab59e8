"""The package's own reader of Parquet and Arrow files, which needs only pyarrow."""

import decimal
import json
import os
import subprocess
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import troupe
from troupe._rows import store_table

ROWS = 300
TABLE = pa.table({
    "unused": [{"a": [[row]]} for row in range(ROWS)],
    "city": [["Oslo", "Köln", None][row % 3] for row in range(ROWS)],
    "user": [{"age": row % 50, "id": row % 11} for row in range(ROWS)],
    "tags": [list("abc"[:row % 4]) for row in range(ROWS)],
    "cost": [decimal.Decimal(row) / 4 for row in range(ROWS)],
    "time": pa.array(range(0, 1000 * ROWS, 1000), pa.timestamp("ms")),
    "key": pa.array([uuid.UUID(int=row).bytes for row in range(ROWS)], pa.uuid()),
    "clicked": [row % 3 % 2 for row in range(ROWS)]})
KEPT = ["user.id", "tags", "cost", "time", "key"]
JOB = {"data": {"label": "clicked", "categorical": ["city"], "numeric": ["user.age"]},
       "model": {"type": "logistic"}, "train": {"epochs": 2, "batch_size": 32}}


def write(table, file):
    if file.suffix == ".parquet":
        pq.write_table(table, file, row_group_size=70, write_page_checksum=True, compression=None,
                       write_statistics=False, store_schema=False)
    else:
        new = pa.ipc.new_stream if file.suffix == ".arrows" else pa.ipc.new_file
        with new(file, table.schema) as writer:
            writer.write_table(table, 70)
    return file


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Trained on Parquet by the program, with the package's reader."""
    folder = tmp_path_factory.mktemp("parquet")
    job = {**JOB, "data": {**JOB["data"], "train": str(write(TABLE, folder / "rows.parquet"))}}
    (folder / "job.json").write_text(json.dumps(job))
    reader = Path(troupe.__file__).with_name("bin") / "troupe-arrow-reader"
    subprocess.run([os.environ["TROUPE"], "run", "job.json", "--out", "run"], cwd=folder,
                   env={**os.environ, "TROUPE_ARROW_READER": str(reader)}, check=True)
    return troupe.load(folder / "run")


@pytest.mark.parametrize("suffix", ["parquet", "feather", "arrows"])
def test_a_file_means_what_its_table_does(model, tmp_path, suffix):
    # Only a file's kept columns come as Troupe has read them.
    store_table(TABLE, "rows", str(tmp_path / "rows.troupe-table"))
    expected = model.predict(tmp_path / "rows.troupe-table", keep=KEPT)
    assert expected["probability"].nunique() > 50
    assert model.predict(write(TABLE, tmp_path / f"rows.{suffix}"), keep=KEPT).equals(expected)


@pytest.mark.parametrize("name, change, words", [
    ("rows.parquet", lambda data: data[:-8], "damaged or cut short"),
    ("rows.feather", lambda data: data[:len(data) // 2], "damaged or cut short"),
    ("rows.arrows", lambda data: data[:-8], "lacks the mark of its end"),
    ("rows.arrows", lambda data: data * 2, "more follows"),
    ("rows.parquet", lambda data: b"PARE" + data[4:], "is encrypted"),
    ("rows.parquet", lambda data: data.replace(b"Oslo", b"Oslu"),
     'row group 1, from row 1, column "city": .*CRC'),
])
def test_a_damaged_file_is_refused(model, tmp_path, name, change, words):
    file = write(TABLE, tmp_path / name)
    file.write_bytes(change(file.read_bytes()))
    with pytest.raises(troupe.BadInputError, match=f"{name}.*{words}"):
        model.predict(file)


def test_a_small_file_that_stands_for_too_much_is_refused(model, tmp_path):
    rows = 10_000
    table = pa.table({"city": pa.DictionaryArray.from_arrays([0] * rows, ["x" * (1 << 20)]),
                      "user.age": range(rows)})
    with pa.ipc.new_file(tmp_path / "huge.feather", table.schema) as writer:
        writer.write_table(table)
    with pytest.raises(troupe.BadInputError, match="record batch 1, .*limit of 8 GiB"):
        model.predict(tmp_path / "huge.feather")


def test_a_value_without_a_meaning_is_refused_with_its_column(model, tmp_path):
    table = TABLE.append_column("far", pa.array([2**62] * ROWS, pa.timestamp("s")))
    with pytest.raises(troupe.BadInputError, match='from its row 1, column "far": a time lies'):
        model.predict(write(table, tmp_path / "rows.feather"), keep=["far"])
