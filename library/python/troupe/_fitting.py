"""Makes a job of an estimator's parameters and the arguments of its `fit`."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils import check_random_state

from . import _tables
from ._draft import draft_job
from ._errors import BadInputError, warn
from ._inputs import first_rows, later_rows
from ._json import checked_settings, data_keys
from ._scratch import Scratch
from ._targets import Classes, Numbers, checked_labels, checked_weights

_USUAL_MODEL = "dcn_v2"
# Of fewer, the usual tenth would be too few to tell when to stop.
_FEWEST_ROWS_TO_SPLIT = 50


class Fitting:
    """`parameters` is the estimator's `get_params()`."""

    def __init__(self, estimator: str, parameters: Mapping[str, Any], classifies: bool, X: Any,
                 y: Any, sample_weight: Any, eval_set: Any) -> None:
        self._given = parameters
        self.settings = checked_settings(parameters["settings"])
        table, self.layout = first_rows(X)
        if table.num_rows == 0 or table.num_columns == 0:
            raise BadInputError(f"X has {table.num_rows} rows and {table.num_columns} columns")
        labels = checked_labels(y)
        self.target: Classes | Numbers = Classes(labels) if classifies else Numbers()
        self._has_only_numbers = self.layout.names is None and _tables.holds_only_numbers(table)
        table, self._features = _choose_columns(table, parameters["features"])
        if self.layout.is_sparse and parameters["features"] is not None:
            raise BadInputError("features: a sparse matrix has no columns to make features of")
        sets = {"train": (table, labels, sample_weight)}
        if eval_set is not None:
            rows, eval_labels, weights = _unpack(eval_set)
            sets["validation"] = (later_rows(rows, self.layout, estimator),
                                  checked_labels(eval_labels), weights)
        label = "label" if self.layout.is_sparse else _tables.name_of_labels(y)
        self._columns = {"label": _unused_in(sets, label)}
        if any(weights is not None for _, _, weights in sets.values()):
            self._columns["weight"] = _unused_in(sets, "weight_" if label == "weight" else "weight")
        self._tables = {name: self._labelled(*parts) for name, parts in sets.items()}

    def job(self, scratch: Scratch) -> dict[str, Any]:
        """Stores the rows, which the job then names."""
        given = self._given
        data: dict[str, Any] = {name: scratch.store(table, name)
                                for name, table in self._tables.items()}
        data |= self._split(data)
        model = given["model"]
        model = dict(model) if isinstance(model, Mapping) else _present(type=model)
        if self.layout.is_sparse:
            data |= _tables.SPARSE_KEYS
        elif self._features is not None:
            data |= self._columns | {"features": self._features}
        elif self._has_only_numbers and given["features"] is None:
            data |= self._columns | {"numeric": _tables.places(self.layout.width)}
        else:
            data, model = self._choose_features(data, model)
        data = _present(**data | {"label_values": self.target.values})
        return {"data": data,
                "model": ({} if "layers" in model else {"type": _USUAL_MODEL}) | model | _present(
                    loss=self.target.loss, dim=given["dim"], hidden=given["hidden"],
                    dropout=given["dropout"]),
                "train": _present(epochs=given["epochs"], batch_size=given["batch_size"],
                                  optimizer=_present(lr=given["learning_rate"]) or None,
                                  seed=_seed_of(given["random_state"])),
                "cluster": _present(nodes=given["nodes"], threads_per_worker=given["threads"])}

    def _labelled(self, table: pa.Table, labels: np.ndarray, weights: Any) -> pa.Table:
        table = _tables.with_column(table, self._columns["label"], self.target.column(labels))
        if "weight" not in self._columns:
            return table
        return _tables.with_column(table, self._columns["weight"],
                                   checked_weights(weights, table.num_rows))

    def _data_settings(self) -> dict[str, Any]:
        return data_keys({key: value for key, value in self.settings.items()
                          if key.startswith("data.") and value is not None})

    def _split(self, paths: Mapping[str, str]) -> dict[str, Any]:
        if "validation" in paths or {"validation", "split"} & self._data_settings().keys():
            return {}
        if self._given["validation_fraction"] is not None:
            return {"split": {"validation": self._given["validation_fraction"]}}
        if (rows := self._tables["train"].num_rows) >= _FEWEST_ROWS_TO_SPLIT:
            return {}
        warn(f"{rows} rows are too few to hold some out, so the validation figures are those of "
             "the training rows; eval_set or validation_fraction chooses otherwise")
        return {"validation": paths["train"]}

    def _choose_features(self, data: dict[str, Any],
                         model: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        keys = data | _present(weight=self._columns.get("weight")) | self._data_settings()
        draft = draft_job(keys.pop("train"), [self._columns["label"]], model.get("type"), keys,
                          self._given["verbose"], loss=self.target.loss,
                          keep_columns=self._given["features"] is not None)
        if "layers" not in model:
            model = _present(dim=draft["model"].get("dim")) | model
        return draft["data"], model


def _choose_columns(table: pa.Table, features: Any) -> tuple[pa.Table, list[Any] | None]:
    """The columns to store, and their features unless those are still to be chosen."""
    if features is None:
        return table, None
    if isinstance(features, Mapping):
        return table, [{"name": str(name), **(kind if isinstance(kind, Mapping) else
                                              {"type": kind})} for name, kind in features.items()]
    if isinstance(features, str) or not hasattr(features, "__len__") or len(features) == 0:
        raise BadInputError("features: expected a list of features or of columns, or a dict from "
                            f"column to type; found {features!r}")
    if any(isinstance(each, Mapping) for each in features):
        return table, list(features)
    for name in map(str, features):
        if table.column_names.count(name) != 1:
            raise BadInputError(f"features: X has no column {name!r}, or has it twice")
    return table.select(list(map(str, features))), None


def _unpack(eval_set: Any) -> tuple[Any, Any, Any]:
    # XGBoost and LightGBM take a list of sets.
    if isinstance(eval_set, list) and len(eval_set) == 1:
        eval_set = eval_set[0]
    if (not isinstance(eval_set, (tuple, list)) or len(eval_set) not in (2, 3)
            or isinstance(eval_set[0], tuple)):
        raise BadInputError("eval_set: expected one set, as (X, y) or (X, y, sample_weight)")
    return eval_set[0], eval_set[1], eval_set[2] if len(eval_set) == 3 else None


def _unused_in(sets: Mapping[str, tuple[pa.Table, Any, Any]], name: str) -> str:
    while any(_tables.unused_name(table, name) != name for table, _, _ in sets.values()):
        name += "_"
    return name


def _seed_of(random_state: Any) -> Any:
    if random_state is None or isinstance(random_state, numbers.Integral):
        return random_state
    return check_random_state(random_state).randint(2**31)


def _present(**keys: Any) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}
