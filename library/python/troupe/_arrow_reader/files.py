"""Parquet and Arrow files, as groups of record batches that are safe to use."""

from collections.abc import Iterator
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

MOST_GROUP_BYTES = 8 << 30
UNKNOWN_ROWS = 2**64 - 1
STREAM_MARK = b"\xff\xff\xff\xff"


class Refusal(Exception):
    """Why a file cannot be read, in words for the user. Any other exception is taken for damage."""


class StoredTable(Protocol):
    schema: Any
    #: The rows and stored bytes of each.
    groups: list[tuple[int, int]]

    def read(self, group: int, fields: list[int]) -> Iterator[Any]:
        """The batches have at least those fields of the schema."""

    def describe_place(self, group: int, rows: int) -> str:
        """For people: where reading stopped, after `rows` rows of a group."""


def require_small_group(decoded_bytes: int) -> None:
    if decoded_bytes > MOST_GROUP_BYTES:
        raise Refusal("the columns that are read decode to more than the limit of "
                      f"{MOST_GROUP_BYTES >> 30} GiB; write the file with smaller row groups")


class ParquetTable:
    def __init__(self, file: Any) -> None:
        # Pages are read one by one, so that memory does not grow with a row group. As nanoseconds,
        # Spark's times would wrap around outside the years 1677 to 2262.
        self._file = pq.ParquetFile(
            file, buffer_size=64 << 10, pre_buffer=False, page_checksum_verification=True,
            coerce_int96_timestamp_unit="us", arrow_extensions_enabled=True)
        self.schema = self._file.schema_arrow
        metadata = self._file.metadata
        self.groups = [(group.num_rows, _stored_bytes(group))
                       for group in map(metadata.row_group, range(metadata.num_row_groups))]
        counts = [rows for rows, _ in self.groups]
        # Some writers have left the total at 0.
        if min(counts, default=0) < 0 or metadata.num_rows not in (0, sum(counts)):
            raise ValueError("its row groups do not add up to its count of rows")

    def read(self, group: int, fields: list[int]) -> Iterator[Any]:
        declared = self._file.metadata.row_group(group)
        require_small_group(8 * declared.num_rows * (len(fields) + 1))
        rows_in_16_mib = (declared.num_rows << 24) // max(declared.total_byte_size, 1)
        # Troupe is quickest with batches that end at round numbers.
        step = 1 << (max(1, min(rows_in_16_mib, 4096)).bit_length() - 1)
        names = [self.schema.field(field).name for field in fields]
        rows = 0
        for batch in self._file.iter_batches(step, [group], names, use_threads=False):
            batch.validate()
            rows += batch.num_rows
            if rows > declared.num_rows:
                break
            yield batch
        if rows != declared.num_rows:
            raise ValueError(
                f"the row group does not have the {declared.num_rows} rows that it declares")

    def describe_place(self, group: int, rows: int) -> str:
        earlier = sum(count for count, _ in self.groups[:group])
        return f"row group {group + 1}, from row {earlier + rows + 1}"


class IpcFile:
    """Also called Feather, in version 2."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self._fields: list[int] = []
        self._reader = pa.ipc.open_file(file, options=_options_for([]))
        self.schema = self._reader.schema
        count = self._reader.num_record_batches
        self.groups = [(UNKNOWN_ROWS, file.size() // max(count, 1))] * count

    def read(self, group: int, fields: list[int]) -> Iterator[Any]:
        if fields != self._fields:
            self._reader = pa.ipc.open_file(self._file, options=_options_for(fields))
            self._fields = fields
        yield _checked(self._reader.get_batch(group))

    def describe_place(self, group: int, rows: int) -> str:
        return f"record batch {group + 1}, from its row {rows + 1}"


class IpcStream:
    """A stream has no index, and so is one group."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self._size = file.size()
        self.schema = self._open([]).schema
        self.groups = [(UNKNOWN_ROWS, self._size)]

    def read(self, group: int, fields: list[int]) -> Iterator[Any]:
        yield from map(_checked, self._open(fields))
        # Arrow takes the end of the file for the end of the stream, and stops at the first mark.
        if self._file.tell() != self._size:
            raise Refusal(
                "more follows the end of its Arrow stream; give each stream a file of its own")
        if self._file.read_at(8, self._size - 8) != STREAM_MARK + bytes(4):
            raise ValueError("the stream lacks the mark of its end")

    def describe_place(self, group: int, rows: int) -> str:
        return f"from row {rows + 1}"

    def _open(self, fields: list[int]) -> Any:
        self._file.seek(0)
        return pa.ipc.open_stream(self._file, options=_options_for(fields))


def open_table(file: Any) -> StoredTable:
    start = file.read_at(8, 0)
    if start.startswith(b"PAR1"):
        return ParquetTable(file)
    if start.startswith(b"ARROW1"):
        return IpcFile(file)
    if start.startswith(STREAM_MARK):
        return IpcStream(file)
    if start.startswith(b"PARE"):
        raise Refusal("is encrypted; write it without encryption")
    if start.startswith(b"FEA1"):
        raise Refusal("is Feather of version 1; write it as version 2")
    if len(start) < 8:
        raise ValueError("it has only a few bytes" if start else "it is empty")
    raise Refusal("is neither Parquet nor Arrow; check its name, and data.format")


def _stored_bytes(group: Any) -> int:
    return max(0, sum(int(group.column(leaf).total_compressed_size)
                      for leaf in range(group.num_columns)))


def _options_for(fields: list[int]) -> Any:
    return pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False,
                                 ensure_alignment=pa.ipc.Alignment.DataTypeSpecific)


def _checked(batch: Any) -> Any:
    """Arrow's own formats are its memory as it was, so nothing has yet checked their offsets."""
    require_small_group(8 * batch.num_rows * (batch.num_columns + 1))
    batch.validate(full=True)
    # With a dictionary, a small batch may stand for any amount.
    for column in batch.columns:
        if (pa.types.is_dictionary(column.type)
                and column.dictionary.type in (pa.string(), pa.large_string(), pa.binary())
                and len(column) * column.dictionary.nbytes > MOST_GROUP_BYTES):
            import pyarrow.compute as pc
            lengths = pc.binary_length(column.dictionary).take(column.indices)
            require_small_group(lengths.sum().as_py() or 0)
    return batch
