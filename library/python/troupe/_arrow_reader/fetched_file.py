"""A file whose bytes Troupe sends as they are asked for."""

import io
import struct

from .channel import Channel, Kind

_MOST_FETCHED_BYTES = 4 << 20


class FetchedFile(io.RawIOBase):
    def __init__(self, channel: Channel, size: int) -> None:
        self._channel = channel
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        position = offset + {io.SEEK_CUR: self._position, io.SEEK_END: self._size}.get(whence, 0)
        if position < 0:
            raise ValueError("it points before its start")
        self._position = position
        return position

    def read(self, size: int = -1, /) -> bytes:
        end = self._size if size < 0 else min(self._size, self._position + size)
        parts = []
        while (count := min(end - self._position, _MOST_FETCHED_BYTES)) > 0:
            self._channel.send(Kind.FETCH, struct.pack("QI", self._position, count))
            kind, content, _ = self._channel.receive()
            if kind != Kind.FETCHED or len(content) != count:
                raise OSError("its bytes did not come")
            parts.append(content)
            self._position += count
        return b"".join(parts)
