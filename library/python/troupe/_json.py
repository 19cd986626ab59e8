"""JSON, in which options go to the library and jobs to the program."""

import ctypes
import json
import os
from collections.abc import Callable, Mapping
from typing import Any

from ._errors import BadInputError
from ._library import function

_free_text = function("troupe_text_free", None, ctypes.c_void_p)


def to_json(value: Any) -> str:
    try:
        return json.dumps(value, default=_plain, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInputError(f"a job and its settings must fit JSON: {error}") from error


def options(**given: Any) -> bytes:
    """Leaves out those that are None."""
    return to_json({key: value for key, value in given.items() if value is not None}).encode()


def checked_settings(settings: Any) -> dict[str, Any]:
    if settings is None:
        return {}
    if not isinstance(settings, Mapping) or not all(isinstance(key, str) for key in settings):
        raise BadInputError('settings: expected a dict such as {"data.max_bad_rows": 10}')
    return dict(settings)


def data_keys(settings: Mapping[str, Any] | None) -> dict[str, Any]:
    """The `data` section that settings such as `data.max_bad_rows` make up."""
    section: dict[str, Any] = {}
    for key, value in checked_settings(settings).items():
        first, *parts = key.split(".")
        if first != "data" or not parts:
            raise BadInputError(f"settings: {key!r}: only how the rows are read can be set, as in "
                                "data.max_bad_rows")
        owner = section
        for part in parts[:-1]:
            owner[part] = owner = dict(owner.get(part) or {})
        owner[parts[-1]] = value
    return section


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"it has no place for a {type(value).__name__}")


def parse(text: bytes) -> dict[str, Any]:
    return dict(json.loads(text.decode(errors="replace")))


def returned_by(call: Callable[..., None], *arguments: Any) -> dict[str, Any]:
    """For a function of the C API whose last argument is a `char**`."""
    text = ctypes.c_char_p()
    try:
        call(*arguments, ctypes.byref(text))
        return parse(text.value or b"")
    finally:
        _free_text(text)
