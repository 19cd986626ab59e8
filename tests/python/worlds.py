"""Runs a test's function as several ranks, each a process."""

import contextlib
import gc
import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
import textwrap
import traceback

import pytest

DEADLINE_SECONDS = 240
# A loaded machine must not make a rank seem lost.
VARIABLES = {"TROUPE_FAILURE_TIMEOUT": "2m", "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
IP = shutil.which("ip", path=os.environ["PATH"] + ":/usr/sbin:/sbin")
# Put before a command, gives it a network that has only loopback, and every port free.
OWN_NETWORK = ["unshare", "--net", "sh", "-c", '"$0" link set lo up && exec "$@"', IP]

needs_namespaces = pytest.mark.skipif(
    not IP or subprocess.run([*OWN_NETWORK, "true"], capture_output=True).returncode != 0,
    reason="making a network namespace needs root and ip")


def in_processes(size, body, killed=None):
    """What `body(rank)` returns in each. They are forked, which saves importing again."""
    def run(rank, pipe):
        # A collection would touch, and so copy, every page of the parent's objects.
        gc.freeze()
        os.environ.update(VARIABLES)
        try:
            pipe.send((body(rank), None))
        except BaseException:
            pipe.send((None, f"rank {rank}: {traceback.format_exc()}"))

    forking = multiprocessing.get_context("fork")
    with contextlib.ExitStack() as stack:
        pipes = []
        for rank in range(size):
            pipe, theirs = forking.Pipe(duplex=False)
            process = forking.Process(target=run, args=(rank, theirs))
            process.start()
            theirs.close()
            stack.callback(process.join)
            stack.callback(process.kill)
            pipes.append(pipe)
        outcomes = [_outcome(rank, pipe, killed) for rank, pipe in enumerate(pipes)]
    if failures := [failure for _, failure in outcomes if failure]:
        pytest.fail("\n".join(failures), pytrace=False)
    return [result for result, _ in outcomes]


def _outcome(rank, pipe, killed):
    try:
        return pipe.recv() if pipe.poll(DEADLINE_SECONDS) else (None, f"rank {rank} hangs")
    except EOFError:
        return None, None if rank == killed else f"rank {rank} has died"


@contextlib.contextmanager
def free_address():
    """The port stays bound, so that only a listener which names it can get it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


def run_script(folder, launcher, source):
    """The finished launcher, which has run `source` as script.py in `folder`."""
    (folder / "script.py").write_text(textwrap.dedent(source))
    return subprocess.run([*map(str, launcher), "script.py"], cwd=folder, text=True,
                          env=os.environ | VARIABLES, capture_output=True, timeout=DEADLINE_SECONDS)


def launch(size):
    return [os.environ["TROUPE"], "launch", "-n", size, "--", sys.executable, "-B"]


def in_launch(size, body, folder):
    """As `in_processes`, each with the variables of a real launch's rank, which only waits."""
    def rank_of(rank):
        with open(folder / f"variables{rank}", "rb") as pipe:
            os.environb.update(entry.split(b"=", 1) for entry in pipe.read().split(b"\0")[:-1])
        return body(rank)

    for rank in range(size):
        os.mkfifo(folder / f"variables{rank}")
    command = [os.environ["TROUPE"], "launch", "-n", str(size), "--", "sh", "-c",
               'env -0 >"variables$TROUPE_RANK" && exec sleep infinity']
    with subprocess.Popen(command, cwd=folder, env=os.environ | VARIABLES) as process:
        try:
            return in_processes(size, rank_of)
        finally:
            process.terminate()
