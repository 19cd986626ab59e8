"""A table in memory means what its file means. Apache Arrow's own reading is the reference."""

import datetime
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from shop import command

import troupe
from troupe._rows import store_table

QUICK = {"epochs": 2, "batch_size": 64}


def cells_of_every_type():
    """Four cells of each."""
    texts = ["a", None, "a text too long to lie within its view, ü", ""]
    blobs = [b"plain", None, b"\xff\x00 and too long to lie within its view", b""]
    lists = [[1, None, 3], None, [], [4]]
    moments = [datetime.datetime(2024, 2, 29, 23, 59, 58), None, datetime.datetime(1969, 1, 2),
               datetime.datetime(1970, 1, 1)]
    yield pa.nulls(4)
    yield pa.array([True, None, False, True])
    for name in "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64":
        yield pa.array([np.iinfo(name).min, None, np.iinfo(name).max, 7], name)
    for name in "float16", "float32", "float64":
        yield pa.array(np.array([0.1, np.nan, -6e-8, -np.inf], name))
    for kind in pa.string(), pa.large_string(), pa.string_view():
        yield pa.array(texts, kind)
    for kind in pa.binary(), pa.large_binary(), pa.binary_view():
        yield pa.array(blobs, kind)
    yield pa.array([b"abc", None, b"\xff\xfe\x01", b"xyz"], pa.binary(3))
    yield pa.array([uuid.UUID(int=2**127 + 5).bytes, None, bytes(16), bytes(range(16))], pa.uuid())
    for bits, digits in (32, 9), (64, 18), (128, 38), (256, 76):
        wholes = b"".join(whole.to_bytes(bits // 8, "little", signed=True)
                          for whole in (1 - 10**digits, 0, 5, -2**(bits // 2)))
        for scale in -2, 0, 2, 6, 9:
            kind = getattr(pa, f"decimal{bits}")(digits, scale)
            yield pa.Array.from_buffers(kind, 4, [None, pa.py_buffer(wholes)])
    for kind in pa.date32(), pa.date64():
        yield pa.array([each and each.date() for each in moments], kind)
    for unit in "s", "ms", "us", "ns":
        yield pa.array(moments, pa.timestamp(unit, "Asia/Tokyo"))
    yield pa.array([-1, 999, 1000, None], pa.timestamp("ns"))
    for kind in pa.list_, pa.large_list, pa.list_view, pa.large_list_view:
        yield pa.array(lists, kind(pa.int32()))
    yield pa.array([[0.5, 1], None, [None, 2], [3, 4]], pa.list_(pa.float32(), 2))
    for kind in pa.int8(), pa.uint8(), pa.int64():
        yield pa.DictionaryArray.from_arrays(pa.array([2, None, 0, 1], kind), pa.array(texts)[1:])
    yield pa.DictionaryArray.from_arrays(pa.array([199, 0, 1, 128], pa.uint8()), np.arange(200))
    yield pa.ListArray.from_arrays([0, 2, 2, 3, 4], pa.array(texts).dictionary_encode())


@pytest.fixture(scope="module")
def model_of_x(tmp_path_factory):
    frame = pd.DataFrame({"x": np.arange(40.0), "y": np.arange(40) % 2})
    return troupe.run({"data": {"label": "y", "numeric": "x"}, "model": {"type": "logistic"},
                       "train": QUICK}, tmp_path_factory.mktemp("x") / "run", train=frame)


def test_each_type_is_read_as_from_an_arrow_file(model_of_x, tmp_path):
    columns = {f"c{place}": cells for place, cells in enumerate(cells_of_every_type())}
    records = [{"id": 1, "tags": ["a"]}, None, {"id": None, "tags": None}, {"id": 4, "tags": []}]
    nested = {"record": pa.array(records), "records": pa.array([[{"id": 1}, None], None, [], []])}
    whole = pa.table({"x": [1.0, 2, 3, 4], **columns, **nested})
    # The slices' offsets are no multiple of 8, as their bits' places then are not.
    twice = pa.concat_tables([whole] * 3).combine_chunks()
    table = pa.concat_tables([whole, whole.slice(0, 0), twice.slice(3, 8), twice.slice(9)])
    with pa.ipc.new_stream(tmp_path / "rows.arrows", table.schema) as writer:
        writer.write_table(table)
    store_table(table, "rows", str(tmp_path / "rows.troupe-table"))
    keep = ",".join([*columns, "record.id", "record.tags", "records.id"])
    expected, found = (
        command("predict", model_of_x.folder, tmp_path / name, "--keep", keep, "--format",
                "jsonl").stdout.replace('","', "\n").splitlines()
        for name in ("rows.arrows", "rows.troupe-table"))
    assert len(expected) > 15 * len(columns)
    assert found == expected


@pytest.mark.parametrize("cells, words", [
    (pa.array([datetime.timedelta(1)]), "its type duration has no meaning"),
    (pa.array([[[1.0]]]), "its type list<list<double>> has no meaning"),
    (pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())), "its type map has no meaning"),
    (pa.array([2**62], pa.timestamp("s")), "over 290,000 years"),
    (pa.array([b"\xff"]).view(pa.string()), "row 1.*no characters of UTF-8"),
    (pa.DictionaryArray.from_arrays([5], [1.0], safe=False), "an index lies outside"),
    (pa.Array.from_buffers(pa.string_view(), 1, [
        None, pa.py_buffer(np.array([20, 0, 0, 1], np.int32)), pa.py_buffer(b"1" * 20)]),
     "lies outside"),
], ids=range(7))
def test_a_bad_column_is_refused_only_if_it_is_read(model_of_x, cells, words):
    with pytest.raises(troupe.BadInputError, match=words):
        model_of_x.model.predict(pa.table({"x": cells}))
    assert len(model_of_x.model.predict(pa.table({"x": [1], "other": cells}))) == 1


def test_large_rows_are_divided_among_frames_up_to_the_limit(model_of_x):
    def padded(rows, size):
        return pa.table({"x": pa.DictionaryArray.from_arrays([0] * rows, ["1" + " " * size])})

    assert len(model_of_x.model.predict(padded(70, 2**20))) == 70
    with pytest.raises(troupe.BadInputError, match="row 1: is larger than the limit of 64 MiB"):
        model_of_x.model.predict(padded(1, 2**26))


@pytest.mark.parametrize("first_index", [0, 1])
def test_a_sparse_matrix_is_its_libsvm_file(tmp_path, first_index):
    matrix = scipy.sparse.random(300, 40, 0.2, "csr", random_state=0)
    labels = matrix[:, :2].toarray().argmax(axis=1)
    file = tmp_path / "rows.libsvm"
    file.write_text("".join(
        f"{label} " + " ".join(f"{index + first_index}:{value}"
                               for index, value in zip(row.indices, row.data)) + "\n"
        for label, row in zip(labels, matrix)))
    job = {"data": {"train": str(file)}, "model": {"type": "fm", "dim": 2},
           "train": {**QUICK, "epochs": 10}}
    model = troupe.run(job, tmp_path / "text").model
    assert model.predict(matrix).equals(model.predict(file))
    if first_index == 0:
        troupe.run(job, tmp_path / "matrix", train=(matrix, labels))
        assert ((tmp_path / "matrix/model.safetensors").read_bytes()
                == (tmp_path / "text/model.safetensors").read_bytes())


@pytest.mark.parametrize("label", [0, 3])
def test_columns_known_by_place_are_never_read_one_off(tmp_path, label):
    rows = np.random.default_rng(0).normal(size=(200, 4))
    rows[:, label] = rows[:, 1] > rows[:, 2]
    np.savetxt(tmp_path / "rows.csv", rows, delimiter=",")
    data = {"train": tmp_path / "rows.csv", "header": False, "label": label, "numeric": [1, 2]}
    model = troupe.run({"data": data, "model": {"type": "logistic"}, "train": QUICK}).model
    expected, metrics = model.predict(data["train"]), model.evaluate(data["train"])
    assert metrics["auc"] > 0.9

    def forms_of(frame):
        frame.to_parquet(tmp_path / "rows.parquet", index=True)
        frame.to_json(tmp_path / "rows.jsonl", orient="records", lines=True, double_precision=15)
        return frame, tmp_path / "rows.parquet", tmp_path / "rows.jsonl"

    named, numbered = (pd.DataFrame(rows, columns=list(names)) for names in ("abcd", "0123"))
    unlabelled = named.drop(columns="abcd"[label])
    good = [named, numbered.drop(columns=str(label))]
    bad = [named.assign(id=1)[["id", *"abcd"]]]
    (good if label == 3 else bad).append(unlabelled)
    for frame in good:
        for form in forms_of(frame):
            assert model.predict(form).equals(expected)
        assert model.evaluate(frame, rows[:, label]) == metrics
    assert model.evaluate(named, settings={"data.label": "abcd"[label]}) == metrics
    assert model.evaluate(rows, sample_weight=[1] * 200) == metrics
    for frame in bad:
        for form in *forms_of(frame), frame.to_numpy():
            with pytest.raises(troupe.BadInputError, match="has too (few|many) columns"):
                model.predict(form)
        with pytest.raises(troupe.BadInputError, match="has too (few|many) columns"):
            model.evaluate(frame, rows[:, label])


def test_a_decimal_comma_in_texts_leaves_typed_numbers_alone():
    a, b, c = np.random.default_rng(0).normal(size=(3, 200)).round(3)
    frame = pd.DataFrame({"text": [f"{each:.2f}".replace(".", ",") for each in a], "typed": b,
                          "y": c})
    job = troupe.init(frame, "y")
    assert (job["data"]["decimal"], job["model"]["loss"]) == (",", "mse")
    assert [each["name"] for each in job["data"]["features"]
            if each["type"] == "number"] == ["text", "typed"]


@pytest.mark.parametrize("recipe, classes", [("fm", 2), ("fm", 3), ("deepfm", 2), ("dlrm", 2)])
def test_numbers_alone_are_paired(recipe, classes):
    a, b = np.random.default_rng(0).normal(size=(2, 1000))
    labels = np.array(["no", "yes", "very"])[np.digitize(a * b, [0, 0.5][:classes - 1])]
    frame = pd.DataFrame({"a": a, "b": b, "y": labels})
    job = {"data": {"label": "y", "numeric": ["a", "b"]}, "model": {"type": recipe, "hidden": [8]},
           "train": {"epochs": 20, "batch_size": 64, "optimizer": {"type": "adam", "lr": 0.03}}}
    if recipe == "fm":
        del job["model"]["hidden"]
    assert troupe.run(job, train=frame).model.evaluate(frame)["accuracy"] > 0.85
