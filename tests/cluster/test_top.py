"""`troupe top`, on a terminal and without one."""

import codecs
import contextlib
import fcntl
import os
import pty
import re
import signal
import struct
import subprocess
import sys
import termios
import unicodedata

from harness import INTERRUPTED
from processes import state_and_session
from watching import HOSTILE, WatchingTest, http

# A terminal that can do so little that `Screen` understands all that ncurses sends to it.
TERMINFO = r"""simple|a terminal for tests,
    clear=\E[J, cup=\E[%p1%d;%p2%dH, el=\E[K, rev=\E[7m, sgr0=\E[m, smcup=\E[h, rmcup=\E[l,
    kcud1=\E[B,
"""

# As a shell does, it makes the command the terminal's foreground job, so that Ctrl-Z can stop it.
SHELL = """
import ctypes, os, signal, sys
terminal = os.open(sys.argv[1], os.O_RDWR)
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
ctypes.CDLL(None).prctl(1, signal.SIGKILL)
os.setpgid(0, 0)
signal.signal(signal.SIGTTOU, signal.SIG_IGN)
os.tcsetpgrp(terminal, os.getpid())
signal.signal(signal.SIGTTOU, signal.SIG_DFL)
os.dup2(terminal, 0)
os.dup2(terminal, 1)
os.execv(sys.argv[2], sys.argv[2:])
"""


class Screen:
    """What that terminal shows."""

    PIECE = re.compile(r"\x1b\[([\d;]*)([A-Za-z])|([^\x1b])")

    def __init__(self):
        self.is_full, self.times_left = False, 0
        # What was printed outside the full screen.
        self.printed = ""
        self.cells, self.row, self.column = {}, 0, 0
        self.decoder, self.unread = codecs.getincrementaldecoder("utf-8")(), ""

    def feed(self, received):
        text, done = self.unread + self.decoder.decode(received), 0
        while piece := self.PIECE.match(text, done):
            done = piece.end()
            if piece[2]:
                self.obey(piece[2], piece[1])
            elif self.is_full:
                self.put(piece[3])
            else:
                self.printed += piece[3]
        self.unread = text[done:]

    def obey(self, command, arguments):
        if command in "hl":
            self.times_left += self.is_full and command == "l"
            self.is_full = command == "h"
        elif command == "J":
            self.cells, self.row, self.column = {}, 0, 0
        elif command == "H":
            self.row, self.column = map(int, arguments.split(";"))
        elif command == "K":
            del self.cells.get(self.row, [])[self.column:]
        else:
            assert command == "m", f"an unknown escape sequence, {command}"

    def put(self, character):
        if character == "\r":
            self.column = 0
            return
        assert character.isprintable(), f"a control character, {character!r}"
        cells = [character, ""] if unicodedata.east_asian_width(character) == "W" else [character]
        line = self.cells.setdefault(self.row, [])
        line += " " * (self.column - len(line))
        line[self.column:self.column + len(cells)] = cells
        self.column += len(cells)

    def lines(self):
        rows = range(max(self.cells, default=-1) + 1) if self.is_full else []
        return ["".join(self.cells.get(row, [])).rstrip() for row in rows]


class TopTest(WatchingTest):
    def open_top(self, target, **variables):
        descriptions = self.new_path("terminfo")
        subprocess.run(["tic", "-o", descriptions, "-"], input=TERMINFO, text=True, check=True)
        self.user_end, self.terminal = pty.openpty()
        self.addCleanup(os.close, self.user_end)
        self.addCleanup(os.close, self.terminal)
        os.set_blocking(self.user_end, False)
        self.modes, self.screen = termios.tcgetattr(self.terminal), Screen()
        self.resize(60, 120)
        return self.troupe("top", target,
                           env={"TERM": "simple", "TERMINFO": str(descriptions), **variables},
                           prefix=(sys.executable, "-c", SHELL, os.ttyname(self.terminal)))

    def resize(self, rows, columns):
        fcntl.ioctl(self.user_end, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def press(self, keys):
        os.write(self.user_end, keys)

    def until_screen(self, condition, what):
        def is_met():
            with contextlib.suppress(BlockingIOError):
                while True:
                    self.screen.feed(os.read(self.user_end, 65536))
            return condition()

        self.until(is_met, what)

    def until_shown(self, pattern):
        """Returns the lines of the full screen."""
        self.until_screen(lambda: re.search(pattern, "\n".join(self.screen.lines()), re.S),
                          repr(pattern))
        return self.screen.lines()

    def until_restored(self):
        self.until_screen(
            lambda: not self.screen.is_full and termios.tcgetattr(self.terminal) == self.modes,
            "the terminal's screen and modes")

    def test_size_scrolling_and_keys(self):
        self.start(self.endless)
        self.until_all_work()
        top = self.open_top(self.out.path, LINES="30", COLUMNS="50")
        self.until_shown(r"running at step.*worker 2.*LINK.*q quits")
        self.resize(10, 80)
        self.assertEqual(len(self.until_shown("lines 1-9 of")), 10)
        self.press(b"\x1b[B")
        self.until_shown("lines 2-10 of")
        self.press(b"G")
        self.until_shown(r"\nnode2 +node\d [^\n]*\n q quits[^\n]*-(\d+) of \1 ")
        self.resize(200, 80)
        self.assertLessEqual(max(map(len, self.until_shown(r"lines 1-\d\d+ of"))), 80)

        pid = next(pid for pid in top.family() if pid != top.pid)
        self.press(b"\x1a")
        self.until_restored()
        self.until(lambda: state_and_session(pid)[0] == "T", "it to be suspended")
        top.send(signal.SIGCONT, pid)
        self.until_shown("q quits")
        self.press(b"q")
        self.until_restored()
        top.expect(0)

        top = self.open_top(self.out.path)
        self.until_shown("q quits")
        self.press(b"\x03")
        self.until_restored()
        top.expect(INTERRUPTED)

    def test_remote_text_stays_text_and_wraps_by_cells(self):
        url = self.serve(http({"format": 1, "job": {}, "diagnosis": [
            {"text": HOSTILE}, {"text": "\u4e16" * 70}]}))
        self.open_top(url, LC_ALL="C")
        self.assertEqual(self.until_shown("q quits")[:3],
                         ["- a?[2J?????\u4e16", "- " + "\u4e16" * 59, "  " + "\u4e16" * 11])

    def test_terminals_that_ncurses_cannot_draw_on(self):
        url = self.serve(http({"format": 1, "job": {}, "diagnosis": [{"text": "all is well"}]}))
        self.open_top(url, TERM="unheard-of").expect(1, '"unheard-of"', "TERM=xterm")
        self.assertEqual(termios.tcgetattr(self.terminal), self.modes)
        self.open_top(url, TERM="dumb")
        self.until_screen(lambda: "all is well" in self.screen.printed, "a plain status")

    def test_it_outlasts_a_tracker_and_ends_with_the_job(self):
        run = self.start(self.endless)
        self.until_all_work()
        plain = self.troupe("top", self.out.path)
        top = self.open_top(self.out.nodes()["node0"]["telemetry"])
        self.until_shown("recoveries 0")
        self.signal_node(run, "node0", signal.SIGKILL)
        self.until_shown(r"running at step[^\n]*recoveries 1")
        self.assertEqual(self.screen.times_left, 0)
        self.stop(run)
        self.until_restored()
        self.until_screen(lambda: "stopped at step" in self.screen.printed, "the last status")
        top.expect(0)
        statuses = plain.expect(0).stdout.split("=" * 80)
        self.assertIn("running at step", statuses[0])
        self.assertIn("stopped at step", statuses[-1])
        self.assertNotIn("\x1b", plain.stdout)
