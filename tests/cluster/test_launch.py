"""`troupe launch`: what it gives its ranks, whom it restarts, and how it ends."""

import os
import signal

from harness import STOPPED
from processes import poll
from worlds import HELLO, SCRIPTED, WorldTest, greetings, lines_of

# Starts the program as a child, as a script would, and passes its status on.
WRAPPER = ["sh", "-c", '"$@"; exit $?', "sh"]


class SurroundingsTest(WorldTest):
    def test_the_first_program(self):
        for size in (1, 4):
            run = self.launch(size, HELLO).expect(0)
            self.assertEqual((lines_of(run), run.stderr), (greetings(size), ""))
        self.assertEqual(lines_of(self.run_program(HELLO).expect(0)), greetings(1))

    def test_variables_and_arguments_of_a_program_without_the_library(self):
        script = ('echo $TROUPE_RANK $TROUPE_WORLD_SIZE $DMLC_TASK_ID $DMLC_ROLE $DMLC_NUM_ATTEMPT '
                  '$DMLC_TRACKER_URI "$*"')
        run = self.launch(2, "sh", "-c", script, "sh", "--help", "--", "", "[a,b]", "run").expect(0)
        self.assertEqual(lines_of(run), [f"{rank} 2 {rank} worker 0 127.0.0.1 --help --  [a,b] run"
                                         for rank in range(2)])

    def test_ranks_inherit_no_signal_settings_or_descriptors(self):
        run = self.launch(1, "grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status").expect(0)
        self.assertEqual([int(mask, 16) for mask in run.stdout.split()[1::2]], [0, 0])
        run = self.launch(1, "sh", "-c", "ls /proc/$$/fd; true", flags=["--out", self.out.path],
                          prefix=["sh", "-c", 'exec "$@" 7</dev/null', "sh"]).expect(0)
        self.assertEqual(run.stdout.split(), ["0", "1", "2"])

    def test_only_rank_0_reads_standard_input(self):
        run = self.launch(3, "sh", "-c", "read word; echo $TROUPE_RANK:$word",
                          prefix=["sh", "-c", 'seq 5 | "$@"', "sh"]).expect(0)
        self.assertEqual(lines_of(run), ["0:1", "1:", "2:"])

    def test_bad_usage(self):
        plain, orphan = self.new_path("plain"), self.new_path("orphan")
        plain.touch()
        orphan.write_text("#!/no/such/interpreter\n")
        orphan.chmod(0o755)
        for arguments, cause in [(["-n", 2, "--", "no-such-program"], "not in PATH"),
                                 (["-n", 2, "--", "./absent"], "./absent: No such file"),
                                 (["-n", 2, "--", plain], "Permission denied"),
                                 (["-n", 2, "--", self.folder], "Is a directory"),
                                 (["-n", 2, "--", orphan], "interpreter is missing"),
                                 (["-n", 0, "--", "true"], "-n: expected a whole number from 1"),
                                 (["--", "true"], "-n is required"),
                                 (["-n", 2], "needs a program"),
                                 (["-n", 2, "true"], "go after --"),
                                 (["-n", 2, "--fresh", "--", "true"], "--fresh needs --out")]:
            self.troupe("launch", *arguments).expect(2, cause)
        self.launch(2, "true", env={"TROUPE_FAILURE_TIMEOUT": "soon"}).expect(
            2, "TROUPE_FAILURE_TIMEOUT")


class RestartsTest(WorldTest):
    def assert_recovers(self, run, attempts):
        """All three ranks go on from version 2, each with its own local state."""
        self.assertEqual(lines_of(run.expect(0)), [
            f"rank {rank} attempt {attempt} loaded 2 global 33333 local {'abc'[rank] * 5}"
            for rank, attempt in enumerate(attempts)], run.transcript())

    def test_a_death_is_one_restart_whatever_the_survivors_do(self):
        for wrapper in ([], WRAPPER):
            for on_loss, attempts in [("rejoin", [0, 1, 0]), ("abort", [1] * 3), ("exit", [1] * 3)]:
                run = self.launch(3, *wrapper, SCRIPTED, on_loss, "1:2:kill",
                                  flags=["--max-restarts", 1])
                self.assert_recovers(run, attempts)
                self.assertIn("rank 1 was killed by signal 9", run.stderr)

    def test_a_frozen_program_under_a_script_is_replaced(self):
        run = self.launch(3, *WRAPPER, SCRIPTED, "exit", "2:2:freeze", flags=["--max-restarts", 1],
                          env={"TROUPE_FAILURE_TIMEOUT": "1s"})
        self.assert_recovers(run, [1] * 3)
        self.assertEqual(run.family(), [])

    def test_ranks_that_have_finished_are_restarted_too(self):
        run = self.launch(2, "sh", "-c", '"$@" && echo gone', "sh", SCRIPTED, "rejoin",
                          "1:5:await_signal")
        self.until(lambda: "gone" in run.stdout and "awaiting" in run.stderr, "rank 0 to finish")
        run.send(signal.SIGKILL, self.program_of(run, 1, SCRIPTED))
        self.assertEqual(lines_of(run.expect(0), "rank"), [
            "rank 0 attempt 0 loaded 0 global 22222 local aaaaa",
            "rank 0 attempt 1 loaded 5 global 22222 local aaaaa",
            "rank 1 attempt 1 loaded 5 global 22222 local bbbbb"])

    def test_a_new_checkpoint_renews_the_restarts(self):
        run = self.launch(3, SCRIPTED, "rejoin", "0:1:kill", "1:2:kill", "2:3:kill",
                          flags=["--max-restarts", 1]).expect(0)
        self.assertEqual(run.stderr.count("restart 1 of at most 1"), 3, run.transcript())

    def test_restarts_run_out(self):
        for program in ([SCRIPTED, "rejoin", "1:2:crash"], [SCRIPTED, "abort", "1:2:crash"],
                        ["sh", "-c", "test $TROUPE_RANK = 0 || kill -9 $$"]):
            run = self.launch(2, *program, flags=["--max-restarts", 2]).expect(
                1, "rank 1 was killed by signal 9 (Killed), and --max-restarts (2) allows no")
            self.assertEqual(run.stderr.count("; restart "), 2, run.transcript())


class VerdictsTest(WorldTest):
    def expect_verdict(self, run, status, *phrases):
        run.expect(status, *phrases)
        self.assertNotIn("; restart ", run.stderr)
        self.assertEqual(run.family(), [])

    def test_the_first_ranks_own_status_is_the_verdict(self):
        for on_loss in ("rejoin", "abort", "exit"):
            for cue in ("2:2:exit3", "2:2:return3", "2:6:return3"):
                with self.subTest(on_loss=on_loss, cue=cue):
                    self.expect_verdict(self.launch(3, SCRIPTED, on_loss, cue), 3,
                                        "error: rank 2 exited with status 3")

    def test_the_first_to_go_counts_even_if_it_is_the_last_to_exit(self):
        script = '"$@"; test $? = 3 || exit 9; until test -e done; do sleep 0.01; done; exit 3'
        run = self.launch(2, "sh", "-c", script, "sh", SCRIPTED, "exit", "1:2:exit3")
        self.until(lambda: "survivor" in run.stderr and not self.processes_of(run, 0), "rank 0")
        (self.folder / "done").touch()
        self.expect_verdict(run, 3, "error: rank 1 exited with status 3")

    def test_ranks_that_are_joining_are_told_of_one_that_will_not(self):
        for status, expected, cause in [(7, 7, "rank 1 exited with status 7"),
                                        (255, 255, "rank 1 exited with status 255"),
                                        (0, 1, "rank 1 exited with status 0 without joining")]:
            script = f'test $TROUPE_RANK = 1 && exit {status}; exec "$@"'
            self.expect_verdict(self.launch(3, "sh", "-c", script, "sh", SCRIPTED, "rejoin"),
                                expected, f"error: {cause}", f"scripted_rank: {cause}")

    def test_ranks_that_take_no_notice_are_ended(self):
        run = self.launch(2, "sh", "-c", "test $TROUPE_RANK = 1 && exit 4; sleep 600")
        self.expect_verdict(run, 4, "rank 1 exited with status 4")

    def test_what_no_restart_would_cure(self):
        for on_loss, cue, cause in [("rejoin", "1:2:mismatch", "rank 1"),
                                    ("rejoin", "1:2:return0", "rank 1"),
                                    ("rejoin", "1:2:exit0", "rank 1 exited with status 0 while"),
                                    ("abort", "1:2:exit0", "rank 1 exited with status 0 while"),
                                    ("rejoin", "1:6:kill", "after it had shut down")]:
            with self.subTest(on_loss=on_loss, cue=cue):
                run = self.launch(2, SCRIPTED, on_loss, cue)
                self.expect_verdict(run, 1)
                self.assertIn(cause, run.stderr.rpartition("error: ")[2])


class StoppingTest(WorldTest):
    def launch_sleepers(self, script):
        self.scratch = self.new_path("tmp")
        self.scratch.mkdir()
        run = self.launch(2, *WRAPPER, "sh", "-c", f"{script}; sleep 600 & echo ready; wait; wait",
                          env={"TMPDIR": str(self.scratch)})
        self.until(lambda: run.stdout.count("ready") == 2, "the ranks")
        self.assertEqual(len(os.listdir(self.scratch)), 1)
        return run

    def assert_nothing_is_left(self, run):
        self.assertEqual((run.family(), os.listdir(self.scratch)), ([], []))

    def test_signals_reach_programs_under_scripts(self):
        for number in (signal.SIGTERM, signal.SIGINT):
            # Background commands of a shell ignore SIGINT.
            run = self.launch_sleepers(f"trap 'echo caught; kill -9 $!; exit' {number.value}")
            run.send(number)
            self.assertEqual(run.expect(128 + number).stdout.count("caught"), 2)
            self.assert_nothing_is_left(run)

    def test_a_hangup_comes_to_the_ranks_as_sigterm(self):
        run = self.launch_sleepers("trap 'echo caught; kill -9 $!; exit' TERM")
        run.send(signal.SIGHUP)
        self.assertEqual(run.expect(128 + signal.SIGHUP).stdout.count("caught"), 2)
        self.assert_nothing_is_left(run)

    def test_under_nohup_a_hangup_changes_nothing(self):
        run = self.launch(2, "sh", "-c", "echo ready; until test -e done; do sleep 0.01; done",
                          prefix=["nohup"], flags=["--max-restarts", 0])
        self.until(lambda: run.stdout.count("ready") == 2, "the ranks")
        run.send_to_group(signal.SIGHUP)
        (self.folder / "done").touch()
        run.expect(0)

    def test_a_second_signal_does_not_wait(self):
        run = self.launch_sleepers("trap '' TERM")
        poll(lambda: not run.send(signal.SIGTERM), interval=0.1)
        self.assert_nothing_is_left(run.expect(STOPPED))

    def test_nothing_outlives_a_killed_launcher(self):
        run = self.launch_sleepers("true")
        run.send(signal.SIGSTOP, self.tracker_of(run))
        run.send(signal.SIGKILL)
        poll(lambda: not run.family())
        self.assert_nothing_is_left(run)
