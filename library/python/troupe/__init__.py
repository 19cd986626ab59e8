"""Trains models across processes and machines, and scores with them."""

import importlib
from typing import TYPE_CHECKING, Any

from . import _library
from ._errors import BadInputError, Error, FailureError, RankLostError, TroupeWarning

if TYPE_CHECKING:
    from ._communicator import Communicator
    from ._requests import Request

__all__ = [
    "BadInputError",
    "Communicator",
    "Error",
    "FailureError",
    "RankLostError",
    "Request",
    "TroupeWarning",
]

# Each of these modules needs a large package, so it is imported when its name is first used.
_MODULE_OF: dict[str, str] = {
    "Communicator": "._communicator",
    "Request": "._requests",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return _library.version()
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULE_OF[name], __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
