"""Paths, which may be in S3."""

import os
from pathlib import Path

from ._errors import BadInputError


def checked_path(path: str | os.PathLike[str]) -> str:
    text = os.fsdecode(path)
    if text.startswith("s3:/") and not text.startswith("s3://"):
        raise BadInputError(f"{text}: give a path in S3 as a str that begins with s3://; "
                            "a pathlib.Path drops the second slash")
    return text


def is_s3(path: str | os.PathLike[str]) -> bool:
    return checked_path(path).startswith("s3://")


def absolute(path: str | os.PathLike[str]) -> Path | str:
    return os.fsdecode(path).rstrip("/") if is_s3(path) else Path(path).absolute()
