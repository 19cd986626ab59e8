"""Trains models across processes and machines, and scores with them."""

import importlib
from typing import TYPE_CHECKING, Any

from . import _library
from ._errors import BadInputError, Error, FailureError, RankLostError, TroupeWarning

if TYPE_CHECKING:
    from ._communicator import Communicator
    from ._draft import init
    from ._estimators import Classifier, Regressor
    from ._model import Model, load
    from ._requests import Request
    from ._run import Run, run

__all__ = [
    "BadInputError",
    "Classifier",
    "Communicator",
    "Error",
    "FailureError",
    "Model",
    "RankLostError",
    "Regressor",
    "Request",
    "Run",
    "TroupeWarning",
    "init",
    "load",
    "run",
]

# Each of these modules needs a large package, so it is imported when its name is first used.
_MODULE_OF: dict[str, str] = {
    "Classifier": "._estimators",
    "Communicator": "._communicator",
    "Model": "._model",
    "Regressor": "._estimators",
    "Request": "._requests",
    "Run": "._run",
    "init": "._draft",
    "load": "._model",
    "run": "._run",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return _library.version()
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULE_OF[name], __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
