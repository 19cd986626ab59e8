"""Progress, Ctrl-C, and what is left when Python or the program is killed."""

import _thread
import ctypes
import filecmp
import json
import logging
import os
import pty
import select
import signal
import subprocess
import sys
import tempfile
import termios
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from jupyter_client import KernelManager

import troupe
from shop import command, job, orders

DEADLINE_SECONDS = 300
FRAME = orders()
ENDLESS = job(epochs=1_000_000, report={"every": 100})
TWO_NODES = {"cluster.nodes": 2}
PRELUDE = f"""
import sys
sys.path.append({str(Path(__file__).parent)!r})
import troupe
from shop import orders
endless = {ENDLESS!r}
"""


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    """The folder for temporary files, by which the processes of this test can also be told."""
    folder = tmp_path / "tmp"
    folder.mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    # A test that runs in the background inherits an ignored SIGINT.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield folder
    signal.signal(signal.SIGINT, earlier)


def processes_of(temporary):
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if f"TMPDIR={temporary}\0".encode() in (folder / "environ").read_bytes():
                found.append(int(folder.name))
        except OSError:
            pass
    return found


def program_of(temporary):
    """The `troupe run` that this process has started."""
    def is_it(status):
        return f"PPid:\t{os.getpid()}\n" in status and "Name:\ttroupe\n" in status

    return next(process for process in processes_of(temporary)
                if is_it(Path(f"/proc/{process}/status").read_text()))


def wait_until(holds):
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def once_training(action):
    """Calls `action` at the first report of progress."""
    pending = [action]

    class Handler(logging.Handler):
        def emit(self, record):
            if "samples/s" in record.getMessage() and pending:
                pending.pop()()

    logger, handler = logging.getLogger("troupe"), Handler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)


def summary():
    return json.loads(Path("run/summary.json").read_text())


def test_ctrl_c_stops_at_a_checkpoint_from_which_the_run_goes_on(temporary):
    with once_training(_thread.interrupt_main), pytest.raises(KeyboardInterrupt):
        troupe.run(ENDLESS, "run", train=FRAME, settings=TWO_NODES)
    assert processes_of(temporary) == [] and list(temporary.iterdir()) == []
    assert summary()["status"] == "stopped" and summary()["steps"] > 0
    with pytest.warns(troupe.TroupeWarning, match=f"step {summary()['steps']}"):
        troupe.load("run")
    settings = {**TWO_NODES, "train.steps": summary()["steps"] + 5}
    troupe.run(ENDLESS, "run", train=FRAME, settings=settings)
    troupe.run(ENDLESS, "whole", train=FRAME, settings=settings)
    assert filecmp.cmp("run/model.safetensors", "whole/model.safetensors", shallow=False)


def test_a_second_ctrl_c_kills_a_program_that_does_not_stop(temporary, monkeypatch):
    def freeze_and_interrupt():
        os.kill(program_of(temporary), signal.SIGSTOP)
        _thread.interrupt_main()

    monkeypatch.setattr("troupe._progress.Progress.announce_stop",
                        lambda progress: _thread.interrupt_main())
    with once_training(freeze_and_interrupt), pytest.raises(KeyboardInterrupt):
        troupe.run(ENDLESS, "run", train=FRAME)
    wait_until(lambda: processes_of(temporary) == [])


def test_an_interrupted_estimator_has_the_model_so_far():
    model = troupe.Classifier(hidden=[8], epochs=1_000_000,
                              settings={"train.optimizer.type": "adam", "train.report.every": 100})
    with once_training(_thread.interrupt_main), pytest.raises(KeyboardInterrupt):
        model.fit(FRAME[["city", "price"]], FRAME["returned"])
    assert model.run_.summary["status"] == "stopped"
    assert model.predict_proba(FRAME).shape == (600, 2)


@pytest.mark.parametrize("number, words", [(signal.SIGKILL, "killed by signal 9"),
                                           (signal.SIGTERM, "stopped from outside")])
def test_the_end_of_the_program_is_an_exception(temporary, number, words):
    with once_training(lambda: os.kill(program_of(temporary), number)):
        with pytest.raises(troupe.FailureError, match=words):
            troupe.run(ENDLESS, train=FRAME)
    wait_until(lambda: processes_of(temporary) == [])


def test_a_terminal_shows_a_bar_and_a_killed_interpreter_leaves_nothing(temporary):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 120))
    script = PRELUDE + f"troupe.run(endless, 'run', train=orders(), settings={TWO_NODES})"
    with subprocess.Popen([sys.executable, "-c", script], stderr=terminal) as python:
        try:
            os.close(terminal)
            shown = b""
            while b"samples/s" not in shown:
                assert select.select([screen], [], [], DEADLINE_SECONDS)[0], shown
                shown += os.read(screen, 4096)
            assert b"\rstep 0/19000000 |" in shown and list(temporary.iterdir()) != []
        finally:
            python.kill()
    os.close(screen)
    wait_until(lambda: processes_of(temporary) == [] and list(temporary.iterdir()) == [])
    assert summary()["status"] == "stopped" and summary()["steps"] > 0


def test_a_run_refuses_a_parent_that_is_not_its_own():
    refusal = command("run", "-", "--out", "run", "--parent", os.getppid() or 2, status=2)
    assert "--parent" in refusal.stderr


@pytest.fixture
def kernel(monkeypatch, tmp_path):
    for name in "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR":
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))
    # Over TCP, another test could take a port between its choice and its use.
    manager = KernelManager(transport="ipc", ip="kernel")
    manager.start_kernel()
    client = manager.client()
    try:
        client.start_channels(hb=False)
        client.wait_for_ready(DEADLINE_SECONDS)
        yield client
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_a_notebook_shows_progress_is_interrupted_and_shows_the_report(kernel):
    shown, pending = [], [kernel.parent.interrupt_kernel]

    def show(message):
        shown.append(message["content"])
        if "samples/s" in shown[-1].get("text", "") and pending:
            pending.pop()()

    def execute(cell):
        return kernel.execute_interactive(cell, output_hook=show, stop_on_error=False,
                                          timeout=DEADLINE_SECONDS)["content"]

    stopped = execute(PRELUDE + "troupe.run(endless, 'run', train=orders())")
    assert stopped["ename"] == "KeyboardInterrupt" and summary()["status"] == "stopped"
    assert execute("troupe.Run('run')")["status"] == "ok"
    assert [each["data"]["text/html"][:7] for each in shown if "data" in each] == ["<iframe"]


def test_fits_in_threads_are_silent_and_do_not_fork_the_interpreter(capfd, temporary):
    # glibc runs these handlers at any fork, also at one from C, but not at a vfork.
    forks, runs = [], []
    handler = ctypes.CFUNCTYPE(None)(lambda: forks.append(1))
    libc, owner = ctypes.CDLL(None), ctypes.c_int()
    libc["__register_atfork"](handler, None, None, ctypes.byref(owner))
    threads = [threading.Thread(target=lambda: runs.append(troupe.run(job(), train=FRAME)))
               for _ in range(2)]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        libc["__cxa_finalize"](ctypes.byref(owner))
    assert forks == [] and capfd.readouterr() == ("", "") and list(temporary.iterdir()) == []
    pd.testing.assert_frame_equal(*(run.model.predict(FRAME) for run in runs))


def test_ctrl_c_ends_a_long_call_which_lets_other_threads_run():
    model = troupe.run(job(), train=FRAME).model
    os.mkfifo("endless.csv")
    lines = FRAME.iloc[np.arange(5000) % 600].to_csv(index=False, header=False).encode()

    def feed():
        with open("endless.csv", "wb", buffering=0) as pipe:
            pipe.write(FRAME[:0].to_csv(index=False).encode() + lines)
            _thread.interrupt_main()
            try:
                while True:
                    pipe.write(lines)
            except BrokenPipeError:
                pass

    feeder = threading.Thread(target=feed, daemon=True)
    feeder.start()
    with pytest.raises(KeyboardInterrupt):
        model.predict("endless.csv")
    feeder.join(DEADLINE_SECONDS)
    assert not feeder.is_alive() and len(model.predict(FRAME)) == 600
