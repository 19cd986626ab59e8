"""`troupe.run`, `troupe.init` and `troupe.load`, held to the commands, and the manual's page."""

import io
import json
import logging
import pickle
import re
import runpy
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from pandas.testing import assert_frame_equal

import troupe
from shop import command, job, orders

ROOT = Path(__file__).parents[2]
FRAME = orders()


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return troupe.run(job(validate={"every": 19}), tmp_path_factory.mktemp("run"), train=FRAME,
                      validation=orders(200, seed=1))


def model_file(run):
    return (run.folder / "model.safetensors").read_bytes()


def test_import_needs_no_large_package():
    loaded = subprocess.check_output(
        [sys.executable, "-c", "import sys, troupe; print(troupe.__version__, *sys.modules)"],
        text=True).split()
    assert command("--version").stdout.split() == ["troupe", loaded[0]]
    assert not {"numpy", "pandas", "pyarrow", "sklearn", "tqdm", "torch"} & set(loaded)


def test_every_kind_of_table_trains_the_model_of_its_csv():
    frame = FRAME.assign(
        band=pd.cut(FRAME["price"], 3), city=FRAME["city"].astype("category"),
        mixed=[7, "a", None] * 200, huge=[10**30, 1] * 300, flag=pd.array([True, None] * 300),
        month=pd.period_range("2024-01", periods=600, freq="M"),
        count=pd.arrays.SparseArray([0, 0, 3] * 200), unused=[{"a": 1j}] * 600)
    frame.to_csv("orders.csv", index=False)
    wider = job()
    wider["data"]["categorical"] += ["band", "mixed", "huge", "flag", "month", "count"]
    Path("job.json").write_text(json.dumps(wider))
    command("run", "job.json", "--out", "csv", "--set", "data.train=orders.csv")
    expected = Path("csv/model.safetensors").read_bytes()
    assert model_file(troupe.run("job.json", "pandas", train=frame)) == expected
    assert model_file(troupe.run(wider, "path", train="orders.csv")) == expected
    pair = frame.drop(columns="returned"), frame["returned"]
    assert model_file(troupe.run(wider, "pair", train=pair)) == expected
    polars = pl.read_csv("orders.csv", schema_overrides={"huge": pl.String})
    assert model_file(troupe.run(wider, "polars", train=polars)) == expected


def test_a_dicts_paths_start_from_the_working_directory_and_a_files_from_its_folder():
    Path("jobs").mkdir()
    FRAME.to_csv("jobs/orders.csv", index=False)
    given = job(epochs=np.int64(1))
    given["data"]["train"] = Path("jobs/orders.csv")
    assert troupe.run(given).summary["samples"] == 600
    given = job()
    given["data"]["train"] = "orders.csv"
    Path("jobs/job.json").write_text("// A comment.\n" + json.dumps(given))
    result = troupe.run(Path("jobs/job.json"), settings={"train.epochs": 2})
    assert result.summary["samples"] == 1200


def test_init_gives_the_commands_job():
    frame = FRAME.drop(columns=["minutes", "size"]).assign(copy=FRAME["returned"])
    frame.to_csv("orders.csv", index=False)
    printed = command("init", "orders.csv", "--label", "returned", "--model", "fm").stdout
    expected = json.loads(re.sub(r"(?m)^ *//.*", "", printed))
    del expected["data"]["train"]
    with pytest.warns(troupe.TroupeWarning, match="copy: left out") as caught:
        assert troupe.init(frame, "returned", model="fm") == expected
    assert caught[0].filename == __file__


def test_a_run_resumes_from_the_same_frame_and_refuses_another():
    troupe.run(job(), "a", train=FRAME, settings={"train.epochs": 1})
    assert model_file(troupe.run(job(), "a", train=FRAME)) == model_file(
        troupe.run(job(), "b", train=FRAME))
    with pytest.raises(troupe.BadInputError, match="another job"):
        troupe.run(job(), "a", train=FRAME[1:])
    assert troupe.run(job(), "a", train=FRAME[1:], fresh=True).summary["samples"] == 3 * 599


def test_history_and_summary_are_the_runs_files(run):
    assert run.summary == json.loads((run.folder / "summary.json").read_text())
    assert run.history["step"].is_unique and run.history["step"].is_monotonic_increasing
    last = run.history.iloc[-1]
    assert (last["step"], last["epoch"]) == (run.summary["steps"], 3)
    assert last["validation.auc"] == pytest.approx(run.summary["validation"]["auc"])
    assert_frame_equal(troupe.Run(run.folder).history, run.history)


def test_the_report_is_one_sandboxed_frame_whatever_the_names():
    name = '"></iframe><img src=x onerror=alert(1)>'
    given = job()
    given["data"]["label_values"] = {"no": 0, name: 1}
    result = troupe.run(given, train=FRAME.replace({"returned": {"yes": name}}))
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(result._repr_html_())
    (tag, attributes), = tags
    assert (tag, attributes["sandbox"]) == ("iframe", "allow-scripts")
    assert attributes["srcdoc"] == result.report and "onerror" in result.report


def test_errors_and_warnings_have_the_commands_words(caplog):
    Path("job.json").write_text(json.dumps(job(sead=1)))
    with pytest.raises(ValueError) as caught:
        troupe.run("job.json", train=FRAME)
    assert f"error: {caught.value}\n" == command("run", "job.json", "--out", "a", status=2).stderr
    spoilt = FRAME.astype({"price": object})
    spoilt.loc[7, "price"] = "dear"
    with pytest.raises(troupe.BadInputError, match=r'data.train: train, row .*price.*"dear"'):
        troupe.run(job(), train=spoilt)
    with pytest.warns(troupe.TroupeWarning, match="skipped 1 bad row$"):
        with caplog.at_level(logging.INFO, "troupe"):
            troupe.run(job(), train=spoilt, settings={"data.max_bad_rows": 1})
    assert "dear" in caplog.text
    with pytest.warns(troupe.TroupeWarning, match="this run has learnt nothing"):
        troupe.run(job(optimizer={"lr": 0}), train=FRAME, settings={"model.type": "logistic"})
    with pytest.raises(troupe.FailureError, match="not finite"):
        troupe.run(job(optimizer={"type": "sgd", "lr": 1e30}), train=FRAME)


def test_every_kind_of_rows_gets_the_commands_scores(run):
    FRAME.to_csv("orders.csv", index=False)
    printed = command("predict", run.folder, "orders.csv").stdout
    expected = pd.read_csv(io.StringIO(printed), dtype="float32")
    model = troupe.load(run.folder)
    for rows in (FRAME, FRAME[FRAME.columns[::-1]], FRAME.convert_dtypes(), pa.table(FRAME),
                 pl.from_pandas(FRAME), pa.table(FRAME).to_reader(100), FRAME.to_dict("list"),
                 FRAME.to_dict("records"), FRAME.to_records(), "orders.csv", [Path("orders.csv")]):
        assert_frame_equal(model.predict(rows), expected, atol=1e-6)
    assert model.predict(FRAME[:0]).shape == (0, 1)
    metrics = json.loads(command("eval", run.folder, "orders.csv", "--importance").stdout)
    assert model.evaluate(FRAME, importance=True) == metrics
    assert model.evaluate(FRAME[model.columns], FRAME["returned"], importance=True) == metrics
    assert model.evaluate(FRAME, sample_weight=FRAME.index < 100)["loss"] == pytest.approx(
        model.evaluate(FRAME[:100])["loss"])


def test_results_line_up_with_their_rows(run):
    rows = FRAME[:4].set_axis(list("dcba")).astype({"price": object, "city": "category"})
    rows.loc["c", "price"] = "dear"
    rows["user_id"] = [1, 2, *rows["user_id"][2:]]
    with pytest.raises(troupe.BadInputError, match="price.*dear"):
        run.model.predict(rows)
    with pytest.warns(troupe.TroupeWarning, match="1 bad row"):
        scores = run.model.predict(rows, keep=["user_id", "city"],
                                   settings={"data.max_bad_rows": 1})
    assert_frame_equal(scores[["user_id", "city"]], rows[["user_id", "city"]])
    assert list(scores["probability"].isna()) == [False, True, False, False]
    assert scores.attrs["unknown_keys"]["user_id"] == pytest.approx(1 / 3)
    assert list(run.model.predict(pl.from_pandas(FRAME), keep="city")["city"]) == list(FRAME.city)


def test_several_labels_and_whole_classes():
    result = troupe.run(job(["size", "minutes"]), train=FRAME,
                        settings={"model.tasks.size.loss": "cross_entropy"})
    scores = result.model.predict(FRAME)
    assert list(scores) == ["size.class", *result.model.outputs]
    assert (scores["size.class"] == FRAME["size"]).mean() > 0.6


def test_a_model_is_saved_pickled_and_shared_by_threads(run):
    run.model.save("copy.safetensors")
    assert Path("copy.safetensors").read_bytes() == model_file(run)
    assert [file.name for file in Path().iterdir()] == ["copy.safetensors"]
    copy = pickle.loads(pickle.dumps(run.model))
    with ThreadPoolExecutor(4) as threads:
        for scores in threads.map(copy.predict, [FRAME] * 8):
            assert_frame_equal(scores, run.model.predict(FRAME))


def test_arrays_and_sparse_matrices():
    array = np.random.default_rng(0).normal(size=(300, 4)).clip(0)
    labels = array[:, 1] > array[:, 3]
    matrix = scipy.sparse.csr_array(array)
    given = {"model": {"type": "logistic"}, "train": job()["train"]}
    for rows, data in (array, {"label": "label", "numeric": ["3", "1"]}), (matrix, {}):
        model = troupe.run({**given, "data": data}, train=(rows, labels)).model
        assert model.evaluate(rows, labels)["auc"] > 0.95
        for same in (array, matrix, matrix.tocoo(), matrix.tolil(), array.tolist(),
                     array.astype(">f8"), np.ma.masked_array(array), pd.DataFrame(array)):
            assert_frame_equal(model.predict(same), model.predict(rows))
        broken = matrix.tocsc()
        broken.indices[0] = 10**9
        with pytest.raises(troupe.BadInputError, match="malformed"):
            model.predict(broken)


def test_images():
    images = np.random.default_rng(0).integers(256, size=(200, 2, 3))
    labels = images[:, 0].argmax(axis=1)
    given = {"model": {"layers": [{"type": "flatten"}, {"type": "linear", "units": 3}],
                       "loss": "cross_entropy"}, "train": job(epochs=20, batch_size=20)["train"]}
    result = troupe.run(given, train=(images, labels), test=(images[:50], labels[:50]))
    accuracy = (result.model.predict(images[:50])["class"] == labels[:50]).mean()
    assert accuracy > 0.8 and result.summary["test"]["accuracy"] == pytest.approx(accuracy)
    assert result.model.evaluate(images[:50], labels[:50])["accuracy"] == pytest.approx(accuracy)
    for wrong, words in (images / 255, "0 to 255"), (images + 1, "0 to 255"), (images.mT, "shape"):
        with pytest.raises(troupe.BadInputError, match=words):
            result.model.predict(wrong)


def test_recommendations_and_vectors_are_the_commands():
    pairs = pd.DataFrame({"user": [f"u{row % 30}" for row in range(600)],
                          "film": [2**60 + row % 30 + row % 7 for row in range(600)]})
    pairs.to_csv("pairs.csv", index=False)
    users = pairs[:5].set_axis(range(10, 15))
    users.to_csv("users.csv", index=False)
    model = troupe.run({"data": {"categorical": ["user", "film"]}, "train": job()["train"],
                        "model": {"type": "two_tower", "query": "user", "item": "film", "dim": 4}},
                       "run", train=pairs).model
    best = model.recommend(users, pairs, 3, exclude=pairs, keep="user")
    assert list(best.index) == list(users.index.repeat(3))
    printed = command("recommend", "run", "users.csv", "--items", "pairs.csv", "-k", 3,
                      "--exclude", "pairs.csv", "--keep", "user").stdout
    assert_frame_equal(best.reset_index(drop=True),
                       pd.read_csv(io.StringIO(printed), dtype={"score": "float32"}))
    from_files = model.recommend("users.csv", "pairs.csv", 3, exclude="pairs.csv", keep="user")
    assert list(from_files["film"]) == list(best["film"].astype(str))
    printed = command("embed", "run", "pairs.csv", "--output", "item").stdout
    assert_frame_equal(model.embed(pairs[["film"]], "item"),
                       pd.read_csv(io.StringIO(printed), dtype="float32"))


def holding_itself():
    cell = []
    cell += [cell, cell]
    return FRAME[:1].assign(extra=pd.Series([cell]))


@pytest.mark.parametrize("rows, words", [
    (None, "NoneType"), (3, "int"), ([], "shape"), ([[1], [1, 2]], "differ in length"),
    (FRAME["price"], "Reshape"), (np.zeros((2, 2, 2)), "shape"), (np.zeros((2, 3)), "by name"),
    (scipy.sparse.eye(3), "by name"), (FRAME[["city", "price"]], "user_id"),
    (pd.concat([FRAME, FRAME], axis=1), "several columns"),
    ({"city": ["a"], "price": [1, 2]}, "length"),
    ({"city": "Oslo"}, "city"), (FRAME.assign(city=pd.Series(["\ud800"], dtype=object)), "city"),
    (FRAME.assign(price=np.inf), "price"), (holding_itself(), "nested"),
    (pl.Series([1]), "Series"), (pl.LazyFrame({"city": ["a"]}), "LazyFrame"),
    ("absent.csv", "absent.csv"), ("a\0b", "zero byte"),
], ids=lambda value: type(value).__name__)
def test_bad_rows_are_refused(run, rows, words):
    with pytest.raises(troupe.BadInputError, match=words):
        run.model.predict(rows)


def test_bad_arguments_are_refused(run):
    Path("cut.safetensors").write_bytes(model_file(run)[:-1])
    for call, words in [(lambda: troupe.load("cut.safetensors"), "cut.safetensors"),
                        (lambda: troupe.Run("."), "no run"),
                        (lambda: troupe.run(job(), settings=["a=1"]), "settings"),
                        (lambda: troupe.run(7), "dict or a path"),
                        (lambda: troupe.run({"data": {"train": FRAME}}), "DataFrame"),
                        (lambda: troupe.run(job(), train=(FRAME, FRAME["returned"])), "already"),
                        (lambda: run.model.predict(FRAME, keep="town"), "town"),
                        (lambda: run.model.predict(FRAME, settings={"header": 1}), "data."),
                        (lambda: run.model.evaluate(FRAME, [1]), "1 values, for 600 rows"),
                        (lambda: run.model.embed(FRAME, "nowhere"), "nowhere"),
                        (lambda: run.model.recommend(FRAME, FRAME), "tower")]:
        with pytest.raises(troupe.BadInputError, match=words):
            call()


def test_the_manuals_examples_run(monkeypatch):
    shutil.copytree(ROOT / "config/examples", "config/examples")
    shutil.copytree(ROOT / "apps/examples", "apps/examples")
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    for script in re.findall(r"(?m)^apps/examples/.*", page):
        monkeypatch.setattr(sys, "argv", script.split())
        runpy.run_path(sys.argv[0], run_name="__main__")
    names = {}
    for block in re.findall(r"(?ms)^```python\n(.*?)^```$", page):
        exec(block, names)
    assert names["model"].run_.summary["validation"]["auc"] > 0.8
    assert list(names["best"]) == ["user", "rank", "film", "score"]
