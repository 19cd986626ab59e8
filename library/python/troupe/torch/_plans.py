"""Each of PyTorch's operations as calls of the library. Making a plan starts nothing."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._calls import Call, Kind
from .._errors import BadInputError
from .._ranks import Ranks
from .._requests import Part, Pending
from ._tensors import (Reduction, buffer_of, dense, pack_sparse, put, require_alike, require_length,
                       sum_of_sparse)

# For the transfers of which some collectives consist. A program's own tags are not negative.
COLLECTIVE_TAG = -1


class Plan(NamedTuple):
    calls: list[Call]
    outputs: list[Tensor]
    # Completes the outputs, once the calls are over.
    finish: Callable[[Sequence[Pending]], None]


def together(plans: list[Plan]) -> Plan:
    def finish(started: Sequence[Pending]) -> None:
        rest = iter(started)
        for plan in plans:
            plan.finish(list(itertools.islice(rest, len(plan.calls))))

    return Plan([call for plan in plans for call in plan.calls],
                [output for plan in plans for output in plan.outputs], finish)


def allreduce(ranks: Ranks, tensor: Tensor, op: Any) -> Plan:
    if tensor.is_sparse:
        return _sparse_allreduce(tensor, op)
    work = Reduction(tensor, op, may_overwrite=True)
    return Plan([Call(Kind.ALLREDUCE, work.buffer, operation=work.operation)], [tensor],
                lambda _: work.put_in(tensor, ranks.size))


def _sparse_allreduce(tensor: Tensor, op: Any) -> Plan:
    if op.op.name != "SUM":
        raise BadInputError(f"sparse tensors can only be summed, and have no {op.op.name}")
    return Plan([Call(Kind.ALLGATHER, read=buffer_of(pack_sparse(tensor)), is_unsized=True)],
                [tensor],
                lambda started: put(tensor,
                                    sum_of_sparse(started[0].bytes_of(Part.RECEIVED), tensor)))


def reduce(ranks: Ranks, tensor: Tensor, op: Any, root: int) -> Plan:
    is_root = root == ranks.rank
    work = Reduction(tensor, op, may_overwrite=is_root)
    return Plan([Call(Kind.REDUCE, work.buffer, operation=work.operation, rank=root)], [tensor],
                lambda _: work.put_in(tensor, ranks.size) if is_root else None)


def reduce_scatter(ranks: Ranks, output: Tensor, blocks: Tensor, op: Any) -> Plan:
    require_alike([blocks], output, 1)
    require_length(blocks, "the input", ranks.size * output.numel())
    work = Reduction(blocks, op, may_overwrite=False)
    return Plan([Call(Kind.REDUCE_SCATTER, work.buffer, operation=work.operation)], [output],
                lambda _: work.put_in(output, ranks.size, ranks.rank * output.numel()))


def reduce_scatter_list(ranks: Ranks, output: Tensor, blocks: list[Tensor], op: Any) -> Plan:
    require_alike(blocks, output, ranks.size)
    lengths = [block.numel() for block in blocks]
    require_length(output, "the output", lengths[ranks.rank])
    work = Reduction(torch.cat([dense(block).detach().view(-1) for block in blocks]), op,
                     may_overwrite=True)
    # The library's segments are equal, so for others each rank gets the whole result.
    kind = Kind.REDUCE_SCATTER if len(set(lengths)) == 1 else Kind.ALLREDUCE
    return Plan([Call(kind, work.buffer, operation=work.operation)], [output],
                lambda _: work.put_in(output, ranks.size, sum(lengths[:ranks.rank])))


def broadcast(ranks: Ranks, tensor: Tensor, root: int) -> Plan:
    values = dense(tensor)
    return Plan([Call(Kind.BROADCAST, buffer_of(values), rank=root)], [tensor],
                lambda _: None if root == ranks.rank else put(tensor, values))


def allgather(output: Tensor, own: Tensor) -> Plan:
    require_alike([own], output, 1)
    values = dense(output)
    return Plan([Call(Kind.ALLGATHER, buffer_of(values), buffer_of(dense(own)))], [output],
                lambda _: put(output, values))


def allgather_list(ranks: Ranks, outputs: list[Tensor], own: Tensor) -> Plan:
    require_alike(outputs, own, ranks.size)
    sent = dense(own)
    lengths = [output.numel() for output in outputs]
    values = sent.new_empty(sum(lengths))

    def finish(_: object) -> None:
        for output, part in zip(outputs, values.split(lengths)):
            put(output, part)

    return Plan([Call(Kind.ALLGATHER, buffer_of(values), buffer_of(sent), lengths)], outputs,
                finish)


def transfers(sent: Mapping[int, Tensor], received: Mapping[int, Tensor],
              tag: int = COLLECTIVE_TAG) -> Plan:
    """Both are by the other end's rank."""
    values = {rank: dense(tensor) for rank, tensor in received.items()}

    def finish(_: object) -> None:
        for rank, tensor in received.items():
            put(tensor, values[rank])

    receives = [Call(Kind.RECEIVE, buffer_of(tensor), rank=rank, tag=tag)
                for rank, tensor in values.items()]
    sends = [Call(Kind.SEND, read=buffer_of(dense(tensor)), rank=rank, tag=tag)
             for rank, tensor in sent.items()]
    return Plan(receives + sends, list(received.values()), finish)


def by_rank(ranks: Ranks, tensors: Sequence[Tensor], own: Tensor) -> dict[int, Tensor]:
    """`own` is the other end of what this rank passes to itself."""
    require_alike(tensors, own, ranks.size)
    require_length(tensors[ranks.rank], "this rank's tensor of the list", own.numel())
    return dict(enumerate(tensors))


def all_to_all_list(ranks: Ranks, outputs: Sequence[Tensor], inputs: Sequence[Tensor]) -> Plan:
    require_alike(inputs, inputs[0], ranks.size)
    return transfers(dict(enumerate(inputs)), by_rank(ranks, outputs, inputs[ranks.rank]))


def all_to_all(ranks: Ranks, output: Tensor, own: Tensor, output_rows: list[int],
               own_rows: list[int]) -> Plan:
    """Always transfers, since one rank may give its equal splits and another leave them out."""
    def split(tensor: Tensor, rows: list[int]) -> Sequence[Tensor]:
        if not rows and len(tensor) % ranks.size != 0:
            raise BadInputError(f"all_to_all_single: {len(tensor)} rows do not split equally "
                                f"among {ranks.size} ranks")
        parts: Sequence[Tensor] = tensor.detach().split(
            list(rows) or [len(tensor) // ranks.size] * ranks.size)
        return parts

    if own.untyped_storage().data_ptr() == output.untyped_storage().data_ptr():
        own = own.detach().clone()
    return all_to_all_list(ranks, split(output, output_rows),
                           split(own, own_rows))._replace(outputs=[output])
