"""A communicator's calls as the library takes them, whatever owns their memory."""

import ctypes
import enum
import operator
from typing import Any, NamedTuple

from ._errors import BadInputError


class Kind(enum.IntEnum):
    """`troupe_call_kind`."""

    ALLREDUCE = 0
    REDUCE = 1
    REDUCE_SCATTER = 2
    BROADCAST = 3
    ALLGATHER = 4
    ALL_TO_ALL = 5
    SEND = 6
    RECEIVE = 7
    BARRIER = 8


# These are in the order of `troupe_element_type`, `troupe_operation` and `troupe_algorithm`.
ELEMENT_TYPES = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
                 "float32", "float64", "bfloat16", "opaque", "bool")
OPERATIONS = ("sum", "product", "min", "max", "bit_and", "bit_or", "bit_xor")
ALGORITHMS = ("auto", "ring", "tree")
OPAQUE = ELEMENT_TYPES.index("opaque")


class Buffer(NamedTuple):
    """Contiguous elements, which last as long as their owner."""

    owner: Any
    address: int
    length: int
    element_type: int
    element_bytes: int


class Call(ctypes.Structure):
    """`troupe_call`, which keeps its buffers alive."""

    _fields_ = [("kind", ctypes.c_int), ("type", ctypes.c_int), ("element_bytes", ctypes.c_size_t),
                ("buffer", ctypes.c_void_p), ("count", ctypes.c_size_t),
                ("input", ctypes.c_void_p), ("input_count", ctypes.c_size_t),
                ("rank", ctypes.c_int), ("tag", ctypes.c_int),
                ("operation", ctypes.c_int), ("algorithm", ctypes.c_int),
                ("counts", ctypes.POINTER(ctypes.c_size_t)), ("counts_length", ctypes.c_size_t),
                ("timeout_ms", ctypes.c_int64),
                ("is_unsized", ctypes.c_int), ("is_awaited", ctypes.c_int)]

    def __init__(self, kind: Kind, written: Buffer | None = None, read: Buffer | None = None,
                 counts: list[int] | None = None, **members: int) -> None:
        super().__init__(kind, **members)
        self.buffers = written, read
        if elements := written or read:
            self.type, self.element_bytes = elements.element_type, elements.element_bytes
        if written:
            self.buffer, self.count = written.address, written.length
        if read:
            self.input, self.input_count = read.address, read.length
        if counts is not None:
            self.counts = (ctypes.c_size_t * len(counts))(*counts)
            self.counts_length = len(counts)


def whole_number(value: Any, name: str, least: int = -2**31, most: int = 2**31 - 1) -> int:
    """ctypes would silently cut a number that is too large for C."""
    try:
        number = operator.index(value)
    except TypeError:
        raise BadInputError(f"{name} must be a whole number, not {value!r}") from None
    if not least <= number <= most:
        raise BadInputError(f"{name} is {number}, but must be from {least} to {most}")
    return number


def position_of(value: Any, name: str, choices: tuple[str, ...]) -> int:
    if not isinstance(value, str) or value not in choices:
        raise BadInputError(f"{name} is {value!r}, but must be one of {', '.join(choices)}")
    return choices.index(value)
