"""Starts, watches and ends the processes of a test."""

import contextlib
import ctypes
import os
import resource
import shlex
import signal
import subprocess
import tempfile
import time
from pathlib import Path

# Only a hang should reach this, however busy the machine is.
DEADLINE_SECONDS = 60

# The tests themselves may be running under a launcher, or with credentials for S3.
CLUSTER_VARIABLES = ("TROUPE_", "OMPI_", "SLURM_", "RANK", "WORLD_SIZE", "JOB_COMPLETION_INDEX",
                     "PMI_", "MPI_LOCAL", "DMLC_", "rabit_", "mapred", "AWS_")

PR_SET_PDEATHSIG = 1
LIBC = ctypes.CDLL(None)


def poll(condition, interval=0.005):
    """Returns the first true value of `condition()`, or None at the deadline."""
    deadline = time.monotonic() + DEADLINE_SECONDS
    while time.monotonic() < deadline:
        if value := condition():
            return value
        time.sleep(interval)
    return None


def state_and_session(pid):
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return fields[0], int(fields[3])
    except (OSError, IndexError):
        return None, None


class Process:
    """A command in a session of its own, with its output in files.

    It is not reaped before `close`, so until then its id cannot come to mean another process.
    """

    def __init__(self, command, folder, env=None, cwd=None, stderr=None, file_size_limit=None):
        self.command = [str(word) for word in command]
        self._files = Path(tempfile.mkdtemp(prefix="output-", dir=folder))
        inherited = {name: value for name, value in os.environ.items()
                     if not name.startswith(CLUSTER_VARIABLES)}

        def prepare():
            # Many jobs here have no end, and must not outlive a test runner that is killed.
            LIBC.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            # The tests themselves may be running under nohup.
            signal.signal(signal.SIGHUP, signal.SIG_DFL)
            if file_size_limit:
                resource.setrlimit(resource.RLIMIT_FSIZE, (file_size_limit, file_size_limit))

        with open(self._files / "out", "wb") as out, open(self._files / "err", "wb") as err:
            self._child = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=out, stderr=stderr or err,
                env={**inherited, **(env or {})}, cwd=cwd or folder, start_new_session=True,
                preexec_fn=prepare)
        self.pid = self._child.pid

    @property
    def stdout(self):
        return (self._files / "out").read_text(errors="replace")

    @property
    def stderr(self):
        return (self._files / "err").read_text(errors="replace")

    @property
    def status(self):
        """None while it runs; then its exit status, or minus the signal that killed it."""
        result = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if result is None:
            return None
        return result.si_status if result.si_code == os.CLD_EXITED else -result.si_status

    def transcript(self):
        lines = (self.stderr + self.stdout).splitlines()[-40:]
        return "\n".join([f"$ {shlex.join(self.command)}", *lines, f"[status {self.status}]"])

    def wait(self):
        if not poll(lambda: self.status is not None):
            raise AssertionError(f"it did not exit:\n{self.transcript()}")
        return self.status

    def expect(self, status, *phrases):
        """Waits for it to exit with `status`, having written all `phrases` to standard error."""
        if self.wait() != status:
            raise AssertionError(f"expected status {status}:\n{self.transcript()}")
        for phrase in map(str, phrases):
            if phrase not in self.stderr:
                raise AssertionError(f"expected it to say {phrase!r}:\n{self.transcript()}")
        return self

    def owns(self, pid):
        """Whether `pid` is this process or one that it started, and is alive."""
        state, session = state_and_session(pid)
        return session == self.pid and state not in "ZX"

    def family(self):
        return [int(name) for name in os.listdir("/proc") if name.isdigit() and self.owns(name)]

    def send(self, number, pid=None):
        """Signals this process, or its descendant `pid`. Returns whether that was alive."""
        with contextlib.suppress(ProcessLookupError):
            if self.owns(pid or self.pid):
                os.kill(pid or self.pid, number)
                return True
        return False

    def send_to_group(self, number):
        """As a terminal does on Ctrl-C."""
        os.killpg(self.pid, number)

    def close(self):
        if self._child.returncode is None:
            self.send_to_group(signal.SIGKILL)
            self._child.wait()
