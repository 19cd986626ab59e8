"""`--trace` writes one timeline of all actors on all nodes."""

import json
import signal

from harness import STOPPED, ClusterTest


def rows_of(path):
    """Returns the spans of a trace by node and row."""
    events = json.loads(path.read_text())
    names = {(event["name"], event["pid"], event.get("tid")): event["args"]["name"]
             for event in events if event["name"] in ("process_name", "thread_name")}
    nodes = {pid: name for (kind, pid, _), name in names.items() if kind == "process_name"}
    rows = {}
    for span in (event for event in events if event["ph"] == "X"):
        row = nodes[span["pid"]], names["thread_name", span["pid"], span["tid"]]
        rows.setdefault(row, []).append(span)
    return rows


class TraceTest(ClusterTest):
    def test_all_actors_share_one_clock_and_the_model_is_the_same(self):
        path = self.new_path("trace.json")
        job = self.job.on_the_ring()
        self.assertEqual(self.train(job, "--trace", path).digest(), self.train(job).digest())
        rows = rows_of(path)
        wanted = {("node0", "tracker"), ("node0", "barrier")} | {
            (f"node{rank}", row.format(rank)) for rank in range(3)
            for row in ("worker {}", "worker {} work", "server {}", "stub {}", "collective {}")}
        self.assertLessEqual(wanted, set(rows))

        def starts(row, name):
            return sorted(span["ts"] for span in rows[row] if span["name"] == name)

        pours = starts(("node2", "server 2"), "pour")
        self.assertEqual(len(pours), 30)
        arrivals = starts(("node0", "barrier"), "arrive")
        answers = starts(("node0", "barrier"), "poured")
        for step, pour in enumerate(pours):
            self.assertLess(arrivals[3 * step + 2], pour)
            self.assertLess(pour, answers[3 * step + 2])

    def test_it_goes_on_after_the_trackers_node_is_killed(self):
        path = self.new_path("trace.json")
        run = self.start(self.job.endless(), "--trace", path)
        # Each node's spans are written at its own ticks, and a killed node loses its newest.
        self.until(lambda: path.exists() and '"worker 2"' in (text := path.read_text())
                   and text.count('"name":"join"') >= 3, "spans")
        self.signal_node(run, "node0", signal.SIGKILL)
        self.until(lambda: path.read_text().count('"name":"join"') >= 6, "all to join again")
        run.send(signal.SIGTERM)
        run.expect(STOPPED)
        joins = [span for span in rows_of(path)["node0", "tracker"] if span["name"] == "join"]
        self.assertGreaterEqual(len(joins), 6)

    def test_a_trace_that_cannot_be_written_wipes_nothing(self):
        self.start(self.job).expect(0)
        before = self.out.snapshot()
        self.start(self.job, "--fresh", "--trace", "absent/trace.json").expect(2, "cannot write")
        self.assertEqual(self.out.snapshot(), before)

    def test_a_file_that_is_no_trace_is_kept(self):
        path = self.new_path("notes.txt")
        path.write_text("precious")
        self.start(self.job, "--trace", path).expect(2, "something else than a trace")
        self.assertEqual(path.read_text(), "precious")
