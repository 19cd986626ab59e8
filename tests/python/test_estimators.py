"""`Classifier` and `Regressor`."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn.compose import make_column_transformer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import troupe
from shop import command, orders

pytestmark = pytest.mark.filterwarnings("ignore::troupe.TroupeWarning")

FRAME, LATER = orders(), orders(200, seed=1)
COLUMNS = ["city", "user_id", "price"]
X, NEW = FRAME[COLUMNS], LATER[COLUMNS]
QUICK = {"hidden": [8], "dim": 4, "epochs": 3, "learning_rate": 0.03}

# docs/python.md names them too.
REPEATED_ROWS = "repeating a row changes the batches, the split and the columns' statistics"
DO_NOT_APPLY = {"check_sample_weight_equivalence_on_dense_data": REPEATED_ROWS,
                "check_sample_weight_equivalence_on_sparse_data": REPEATED_ROWS}


@parametrize_with_checks([troupe.Classifier(**QUICK), troupe.Regressor(**QUICK)],
                         expected_failed_checks=lambda estimator: DO_NOT_APPLY)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def fitted():
    return troupe.Classifier(model="deepfm", nodes=2, **QUICK).fit(X, FRAME["returned"])


def test_it_is_the_model_of_init_and_run(fitted, tmp_path):
    FRAME[[*COLUMNS, "returned"]].to_csv(tmp_path / "orders.csv", index=False)
    (tmp_path / "job.json").write_text(
        command("init", tmp_path / "orders.csv", "--label", "returned", "--model", "deepfm").stdout)
    settings = ["cluster.nodes=2", "model.hidden=[8]", "model.dim=4", "train.epochs=3",
                "train.optimizer.lr=0.03"]
    command("run", tmp_path / "job.json", "--out", tmp_path / "run",
            *(f"--set={each}" for each in settings))
    fitted.save(tmp_path / "saved.safetensors")
    assert (tmp_path / "saved.safetensors").read_bytes() == (
        tmp_path / "run/model.safetensors").read_bytes()
    printed = command("predict", tmp_path / "run", tmp_path / "orders.csv").stdout
    np.testing.assert_allclose(fitted.predict_proba(X)[:, 1],
                               pd.read_csv(io.StringIO(printed))["probability"], atol=1e-6)


def test_columns_are_found_by_name_or_else_by_place(fitted):
    expected = fitted.predict_proba(NEW)
    assert roc_auc_score(LATER["returned"], expected[:, 1]) > 0.9
    assert list(fitted.feature_names_in_) == COLUMNS
    copy = pickle.loads(pickle.dumps(fitted))
    for rows in LATER[LATER.columns[::-1]], pl.from_pandas(NEW):
        np.testing.assert_array_equal(copy.predict_proba(rows), expected)
    with pytest.warns(troupe.TroupeWarning, match="by their places"):
        np.testing.assert_array_equal(copy.predict_proba(NEW.to_numpy()), expected)
    with pytest.raises(ValueError, match="price"):
        copy.predict(NEW.drop(columns="price"))


@pytest.mark.parametrize("names, saved", [
    ([10, 2, -1], ["-1", "2", "10"]), (["b", "a", "C"], ["C", "a", "b"]),
    (["None", "NA", "Mild"], ["Mild", "NA", "None"]),
    (["[0, 1]", "a.", "A"], ["A", "[0, 1]", "a."]),
    (["", "1", "1.0"], ["''", "'1'", "'1.0'"]), (["a", "a ", "b"], ["'a'", "'a '", "'b'"])])
def test_classes_keep_their_values_and_order(names, saved):
    labels = np.array(names)[FRAME["size"] // 5]
    model = troupe.Classifier(**QUICK).fit(X, labels)
    assert list(model.classes_) == sorted(names)
    assert model.model_.outputs == [f"probability_{name}" for name in saved]
    assert model.score(X, labels) > 0.6


@pytest.mark.parametrize("names", [[1, 0], ["r", "R"], ["r", "r"], ["", "r"]], ids=str)
def test_any_names_find_their_columns(names):
    rows = FRAME[["minutes", "price"]].assign(minutes=FRAME.index % 7).set_axis(names, axis=1)
    model = troupe.Classifier("logistic", epochs=3).fit(rows, FRAME["price"] > 0)
    assert model.score(rows, FRAME["price"] > 0) > 0.85
    expected = model.predict_proba(rows)
    np.testing.assert_array_equal(model.predict_proba(rows.to_numpy()), expected)
    if rows.columns.is_unique:
        np.testing.assert_array_equal(model.predict_proba(rows[names[::-1]]), expected)


def test_a_column_may_change_its_type_but_not_its_clock():
    hours = pd.Series(pd.date_range("2024-01-01", periods=600, freq="h", tz="Asia/Tokyo"))
    rows = pd.DataFrame({"flag": FRAME["price"] > 0, "bit": FRAME.index % 2, "time": hours,
                         "rate": np.float32([0.1, 0.7, 0.7] * 200)})
    model = troupe.Classifier("logistic", epochs=1).fit(rows, FRAME["returned"])
    assert sorted(model.model_.columns) == sorted(rows)
    rows["flag"] = rows["flag"].astype("boolean").where(rows.index != 3)
    other = rows.astype({"flag": float, "bit": bool, "rate": float})
    other["time"] = hours.dt.tz_convert("CET")
    np.testing.assert_array_equal(model.predict_proba(other), model.predict_proba(rows))
    with pytest.raises(troupe.BadInputError, match="'time' has the time zone None"):
        model.predict(rows.assign(time=hours.dt.tz_localize(None)))


@pytest.mark.parametrize("columns, features, read", [
    (["copy"], None, ["copy"]), (["row", "one"], None, ["one", "row"]),
    (["copy", "city"], None, ["city"]), (["copy", "row"], ["copy", "row"], ["copy", "row"])])
def test_columns_are_left_out_only_if_others_remain_and_none_was_asked_for(columns, features, read):
    rows = FRAME.assign(copy=FRAME["minutes"] * 60, row=FRAME.index, one="a")[columns]
    model = troupe.Regressor("logistic", features=features, epochs=1).fit(rows, FRAME["minutes"])
    assert sorted(model.model_.columns) == read


def test_weights_count_and_the_eval_set_validates():
    lies = FRAME["minutes"].where(FRAME.index % 2 == 0, 200 - FRAME["minutes"])
    rows = X.assign(weight=1.0, minutes=FRAME.index % 3)
    model = troupe.Regressor(**QUICK).fit(
        rows, lies, sample_weight=FRAME.index % 2 == 0,
        eval_set=[(NEW.assign(weight=1.0, minutes=0), LATER["minutes"])])
    validation = model.run_.summary["validation"]
    errors = model.predict(NEW.assign(weight=1.0, minutes=0)) - LATER["minutes"]
    assert validation["rows"] == 200
    assert validation["rmse"] == pytest.approx(np.sqrt((errors**2).mean()), rel=1e-4)
    assert validation["rmse"] < 0.7 * LATER["minutes"].std()


@pytest.mark.parametrize("features, columns", [
    (["price"], ["price"]), ({"city": "id", "price": {"type": "bucket", "quantiles": 4}},
                             ["city", "price"]),
    ([{"name": "who", "type": "id", "column": "user_id"}], ["user_id"])])
def test_features_say_what_is_read(features, columns):
    model = troupe.Classifier("logistic", features=features, epochs=1).fit(X, FRAME["returned"])
    assert sorted(model.model_.columns) == columns


def test_it_says_what_became_of_each_column(capsys):
    rows = X.assign(wait=pd.to_timedelta(FRAME["minutes"], "min"))
    with pytest.warns(troupe.TroupeWarning, match="wait: left out"):
        troupe.Classifier("logistic", epochs=1, verbose=True).fit(rows, FRAME["returned"])
    assert "city: a category, with 3 values\n" in capsys.readouterr().err


def test_a_search_over_a_pipeline_of_sparse_rows():
    pipeline = make_pipeline(make_column_transformer((OneHotEncoder(), ["city", "user_id"])),
                             troupe.Classifier("logistic", epochs=3))
    search = GridSearchCV(pipeline, {"classifier__learning_rate": np.array([0, 0.05])}, cv=2,
                          scoring="roc_auc", error_score="raise").fit(X, FRAME["returned"])
    assert search.best_params_ == {"classifier__learning_rate": 0.05} and search.best_score_ > 0.7
    rows = search.best_estimator_[0].transform(NEW)
    assert scipy.sparse.issparse(rows)
    model = search.best_estimator_[1]
    np.testing.assert_array_equal(model.predict_proba(rows), model.predict_proba(rows.toarray()))


def test_out_keeps_the_run_and_settings_reach_the_job(tmp_path):
    model = troupe.Classifier(**QUICK, settings={"data.split.test": 0.25, "data.group": "user_id"})
    model.fit(X, FRAME["returned"], out=tmp_path)
    assert model.run_.summary == json.loads((tmp_path / "summary.json").read_text())
    assert model.run_.summary["test"]["rows"] == pytest.approx(150, abs=10)
    assert "group_auc" in model.run_.summary["test"]


@pytest.mark.parametrize("parameters, arguments, words", [
    ({"model": "deepmf"}, {}, "deepfm"), ({"nodes": 0}, {}, "cluster.nodes"),
    ({"features": ["town"]}, {}, "town"), ({"features": "city"}, {}, "features"),
    ({}, {"y": FRAME["returned"].where(FRAME.index != 3)}, "position 3"),
    ({}, {"y": FRAME["returned"][1:]}, "599 values"), ({}, {"X": "orders.csv"}, "troupe.run"),
    ({}, {"sample_weight": -FRAME["minutes"]}, "zero or more"),
    ({}, {"eval_set": (NEW, LATER["city"])}, "which y has not"),
    ({}, {"eval_set": [(NEW, LATER["returned"])] * 2}, "one set")])
def test_mistakes_are_named(parameters, arguments, words):
    with pytest.raises(troupe.BadInputError, match=words):
        troupe.Classifier(**parameters).fit(**{"X": X, "y": FRAME["returned"], **arguments})
