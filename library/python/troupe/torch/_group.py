"""The process group that `torch.distributed` calls. The methods' names are PyTorch's."""

import contextlib
from collections import deque
from datetime import timedelta
from typing import Any

from torch import Tensor, distributed

from .._calls import Call, Kind, whole_number
from .._errors import BadInputError, Error
from .._ranks import Ranks
from .._requests import Request
from . import _plans as plans
from ._plans import Plan
from ._rendezvous import milliseconds
from ._tensors import only
from ._work import Completions, Work

_SUM = distributed.ReduceOp(distributed.ReduceOp.SUM)


def _op_in(opts: Any) -> Any:
    """`opts` may also be left out, or be the operation itself."""
    op = getattr(opts, "reduceOp", opts) or _SUM
    return op if type(op) is type(_SUM) else distributed.ReduceOp(op)


def _root_in(opts: Any) -> int:
    return whole_number(getattr(opts, "rootRank", opts) or 0, "the root")


class TroupeGroup(distributed.ProcessGroup):  # type: ignore[misc]
    """What `init_process_group("troupe")` and `new_group` make."""

    def __init__(self, store: Any, ranks: Ranks, timeout: timedelta) -> None:
        # The constructor that takes the store cannot make a subclass.
        super().__init__(ranks.rank, ranks.size)
        self._store = store
        self._name = self._description = ""
        self._ranks: Ranks | None = ranks
        self._timeout_ms = milliseconds(timeout)
        self._completions = Completions()
        # Collectives that nobody may have waited for. A barrier completes them, as Gloo's does.
        self._unawaited: deque[Request[None]] = deque()

    @property
    def ranks(self) -> Ranks:
        if self._ranks is None:
            raise BadInputError("this process group has been destroyed")
        return self._ranks

    def _request(self, plan: Plan, is_awaited: bool, timeout_ms: int) -> Request[None]:
        for call in plan.calls:
            call.timeout_ms = timeout_ms
        started = [self.ranks.start(call, is_awaited) for call in plan.calls]
        return Request(started, lambda: plan.finish(started))

    def _start(self, plan: Plan, opts: Any) -> Work:
        is_awaited = not getattr(opts, "asyncOp", True)
        # Options that have no timeout of their own give a negative one.
        timeout = getattr(opts, "timeout", timedelta())
        request = self._request(
            plan, is_awaited, milliseconds(timeout) if timeout > timedelta() else self._timeout_ms)
        if not is_awaited:
            self._forget_finished()
            self._unawaited.append(request)
        return Work(request, plan.outputs, is_awaited, self._completions)

    def _forget_finished(self) -> None:
        with contextlib.suppress(IndexError):
            while (oldest := self._unawaited.popleft()).done():
                # Its own work raises the error.
                with contextlib.suppress(Error):
                    oldest.wait()
            self._unawaited.appendleft(oldest)

    def _transfer(self, sent: dict[int, Tensor], received: dict[int, Tensor], tag: int) -> Work:
        plan = plans.transfers(sent, received, whole_number(tag, "tag", 0))
        return Work(self._request(plan, False, self._timeout_ms), plan.outputs, False, None)

    def getBackendName(self) -> str:
        return "troupe"

    # PyTorch's own process group keeps these in its C++ back ends, and this one has none.

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupName(self) -> str:
        return self._name

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def getGroupDesc(self) -> str:
        return self._description

    def get_group_store(self) -> Any:
        return self._store

    def allreduce(self, tensors: Any, opts: Any = None) -> Work:
        return self._start(plans.allreduce(self.ranks, only(tensors), _op_in(opts)), opts)

    def allreduce_coalesced(self, tensors: list[Tensor], opts: Any = None) -> Work:
        return self._start(plans.together([plans.allreduce(self.ranks, tensor, _op_in(opts))
                                           for tensor in tensors]), opts)

    def reduce(self, tensors: Any, opts: Any = None) -> Work:
        op = _op_in(getattr(opts, "reduceOp", None))
        return self._start(plans.reduce(self.ranks, only(tensors), op, _root_in(opts)), opts)

    def reduce_scatter(self, outputs: Any, inputs: list[list[Tensor]], opts: Any = None) -> Work:
        return self._start(
            plans.reduce_scatter_list(self.ranks, only(outputs), only(inputs), _op_in(opts)), opts)

    def reduce_scatter_single(self, output: Tensor, blocks: Tensor, opts: Any = None) -> Work:
        return self.reduce_scatter_single_coalesced([output], [blocks], opts)

    def reduce_scatter_single_coalesced(self, outputs: list[Tensor], inputs: list[Tensor],
                                        opts: Any = None) -> Work:
        return self._start(plans.together([
            plans.reduce_scatter(self.ranks, output, blocks, _op_in(opts))
            for output, blocks in zip(outputs, inputs, strict=True)]), opts)

    def broadcast(self, tensors: Any, opts: Any = None) -> Work:
        return self._start(plans.broadcast(self.ranks, only(tensors), _root_in(opts)), opts)

    def allgather(self, outputs: Any, inputs: Any, opts: Any = None) -> Work:
        tensors = outputs if isinstance(inputs, Tensor) else only(outputs)
        return self._start(plans.allgather_list(self.ranks, tensors, only(inputs)), opts)

    def allgather_coalesced(self, outputs: list[list[Tensor]], inputs: list[Tensor],
                            opts: Any = None) -> Work:
        return self._start(plans.together([
            plans.allgather_list(self.ranks, list(tensors), own)
            for tensors, own in zip(zip(*outputs, strict=True), inputs, strict=True)]), opts)

    def all_gather_single(self, output: Tensor, own: Tensor, opts: Any = None) -> Work:
        return self._start(plans.allgather(output, own), opts)

    def all_gather_single_coalesced(self, outputs: list[Tensor], inputs: list[Tensor],
                                    opts: Any = None) -> Work:
        return self._start(plans.together([
            plans.allgather(*pair) for pair in zip(outputs, inputs, strict=True)]), opts)

    def gather(self, outputs: list[list[Tensor]], inputs: Any, opts: Any = None) -> Work:
        own, root = only(inputs), _root_in(opts)
        received = plans.by_rank(self.ranks, only(outputs), own) if root == self.rank() else {}
        return self._start(plans.transfers({root: own}, received), opts)

    def scatter(self, outputs: Any, inputs: list[list[Tensor]], opts: Any = None) -> Work:
        own, root = only(outputs), _root_in(opts)
        sent = plans.by_rank(self.ranks, only(inputs), own) if root == self.rank() else {}
        return self._start(plans.transfers(sent, {root: own}), opts)

    def alltoall(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> Work:
        return self._start(plans.all_to_all_list(self.ranks, outputs, inputs), opts)

    def all_to_all_single(self, output: Tensor, own: Tensor, output_rows: list[int],
                          own_rows: list[int], opts: Any = None) -> Work:
        return self._start(plans.all_to_all(self.ranks, output, own, output_rows, own_rows), opts)

    # PyTorch's other names for the same operations.
    _allgather_base = all_gather_single
    _reduce_scatter_base = reduce_scatter_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    alltoall_base = all_to_all_single

    def send(self, tensors: Any, to: int, tag: int = 0) -> Work:
        return self._transfer({whole_number(to, "dst"): only(tensors)}, {}, tag)

    def recv(self, tensors: Any, source: int, tag: int = 0) -> Work:
        return self._transfer({}, {whole_number(source, "src"): only(tensors)}, tag)

    def recv_anysource(self, tensors: Any, tag: int = 0) -> Work:
        raise BadInputError("the back end troupe cannot receive from just any rank; give src")

    def barrier(self, opts: Any = None) -> Work:
        earlier = list(self._unawaited)

        def finish(_: object) -> None:
            for request in earlier:
                request.wait()

        return self._start(Plan([Call(Kind.BARRIER)], [], finish), opts)

    def shutdown(self) -> None:
        """It raises nothing, or `destroy_process_group` would leave PyTorch's records behind."""
        ranks, self._ranks = self._ranks, None
        if ranks is not None and ranks.is_world:
            ranks.shutdown_or_warn()
        while self._unawaited:
            with contextlib.suppress(Error):
                self._unawaited.popleft().wait()
        self._completions.close()

    def abort(self) -> None:
        with contextlib.suppress(Error):
            self.ranks.abort("aborted its process group")
        self.shutdown()
