"""`troupe serve` follows a replaced file or a run's folder, and no request notices."""

import concurrent.futures
import os
import re
import shutil
import threading
from pathlib import Path

from model_servers import ModelServerTest, as_body, headers_for, probabilities, reply_on

QUICKLY = ("--reload-every", "10ms")
LOADED = "now serving the new model"
NOT_LOADED = "the last model serves on"


def model_of(out):
    return out.path / "model.safetensors"


def heap_kib(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def mapped_models(pid):
    return Path(f"/proc/{pid}/maps").read_text().count("troupe-copy")


class FileTest(ModelServerTest):
    def setUp(self):
        super().setUp()
        self.runs = [self.fit(), self.fit(train__epochs=1)]
        self.asked = self.today[:5]
        self.expected = [self.predicted(out, self.asked) for out in self.runs]
        self.file = self.new_path("model.safetensors")
        self.replace_with(0)

    def replace_with(self, number):
        os.replace(shutil.copy(model_of(self.runs[number]), self.new_path("copy")), self.file)

    def which_model(self, scores):
        """Fails unless all the scores are of one."""
        number, = (number for number, expected in enumerate(self.expected)
                   if all(abs(one - other) < 1e-5 for one, other in zip(scores, expected)))
        return number

    def served(self, server):
        return self.which_model(server.predict(self.asked))

    def test_a_hundred_reloads_under_load_lose_no_request_and_no_memory(self):
        server = self.serve(self.file, *QUICKLY, "--threads", "2")
        pid = server.process.pid
        done = threading.Event()
        body = as_body(self.asked)

        def keep_asking(client):
            seen = set()
            while not done.wait(0.002):
                client.sendall(headers_for(len(body)) + body)
                seen.add(self.which_model(probabilities(reply_on(client))))
            return seen

        def reload(numbers):
            for number in numbers:
                self.replace_with(number % 2)
                self.until_said(server.process, LOADED, times=number)
                self.assertEqual(self.served(server), number % 2)
            self.until(lambda: mapped_models(pid) == 1, "the earlier models to be freed")
            return heap_kib(pid)

        with concurrent.futures.ThreadPoolExecutor() as threads:
            asking = [threads.submit(keep_asking, self.connect(server)) for _ in range(3)]
            try:
                heaps = [reload(range(first, first + 20)) for first in range(1, 101, 20)]
            finally:
                done.set()
        self.assertEqual(set().union(*(each.result() for each in asking)), {0, 1})
        # A leak shows in each round. A thread's first large batch or a huge page shows in one.
        self.assertLess(min(after - before for before, after in zip(heaps, heaps[1:])), 256, heaps)
        self.assertEqual(server.metrics().sum("troupe_serve_reloads_total", result="loaded"), 100)
        self.assertNotIn("warning", server.process.stderr)

    def test_a_half_copied_damaged_or_absent_model_is_reported_and_the_last_serves_on(self):
        server = self.serve(self.file, *QUICKLY)
        pinned = self.serve(self.file, "--reload-every", "never")
        whole = model_of(self.runs[1]).read_bytes()
        with open(self.file, "wb", buffering=0) as copy:
            copy.write(whole[:len(whole) // 2])
            self.until_said(server.process, NOT_LOADED)
            self.assertEqual(self.served(server), 0)
            self.assertEqual(server.metrics().sum("troupe_serve_model_stale"), 1)
            copy.write(whole[len(whole) // 2:])
        self.until_said(server.process, LOADED)
        self.assertEqual(self.served(server), 1)
        self.assertEqual(server.metrics().sum("troupe_serve_model_stale"), 0)

        with open(self.file, "r+b") as damaged:
            damaged.write(whole[:-1] + bytes([whole[-1] ^ 1]))
        # A write sets the file's times before it changes its bytes.
        self.file.touch()
        self.until_said(server.process, "checksum")
        self.file.unlink()
        self.until_said(server.process, "No such file")
        self.assertEqual((self.served(server), server.ask("/healthz").status), (1, 200))
        self.assertEqual(self.served(pinned), 0)

    def test_a_link_is_followed_to_its_new_target_and_new_columns_are_reported(self):
        narrow = self.fit(data__categorical=["user"])
        link, other = self.new_path("current"), self.new_path("next")
        link.symlink_to(narrow.path)
        server = self.serve(link, *QUICKLY)
        other.symlink_to(self.runs[1].path)
        other.replace(link)
        self.until_said(server.process, "needs columns that the last did not: city")
        self.until(lambda: mapped_models(server.process.pid) == 1, "the first model to be freed")
        self.assertEqual(self.served(server), 1)


class FolderTest(ModelServerTest):
    def test_a_live_run_is_followed_to_its_end(self):
        self.document["train"].pop("epochs")
        settings = {"train__steps": 10**9, "train__checkpoint": {"every": 50}}
        run = self.launch(self.out, settings)
        self.until(self.out.newest_checkpoint, "a checkpoint")
        server = self.serve(self.out.path, *QUICKLY)
        self.until(lambda: server.predict(self.today[:1]) and
                   server.process.stderr.count(LOADED) >= 2, "two later checkpoints")
        self.stop(run)
        settings["train__steps"] = self.out.newest_checkpoint() + 10
        self.launch(self.out, settings).expect(0)
        self.until_said(server.process, f"{LOADED} from {model_of(self.out)}")
        self.assert_same_scores(server.predict(self.today), self.predicted(self.out, self.today))

    def test_a_finished_model_stays_until_a_run_that_started_over_has_finished(self):
        out = self.fit()
        finished = self.predicted(out, self.today)
        server = self.serve(out.path, *QUICKLY)
        self.document["train"].pop("epochs")
        self.document["train"].update(steps=10**9, checkpoint={"every": 50})
        run = self.troupe("run", self.write_json(self.document), "--out", out.path, "--fresh")
        self.until_said(server.process, "has started over")
        self.until(lambda: out.newest_checkpoint() >= 100, "the new run's checkpoints")
        # A server that begins now follows them, and so tells that there were some to load.
        later = self.serve(out.path, *QUICKLY)
        self.until_said(later.process, LOADED, times=2)
        self.stop(run)
        self.assert_same_scores(server.predict(self.today), finished)
        self.launch(out, {"train__steps": out.newest_checkpoint() + 10}).expect(0)
        expected = self.predicted(out, self.today)
        self.until(lambda: abs(server.predict(self.today)[0] - finished[0]) > 1e-5, "the new model")
        self.assert_same_scores(server.predict(self.today), expected)
