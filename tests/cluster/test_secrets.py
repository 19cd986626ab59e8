"""Without TLS, only the user who started a run can take part in it."""

import os
import shutil
import signal
import stat
import unittest
from pathlib import Path

from harness import TROUPE
from worlds import HELLO, KMEANS, WorldTest, greetings, lines_of

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]

needs_two_users = unittest.skipUnless(os.geteuid() == 0 and shutil.which("setpriv"),
                                      "acting as another user needs root and setpriv")


class SecretsTest(WorldTest):
    def as_nobody(self, program, *arguments, **variables):
        """The build may be closed to that user, so the program is passed as an open file."""
        self.folder.chmod(0o755)
        return self.run_program("sh", "-c", 'exec 3<"$0" && exec "$@"', program, *AS_NOBODY,
                                "/proc/self/fd/3", *arguments, **variables)

    def start_tracker(self, **variables):
        port = self.free_port()
        tracker = self.run_program(TROUPE, "tracker", "-n", 1, "--listen", f"127.0.0.1:{port}",
                                   **variables)
        self.until(lambda: "PORT" in tracker.stdout, "the Tracker")
        return tracker, {"TROUPE_TRACKER": f"127.0.0.1:{port}"}

    def secret_of(self, process):
        file, = (file for file in map(Path.resolve, Path(f"/proc/{process.pid}/fd").iterdir())
                 if file.name.startswith("troupe-secret-"))
        return file

    @needs_two_users
    def test_another_user_cannot_join_a_job_whose_folder_is_open_to_all(self):
        job = self.with_tracker_port(self.job).cluster(nodes=2)
        Path(job.document["data"]["train"]["images"]).parent.chmod(0o755)
        tracker = self.start_node(job, "node0")
        self.until(self.out.nodes, "the Tracker")
        secret = self.out.path / "run.secret"
        self.assertEqual(stat.S_IMODE(secret.stat().st_mode), 0o600)
        self.as_nobody(TROUPE, "run", self.write_json(job.document), "--out", self.out.path,
                       "--node", "node1").expect(2, "does not hold the secret", "run.secret")
        self.expect_all_finish([tracker, self.start_node(job, "node1")])
        self.assert_undisturbed(job)

    @needs_two_users
    def test_another_user_can_be_neither_a_rank_nor_its_tracker(self):
        tracker, address = self.start_tracker()
        self.as_nobody(KMEANS, 1, **address).expect(2, "does not hold the secret")
        self.expect_all_finish([tracker, self.run_program(HELLO, **address)])
        self.assertEqual(lines_of(tracker, "rank"), greetings(1))

        theirs = self.as_nobody(TROUPE, "tracker", "-n", 1, "--listen", address["TROUPE_TRACKER"])
        self.run_program(KMEANS, 1, **address).expect(2, "does not hold the secret")
        self.stop(theirs)

    def test_a_jobs_secret_is_replaced_once_others_could_read_it(self):
        job, file = self.job.cluster(nodes=2), self.out.path / "run.secret"
        self.start(job.train(steps=1)).expect(0)
        exposed = file.read_bytes()
        file.chmod(0o644)
        self.start(job.train(steps=2)).expect(0)
        self.assertNotEqual(file.read_bytes(), exposed)
        self.assertEqual(stat.S_IMODE(file.stat().st_mode), 0o600)

    def test_insecure_on_one_side_admits_nobody_new(self):
        tracker, address = self.start_tracker(TROUPE_INSECURE=1)
        self.run_program(KMEANS, 1, **address).expect(2, "all have", "TROUPE_INSECURE")
        self.expect_all_finish([tracker, self.run_program(HELLO, **address, TROUPE_INSECURE=1)])

    def test_the_file_of_a_world_goes_with_it_or_with_the_next(self):
        killed, _ = self.start_tracker()
        abandoned = self.secret_of(killed)
        self.assertEqual(stat.S_IMODE(abandoned.stat().st_mode), 0o600)
        killed.send(signal.SIGKILL)
        killed.wait()
        stopped, _ = self.start_tracker()
        own = self.secret_of(stopped)
        stopped.send(signal.SIGHUP)
        stopped.expect(128 + signal.SIGHUP)
        self.assertEqual([abandoned.exists(), own.exists()], [False, False])
