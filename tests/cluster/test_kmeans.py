"""The k-means example finds the same centres, whatever happens to its processes."""

import shutil
import signal

from harness import ROOT
from run_folder import snapshot
from worlds import ENDLESS, KMEANS, SCRIPTED, WorldTest, iterations_of, lines_of


class KmeansTest(WorldTest):
    def launch_in_folder(self, *program, flags=(), size=3, **options):
        return self.launch(size, *program, flags=["--out", self.out.path, *flags], **options)

    def assert_resumes_undisturbed(self, run):
        self.stop_launch(run)
        done = iterations_of(run)
        self.assertEqual(done, sorted(set(done)), "a committed iteration was made again")
        resumed = self.launch_in_folder(KMEANS, done[-1] + 5).expect(0)
        self.assertGreater(iterations_of(resumed)[0], done[-1])
        self.assertEqual(lines_of(resumed, "centre"), self.centres(3, done[-1] + 5))

    def disturb(self, program, faults, **options):
        run = self.launch_in_folder(*program, ENDLESS, "troupe_identity=kmeans", **options)
        for count, (number, victims) in enumerate(faults):
            self.until_iterating(run)
            restarts = run.stderr.count("; restart ")
            pids = [self.tracker_of(run) if victim == "Tracker"
                    else self.program_of(run, victim, program[0]) for victim in victims]
            for pid in pids:
                run.send(number, pid)
            self.until(lambda: not any(map(run.owns, pids)), f"the victims of fault {count} to go")
            self.until_said(run, "; restart ", restarts + 1)
        self.until_iterating(run)
        self.assert_resumes_undisturbed(run)

    def kill_each(self, *program):
        victims = [[0], [2], [1, 2], ["Tracker"]]
        # A new checkpoint comes between any two faults. The second of two victims may count too.
        self.disturb(program, [(signal.SIGKILL, each) for each in victims],
                     flags=["--max-restarts", 2])

    def test_survivors_that_catch_the_loss(self):
        self.kill_each(KMEANS)

    def test_survivors_that_abort(self):
        self.kill_each(SCRIPTED, "abort", "kmeans")

    def test_survivors_that_exit(self):
        self.kill_each(SCRIPTED, "exit", "kmeans")

    def test_a_frozen_rank_and_a_frozen_tracker(self):
        for program in ([KMEANS], [SCRIPTED, "exit", "kmeans"]):
            self.out = self.new_out()
            self.disturb(program, [(signal.SIGSTOP, [1]), (signal.SIGSTOP, ["Tracker"])],
                         env={"TROUPE_FAILURE_TIMEOUT": "1s"})

    def test_it_finds_the_corners_and_every_iteration_counts(self):
        centres = self.centres(3, 10)
        self.assertEqual({tuple(round(float(word)) for word in line.split()[1:])
                          for line in centres}, {(5, 5), (5, -5), (-5, 5), (-5, -5)})
        self.assertNotEqual(centres, self.centres(3, 11))

    def test_a_folder_belongs_to_one_world(self):
        run = self.launch_in_folder(KMEANS, ENDLESS)
        self.until_iterating(run)
        self.launch_in_folder(KMEANS, 1).expect(2, "in use")
        self.stop_launch(run)
        self.launch_in_folder(KMEANS, 1, size=2).expect(2, "the count of ranks", "--fresh")
        fresh = self.launch_in_folder(KMEANS, 2, size=2, flags=["--fresh"]).expect(0)
        self.assertEqual(iterations_of(fresh), [1, 2])

    def test_checkpoints_belong_to_one_program_and_its_arguments(self):
        self.launch_in_folder(SCRIPTED, "rejoin", "a.csv").expect(0)
        before = snapshot(self.out.path / "checkpoints")
        for program, name in [([KMEANS, 1], "kmeans"),
                              ([SCRIPTED, "rejoin", "b.csv"], "scripted_rank rejoin b.csv")]:
            run = self.launch_in_folder(*program).expect(
                2, f'of "scripted_rank rejoin a.csv", but this program is "{name}"')
            self.assertEqual(run.stdout, "")
        self.assertEqual(snapshot(self.out.path / "checkpoints"), before)
        for arguments in (["a.csv", "rabit_timeout_sec=99"],
                          ["b.csv", "troupe_identity=scripted_rank rejoin a.csv"]):
            run = self.launch_in_folder(SCRIPTED, "rejoin", *arguments).expect(0)
            self.assertEqual(run.stdout.count("loaded 5"), 3)

    def test_fresh_removes_only_checkpoints_and_only_for_a_launch_that_works(self):
        self.launch_in_folder(KMEANS, 3).expect(0)
        notes = self.out.path / "checkpoints" / "notes.txt"
        notes.write_text("mine")
        self.launch_in_folder(KMEANS, "many", flags=["--fresh"]).expect(2, "usage")
        self.assertEqual(iterations_of(self.launch_in_folder(KMEANS, 4).expect(0)), [4])
        self.launch_in_folder("true", flags=["--fresh"]).expect(0)
        self.assertEqual((self.out.checkpoints(), notes.read_text()), ([], "mine"))

    def test_a_checkpoint_of_format_1_resumes(self):
        shutil.copytree(ROOT / "tests/cluster/fixtures/format-1-program", self.out.path)
        run = self.launch_in_folder(KMEANS, 3).expect(0)
        self.assertEqual(iterations_of(run), [2, 3])
        self.assertEqual(lines_of(run, "centre"), self.centres(3, 3))

    def test_a_damaged_checkpoint_is_passed_over_but_never_for_a_silent_new_start(self):
        def damage(checkpoint):
            file = max(checkpoint.glob("*.bin"), key=lambda each: each.stat().st_size)
            content = bytearray(file.read_bytes())
            content[len(content) // 2] ^= 1
            file.write_bytes(content)

        self.launch_in_folder(KMEANS, 5).expect(0)
        newest = max((self.out.path / "checkpoints").iterdir())
        damage(newest)
        run = self.launch_in_folder(KMEANS, 6).expect(0, newest.name)
        self.assertEqual(iterations_of(run), [5, 6])
        self.assertEqual(lines_of(run, "centre"), self.centres(3, 6))

        for checkpoint in (self.out.path / "checkpoints").glob("step-*"):
            damage(checkpoint)
        run = self.launch_in_folder(KMEANS, 7)
        self.assertIn(run.wait(), (1, 2), run.transcript())
        self.assertIn("checkpoint", run.stderr)
        self.assertEqual(run.stdout, "")
