"""Each ready-made model gives one model file, however it is placed, killed or written out."""

import csv
import io
import json
import math
import re
import signal

from harness import ClusterTest
from jobs import Job
from sparse_jobs import write_csv
from test_features import FEATURES, HEADER, make_log

SMALL = {"dim": 4, "hidden": [8, 4], "batch_norm": True, "dropout": 0.1, "embedding_decay": 0.01}
OWN_OPTIONS = {
    "logistic": {}, "fm": {}, "wide_deep": {}, "deepfm": {}, "dlrm": {}, "din": {},
    "dcn_v2": {"cross_layers": 2}, "mmoe": {"experts": 2},
    "two_tower": {"query": ["shop", "seen", "price"], "item": ["item", "tags"]},
}
OTHER_LABELS = {"mmoe": ["clicked", "kind"], "two_tower": None}


class RecipesTest(ClusterTest):
    def setUp(self):
        super().setUp()
        self.rows = [[*row, "abc"[row[1] % 3]] for row in make_log(300, seed=1)]
        self.file = write_csv(self.new_path("rows.csv"), self.rows, [*HEADER, "kind"])

    def recipe(self, name):
        return Job({
            "cluster": {"nodes": 2, "workers": 3},
            "data": {"format": "csv", "train": self.file, "categorical": ["shop"],
                     "features": FEATURES},
            "model": {"type": name, **SMALL, **OWN_OPTIONS[name]},
            "train": {"steps": 20, "batch_size": 64, "optimizer": {"type": "adam", "lr": 0.01}},
        }).data(label=OTHER_LABELS.get(name, "clicked"))

    def as_printed(self, job):
        """With the sections that `troupe check` prints in place of its own."""
        printed = self.check(job).expect(0).stdout
        members = printed[printed.index('"model": {'):].partition("\n\n")[0]
        job = Job({**job.document, **json.loads("{" + members + "}")})
        keys = ", ".join(re.findall("Its data has (.*)", printed))
        return job.data(**json.loads("{" + keys + "}"))

    def test_a_killed_run_ends_as_its_printed_layers_do_in_one_process(self):
        for name in OWN_OPTIONS:
            with self.subTest(name):
                self.out = self.new_out()
                job = self.recipe(name).endless()
                run = self.start(job)
                self.until_training()
                self.signal_node(run, "node1", signal.SIGKILL)
                self.until(lambda: self.out.generation() > 1, "the recovery")
                self.until_training()
                self.stop(run)
                self.assertEqual(self.out.summary()["recoveries"], 1, run.transcript())
                job = self.with_an_end(job)
                self.start(job).expect(0, "resuming from the checkpoint")
                written_out = self.as_printed(job)
                self.assertNotIn("type", written_out.document["model"])
                self.assert_undisturbed(written_out)

    def test_the_printed_defaults_give_the_same_model_too(self):
        job = Job({"data": {"train": self.file, "label": ["clicked", "price"],
                            "features": FEATURES[:3]},
                   "model": {"type": "deepfm", "hidden": [4]}, "train": {"epochs": 3}})
        written_out = self.as_printed(job)
        self.assertIn("early_stopping", written_out.document["train"])
        self.assertEqual(self.train(written_out).digest(), self.train(job).digest())

    def test_a_run_that_keeps_its_untrained_model_warns(self):
        job = self.recipe("fm").data(validation=self.file).train(
            optimizer={"type": "adam", "lr": 100}, early_stopping={"metric": "loss", "patience": 1})
        self.start(job).expect(0, "keeping the model of step 0", "this run has learnt nothing")
        self.out = self.new_out()
        self.assertNotIn("learnt nothing", self.start(job.train(steps=0)).expect(0).transcript())

    def test_a_rare_label_starts_as_rare_and_a_run_goes_on_when_labels_shift(self):
        def day(name, every, least):
            rows = [[row % 7, int(row % every == 0), least + row % 5] for row in range(1000)]
            file = write_csv(self.new_path(f"{name}.csv"), rows, ["shop", "clicked", "price"])
            return Job({
                "data": {"train": file, "test": file, "label": ["clicked", "price"],
                         "categorical": ["shop"]},
                "model": {"type": "logistic"},
                "train": {"steps": 1, "optimizer": {"type": "adam", "lr": 0.001}}})

        monday = self.train(day("monday", 200, 10))
        measured = monday.summary()["test"]["tasks"]
        self.assertAlmostEqual(measured["clicked"]["mean_prediction"], 0.005, delta=0.0002)
        tuesday = self.train(day("tuesday", 20, 13).train(continue_from=str(monday.path)))
        self.assertAlmostEqual(tuesday.summary()["test"]["tasks"]["price"]["mean_prediction"],
                               measured["price"]["mean_prediction"], delta=0.02)

    def test_each_task_has_its_own_line_of_the_log(self):
        job = self.recipe("mmoe").data(validation=self.file).train(validate={"every": 10})
        run = self.start(job).expect(0, "step 10  validation  loss ",
                                     "step 10  validation  tasks.kind  loss ")
        self.assertRegex(run.stdout, r"\nvalidation loss [\d.]+, over 300 rows\n"
                                     r"validation tasks.clicked: accuracy ")

    def test_an_empty_history_and_unknown_ids_are_scored(self):
        out = self.train(self.recipe("din"))
        rows = [[*self.rows[0][:2], item, *self.rows[0][3:5], seen, *self.rows[0][6:]]
                for item in (1, "new") for seen in ("", "new", "1 2")]
        file = write_csv(self.new_path("new.csv"), rows, [*HEADER, "kind"])
        printed = self.troupe("predict", out.path, file).expect(0).stdout
        scores = [float(row["probability"]) for row in csv.DictReader(io.StringIO(printed))]
        self.assertEqual([math.isfinite(score) for score in scores], [True] * len(rows))
        self.assertEqual(scores[0], scores[1])
        self.assertNotEqual(scores[0], scores[2])

    def test_din_without_a_sequence_is_told_what_to_add(self):
        job = self.recipe("din").data(features=FEATURES[:1])
        self.check(job).expect(2, "model.type: din needs a sequence", '"keys_of": "item"')
