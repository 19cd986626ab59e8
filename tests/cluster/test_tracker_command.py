"""`troupe tracker`, with ranks that something else starts."""

import signal

from harness import STOPPED
from namespaces import Host
from sockets import listeners
from worlds import ENDLESS, HELLO, KMEANS, SCRIPTED, WorldTest, greetings, lines_of


class TrackerTest(WorldTest):
    def start_tracker(self, size, *flags, listen="127.0.0.1:0", **options):
        self.tracker = self.troupe("tracker", "-n", size, "--listen", listen, *flags, **options)
        self.until(lambda: self.tracker.stdout.count("\n") >= 2, "the Tracker's address")
        self.address = dict(line.split("=") for line in self.tracker.stdout.splitlines()[:2])
        self.assertEqual(list(self.address), ["DMLC_TRACKER_URI", "DMLC_TRACKER_PORT"])
        return self.tracker

    def start_task(self, task, *program, **variables):
        return self.run_program(*program, **self.address, DMLC_TASK_ID=task, **variables)

    def test_variables_arguments_and_hadoop(self):
        # The Tracker itself is no rank, whatever launcher it runs under.
        self.start_tracker(3, env={"RANK": "7", "DMLC_ROLE": "scheduler"})
        host, port = self.address.values()
        self.expect_all_finish([
            self.tracker, self.start_task("a", HELLO, DMLC_ROLE="worker"),
            self.run_program(HELLO, f"rabit_tracker_uri={host}", f"rabit_tracker_port={port}",
                             "rabit_task_id=b", "rabit_world_size=3", DMLC_TRACKER_URI="NULL"),
            self.run_program(HELLO, "rabit_hadoop_mode=1", **self.address, mapred_tip_id="c",
                             mapred_map_tasks=3, mapred_task_id="attempt_c_0")])
        self.assertEqual(lines_of(self.tracker, "rank"), greetings(3))

    def test_ranks_go_by_task_id_and_a_known_one_regains_its_rank(self):
        self.start_tracker(3)
        tasks = {task: self.start_task(task, SCRIPTED, "rejoin", "1:2:kill") for task in "cab"}
        self.until(lambda: any(task.status for task in tasks.values()), "rank 1 to die")
        tasks["b"].expect(-signal.SIGKILL)
        self.until_said(tasks["a"], "rank 1")
        tasks["b"] = self.start_task("b", SCRIPTED, "rejoin", DMLC_NUM_ATTEMPT=4)
        self.expect_all_finish([self.tracker, *tasks.values()])
        self.assertEqual(lines_of(self.tracker, "rank"), [
            "rank 0 attempt 0 loaded 2 global 33333 local aaaaa",
            "rank 1 attempt 4 loaded 2 global 33333 local bbbbb",
            "rank 2 attempt 0 loaded 2 global 33333 local ccccc"])

    def test_strangers_are_refused_by_name_and_the_world_goes_on(self):
        self.start_tracker(2)
        ranks = [self.start_task(task, KMEANS, ENDLESS) for task in ("left", "right")]
        self.until_iterating(self.tracker)
        self.start_task("left", KMEANS, 1).expect(2, "left", "is repeated")
        self.start_task("extra", KMEANS, 1).expect(2, "extra", "one rank too many")
        self.start_task("extra", KMEANS, 1, "rabit_world_size=5").expect(
            2, "rabit_world_size", "is 5", "is 2")
        self.until_iterating(self.tracker)
        self.tracker.send(signal.SIGTERM)
        self.tracker.expect(STOPPED)
        for rank in ranks:
            rank.expect(1, "the Tracker was stopped")
            self.assertNotIn("goes back", rank.stderr)

    def test_ranks_that_are_tuned_differently_are_refused(self):
        self.start_tracker(2)
        ranks = [self.start_task(size, KMEANS, 1, f"rabit_reduce_buffer={size}")
                 for size in ("1MB", "2MB")]
        refused = self.until(lambda: [rank for rank in ranks if rank.status], "a refusal")
        refused[0].expect(2, "rabit_reduce_buffer")

    def test_a_failure_is_its_exit_status(self):
        self.start_tracker(2)
        for task in range(2):
            self.start_task(task, SCRIPTED, "rejoin", "1:0:mismatch")
        self.tracker.expect(1, "error: ", "rank 0", "rank 1")
        self.start_tracker(2, env={"TROUPE_START_TIMEOUT": "200ms"}).expect(1, "200ms")

    def test_another_tracker_takes_over_the_folder(self):
        listen = f"127.0.0.1:{self.free_port()}"
        self.start_tracker(2, "--out", self.out.path, listen=listen)
        ranks = [self.start_task(task, KMEANS, ENDLESS, DMLC_WORKER_CONNECT_RETRY=1000)
                 for task in range(2)]
        self.until_iterating(self.tracker)
        self.stop(self.tracker)
        self.until_iterating(self.start_tracker(2, "--out", self.out.path, listen=listen))
        self.assertNotIn("iteration 1\n", self.tracker.stdout)
        self.assertEqual([rank.status for rank in ranks], [None, None])

    def test_it_listens_on_loopback_and_rabits_port_unless_told(self):
        for flags, expected in [([], "127.0.0.1"), (["--listen", "127.0.0.2"], "127.0.0.2")]:
            host = Host(self)
            tracker = self.troupe("tracker", "-n", 1, *flags, prefix=host.prefix)
            self.until(lambda: "DMLC_TRACKER_PORT=9000\n" in tracker.stdout, "the address")
            self.assertEqual(listeners(tracker.pid), {(expected, 9000)})
            self.run_program(*host.prefix, HELLO, DMLC_TRACKER_URI=expected).expect(0)
            tracker.expect(0)
        self.troupe("tracker", "-n", 1, "--listen", "0.0.0.0", prefix=host.prefix).expect(
            2, "TROUPE_TLS", "TROUPE_INSECURE")

    def test_a_port_in_use_is_named(self):
        self.start_tracker(1)
        taken = ":".join(self.address.values())
        self.troupe("tracker", "-n", 1, "--listen", taken).expect(1, taken, "in use")
