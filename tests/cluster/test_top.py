"""`troupe top`, on a terminal and without one."""

import contextlib
import fcntl
import os
import pty
import re
import signal
import struct
import sys
import termios

from harness import INTERRUPTED
from processes import state_and_session
from watching import WatchingTest

ENTER, LEAVE = "\x1b[?1049h", "\x1b[?1049l"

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


class TopTest(WatchingTest):
    def open_top(self, target):
        self.screen, self.terminal = pty.openpty()
        self.addCleanup(os.close, self.screen)
        self.addCleanup(os.close, self.terminal)
        os.set_blocking(self.screen, False)
        self.modes, self.shown = termios.tcgetattr(self.terminal), b""
        self.resize(60, 120)
        return self.troupe("top", target, env={"TERM": "xterm"},
                           prefix=(sys.executable, "-c", SHELL, os.ttyname(self.terminal)))

    def resize(self, rows, columns):
        fcntl.ioctl(self.screen, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def until_shown(self, pattern):
        """Returns what the terminal got up to the end of the match, and forgets it."""
        def search():
            with contextlib.suppress(BlockingIOError):
                while True:
                    self.shown += os.read(self.screen, 65536)
            return re.search(pattern.encode(), self.shown, re.S)

        end = self.until(search, repr(pattern)).end()
        text, self.shown = self.shown[:end], self.shown[end:]
        return text.decode()

    def until_frame(self, footer):
        frame = self.until_shown(footer).rpartition("\x1b[H")[2]
        # The terminal adds a carriage return of its own.
        return re.sub(r"\x1b\[\d*[Km]", "", frame).split("\r\r\n")

    def until_restored(self):
        self.until_shown(re.escape(LEAVE))
        self.until(lambda: termios.tcgetattr(self.terminal) == self.modes, "the terminal's modes")

    def test_size_scrolling_and_keys(self):
        self.start(self.endless)
        self.until_all_work()
        top = self.open_top(self.out.path)
        self.until_shown(r"running at step.*worker 2.*LINK.*q quits")
        self.resize(10, 80)
        first = self.until_frame("lines 1-9 of")
        self.assertEqual(len(first), 10)
        os.write(self.screen, b"\x1b[B")
        self.until_frame("lines 2-10 of")
        os.write(self.screen, b"G")
        self.assertRegex(self.until_frame(r"-(\d+) of \1 ")[-2], r"^node2 +node\d ")
        self.resize(200, 80)
        self.assertLessEqual(max(map(len, self.until_frame(r"lines 1-\d\d+ of"))), 80)

        pid = next(pid for pid in top.family() if pid != top.pid)
        os.write(self.screen, b"\x1a")
        self.until_restored()
        self.until(lambda: state_and_session(pid)[0] == "T", "it to be suspended")
        top.send(signal.SIGCONT, pid)
        self.until_shown(re.escape(ENTER) + ".*q quits")
        os.write(self.screen, b"q")
        self.until_restored()
        top.expect(0)

        top = self.open_top(self.out.path)
        self.until_shown("q quits")
        os.write(self.screen, b"\x03")
        self.until_restored()
        top.expect(INTERRUPTED)

    def test_it_outlasts_a_tracker_and_ends_with_the_job(self):
        run = self.start(self.endless)
        self.until_all_work()
        plain = self.troupe("top", self.out.path)
        top = self.open_top(self.out.nodes()["node0"]["telemetry"])
        self.until_shown("recoveries 0")
        self.signal_node(run, "node0", signal.SIGKILL)
        self.assertNotIn(LEAVE, self.until_shown(r"running at step[^\n]*recoveries 1"))
        self.stop(run)
        self.until_restored()
        self.until_shown("stopped at step")
        top.expect(0)
        statuses = plain.expect(0).stdout.split("=" * 80)
        self.assertIn("running at step", statuses[0])
        self.assertIn("stopped at step", statuses[-1])
        self.assertNotIn("\x1b", plain.stdout)
