"""The log's levels and forms."""

import json
import signal
from datetime import datetime, timezone

from harness import STOPPED, TROUPE, ClusterTest


def entries(process):
    return [json.loads(line) for line in process.stderr.splitlines()]


class LogTest(ClusterTest):
    def test_a_line_of_text_ends_with_its_origin(self):
        run = self.start(self.job).expect(0)
        self.assertRegex(run.stderr, r"(?m)^step 30/30 .*samples/s  \[node0 tracker\]$")
        self.assertNotIn("debug: ", run.stderr)

    def test_every_line_is_json(self):
        start = datetime.now(timezone.utc).replace(microsecond=0)
        run = self.start(self.job.endless(), "--log-format", "json", env={"TZ": "EST5"})
        self.until_training()
        self.signal_node(run, "node1", signal.SIGKILL)
        self.until_said(run, "resuming from")
        run.send(signal.SIGTERM)
        lines = entries(run.expect(STOPPED))
        for line in lines:
            self.assertEqual(list(line), ["time", "level", "node", "actor", "message"])
            self.assertTrue(
                start <= datetime.fromisoformat(line["time"]) <= datetime.now(timezone.utc), line)
        seen = {(line["level"], line["node"], line["actor"], line["message"].split()[0])
                for line in lines}
        self.assertLessEqual({("info", None, None, "training"),
                              ("info", "node0", "tracker", "step"),
                              ("warning", "node0", "tracker", "lost")}, seen)

    def test_errors_take_the_form_too(self):
        for arguments in (["absent\x9b\udcff.json"], ["job.json", "--no-such-flag"]):
            line, = entries(self.troupe("check", *arguments, "--log-format=json").expect(2))
            self.assertEqual(line["level"], "error")

    def test_levels_and_a_flag_beats_its_variable(self):
        quiet = {"TROUPE_LOG_LEVEL": "error"}
        idle = self.job.cluster(nodes=4)
        self.assertEqual(self.check(idle, env=quiet).expect(0).stderr, "")
        self.check(idle, "--log-level", "warning", env=quiet).expect(0, "warning: ")
        self.assertEqual(self.start(self.job, "--log-level", "warning").expect(0).stderr.count(
            "step 30/30"), 0)

    def test_the_debug_level_tells_of_joins_and_checkpoints(self):
        self.start(self.job, "--log-level", "debug").expect(
            0, "debug: node node1 has joined", "debug: committed the checkpoint of step 30")

    def test_unknown_values(self):
        self.check(self.job, "--log-level", "loud").expect(2, "--log-level", "debug")
        self.check(self.job, env={"TROUPE_LOG_FORMAT": "jsno"}).expect(
            2, "TROUPE_LOG_FORMAT", "json")

    def test_launch_passes_its_flags_on(self):
        run = self.troupe("launch", "-n", 1, "--log-format", "json", "--",
                          TROUPE, "check", "absent")
        self.assertNotEqual(run.wait(), 0)
        self.assertIn("absent", entries(run)[0]["message"])

    def test_the_path_of_a_trace_is_taken_literally(self):
        for name in ("123", "${HOME} \udcff"):
            self.train(self.job.in_one_process(), "--trace", name)
            self.assertIn("worker 0", (self.folder / name).read_text())
