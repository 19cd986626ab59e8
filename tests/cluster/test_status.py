"""`troupe status` says what state a job is in, whatever it is pointed at."""

import fcntl
import hashlib
import json
import os
import signal
import socket
import struct

from jobs import nodes_with_roles
from processes import DEADLINE_SECONDS
from watching import HOSTILE, WatchingTest, http


class StatusTest(WatchingTest):
    def assert_state(self, state, exit_status, *phrases, target=None):
        text = self.status(target=target).expect(exit_status).stdout
        for phrase in phrases:
            self.assertIn(phrase, text)
        status = json.loads(self.status("--json", target=target).expect(exit_status).stdout)
        self.assertEqual(status["state"], state)
        return status

    def test_a_running_job_and_then_a_stopped_one(self):
        run = self.start(self.endless.cluster(nodes=nodes_with_roles(a="ws", b="ws", c="ws")))
        self.until_all_work()
        proxy = self.serve(http({}))
        text = self.status(env={"http_proxy": proxy, "ALL_PROXY": proxy}).expect(0).stdout
        for line in (r"job +running at step \d+ of 1000000000", r"speed +\d+ samples/s",
                     r"a step .* data .* compute .* waiting", r"train +loss \d", "checkpoint ",
                     rf"b +live +{self.out.nodes()['b']['pid']} ", r"worker 2 +c +\w+ ",
                     r"a +b +(shm|tcp) "):
            self.assertRegex(text, f"\n{line}")
        url = self.out.nodes()["a"]["telemetry"]
        for target in (url, f"{url}/status", url.removeprefix("http://")):
            self.until_status(lambda seen: seen["job"], target, target=target)
        self.stop(run)
        self.assert_state("stopped", 0, f"stopped at step {self.out.newest_checkpoint()};")
        self.assert_state("unreachable", 1, "does not answer", target=url)

    def test_a_finished_job_is_left_untouched(self):
        self.start(self.job.in_one_process()).expect(0)
        before = self.out.snapshot()
        status = self.assert_state("finished", 0, "finished at step 30", str(self.out.model))
        self.assertEqual((status["summary"], self.out.snapshot()), (self.out.summary(), before))

    def test_a_job_that_the_supervisor_gives_up_leaves_its_report(self):
        run = self.start(self.endless.cluster(max_restarts=0))
        self.until_training()
        self.signal_node(run, "node0", signal.SIGKILL)
        run.expect(1)
        self.assertRegex((self.out.path / "report.html").read_text(),
                         r'"status":"failed".*"curves":\{"train":\[\{"step":1,')

    def test_check_and_data_print_names_as_plain_text(self):
        rows = self.new_path("rows.csv")
        rows.write_text("label,b\x9b31m\n0,1\n1,2\n")
        job = self.write_json({
            "cluster": {"nodes": [{"name": "r\u202ex"}]},
            "data": {"format": "csv", "train": str(rows), "label": 0, "numeric": [1]},
            "model": {"layers": [{"name": "l\x9b2J", "type": "linear", "units": 1}], "loss": "mse"},
            "train": {"steps": 1, "batch_size": 2, "optimizer": {"type": "sgd"}}})
        printed = "".join(self.troupe(command, job).expect(0).stdout
                          for command in ("check", "data"))
        self.assertIn("b?31m", printed)
        self.assertNotRegex(printed, "[\x9b\u202e]")

    def test_a_failed_job(self):
        job = self.job.in_one_process().train(optimizer={"type": "sgd", "lr": 1e30})
        self.start(job).expect(1)
        self.assert_state("failed", 1, self.out.summary()["error"])

    def test_a_job_without_telemetry_and_then_a_dead_one(self):
        run = self.start(self.endless, "--set", "telemetry.enabled=false")
        self.until_training()
        self.assert_state("telemetry_off", 0, "telemetry off", "last reported step")
        run.send_to_group(signal.SIGKILL)
        self.until_status(lambda seen: seen["state"] == "dead", "its processes to go")
        self.assert_state("dead", 1, "is dead",
                          f"checkpoint at step {self.out.newest_checkpoint()}")

    def test_a_job_that_is_starting(self):
        unwritten = self.new_path("job.json")
        os.mkfifo(unwritten)
        for earlier_run in (False, True):
            if earlier_run:
                self.start(self.job.in_one_process()).expect(0)
            # The start of a process is known only to a clock tick.
            for file in self.out.path.glob("*.json"):
                os.utime(file, (0, 0))
            run = self.troupe("run", unwritten, f"--out={self.out.path.name}")
            self.assert_state("starting", 0, "is starting", f"process {run.pid}")
            run.send(signal.SIGKILL)
            run.wait()

    def test_nodes_on_the_loopback_of_another_machine(self):
        self.out.path.mkdir()
        (self.out.path / "run.json").write_text('{"id": "ours"}')
        lock = self.enterContext(open(self.out.path / "run.lock", "w"))
        fcntl.fcntl(lock, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 2, 0))
        self.assert_state("starting", 0, "is starting")
        another_run = self.serve(http({"format": 1, "run": "theirs", "diagnosis": [], "job": {}}))
        for url in (f"http://127.0.0.1:{self.free_port()}", another_run):
            (self.out.path / "nodes.json").write_text(json.dumps(
                [{"name": "far", "pid": 2**22 + 1, "address": "far.invalid:9", "telemetry": url}]))
            self.assert_state("unreachable", 1, "status on far.invalid", "telemetry.listen")

    def test_what_is_no_run(self):
        foreign = self.new_path("foreign")
        foreign.mkdir()
        (foreign / "run.json").write_text("[")
        for target, phrase in [
                (self.out.path, "does not exist"), (self.folder, "no run.json"),
                (foreign, "not Troupe's"), (foreign / "run.json", "is a file"),
                ("ftp://127.0.0.1:1", "write http://"),
                (self.serve(http(b"", 404)), "HTTP status 404"),
                (self.serve(b"SSH-2.0\r\n"), "does not speak HTTP"),
                (self.serve(http(b"<html>\xff")), "other than a Troupe status"),
                (self.serve(http(b"[" * 10**6 + b"]" * 10**6)), "other than a Troupe status"),
                (self.serve(http({"format": 2, "diagnosis": []})), "newer troupe")]:
            with self.subTest(phrase):
                self.assertEqual(self.status("--json", target=target).expect(2, phrase).stdout, "")
        self.troupe("top", self.folder).expect(2, "no run.json")

    def test_a_redirect_is_not_followed(self):
        elsewhere = self.serve(http({"format": 1, "diagnosis": [], "job": {}}))
        self.status(target=elsewhere).expect(0)
        moved = self.serve(http(b"", 302, f"Location: {elsewhere}/status\r\n".encode()))
        self.status(target=moved).expect(2, "HTTP status 302")

    def test_an_answer_has_a_size_limit(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            server.settimeout(DEADLINE_SECONDS)
            command = self.troupe("status", f"127.0.0.1:{server.getsockname()[1]}")
            with server.accept()[0] as client, self.assertRaises(ConnectionError):
                client.sendall(b"HTTP/1.1 200 X\r\n\r\n")
                for _ in range(128):
                    client.sendall(bytes(2**20))
        # On a slow machine, the deadline comes before the limit.
        command.wait()
        self.assertRegex(command.stderr + command.stdout, "sends without end|nothing came for 1s")

    def test_nodes_are_asked_side_by_side(self):
        self.out.path.mkdir()
        (self.out.path / "run.json").write_text('{"id": "ours"}')
        silent = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        urls = {"first": f"http://127.0.0.1:{silent.getsockname()[1]}",
                "second": self.serve(http({"format": 1, "diagnosis": [], "served_by": "second",
                                           "run": hashlib.sha256(b"ours").hexdigest()[:12]}))}
        (self.out.path / "nodes.json").write_text(json.dumps(
            [{"name": name, "telemetry": url} for name, url in urls.items()]))
        status = self.until_status(lambda seen: seen["served_by"] == "second", "its answer")
        self.assertEqual([node["name"] for node in status["unanswered"]], ["first"])
        self.assertIn("nothing came for 1s", status["unanswered"][0]["reason"])

    def test_names_stay_plain_text(self):
        odd = {key: HOSTILE for key in ("name", "node", "peer", "state", "text", "transport",
                                        "status", "error", "figures", "step", "telemetry")}
        odd["waiting_for"] = {"what": HOSTILE, "where": HOSTILE, "whom": [HOSTILE, 5]}
        job = {**odd, "tables": [odd], "servers": [odd], "metrics": {"train": {HOSTILE: None}}}
        url = self.serve(http({"format": 1, "job": job, **dict.fromkeys(
            ("diagnosis", "nodes", "actors", "links"), [odd, None])}))
        text, as_json = (self.status(*flags, target=url).expect(0) for flags in ([], ["--json"]))
        self.assertIn("a?[2J?????\u4e16\n", text.stdout)
        self.assertEqual(json.loads(as_json.stdout)["nodes"][0]["name"], HOSTILE)
        refusal = self.status(target=HOSTILE + "\udcff").expect(2)
        self.assertNotRegex(text.stdout + as_json.stdout + refusal.stderr,
                            "[\0-\t\v-\x1f\x7f-\x9f\u202e\ufffd]")
