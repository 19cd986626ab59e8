"""A model for several labels, of which rows may lack any."""

import csv
import io
import json
import math
import random

from jobs import Job
from small_tables import CITIES, TableTest

HEADER = ["user", "city", "price", "clicked", "spent.eur", "size"]
LABELS = HEADER[3:]
SIZES = ["large", "medium", "small"]
LAYERS = [{"name": "ids", "type": "embedding", "inputs": "categorical", "dim": 4},
          {"type": "concat", "inputs": ["ids", "numeric"]},
          {"type": "linear", "units": 16}, {"name": "body", "type": "tanh"},
          {"name": "clicked", "type": "linear", "units": 1, "inputs": "body"},
          {"name": "amount", "type": "linear", "units": 1, "inputs": "body"},
          {"name": "size", "type": "linear", "units": 3, "inputs": "body"}]


def make_rows(count, seed):
    """Each label follows from one column, and is missing in a third of the rows."""
    generator = random.Random(seed)
    rows = []
    for _ in range(count):
        user, city = generator.randrange(12), generator.randrange(3)
        price = round(generator.uniform(1, 90), 2)
        labels = ["yes" if user % 2 else "no", round(price / 30, 3), SIZES[city]]
        rows.append([user, CITIES[city], price,
                     *(label if generator.random() > 1 / 3 else "" for label in labels)])
    return rows


def mean(values):
    return sum(values) / len(values)


class TasksTest(TableTest):
    def setUp(self):
        super().setUp()
        self.today = make_rows(90, seed=2)
        self.file = self.table(self.today, HEADER)
        self.document["data"].update(train=self.table(make_rows(300, seed=1), HEADER),
                                     test=self.file, label=LABELS)
        self.document["model"] = {"layers": LAYERS,
                                  "tasks": {"spent.eur": {"layer": "amount", "weight": 0.5}}}

    def test_each_task_learns_and_is_measured_on_the_rows_that_have_its_label(self):
        self.launch(self.out, {}).expect(
            0, 'the label "spent.eur" is a number, so its loss is mse',
            'the label "size" has 3 classes, so its loss is cross_entropy')
        results = list(csv.DictReader(io.StringIO(self.scores(self.out, self.file))))
        self.assertEqual(list(results[0]),
                         ["clicked.probability", "spent.eur.prediction", "size.class",
                          *(f"size.probability_{size}" for size in SIZES)])
        pairs = list(zip(self.today, results))
        losses = {
            "clicked": [-math.log(abs((row[3] == "no") - float(result["clicked.probability"])))
                        for row, result in pairs if row[3]],
            "spent.eur": [(row[4] - float(result["spent.eur.prediction"])) ** 2
                          for row, result in pairs if row[4]],
            "size": [-math.log(float(result[f"size.probability_{row[5]}"]))
                     for row, result in pairs if row[5]]}
        whole = sum(losses["clicked"]) + sum(losses["spent.eur"]) / 2 + sum(losses["size"])
        figures = self.figures(self.out, self.file)
        for measured in figures, self.out.summary()["test"]:
            self.assertAlmostEqual(measured["loss"], whole / len(pairs), 5)
            for label in LABELS:
                self.assertAlmostEqual(measured["tasks"][label]["loss"], mean(losses[label]), 5)
                self.assertLess(mean(losses[label]), 0.2)
            self.assertEqual(measured["tasks"]["clicked"]["auc"], 1)
        self.assertEqual(figures["positive_classes"], {"clicked": "yes"})
        self.assertEqual(self.out.summary()["positive_classes"], {"clicked": "yes"})
        self.assertCountEqual(self.out.metrics()[0]["tasks"], LABELS)
        self.assertIn("tasks.size.accuracy 1.0000",
                      self.troupe("status", self.out.path).expect(0).stdout)
        unlabelled = self.table([row[:3] for row in self.today], HEADER[:3])
        first = self.scores(self.out, unlabelled, "--format", "jsonl").splitlines()[0]
        self.assertEqual(json.loads(first)["size.class"], results[0]["size.class"])

    def test_a_run_stops_early_by_one_task_and_continues_with_another_feature(self):
        self.document["model"] = {"type": "mmoe", "hidden": [8], "experts": 2}
        first = self.fit(data__categorical=["user"], data__validation=self.file,
                         train__early_stopping={"metric": "tasks.clicked.auc", "patience": 1})
        self.assertTrue(first.summary()["stopped_early"])
        self.fit(data__categorical=["user"], train__continue_from=str(first.path),
                 model__tasks={"size": {"weight": 3}})
        later = self.fit(train__continue_from=str(first.path), model__tasks={"size": {"weight": 2}})
        accuracies = [out.summary()["test"]["tasks"]["size"]["accuracy"] for out in (first, later)]
        self.assertLess(accuracies[0], 0.6)
        self.assertGreater(accuracies[1], 0.9)

    def test_what_check_prints_of_a_ready_made_model_gives_the_same_file(self):
        self.document["model"] = {"type": "wide_deep", "hidden": [4],
                                  "tasks": {"size": {"weight": 2, "top_k": 2}}}
        ready_made = self.fit()
        printed = self.troupe("check", self.write_json(self.document)).expect(0).stdout
        self.document["model"], _ = json.JSONDecoder().raw_decode(printed.split('"model": ')[1])
        self.assertIn('Its data has "standardize": true', printed)
        self.document["data"]["standardize"] = True
        self.assertEqual(self.fit().digest(), ready_made.digest())
        self.assertIn("top_k_accuracy", ready_made.summary()["test"]["tasks"]["size"])

    def test_kills_change_no_bit(self):
        del self.document["telemetry"]
        job = Job(self.document).cluster(nodes=2, workers=3).train(epochs=None).endless()
        self.assert_survives_a_kill(job, "node1")

    def test_mistakes_in_tasks_are_named(self):
        amount = {"spent.eur": {"layer": "amount"}}
        for tasks, phrase in [
                ({**amount, "click": {}}, 'model.tasks.click: is not in data.label; did you mean'),
                ({}, "model.tasks.spent.eur: its loss reads 'spent.eur', which is not a layer"),
                ({**amount, "size": {"wieght": 2}}, "model.tasks.size.wieght: unknown key"),
                ({**amount, "size": {"loss": "mse"}}, 'is not a finite number'),
                ({**amount, "clicked": {"top_k": 1}}, "model.tasks.clicked.top_k: unknown key")]:
            with self.subTest(phrase):
                self.assert_refused(phrase, model__tasks=tasks)
