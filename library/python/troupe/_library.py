"""The library and the program that lie beside this file, and how the library is called."""

import ctypes
import functools
import os
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from ._errors import BadInputError, error_of

Result = TypeVar("Result")

# Links are not resolved, since a build's package consists of them.
_FOLDER = os.path.dirname(os.path.abspath(__file__))
PROGRAM = os.path.join(_FOLDER, "bin", "troupe")

# bin/troupe-arrow-reader runs this Python, whether the library starts it or the program does.
os.environ["TROUPE_PYTHON"] = sys.executable or ""

# A signal that another thread receives does not end a wait of the main one.
SIGNAL_CHECK_SECONDS = 0.1


@functools.cache
def library() -> ctypes.CDLL:
    """Loaded at its first use. Calls through it release the GIL."""
    return ctypes.CDLL(os.path.join(_FOLDER, "libtroupe.so"))


def function(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    """Declares a function of the C API by its ctypes. That does not load the library yet."""
    @functools.cache
    def bound() -> Any:
        return ctypes.CFUNCTYPE(result, *arguments)((name, library()))

    return lambda *values: bound()(*values)


_last_error = function("troupe_last_error", ctypes.c_char_p)
_version = function("troupe_version", ctypes.c_char_p)


def check(status: int) -> None:
    """Raises what a `troupe_status` stands for. Call it on the thread that got the status."""
    if status != 0:
        raise error_of(status, _last_error().decode(errors="replace"))


def checked(name: str, *arguments: Any) -> Callable[..., None]:
    """As `function`, for one that returns a `troupe_status`, which is raised."""
    call = function(name, ctypes.c_int, *arguments)
    return lambda *values: check(call(*values))


def version() -> str:
    return str(_version().decode())


def c_text(text: "str | os.PathLike[str]") -> bytes:
    """C would silently cut a text at a zero byte."""
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise BadInputError(f"{os.fspath(text)!r} has a zero byte")
    return encoded


class Handle:
    """A pointer that the library fills in through `out`, and that is freed with this object.

    It can be passed wherever a `c_void_p` is declared.
    """

    def __init__(self, free: Callable[..., Any]) -> None:
        self._as_parameter_ = ctypes.c_void_p()
        self.out = ctypes.byref(self._as_parameter_)
        # At exit, a daemon thread may still be using it.
        weakref.finalize(self, free, self._as_parameter_).atexit = False


def stoppable(call: Callable[[ctypes.c_int], Result]) -> Result:
    """Runs a long call, whose argument is a flag that becomes 1 when Ctrl-C is pressed.

    Only the main thread handles signals, and only between Python's own steps. So it leaves the
    call to another thread.
    """
    stop = ctypes.c_int(0)
    if threading.current_thread() is not threading.main_thread():
        return call(stop)
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(call(stop))
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=work, name="troupe")
    try:
        thread.start()
        while not outcome.done():
            wait([outcome], SIGNAL_CHECK_SECONDS)
    finally:
        stop.value = 1
        if thread.is_alive():
            thread.join()
    return outcome.result()
