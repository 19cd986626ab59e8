"""Tensors as the library's buffers."""

import zlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._calls import ELEMENT_TYPES, OPAQUE, OPERATIONS, Buffer
from .._errors import BadInputError, FailureError

_TYPE_OF = {getattr(torch, name): number for number, name in enumerate(ELEMENT_TYPES)
            if name != "opaque"}
_OPERATION_OF = {"SUM": "sum", "AVG": "sum", "PRODUCT": "product", "MIN": "min", "MAX": "max",
                 "BAND": "bit_and", "BOR": "bit_or", "BXOR": "bit_xor"}


def only(tensors: Any) -> Any:
    """A process group's methods take a list of one tensor, or the tensor."""
    if isinstance(tensors, Tensor):
        return tensors
    if len(tensors) != 1:
        raise BadInputError(f"a call takes one tensor on each rank, not {len(tensors)}")
    return tensors[0]


def dense(tensor: Tensor) -> Tensor:
    """The tensor itself if its memory holds just its values in order, and otherwise a copy."""
    if not tensor.is_cpu or tensor.layout != torch.strided:
        raise BadInputError(f"the back end troupe takes dense tensors on the CPU, but this one is "
                            f"{tensor.layout} on {tensor.device}")
    if tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg():
        return tensor
    return tensor.detach().clone(memory_format=torch.contiguous_format)


def buffer_of(tensor: Tensor) -> Buffer:
    """`tensor` is `dense`. Its storage stays alive even if the program gives it another."""
    return Buffer(tensor.untyped_storage(), tensor.data_ptr(), tensor.numel(),
                  _TYPE_OF.get(tensor.dtype, OPAQUE), tensor.element_size())


def put(target: Tensor, source: Tensor) -> None:
    """Copies on whichever thread, and unseen by autograd, as a call in place would write."""
    if source is not target:
        with torch.inference_mode(target.is_inference()), torch.no_grad():
            target.copy_(source if source.is_sparse else source.view(target.shape))


def require_alike(tensors: Sequence[Tensor], like: Tensor, ranks: int) -> None:
    if len(tensors) != ranks:
        raise BadInputError(f"the list has {len(tensors)} tensors, but the group {ranks} ranks")
    for tensor in tensors:
        if tensor.dtype != like.dtype:
            raise BadInputError(f"the call's tensors mix {like.dtype} and {tensor.dtype}")


def require_length(tensor: Tensor, name: str, length: int) -> None:
    if tensor.numel() != length:
        raise BadInputError(f"{name} has {tensor.numel()} elements, but the call needs {length}")


class Reduction:
    """A tensor's values in a type that the library combines, and what becomes of the result."""

    def __init__(self, tensor: Tensor, op: Any, may_overwrite: bool) -> None:
        self._name = op.op.name
        if self._name not in _OPERATION_OF:
            raise BadInputError(f"the back end troupe has no ReduceOp.{self._name}")
        self.operation = OPERATIONS.index(_OPERATION_OF[self._name])
        self.values = dense(tensor)
        if tensor.dtype == torch.float16:
            self.values = self.values.detach().float()
        elif self.values is tensor and not may_overwrite:
            self.values = tensor.detach().clone()
        self.buffer = buffer_of(self.values)
        if tensor.is_complex() and _OPERATION_OF[self._name] == "sum":
            self.buffer = buffer_of(torch.view_as_real(self.values))
        if self.buffer.element_type == OPAQUE or (self._name, tensor.dtype) == ("AVG", torch.bool):
            raise BadInputError(f"the back end troupe has no {self._name} of {tensor.dtype}")

    def put_in(self, target: Tensor, ranks: int, first: int | None = None) -> None:
        """With `first`, only the elements from there on that fill `target`."""
        result = self.values
        if first is not None:
            result = result.view(-1)[first:first + target.numel()]
        if self._name == "AVG":
            is_whole = not (result.is_floating_point() or result.is_complex())
            result = result.detach().div(ranks, rounding_mode="trunc" if is_whole else None)
        put(target, result)


def _sparse_signature(tensor: Tensor) -> int:
    return zlib.crc32(f"{tuple(tensor.shape)} {tensor.sparse_dim()} {tensor.dtype}".encode())


def _bytes_in(tensor: Tensor) -> Tensor:
    # Without the copy, a tensor of one element or none could keep a stride that `view` refuses.
    return tensor.new_empty(tensor.numel()).copy_(tensor.reshape(-1)).view(torch.uint8)


def pack_sparse(tensor: Tensor) -> Tensor:
    """Bytes: a signature and the count of entries, their indices, and their values."""
    entries = tensor.detach().coalesce()
    header = torch.tensor([_sparse_signature(tensor), len(entries.values())], device="cpu")
    return dense(torch.cat([_bytes_in(part)
                            for part in (header, entries.indices(), entries.values())]))


def sum_of_sparse(packed: bytearray, like: Tensor) -> Tensor:
    """Adds what `pack_sparse` gave on each rank, in rank order."""
    rest = torch.frombuffer(packed, dtype=torch.uint8)

    def take(dtype: Any, *shape: int) -> Tensor:
        nonlocal rest
        part = torch.empty(shape, dtype=dtype, device="cpu")
        part.view(-1).view(torch.uint8).copy_(rest[:part.nbytes])
        rest = rest[part.nbytes:]
        return part

    indices, values = [], []
    while len(rest):
        signature, count = take(torch.int64, 2).tolist()
        if signature != _sparse_signature(like):
            raise FailureError("all_reduce: the ranks' sparse tensors differ in shape or dtype")
        indices.append(take(torch.int64, like.sparse_dim(), count))
        values.append(take(like.dtype, count, *like.shape[like.sparse_dim():]))
    return torch.sparse_coo_tensor(torch.cat(indices, 1), torch.cat(values), like.shape,
                                   device="cpu", check_invariants=False).coalesce()
