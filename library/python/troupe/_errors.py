"""What the package raises, and how it warns."""

import os
import sys
import warnings
from types import FrameType


class Error(Exception):
    """Troupe refused a call, or failed in it. The message is the one that its command prints."""


class BadInputError(Error, ValueError):
    """An argument, a job, a model or the data is wrong. The command would exit with 2."""


class FailureError(Error, RuntimeError):
    """Something failed while running. The command would exit with 1."""


class RankLostError(FailureError):
    """Another rank of a communicator was killed, frozen or cut off."""


class TroupeWarning(UserWarning):
    """A warning that the command would print."""


def error_of(status: int, message: str) -> Error:
    """`status` is an exit status of the program, or the same number from the C API."""
    return {2: BadInputError, 4: RankLostError}.get(status, FailureError)(message)


def warn(message: str) -> None:
    """Points at the first line outside this package, which is the user's."""
    package = os.path.dirname(__file__)
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and os.path.dirname(frame.f_code.co_filename) == package:
        frame = frame.f_back
        level += 1
    warnings.warn(message, TroupeWarning, stacklevel=level)
