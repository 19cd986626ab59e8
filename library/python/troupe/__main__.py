"""The command `troupe`, and `python -m troupe`."""

import os
import signal
import sys

from ._library import PROGRAM


def main() -> None:
    """Becomes the program, so that signals, exit statuses and process ids are its own."""
    # Python ignores these, and a program inherits that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(PROGRAM, [PROGRAM, *sys.argv[1:]])


if __name__ == "__main__":
    main()
