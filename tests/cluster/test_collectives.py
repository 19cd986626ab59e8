"""The communicator across real processes, each a rank of tests/ranks/rank_program.cpp."""

import os
import re
import signal
import unittest
from pathlib import Path

from harness import TROUPE, ClusterTest
from processes import Process
from sockets import shared_regions

RANK_PROGRAM = TROUPE.parent / "tests" / "rank_program"
TRANSPORTS = ("auto", "tcp")
MEBIBYTE = 1 << 20


def scaled_down(chunk_bytes):
    """Settings under which short buffers cross every boundary."""
    return (f"troupe_chunk_bytes={chunk_bytes}", f"troupe_bytes_in_flight={8 * chunk_bytes}",
            f"troupe_ring_above_count={chunk_bytes * 5 // 8}")


class WorldTest(ClusterTest):
    def world(self, size, *arguments, **variables):
        shared = {"WORLD_SIZE": str(size), "TROUPE_TRACKER": f"127.0.0.1:{self.free_port()}",
                  **variables}
        self.processes += [Process([RANK_PROGRAM, *arguments], self.folder,
                                   env={"RANK": str(rank), **shared}) for rank in range(size)]
        return self.processes[-size:]

    def running_world(self, size, *arguments, **variables):
        ranks = self.world(size, "repeat", *arguments, **variables)
        for rank in ranks:
            self.until_said(rank, "running")
        return ranks


class ResultsTest(WorldTest):
    def test_every_call_equals_a_serial_computation(self):
        # Payloads below 256 bytes go through the socket on either transport, which then decides
        # only where the allocator's memory lies. So the sizes take turns.
        for size in range(1, 10):
            with self.subTest(size=size):
                self.expect_all_finish(self.world(size, "sweep", *scaled_down(64),
                                                  TROUPE_TRANSPORT=TRANSPORTS[size % 2]))

    def test_with_chunks_that_go_through_shared_memory(self):
        for size in 2, 5:
            with self.subTest(size=size):
                self.expect_all_finish(self.world(size, "sweep", *scaled_down(1024)))

    def test_at_the_default_boundaries(self):
        for transport in TRANSPORTS:
            with self.subTest(transport=transport):
                self.expect_all_finish(self.world(3, "lengths", TROUPE_TRANSPORT=transport))

    def test_ranks_may_exit_after_their_last_call(self):
        for transport in TRANSPORTS:
            ranks = self.world(3, "exit", 1_000_000, TROUPE_TRANSPORT=transport)
            self.expect_all_finish(ranks)
            self.assertEqual((ranks[0].stdout, [rank.stderr for rank in ranks]),
                             ("the sum is 3\n", [""] * 3))

    def test_over_tls(self):
        self.expect_all_finish(
            self.world(3, "sweep", "rabit_tree_reduce_minsize=20K", "rabit_reduce_buffer=100K",
                       TROUPE_TRANSPORT="tcp", TROUPE_TLS=self.make_certificates()))

    def test_only_the_automatic_transport_shares_memory(self):
        ranks = self.running_world(2, 1_000_000)
        self.until(lambda: shared_regions(ranks[0].pid).keys() & shared_regions(ranks[1].pid),
                   "a region that both ranks map")
        ranks = self.running_world(2, 1_000_000, TROUPE_TRANSPORT="tcp")
        self.assertFalse(shared_regions(ranks[0].pid).keys() & shared_regions(ranks[1].pid))

    def test_lines_are_printed_by_the_tracker(self):
        ranks = self.world(3, "print", "zero", "one", "two")
        self.expect_all_finish(ranks)
        self.assertEqual([sorted(rank.stdout.splitlines()) for rank in ranks],
                         [["one", "two", "zero"], [], []])
        self.assertEqual([rank.stderr for rank in ranks], ["", "", ""])

    def test_a_program_can_make_one_world_after_another(self):
        ranks = self.world(3, "again", TROUPE_LOG_LEVEL="debug")
        self.until(lambda: ranks[0].stderr.count(" has joined") > 3,
                   "rank 1 to dial the first world's Tracker again")
        for rank in ranks[0], ranks[2]:
            rank.send(signal.SIGUSR1)
        self.expect_all_finish(ranks)

    def test_a_rank_may_stay_long_after_the_others_have_shut_down(self):
        ranks = self.world(3, "linger", TROUPE_FAILURE_TIMEOUT="3s")
        self.expect_all_finish(ranks)
        self.assertEqual(ranks[0].stdout, "still here\n")

    def test_too_few_open_files_are_named(self):
        command = ["prlimit", "--nofile=100", RANK_PROGRAM, "print"]
        variables = {"RANK": "0", "WORLD_SIZE": "90",
                     "TROUPE_TRACKER": f"127.0.0.1:{self.free_port()}"}
        self.processes.append(Process(command, self.folder, env=variables))
        self.processes[-1].expect(1, "raise ulimit -n")

    def test_no_signal_is_caught(self):
        for rank in self.running_world(2, 1_000_000):
            caught = re.search(r"SigCgt:\s*(\w+)", Path(f"/proc/{rank.pid}/status").read_text())
            # The C library takes two signals above these for its threads.
            self.assertEqual(int(caught[1], 16) % (1 << 31), 0)

    @unittest.skipUnless(os.environ.get("TROUPE_HUGE_ALLREDUCE"), "it takes 5 GB of memory")
    def test_more_than_two_to_the_31_bytes(self):
        for algorithm, transport in ("ring", "auto"), ("tree", "tcp"):
            self.expect_all_finish(self.world(2, "huge", algorithm, TROUPE_TRANSPORT=transport))


class FaultsTest(WorldTest):
    def expect_named(self, ranks, victim, kind):
        for rank in ranks[:victim] + ranks[victim + 1:]:
            rank.expect(1, kind, f"rank {victim}")

    def test_every_rank_learns_both_sides_of_a_mismatch(self):
        names = ["count", "count_across_algorithms", "count_on_the_ring", "type", "operator",
                 "broadcast_root", "kind", "segments", "small_send", "large_send"]
        for number, name in enumerate(names):
            with self.subTest(name):
                self.expect_all_finish(self.world(4, "mismatch", name, number % 4,
                                                  TROUPE_TRANSPORT=TRANSPORTS[number % 2]))

    def test_a_rank_that_exits_is_named_without_a_timeout(self):
        for victim in 0, 2:
            for way, kind in [("vanish", "rank_lost: "), ("fail", "rank_lost: "),
                              ("exit", "error: "), ("return", "error: ")]:
                with self.subTest(victim=victim, way=way):
                    ranks = self.world(4, "repeat", 10, victim, way, TROUPE_FAILURE_TIMEOUT="1h")
                    self.expect_named(ranks, victim, kind)
                    self.assertIn(ranks[victim].wait(), (0, 1), self.transcripts())

    def test_a_killed_rank_is_named_without_a_timeout(self):
        for transport in TRANSPORTS:
            for victim, count in (0, 10), (0, 1_000_000), (4, 10), (2, 1_000_000):
                with self.subTest(transport=transport, victim=victim, count=count):
                    ranks = self.running_world(5, count, TROUPE_TRANSPORT=transport,
                                               TROUPE_FAILURE_TIMEOUT="1h")
                    ranks[victim].send(signal.SIGKILL)
                    self.expect_named(ranks, victim, "rank_lost: ")

    def test_a_frozen_rank_is_named_and_a_slow_one_is_not(self):
        # All of these wait out a timeout, so they run at once.
        frozen = []
        for victim, transport in (0, "auto"), (2, "auto"), (0, "tcp"), (1, "tcp"):
            ranks = self.running_world(3, 1_000_000, TROUPE_TRANSPORT=transport,
                                       TROUPE_FAILURE_TIMEOUT="2s")
            ranks[victim].send(signal.SIGSTOP)
            frozen.append((ranks, victim))
        slow = [self.world(3, "dawdle", rank, 3000, TROUPE_FAILURE_TIMEOUT="2s")
                for rank in (0, 1)]
        for ranks, victim in frozen:
            self.expect_named(ranks, victim, "rank_lost: ")
            ranks[victim].send(signal.SIGCONT)
            ranks[victim].expect(1)
        for ranks in slow:
            self.expect_all_finish(ranks)


class MemoryTest(WorldTest):
    # Code, stacks and allocators' arenas that are first touched by a call, and the records of the
    # 1,024 calls in flight.
    OVERHEAD = 5 * MEBIBYTE

    def test_a_late_or_slow_rank_does_not_make_others_buffer(self):
        limit = 2 * MEBIBYTE
        for transport in TRANSPORTS:
            ranks = self.world(4, "press", 32, f"rabit_reduce_buffer={limit}",
                               TROUPE_TRANSPORT=transport)
            self.expect_all_finish(ranks)
            for rank in ranks:
                added = [int(line.split()[1]) for line in rank.stdout.splitlines()]
                self.assertLessEqual(max(added), limit + self.OVERHEAD, rank.transcript())
