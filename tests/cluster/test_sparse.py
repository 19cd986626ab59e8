"""Sparse tables across real processes."""

import itertools
import math
import random
import signal
from pathlib import Path

from harness import ClusterTest
from jobs import EXCHANGES, Job, nodes_with_roles
from sparse_jobs import COLUMNS, TRAIN_ROWS, WIDE, deep_fm, make_clicks, sparse_job, write_csv


class SparseTest(ClusterTest):
    def setUp(self):
        super().setUp()
        self.job = sparse_job()

    def libsvm_job(self, rows, **layer):
        """Logistic regression on (label, {index: value}) rows, in their order."""
        file = self.new_path("rows.svm")
        file.write_text("".join(
            " ".join([str(label), *(f"{index}:{value}" for index, value in row.items())]) + "\n"
            for label, row in rows))
        return Job({
            "cluster": {"nodes": 2, "workers": 3, "servers": 2},
            "data": {"format": "libsvm", "train": str(file)},
            "model": {"layers": [{"name": "wide", "type": "sparse_linear", "units": 1, **layer}],
                      "loss": "binary_cross_entropy"},
            "train": {"epochs": 1, "batch_size": 10, "shuffle": False,
                      "optimizer": {"type": "adagrad", "lr": 0.1}}})


class SameFileTest(SparseTest):
    def test_on_any_nodes_and_servers(self):
        layouts = [(1, 1, "auto"), (2, 3, "tcp"), (3, 2, "auto"), (5, 4, "auto"),
                   (nodes_with_roles(tracker="", w0="w", w1="w", ps0="s", ps1="s"), 7, "tcp")]
        for exchange, (nodes, servers, transport) in itertools.product(EXCHANGES, layouts):
            job = self.job.cluster(exchange=exchange, nodes=nodes, servers=servers,
                                   transport=transport)
            with self.subTest(**job.document["cluster"]):
                self.assertEqual(self.train(job).digest(), self.undisturbed(job))

    def test_each_kind_of_admission_and_eviction_takes_effect(self):
        def rows(**embed):
            job = self.job.cluster(nodes=1).model(layers=deep_fm(embed=embed)).train(
                steps=None, epochs=1)
            return self.train(job).summary()["table_rows"]["embed"]

        cells = [cell for row in make_clicks(TRAIN_ROWS, seed=1) for cell in row[3:]]
        distinct = set(cells)
        self.assertEqual(rows(), len(distinct))
        self.assertEqual(rows(admit={"count": 3}), sum(cells.count(cell) >= 3 for cell in distinct))
        for limit in ({"admit": {"probability": 0.5}}, {"evict": {"idle_steps": 9}},
                      {"evict": {"memory": "32k"}}):
            self.assertTrue(68 < rows(**limit) < 0.8 * len(distinct), limit)

    def test_after_each_node_is_killed(self):
        for exchange in EXCHANGES:
            self.out = self.new_out()
            job = self.job.endless().cluster(exchange=exchange, servers=3,
                                             nodes=nodes_with_roles(first="ws", ps="s", w1="w"))
            run = self.start(job)
            self.until_training()
            for name in ("w1", "ps", "first"):
                self.signal_node(run, name, signal.SIGKILL)
                self.until_training()
            self.stop(run)
            self.assertEqual(self.out.summary()["recoveries"], 3, run.transcript())
            self.assert_resumes_undisturbed(job.cluster(nodes=2, servers=4))

    def test_two_days_equal_one_run_over_both(self):
        rows = make_clicks(1280, seed=3)
        job = self.job.data(numeric_transform="log1p").train(steps=None, epochs=1, shuffle=False)

        def on(part):
            return job.data(train=write_csv(self.new_path("day.csv"), part))

        monday = self.train(on(rows[:640]))
        tuesday = on(rows[640:]).cluster(servers=2).train(continue_from=str(monday.path))
        self.assertEqual(self.train(tuesday).digest(), self.undisturbed(on(rows)))

    def test_a_continued_run_keeps_the_statistics(self):
        monday = self.train(self.job)
        dearer = [[*row[:2], 100 * row[2], *row[3:]] for row in make_clicks(200, seed=3)]
        job = self.job.data(train=write_csv(self.new_path("day.csv"), dearer)).train(steps=0)
        self.assertEqual(self.train(job.train(continue_from=str(monday.path))).digest(),
                         monday.digest())
        self.assertEqual(self.train(job.train(init_from=str(monday.model))).digest(),
                         monday.digest())

    def test_a_model_passes_through_init_from(self):
        trained = self.train(self.job)
        job = self.job.cluster(servers=2).train(steps=0, init_from=str(trained.model))
        self.assertEqual(self.train(job).digest(), trained.digest())


class ArithmeticTest(SparseTest):
    def test_rows_follow_adagrad_on_the_mean_loss(self):
        generator = random.Random(1)
        indices = [1, 2, 1024, 2**40, 2**64 - 1, *range(5, 25)]
        rows = [(generator.randrange(2), {index: generator.choice([1, 0.5, -2])
                                          for index in generator.sample(indices, number % 4)})
                for number in range(57)]
        weights, squares = {}, {}
        for first in range(0, len(rows), 10):
            batch, gradient = rows[first:first + 10], {}
            for label, row in batch:
                features = {**row, "bias": 1}
                logit = sum(weights.get(key, 0) * value for key, value in features.items())
                for key, value in features.items():
                    gradient[key] = gradient.get(key, 0) + value * (
                        1 / (1 + math.exp(-logit)) - label) / len(batch)
            for key, slope in gradient.items():
                squares[key] = squares.get(key, 0) + slope**2
                weights[key] = weights.get(key, 0) - 0.1 * slope / (squares[key]**0.5 + 0.01)

        job = self.libsvm_job(rows).train(optimizer={"type": "adagrad", "lr": 0.1, "eps": 0.01})
        tensors = self.train(job).tensors()
        self.assertAlmostEqual(tensors["wide.bias"].values[0], weights.pop("bias"), delta=1e-5)
        self.assertEqual(list(tensors["wide.keys"].values), sorted(weights))
        for key, value in zip(tensors["wide.keys"].values, tensors["wide.values"].values):
            self.assertAlmostEqual(value, weights[key], delta=1e-5)

    def test_a_batch_without_weight_moves_nothing(self):
        rows = [[*row, int(number // 64 != 1)]
                for number, row in enumerate(make_clicks(192, seed=3))]
        file = write_csv(self.new_path("rows.csv"), rows, [*COLUMNS, "count"])
        for exchange in EXCHANGES:
            job = self.job.cluster(exchange=exchange).data(train=file, test=None, weight="count")
            one, two, three = (self.train(job.train(shuffle=False, steps=steps)).digest()
                               for steps in (1, 2, 3))
            self.assertTrue(one == two != three, exchange)
        write_csv(Path(file), rows[64:128], [*COLUMNS, "count"])
        self.start(job).expect(2, "every training row weighs 0")

    def test_a_model_without_dense_parameters_or_rows(self):
        out = self.train(
            self.libsvm_job([(0, {}), (1, {5: 1})], bias=False, admit={"count": 2}))
        self.assertEqual({name: tensor.shape for name, tensor in out.tensors().items()},
                         {"wide.keys": [0], "wide.values": [0, 1]})


class FilesTest(SparseTest):
    def write_shards(self, *sizes):
        rows = iter(make_clicks(sum(sizes), seed=4))
        for number, size in enumerate(sizes):
            write_csv(self.folder / f"part-{number}.csv", itertools.islice(rows, size))
        return str(self.folder / "part-*.csv")

    def test_shards_of_1000_7_and_0_rows_count_1007_an_epoch(self):
        pattern = self.write_shards(1000, 7, 0)
        out = self.train(self.job.data(train=pattern, test=pattern).train(steps=None, epochs=3))
        self.assertEqual((out.summary()["samples"], out.summary()["test"]["rows"]), (3021, 1007))

    def test_a_glob_is_frozen_at_the_start(self):
        job = self.job.data(train=self.write_shards(300, 200))
        expected = self.undisturbed(job)
        self.start(job.train(steps=15)).expect(0)
        write_csv(self.folder / "part-9.csv", make_clicks(50, seed=5))
        self.start(job).expect(0, "checkpoint at step 15")
        self.assertEqual(self.out.digest(), expected)
        self.start(job, "--fresh").expect(0)
        self.assertNotEqual(self.out.digest(), expected)

    def test_a_bad_row_stops_the_run_unless_there_is_a_budget(self):
        rows = make_clicks(100, seed=6)
        rows[41][2] = "cheap"
        file = write_csv(self.new_path("bad.csv"), rows)
        job = self.job.data(train=file, test=file)
        self.start(job).expect(2, file, "43", "price", "cheap")
        self.start(job.data(max_bad_rows=1)).expect(2, "max_bad_rows")
        summary = self.train(job.data(max_bad_rows=2)).summary()
        self.assertEqual((summary["skipped_rows"], summary["test"]["rows"]), (2, 99))

    def test_check_names_what_no_layer_reads(self):
        self.assertNotIn("no layer reads", self.check(self.job).expect(0).stdout)
        self.assertIn("no layer reads the source numeric",
                      self.check(self.job.model(layers=[WIDE])).expect(0).stdout)

    def test_a_split_gives_each_row_to_one_set(self):
        job = self.job.data(test=None, split={"validation": 0.1, "test": 0.2})
        summary = self.train(job.train(steps=None, epochs=1)).summary()
        counts = [summary["samples"], summary["validation"]["rows"], summary["test"]["rows"]]
        self.assertEqual(sum(counts), TRAIN_ROWS)
        for count, share in zip(counts, (0.7, 0.1, 0.2)):
            self.assertAlmostEqual(count / TRAIN_ROWS, share, delta=0.04)
        self.assertNotEqual(summary["validation"]["auc"], summary["test"]["auc"])


class BalanceTest(SparseTest):
    def test_multiples_of_1024_spread_within_5_percent(self):
        job = self.libsvm_job([(row % 2, {1024 * (row * 200 + place): 1 for place in range(1, 201)})
                               for row in range(100)])
        for servers in (2, 3, 4):
            run = self.start(job.cluster(servers=servers).train(
                batch_size=100, balance_check={"log": True, "batches": 1, "action": "stop"}),
                out=self.new_out()).expect(0, "], balanced")
            loads = run.stderr.partition("bytes by server [")[2].partition("]")[0].split(", ")
            mean = 20_000 * 12 / servers
            self.assertEqual(sum(map(int, loads)), mean * servers)
            for load in loads:
                self.assertAlmostEqual(int(load), mean, delta=0.05 * mean)

    def test_a_hot_key_warns_or_stops_the_job(self):
        rows = [[*row[:3], "home", *row[4:]] for row in make_clicks(200, seed=7)]
        job = self.job.data(train=write_csv(self.new_path("hot.csv"), rows), test=None,
                            categorical=["site"]).model(layers=[WIDE]).train(steps=100, report=None)
        verdict = ["100 of 100 batches", "server 1: ", 'of column "site"', "(100.0%)"]
        self.start(job, out=self.new_out()).expect(0, "warning", *verdict)
        self.start(job.train(balance_check={"action": "stop"})).expect(1, *verdict)
        self.assertIn("unbalanced", self.out.summary()["error"])
        for quiet in (job.train(balance_check={"action": "off"}), job.train(steps=99)):
            self.assertNotIn("unbalanced", self.start(quiet, out=self.new_out()).expect(0).stderr)
