"""The base of the tests that run programs which use the library."""

import contextlib
import re
import signal
from pathlib import Path

from harness import STOPPED, TROUPE, ClusterTest
from processes import Process
from sockets import listeners

HELLO, KMEANS, SCRIPTED = (TROUPE.parent / "tests" / name
                           for name in ("hello_ranks", "kmeans", "scripted_rank"))

ENDLESS = 10**9

MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca",
          "oob_tcp_if_include", "lo", "--mca", "plm_rsh_agent", "false", "-n"]


def greetings(size):
    """The lines of hello_ranks."""
    return [f"rank {rank} of {size} has the sum {size * (size + 1) // 2}" for rank in range(size)]


def lines_of(process, start=""):
    return sorted(line for line in process.stdout.splitlines() if line.startswith(start))


def iterations_of(process):
    return [int(number) for number in re.findall(r"^iteration (\d+)\n", process.stdout, re.M)]


class WorldTest(ClusterTest):
    def launch(self, size, *program, flags=(), **options):
        return self.troupe("launch", "-n", size, *flags, "--", *program, **options)

    def run_program(self, *command, **variables):
        env = {name: str(value) for name, value in variables.items()}
        self.processes.append(Process(command, self.folder, env=env))
        return self.processes[-1]

    def processes_of(self, run, rank):
        """What `run` has started for a rank, with the name of each process's program."""
        found = {}
        for pid in run.family():
            with contextlib.suppress(OSError):
                variables = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
                if f"TROUPE_RANK={rank}".encode() in variables:
                    found[pid] = Path(f"/proc/{pid}/exe").readlink()
        return found

    def program_of(self, run, rank, program):
        pid, = (pid for pid, file in self.processes_of(run, rank).items() if file == program)
        return pid

    def tracker_of(self, run):
        """The only child of the launcher that keeps its port."""
        def holders():
            with contextlib.suppress(OSError):
                found = [pid for pid in run.family() if listeners(pid) & listeners(run.pid)]
                return len(found) == 2 and set(found) - {run.pid}

        return self.until(holders, "the Tracker").pop()

    def centres(self, size, iterations):
        """What k-means finds when nothing disturbs it."""
        run = self.launch(size, KMEANS, iterations, flags=["--max-restarts", 0]).expect(0)
        self.assertEqual(len(lines_of(run, "centre")), 4, run.transcript())
        return lines_of(run, "centre")

    def until_iterating(self, process):
        """Waits for more iterations of k-means than could have been under way."""
        target = len(iterations_of(process)) + 3
        self.until(lambda: len(iterations_of(process)) >= target, "more iterations")

    def stop_launch(self, run):
        run.send(signal.SIGTERM)
        run.expect(STOPPED)
        self.assertEqual(run.family(), [])
