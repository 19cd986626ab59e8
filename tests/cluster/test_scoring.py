"""`troupe predict` and `troupe eval` give, from the model file alone, what the run measured."""

import csv
import ctypes
import io
import json
import math
import random
import shutil

from harness import ClusterTest
from sparse_jobs import COLUMNS, TEST_ROWS, WIDE, auc, make_clicks, sparse_job, write_csv


def xxh3(text, seed=0):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    function.restype = ctypes.c_uint64
    return function(text, ctypes.c_size_t(len(text)), ctypes.c_uint64(seed))


class ScoringTest(ClusterTest):
    def setUp(self):
        super().setUp()
        self.job = sparse_job()

    def train_model(self, job):
        """Returns the run's test results, and leaves nothing of it but `self.model`."""
        out = self.train(job)
        self.tensors, results = out.tensors(), out.summary()["test"]
        self.model = shutil.move(out.model, self.new_path("model.safetensors"))
        shutil.rmtree(out.path)
        return results

    def predict(self, *arguments, **options):
        run = self.troupe("predict", self.model, *arguments, **options).expect(0)
        return list(csv.DictReader(io.StringIO(run.stdout)))

    def assert_eval_agrees(self, results, *files):
        figures = json.loads(self.troupe("eval", self.model, *files).expect(0).stdout)
        for name, value in results.items():
            self.assertAlmostEqual(figures[name], value, delta=1e-4, msg=name)
        return figures

    def test_a_binary_model(self):
        results = self.train_model(self.job)
        file, rows = self.job.document["data"]["test"], make_clicks(TEST_ROWS, seed=2)
        scored = self.predict(file, "--keep", "id")
        self.assertEqual(list(scored[0]), ["id", "probability"])
        self.assertEqual([row["id"] for row in scored], [row[0] for row in rows])
        labels, scores = [row[1] for row in rows], [float(row["probability"]) for row in scored]
        expected = {
            "auc": auc(labels, scores),
            "accuracy": sum((score > 0.5) == label for label, score in zip(labels, scores)),
            "log_loss": -sum(math.log(score if label else 1 - score)
                             for label, score in zip(labels, scores)),
            "mean_prediction": sum(scores), "mean_label": sum(labels)}
        for name, value in expected.items():
            self.assertAlmostEqual(results[name], value / (1 if name == "auc" else TEST_ROWS),
                                   delta=1e-4, msg=name)
        self.assertGreater(results["auc"], 0.8)
        unknown = self.assert_eval_agrees(results, file)["unknown_keys"]
        self.assertTrue(unknown["site"] == 0 < unknown["user"] < 1, unknown)

        unlabelled = write_csv(self.new_path("new.csv"), [row[:1:-1] for row in rows],
                               header=[name.upper() for name in COLUMNS[:1:-1]])
        piped = self.predict("-", prefix=["sh", "-c", f'gzip < {unlabelled} | "$@"', "sh"])
        self.assertEqual([float(row["probability"]) for row in piped], scores)
        self.troupe("eval", self.model, unlabelled).expect(2, "clicked")

    def test_what_is_passed_over_is_reported(self):
        self.train_model(self.job)
        rows = make_clicks(4, seed=3)
        rows[1][2] = "cheap"
        file = write_csv(self.new_path("rows.csv"), [*rows[:3], COLUMNS, rows[3]])
        lenient = [file, "--set", "data.max_bad_rows=1"]
        self.assertEqual([bool(row["probability"]) for row in self.predict(*lenient)],
                         [True, False, True, True])
        plain = self.troupe("predict", self.model, self.job.document["data"]["test"],
                            "--keep", "id")
        self.assertRegex(plain.expect(0).stderr,
                         r"\Aprobability is .* class, .*\nkeys that are unknown .*%\n\Z")
        for command in ("predict", "eval"):
            self.troupe(command, self.model, file).expect(2, "line 3, column 3 (price)")
            self.troupe(command, self.model, *lenient).expect(
                0, "repeat the header: 1", "skipped 1 bad row", "line 3, column 3 (price)")

    def test_a_row_is_found_by_the_documented_hash(self):
        self.train_model(self.job.data(categorical=["site"]).model(layers=[WIDE]))
        key = xxh3(b"s7", seed=xxh3(b"site"))
        weight = self.tensors["wide.values"].values[self.tensors["wide.keys"].values.index(key)]
        logit = weight + self.tensors["wide.bias"].values[0]
        scored, = self.predict(write_csv(self.new_path("one.csv"), [[1, "s7"]], ["price", "site"]))
        self.assertAlmostEqual(float(scored["probability"]), 1 / (1 + math.exp(-logit)), delta=1e-6)

    def test_a_weight_counts_as_that_many_rows(self):
        rows = [[*row, number % 3] for number, row in enumerate(make_clicks(90, seed=3))]
        repeated = [[*row[:-1], 1] for row in rows for _ in range(row[-1])]
        job = self.job.data(weight="count", numeric_transform="log1p").model(layers=[WIDE]).train(
            steps=5, batch_size=90, optimizer={"type": "sgd", "lr": 1})
        results = []
        for each in (rows, repeated):
            file = write_csv(self.new_path("rows.csv"), each, [*COLUMNS, "count"])
            results.append((self.train_model(job.data(train=file, test=file)), self.tensors))
        self.assert_close(results[0][1], results[1][1], 1e-6)
        for name, value in results[0][0].items():
            self.assertAlmostEqual(results[1][0][name], value, delta=1e-6, msg=name)

    def test_several_classes_from_categories_alone(self):
        names = ["a, b", "cat", "dog"]
        rows = [[f'"{names[number % 3]}"', f"v{number % 6}"] for number in range(60)]
        file = write_csv(self.new_path("pets.csv"), rows, ["kind", "hint"])
        job = self.job.data(train=file, test=file, label="kind", categorical=["hint"], numeric=None,
                            numeric_transform=None).model(loss="cross_entropy")
        self.check(job.model(layers=[{**WIDE, "units": 4}])).expect(2, "3 classes", "3 units")
        results = self.train_model(job.model(layers=[{**WIDE, "units": 3}]))
        scored = self.predict(file)
        self.assertEqual(list(scored[0]), ["class", *(f"probability_{name}" for name in names)])
        self.assertEqual([row["class"] for row in scored], names * 20)
        self.assertEqual((results["accuracy"], "auc" in results), (1, False))
        self.assert_eval_agrees(results, file)

    def test_regression_from_numbers_alone(self):
        generator = random.Random(1)
        points = [(generator.uniform(50, 70), generator.random()) for _ in range(200)]
        rows = [[0.1 * size - 2 * age - 4, size, age] for size, age in points]
        file = write_csv(self.new_path("homes.csv"), rows, ["value", "size", "age"])
        results = self.train_model(self.job.data(
            train=file, test=file, label="value", numeric=["size", "age"], categorical=None).model(
            layers=[{"type": "linear", "units": 1}], loss="mse").train(
            optimizer={"type": "sgd", "lr": 0.05}))
        errors = [float(scored["prediction"]) - row[0]
                  for scored, row in zip(self.predict(file), rows, strict=True)]
        self.assertAlmostEqual(results["rmse"], math.hypot(*errors) / 200**0.5, delta=1e-5)
        self.assertLess(results["rmse"], 0.05)
        self.assert_eval_agrees(results, file)
