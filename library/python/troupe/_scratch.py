"""A temporary folder for the tables that a job reads, which is removed however Python ends."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa

from ._errors import Error
from ._rows import store_table

_SUFFIX = ".troupe-table"


@dataclass(frozen=True)
class Scratch:
    folder: str
    # If the interpreter is killed, the folder stays as long as a process has this descriptor.
    hold: int

    def store(self, table: pa.Table, name: str) -> str:
        """Returns the path by which a job reads the table."""
        path = os.path.join(self.folder, name + _SUFFIX)
        store_table(table, name, path)
        return path

    def plain(self, message: str) -> str:
        """Calls the tables by their names, since the user knows nothing of their files."""
        return message.replace(self.folder + os.sep, "").replace(_SUFFIX, "")


@contextmanager
def scratch_folder() -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="troupe-") as folder:
        # A notebook's kernel is restarted by killing it, and that must not leave the rows behind.
        with subprocess.Popen(["/bin/sh", "-c", 'read _; command -p rm -rf -- "$0"', folder],
                              stdin=subprocess.PIPE, start_new_session=True) as remover:
            assert remover.stdin is not None
            scratch = Scratch(folder, remover.stdin.fileno())
            try:
                yield scratch
            except Error as error:
                error.args = (scratch.plain(str(error)),)
                raise
            finally:
                remover.kill()
