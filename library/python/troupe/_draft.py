"""Writes a job for rows, as `troupe init` does."""

import re
from collections.abc import Mapping, Sequence
from ctypes import c_char_p, c_void_p
from typing import Any

from . import _tables
from ._errors import BadInputError
from ._json import data_keys, options, returned_by
from ._library import c_text, checked
from ._progress import Progress
from ._results import pass_on
from ._run import data_keys_for
from ._scratch import scratch_folder

_draft_job = checked("troupe_draft_job", c_char_p, c_char_p, c_void_p)


def draft_job(path: str, labels: Sequence[str], model: str | None, data: Mapping[str, Any],
              verbose: bool | None = None, **terms: Any) -> dict[str, Any]:
    """`terms` are further options of `troupe_draft_job`."""
    given = options(labels=labels, model=model, data=data, **terms)
    result = returned_by(_draft_job, c_text(path), given)
    # The comments say what became of each column, and why.
    log = Progress(verbose)
    for reason in re.findall(r"(?m)^ {4,}// (.*)", result["text"]):
        log.show(reason)
    pass_on(result)
    return dict(result["job"])


def init(rows: Any, label: str | Sequence[str] = (), *, model: str | None = None,
         settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Returns the job that `troupe init` would print, to read, change and give to `troupe.run`.

    rows: As `train` of `troupe.run`. If they are in memory, give them to that again.
    label: The column to predict, or several. For `two_tower`, the item's id.
    model: A ready-made model.
    settings: Keys of `data`, such as `{"data.weight": "count"}`.
    """
    labels = list(map(str, [label] if isinstance(label, (str, int)) else label))
    with scratch_folder() as scratch:
        data = data_keys_for(rows, "train", scratch)
        path = data.pop("train")
        if not isinstance(path, str):
            raise BadInputError("rows: give a table, a matrix, or one file, folder or glob")
        job = draft_job(path, labels, model, data | data_keys(settings))
    if _tables.paths_in(rows) is None:
        del job["data"]["train"]
    return job
