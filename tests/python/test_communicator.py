"""`troupe.Communicator`, across real processes."""

import functools
import multiprocessing
import os
import pickle
import re
import signal
import sys
import weakref
from pathlib import Path

import numpy
import pytest
from numpy.testing import assert_array_equal
from troupe import BadInputError, Communicator, FailureError, RankLostError
from troupe._calls import OPAQUE, Call, Kind
from troupe._ranks import Ranks

from worlds import DEADLINE_SECONDS, free_address, in_processes, launch, run_script

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
ARITHMETIC = {"sum": numpy.add, "product": numpy.multiply, "min": numpy.minimum,
              "max": numpy.maximum}
BITWISE = {"bit_and": numpy.bitwise_and, "bit_or": numpy.bitwise_or, "bit_xor": numpy.bitwise_xor}


def in_world(size, body, killed=None, **settings):
    def rank_of(rank):
        with Communicator.from_environment(rank=rank, world_size=size, tracker=tracker,
                                           **settings) as world:
            return body(world)

    with free_address() as tracker:
        return in_processes(size, rank_of, killed)


def values_of(rank, shape, dtype):
    """Small whole numbers, so that the order of addition does not show."""
    numbers = numpy.random.default_rng(rank).integers(-4, 5, shape)
    return (numbers * (1 + 2j) if numpy.dtype(dtype).kind == "c" else numbers).astype(dtype)


def test_every_type_and_operator_reduces_as_numpy_does():
    cases = [*((dtype, op) for dtype in [*INTEGERS, "bool"] for op in ARITHMETIC | BITWISE),
             *((f"float{bits}", op) for bits in (16, 32, 64) for op in ARITHMETIC),
             ("complex64", "sum"), ("complex128", "sum")]

    def body(world):
        for dtype, op in cases:
            parts = [values_of(rank, (5, 7), dtype) for rank in range(world.size)]
            expected = functools.reduce((ARITHMETIC | BITWISE)[op], parts)
            own = parts[world.rank].copy()
            assert world.allreduce(own, op) is own
            assert_array_equal(own, expected, f"{op} of {dtype}", strict=True)

    in_world(3, body)


@pytest.mark.parametrize("transport", ["auto", "tcp"])
def test_each_collective(transport):
    def body(world):
        rank, ranks = world.rank, range(world.size)
        for count in 0, 10, 100_001:
            parts = [values_of(each, count, "float32") for each in ranks]
            total = sum(parts)
            for algorithm in "ring", "tree":
                assert_array_equal(world.allreduce(parts[rank].copy(), algorithm=algorithm), total)
            reduced = world.reduce(parts[rank].copy(), root=2)
            assert rank != 2 or (reduced == total).all()
            assert_array_equal(world.reduce_scatter(parts[rank].astype("float16")),
                               total[world.segment_of(rank, count)])
            assert_array_equal(world.broadcast(parts[rank].copy(), root=1), parts[1])
            assert_array_equal(world.allgather(parts[rank], numpy.empty((3, count), "float32")),
                               parts)
            sent = world.send_async(parts[rank], (rank + 1) % 3, tag=5)
            assert_array_equal(world.receive(numpy.empty(count, "float32"), (rank - 1) % 3, tag=5),
                               parts[rank - 1])
            sent.wait()
        rows = [values_of(each, (each, 2), "datetime64[s]") for each in ranks]
        assert_array_equal(world.allgather(rows[rank]), numpy.concatenate(rows), strict=True)
        assert_array_equal(world.allgather(numpy.full(rank, rank), numpy.empty(3, int), [0, 1, 2]),
                           [1, 2, 2])
        assert_array_equal(world.all_to_all(numpy.array([f"{rank}>{to}" for to in ranks])),
                           [f"{source}>{rank}" for source in ranks])
        assert world.broadcast_bytes(b"a\0b" * rank, root=2) == b"a\0ba\0b"
        assert world.broadcast_bytes() == b""
        if rank != 1:
            group = world.group([2, 0])
            assert_array_equal(group.allgather(numpy.array(rank)), [2, 0])
            with pytest.raises(BadInputError, match="a name of its own"):
                world.group([2, 0])
            assert world.group([2, 0], "another").rank == group.rank == 1 - rank // 2
        world.barrier()

    in_world(3, body, transport=transport)


def test_wrong_arguments_are_refused_and_the_world_goes_on():
    def body(world):
        good = numpy.ones(4)
        frozen = numpy.frombuffer(bytes(32))
        for words, call in {
            "NumPy array, not list": lambda: world.allreduce([1.0]),
            "read-only": lambda: world.allreduce(frozen),
            "not contiguous": lambda: world.allreduce(good[::2]),
            "C order": lambda: world.receive(numpy.ones((2, 3), order="F"), 0),
            "masked": lambda: world.allreduce(numpy.ma.array(good)),
            "pickle them": lambda: world.broadcast(numpy.array([None])),
            "byte order": lambda: world.allreduce(good.astype(good.dtype.newbyteorder())),
            "has no max": lambda: world.allreduce(good.astype(complex), "max"),
            "integers only": lambda: world.allreduce(good, "bit_or"),
            "one of sum, product": lambda: world.allreduce(good, "mean"),
            "root is 4294967296": lambda: world.broadcast(good, 2**32),
            "root 1 is not among": lambda: world.reduce(good, root=1),
            "whole number": lambda: world.send(good, 0.0),
            "the result has 5": lambda: world.allgather(good, numpy.ones(5)),
            "2 counts for 1 ranks": lambda: world.allgather(good, good, [2, 2]),
            "dtype int64": lambda: world.allgather(good, numpy.ones(4, "int64")),
            "overlaps": lambda: world.all_to_all(good, good),
            "0 bytes": lambda: world.allgather(numpy.ones((2, 0))),
            "must be bytes": lambda: world.checkpoint(7),
            "listed twice": lambda: world.group([0, 0]),
            "only they make it": lambda: world.group([]),
            "no such setting": lambda: Communicator.from_environment(timeout=3),
        }.items():
            with pytest.raises(BadInputError, match=words):
                call()
        with pytest.raises(TypeError):
            pickle.dumps(world)
        assert_array_equal(world.allgather(frozen[::2]), [0, 0])
        world.shutdown()
        with pytest.raises(BadInputError, match="shut down"):
            world.barrier()

    in_world(1, body)


def test_the_c_api_checks_what_the_package_would_never_pass():
    def body(_):
        ranks = Ranks.join({})
        for words, call in {
            "kind: 9 is not": Call(9),
            "type: 13 is not": Call(Kind.BROADCAST, type=13),
            "operation: -1 is not": Call(Kind.REDUCE, operation=-1),
            "buffer is null": Call(Kind.ALLREDUCE, count=1),
            "do not fit": Call(Kind.SEND, type=OPAQUE, element_bytes=8, input_count=2**61),
            "not reduced": Call(Kind.ALLREDUCE, type=OPAQUE, element_bytes=8),
            "only for a broadcast": Call(Kind.SEND, is_unsized=True),
            "to a year": Call(Kind.BARRIER, timeout_ms=2**62),
        }.items():
            with pytest.raises(BadInputError, match=words):
                ranks.start(call, is_awaited=True)

    in_processes(1, body)


def test_a_request_outlasts_a_timeout_and_a_dropped_one_keeps_its_array():
    def body(world):
        side = world.group([0, 1], "side")
        if world.rank == 1:
            side.barrier()
            assert (world.receive(numpy.empty(1 << 20), 0) == 7).all()
            return world.allreduce(numpy.ones(1)).tolist()
        dropped = numpy.full(1 << 20, 7.0)
        alive = weakref.ref(dropped)
        world.send_async(dropped, 1)
        del dropped
        request = world.allreduce_async(numpy.ones(1))
        with pytest.raises(TimeoutError):
            request.wait(0.01)
        assert not request.done() and alive() is not None
        side.barrier()
        return request.wait().tolist()

    assert in_world(2, body) == [[2], [2]]


def test_ranks_that_disagree_all_get_the_error():
    def body(world):
        with pytest.raises(FailureError, match=r"rank \d called .*, but rank \d called"):
            world.allgather(numpy.ones((6 // (2 + world.rank), 2 + world.rank)))

    in_world(2, body)


def test_a_killed_rank_is_named():
    def body(world):
        if world.rank == 2:
            for other in 0, 1:
                world.receive(numpy.empty(1), other)
            os.kill(os.getpid(), signal.SIGKILL)
        with pytest.raises(RankLostError, match="rank 2"):
            world.send(numpy.ones(1), 2)
            world.allreduce(numpy.ones(1 << 20))

    in_world(3, body, killed=2)


def interrupt_once_in(function_name):
    """Has a signal raise KeyboardInterrupt, as Ctrl-C does, once that function is entered."""
    def watch(frame, event, _):
        if event == "call" and frame.f_code.co_qualname == function_name:
            signal.signal(signal.SIGALRM, signal.default_int_handler)
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            sys.setprofile(None)

    sys.setprofile(watch)


def test_ctrl_c_ends_a_call_and_the_others_are_told():
    told = multiprocessing.Event()

    def body(world):
        if world.rank == 0:
            with pytest.raises(FailureError, match="rank 1 gave up a call.*KeyboardInterrupt"):
                world.receive(numpy.empty(1), 1)
            told.set()
            return
        interrupt_once_in("Request.wait")
        with pytest.raises(KeyboardInterrupt):
            world.allreduce(numpy.ones(1 << 20))
        assert told.wait(DEADLINE_SECONDS)

    in_world(2, body)


def test_ctrl_c_ends_the_wait_for_other_ranks_to_join():
    def body(_):
        interrupt_once_in("Pending.wait")
        with pytest.raises(KeyboardInterrupt):
            Communicator.from_environment(rank=0, world_size=2, tracker=tracker)

    with free_address() as tracker:
        in_processes(1, body)


def test_a_forked_child_is_refused_and_leaves_the_world_alone():
    def body(world):
        def child(_):
            with pytest.raises(BadInputError, match="forked child"):
                world.barrier()

        in_processes(1, child)
        return world.allreduce(numpy.ones(1)).tolist()

    assert in_world(2, body) == [[2], [2]]


def test_launch_restarts_a_killed_rank_from_the_checkpoint(tmp_path):
    run = run_script(tmp_path, launch(2), """
        import os, numpy, troupe

        world = troupe.Communicator.from_environment()
        while True:
            try:
                saved = world.load_checkpoint()
                total = int(saved.state or b"0")
                assert saved.local_state == (b"%d" % world.rank if saved.version else b"")
                for step in range(saved.version, 4):
                    if (world.rank, world.attempt, step) == (1, 0, 2):
                        os.kill(os.getpid(), 9)
                    total += int(world.allreduce(numpy.array(step + world.rank)))
                    assert world.checkpoint(b"%d" % total, b"%d" % world.rank) == step + 1
                break
            except troupe.RankLostError:
                pass
        world.print(f"rank {world.rank}, attempt {world.attempt}: {total}")
        # The exit finishes a call that is in flight.
        world.allreduce_async(numpy.ones(1 << 20))
        # As when PyTorch holds it, the world outlives the globals of the package's modules.
        os.kept = os, troupe._ranks, world
        """)
    assert run.returncode == 0 and "Error" not in run.stderr, run.stderr
    assert sorted(run.stdout.splitlines()) == ["rank 0, attempt 0: 16", "rank 1, attempt 1: 16"]


def test_the_manuals_example(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "collectives.md").read_text()
    run = run_script(tmp_path, launch(2), re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    assert run.returncode == 0, run.stderr
    assert sorted(run.stdout.splitlines()) == [f"rank {rank} of 2: 1.0" for rank in (0, 1)]
