"""Answers Troupe's requests, for one file at a time."""

import itertools
import os
import resource
import struct
from typing import Any

import pyarrow as pa

from .._errors import BadInputError
from .channel import Channel, Kind
from .fetched_file import FetchedFile
from .files import IpcStream, Refusal, open_table, require_small_group
from .frames import batch_frames, refusal_frame, schema_frame

MOST_READER_BYTES = 2 << 30
MOST_FRAME_BYTES = 64 << 20


def file_of(channel: Channel, request: bytes, descriptors: list[int]) -> Any:
    if request:
        return pa.PythonFile(FetchedFile(channel, *struct.unpack("Q", request)), mode="r")
    try:
        return pa.OSFile(f"/proc/self/fd/{descriptors[0]}")
    finally:
        os.close(descriptors[0])


class OpenFile:
    def __init__(self, channel: Channel, file: Any) -> None:
        self._table = open_table(file)
        self._channel = channel
        #: Where the last read failed, for its refusal.
        self.place = ""
        frame, self._names = schema_frame(self._table.schema, self._table.groups)
        if len(frame) > MOST_FRAME_BYTES:
            raise Refusal("has too many columns or row groups; write it as several files")
        channel.send(Kind.SCHEMA, frame)

    def read(self, request: bytes) -> None:
        first, count, most_rows, _, *places = memoryview(request).cast("I")
        names = [self._names[place] for place in places]
        # A struct's column is named after the field that holds it.
        outer = {start for name in names
                 for start in itertools.accumulate(name.decode().split("."), "{}.{}".format)}
        fields = [field for field, name in enumerate(self._table.schema.names) if name in outer]
        rows = sum(self._send_group(group, fields, names, most_rows)
                   for group in range(first, first + count))
        self._channel.send(Kind.END, struct.pack("Q", rows))

    def _send_group(self, group: int, fields: list[int], names: list[bytes], most_rows: int) -> int:
        sent_rows = sent_bytes = 0
        try:
            for batch in self._table.read(group, fields):
                # A stream's batches count each for itself, since the whole of it is one group.
                if isinstance(self._table, IpcStream):
                    sent_bytes = 0
                for frame, rows in batch_frames(batch, names, most_rows):
                    sent_bytes += len(frame)
                    require_small_group(sent_bytes)
                    self._channel.send(Kind.BATCH, frame)
                    sent_rows += rows
        except Exception as error:
            self.place = self._table.describe_place(group, sent_rows)
            if isinstance(error, BadInputError):
                # The library's message begins with the column, or with the slice's first row.
                where, _, problem = str(error).partition(": ")
                self.place += where.removeprefix(", row 1")
                raise Refusal(problem) from error
            if not isinstance(error, (Refusal, MemoryError)):
                self.place += self._culprit(group, fields)
            raise
        return sent_rows

    def _culprit(self, group: int, fields: list[int]) -> str:
        """Arrow's errors name no column, so this reads each alone."""
        def fails(field: int) -> bool:
            try:
                for _ in self._table.read(group, [field]):
                    pass
            except Exception:
                return True
            return False

        failing = list(itertools.islice(filter(fails, fields), 2))
        return f', column "{self._table.schema.names[failing[0]]}"' if len(failing) == 1 else ""


def problem_of(error: Exception) -> str:
    if isinstance(error, Refusal):
        return str(error)
    # Parquet's decoders pass on a failed allocation only in words.
    if isinstance(error, MemoryError) or "Out of memory" in str(error):
        return ("it needs more memory than the reader can get, which is at most "
                f"{MOST_READER_BYTES >> 30} GiB; unless it is damaged, write it with smaller row "
                "groups")
    cause = str(error)[:300].partition("\n")[0]
    if isinstance(error, pa.ArrowNotImplementedError):
        return f"Apache Arrow cannot read it: {cause}"
    return f"the file is damaged or cut short ({cause}); copy or write it again"


def lower_limit(kind: int, most: int) -> None:
    soft, hard = resource.getrlimit(kind)
    resource.setrlimit(kind, (most if soft == resource.RLIM_INFINITY else min(soft, most), hard))


def main() -> None:
    channel = Channel()
    lower_limit(resource.RLIMIT_DATA, MOST_READER_BYTES)
    lower_limit(resource.RLIMIT_CORE, 0)
    file = None
    while True:
        kind, content, descriptors = channel.receive()
        try:
            if kind == Kind.READ and file is not None:
                file.read(content)
            else:
                file = None
                if kind == Kind.OPEN:
                    file = OpenFile(channel, file_of(channel, content, descriptors))
        except Exception as error:
            channel.send(Kind.REFUSAL, refusal_frame(file.place if file else "", problem_of(error)))
