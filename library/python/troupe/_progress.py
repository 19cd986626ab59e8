"""Shows a run's log as a progress bar."""

import logging
import re
import sys

from tqdm import tqdm

_START = re.compile(r"training (\d+) steps? on ")
_REPORT = re.compile(r"step (\d+)/\d+  loss (\S+)  (\d+) samples/s")
_VALIDATION = re.compile(r"step \d+  (validation  .*)")
_FORMAT = "{desc}step {n}/{total} |{bar}| {elapsed}<{remaining}{postfix}"


class Progress:
    """`verbose` is None for a bar where someone is watching, and True for the log's lines too."""

    def __init__(self, verbose: bool | None) -> None:
        ipython = sys.modules.get("IPython")
        in_notebook = ipython is not None and hasattr(ipython.get_ipython(), "kernel")
        # A notebook shows standard error in red.
        self._stream = sys.stdout if in_notebook else sys.stderr
        is_watched = in_notebook or (self._stream is not None and self._stream.isatty())
        self._shows_bar = is_watched and (verbose is None or bool(verbose))
        self._shows_lines = bool(verbose)
        self._bar: tqdm | None = None
        self._figures = {"training": "", "validation": ""}

    def show(self, line: str) -> None:
        logging.getLogger("troupe").info("%s", line)
        # Names and labels come from the user's files, and must not steer a terminal.
        line = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
        if self._bar is not None and (report := _REPORT.match(line)):
            self._bar.n = int(report[1])
            self._describe(training=f"loss {report[2]}  {int(report[3]):,} samples/s")
            return
        if self._shows_lines:
            tqdm.write(line, self._stream)
        if validation := _VALIDATION.match(line):
            self._describe(validation=validation[1].replace("  ", " "))
        elif self._shows_bar and self._bar is None and (start := _START.match(line)):
            self._bar = tqdm(total=int(start[1]), file=self._stream, bar_format=_FORMAT,
                             dynamic_ncols=True)

    def announce_stop(self) -> None:
        if self._bar is not None:
            self._bar.set_description("stopping at a checkpoint")

    def close(self, is_finished: bool) -> None:
        if self._bar is None:
            return
        # The total was only a bound, if the job has stopped early.
        if is_finished and self._bar.n > 0:
            self._bar.total = self._bar.n
        self._bar.close()

    def _describe(self, **figures: str) -> None:
        self._figures.update(figures)
        if self._bar is not None:
            self._bar.set_postfix_str("  ".join(filter(None, self._figures.values())))
