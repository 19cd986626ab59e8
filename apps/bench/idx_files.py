"""A job's images and labels as arrays, for the peers."""

import gzip
import struct
from pathlib import Path
from typing import Any

import numpy

from job_file import BenchError, Job


def read_idx(file: Path) -> Any:
    try:
        content = file.read_bytes()
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
        if not content.startswith(b"\0\0\x08"):
            raise ValueError("is not an IDX file of unsigned bytes")
        dimensions = struct.unpack_from(f">{content[3]}I", content, 4)
        elements = numpy.frombuffer(content, numpy.uint8, offset=4 + 4 * len(dimensions))
        return elements.reshape(dimensions)
    except (OSError, EOFError, ValueError, struct.error) as cause:
        raise BenchError(f"{file}: {cause}") from None


def load_images(job: Job, part: str) -> tuple[Any, Any]:
    """The images of `data.train` or `data.test`, as floats from 0 to 1, and their labels."""
    data = job.document["data"]
    if data["format"] != "idx" or part not in data:
        raise BenchError(f"{job.file}: the peers' twins need data.{part} in the idx format")
    images, labels = (read_idx(job.path(data[part][name])) for name in ("images", "labels"))
    return images / numpy.float32(255), labels.astype(numpy.int64)
