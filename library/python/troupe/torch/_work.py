"""PyTorch's handles to calls in flight, and their futures."""

import atexit
import functools
import logging
import os
import queue
import threading
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed

from .._requests import Request, in_flight

SILENT_SECONDS = 60

_threads: set["Completions"] = set()


class Completions:
    """A thread that completes futures in the order in which they were asked for.

    Their callbacks run on it, and may start further calls, whose order all ranks must share.
    """

    def __init__(self) -> None:
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="troupe futures", daemon=True)
        self._thread.start()
        _threads.add(self)

    def _run(self) -> None:
        while task := self._tasks.get():
            task()
            del task
        _threads.discard(self)

    def submit(self, task: Callable[[], None]) -> None:
        # A callback that waits for another future would otherwise wait for itself.
        if threading.current_thread() is self._thread or not self._thread.is_alive():
            task()
        else:
            self._tasks.put(task)

    def close(self) -> None:
        self._tasks.put(None)

    def join(self) -> None:
        self.close()
        self._thread.join()


@atexit.register
def _join_before_exit() -> None:
    """Python ends a daemon thread by unwinding it, which aborts the process inside PyTorch."""
    try:
        in_flight.end_before_exit()
    finally:
        for thread in _threads.copy():
            thread.join()


os.register_at_fork(after_in_child=_threads.clear)


class Work(distributed.Work):  # type: ignore[misc]
    """Without `completions`, as for a send or a receive, its future gets a thread of its own."""

    def __init__(self, request: Request[None], outputs: list[Tensor], is_awaited: bool,
                 completions: Completions | None) -> None:
        super().__init__()
        self._request = request
        self._outputs = outputs
        self._is_awaited = is_awaited
        self._completions = completions
        self._future: Any = None

    def wait(self, timeout: timedelta | None = None) -> bool:
        if self._is_awaited:
            self._request.wait_or_abandon()
        else:
            self._request.wait(timeout.total_seconds() if timeout else None)
        return True

    def synchronize(self) -> None:
        self.wait()

    def result(self) -> list[Tensor]:
        self.wait()
        return self._outputs

    def is_completed(self) -> bool:
        if not self._request.done():
            return False
        self.exception()
        return True

    def exception(self) -> Exception | None:
        """Also puts the results of a call that is over in their tensors."""
        try:
            if self._request.done():
                self._request.wait()
        except Exception as cause:
            return cause
        return None

    def is_success(self) -> bool:
        return self.exception() is None

    def _result_for_future(self) -> list[Tensor]:
        """PyTorch waits for a future in C++, where Python cannot raise KeyboardInterrupt."""
        try:
            self._request.wait(SILENT_SECONDS)
        except TimeoutError:
            logging.getLogger("troupe").warning(
                "troupe: a call has waited %g s for other ranks, and fails at its process group's "
                "timeout. Ctrl-C cannot end a wait in backward() or for a future, but `kill %d` "
                "can", SILENT_SECONDS, os.getpid())
        return self.result()

    def get_future(self) -> Any:
        if self._future is None:
            # C++ code, such as DDP's, takes `set_exception`'s error for a value. It does see one
            # that a callback raises.
            trigger = torch.futures.Future()
            self._future = trigger.then(lambda _: self._result_for_future())
            completions = self._completions or Completions()
            completions.submit(functools.partial(trigger.set_result, None))
            if self._completions is None:
                completions.close()
        return self._future
