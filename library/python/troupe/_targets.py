"""Checks an estimator's labels and weights, and makes columns of them."""

import unicodedata
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils import column_or_1d

from ._errors import BadInputError


def checked_labels(y: Any) -> np.ndarray:
    if y is None:
        raise BadInputError("fit requires y to be passed, but the target y is None")
    # scikit-learn would make floats of pandas' own integers and booleans.
    labels = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True)
    if (missing := np.flatnonzero(pd.isna(labels))).size:
        raise BadInputError(f"y is missing or NaN in {missing.size} of {len(labels)} rows, first "
                            f"at position {missing[0]}; leave those rows out")
    return labels


def finite_numbers(values: Any, name: str) -> np.ndarray:
    try:
        numbers = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise BadInputError(f"{name} must hold numbers: {error}") from error
    if not np.isfinite(numbers).all():
        raise BadInputError(f"{name} holds NaN or infinity")
    return numbers


def checked_weights(given: Any, rows: int) -> np.ndarray:
    weights = finite_numbers(1 if given is None else given, "sample_weight")
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if (weights < 0).any() or not weights.any():
        raise BadInputError("sample_weight must be zero or more, and above zero in some row")
    return weights


class Numbers:
    """The label of a regression."""

    loss = "mse"
    values = None

    def column(self, labels: np.ndarray) -> pa.Array:
        return pa.array(finite_numbers(labels, "y"))


class Classes:
    """The label of a classification, whose classes the model numbers as `classes` does."""

    def __init__(self, labels: np.ndarray) -> None:
        try:
            self.classes = np.sort(pd.unique(labels)).astype(labels.dtype)
        except TypeError as error:
            raise BadInputError(f"Unknown label type: {error}") from error
        if any(isinstance(each, (float, np.floating)) and not float(each).is_integer()
               for each in self.classes):
            raise BadInputError("Unknown label type: continuous. For a quantity, use Regressor")
        if len(self.classes) < 2:
            raise BadInputError("y has only one class, and a classifier needs two or more")
        self.loss = "binary_cross_entropy" if len(self.classes) == 2 else "cross_entropy"
        self.values = {name: number for number, name in enumerate(_names_of(self.classes))}

    def column(self, labels: np.ndarray) -> pa.Array:
        numbers = pd.Index(self.classes.astype(object)).get_indexer(labels.astype(object))
        if (numbers < 0).any():
            raise BadInputError(f"eval_set has the class {labels[numbers.argmin()]!r}, which y "
                                "has not")
        return pa.DictionaryArray.from_arrays(numbers.astype(np.int32), list(self.values))


def _names_of(classes: np.ndarray) -> list[str]:
    """Their own. They are in quotes if a table's cells could not hold them, or tell them apart."""
    names = list(map(str, classes))
    if len(set(map(_meaning_of, names))) == len(names) and all(
            name.strip() and "\0" not in name for name in names):
        return names
    return list(map(ascii, names))


def _meaning_of(name: str) -> str | Decimal:
    word = unicodedata.normalize("NFC", " ".join(name.split()))
    with suppress(InvalidOperation):
        if (number := Decimal(word)).is_finite():
            return number
    return word.lower() if word.lower() in ("true", "false") else word
