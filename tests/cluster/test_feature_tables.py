"""Features that share a table, are frozen, or come and go from one run to the next."""

import json
import random
import signal

from harness import ClusterTest
from jobs import Job
from sparse_jobs import EMBED, WIDE, deep_fm, write_csv

COLUMNS = ["user", "item", "price", "tags", "history", "clicked"]
USER = {"name": "user", "type": "id"}
ITEM = {"name": "item", "type": "id"}
PRICE = {"name": "price", "type": "number"}
TAGS = {"name": "tags", "type": "ids", "separator": "|"}
HISTORY = {"name": "history", "type": "sequence", "separator": " ", "length": 3, "keys_of": "item"}
ROWS = 600

LINEAR = [WIDE, {"name": "numbers", "type": "linear", "inputs": "numeric", "units": 1},
          {"type": "add", "inputs": ["wide", "numbers"]}]
WITH_HISTORY = [{"name": "past", "type": "embedding", "inputs": "history", "pooling": "mean"},
                EMBED, {"type": "concat", "inputs": ["embed", "past"]},
                {"type": "linear", "units": 8}, {"type": "relu"}, {"type": "linear", "units": 1}]


def make_rows(seed):
    """The tag t0 decides, but users u0 and u1 always click. Some lists are empty."""
    generator = random.Random(seed)
    rows = []
    for _ in range(ROWS):
        user, tags = generator.randrange(12), generator.sample(range(6), generator.randrange(4))
        history = [f"i{generator.randrange(30)}" for _ in range(generator.randrange(5))]
        rows.append([f"u{user}", f"i{generator.randrange(20)}", round(generator.random(), 2),
                     "|".join(f"t{tag}" for tag in tags), " ".join(history),
                     int(0 in tags or user < 2)])
    return rows


def rows_of_table(out, table):
    keys, values = (out.tensors()[f"{table}.{part}"] for part in ("keys", "values"))
    dim = values.shape[1]
    return {key: values.values[row * dim:(row + 1) * dim] for row, key in enumerate(keys.values)}


class FeatureTablesTest(ClusterTest):
    def setUp(self):
        super().setUp()
        self.monday, self.tuesday = (
            write_csv(self.new_path("rows.csv"), make_rows(seed), COLUMNS) for seed in (1, 2))
        self.job = Job({
            "cluster": {"workers": 2},
            "data": {"format": "csv", "train": self.monday, "test": self.tuesday,
                     "label": "clicked", "features": [USER, ITEM, PRICE]},
            "model": {"layers": deep_fm(), "loss": "binary_cross_entropy"},
            "train": {"steps": 60, "batch_size": 50, "optimizer": {"type": "adam", "lr": 0.03}},
            "telemetry": {"enabled": False}})

    def scores(self, out):
        lines = self.troupe("predict", out.path, self.tuesday).expect(0).stdout.split()
        return [float(line) for line in lines[1:]]

    def largest_move(self, before, after):
        return max(abs(one - other) for one, other
                   in zip(self.scores(before), self.scores(after), strict=True))

    def test_a_tag_added_on_day_two_moves_no_score_and_is_then_learnt(self):
        for layers in LINEAR, deep_fm(embed={"init_std": 0.1}):
            job = self.job.model(layers=layers)
            first = self.train(job)
            later = job.data(features=[TAGS, ITEM, PRICE, USER]).train(
                continue_from=str(first.path))
            second = self.new_out()
            self.start(later.train(steps=0), out=second).expect(0, 'added 1 feature: "tags"')
            self.assertLess(self.largest_move(first, second), 1e-5)

            one_batch = self.train(later.data(train=self.tuesday).train(
                steps=1, batch_size=ROWS, report={"every": 1}))
            self.assertAlmostEqual(one_batch.metrics()[0]["loss"], first.summary()["test"]["loss"],
                                   delta=1e-5)

            learnt = self.train(later.train(steps=120))
            self.assertLess(first.summary()["test"]["auc"], 0.8)
            self.assertGreater(learnt.summary()["test"]["auc"], 0.98)
            # Without what it started from, a run goes on as it began.
            first.path.rename(self.new_path("gone"))
            self.start(later.train(steps=120), out=second).expect(0, "resuming")
            self.assertEqual(second.digest(), learnt.digest())

    def test_short_form_columns_come_and_go(self):
        job = self.job.data(features=None, categorical=["user", "item"]).model(layers=[WIDE])
        first = self.train(job)
        later = job.data(numeric=["price"]).model(layers=LINEAR).train(
            continue_from=str(first.path), steps=0)
        self.assertLess(self.largest_move(first, self.train(later)), 1e-5)
        self.start(later.data(categorical=["user"])).expect(
            0, 'added 1 feature: "price"', 'dropped 1 feature: "item"')
        self.assertEqual(rows_of_table(self.out, "wide"), rows_of_table(first, "wide"))

    def test_a_shared_table_and_a_new_feature_give_the_same_bytes_anywhere(self):
        job = self.job.data(features=[USER, ITEM, HISTORY]).model(layers=WITH_HISTORY)
        first = self.train(job.cluster(nodes=2, servers=3))
        self.assertEqual(first.digest(), self.undisturbed(job))
        self.assertEqual(first.summary()["table_rows"], {"embed": 12 + 30})
        figures = json.loads(self.troupe("eval", first.path, self.tuesday).expect(0).stdout)
        self.assertEqual(figures["unknown_keys"], {"user": 0, "item": 0, "history": 0})
        self.assertAlmostEqual(figures["loss"], first.summary()["test"]["loss"], delta=1e-6)

        later = job.data(features=[{**TAGS, "dim": 3}, ITEM, HISTORY, USER]).cluster(
            nodes=2, servers=2).train(continue_from=str(first.path)).endless()
        run = self.start(later)
        self.until_training()
        run.send_to_group(signal.SIGKILL)
        run.wait()
        self.assert_resumes_undisturbed(later)

    def test_frozen_rows_never_change(self):
        first = self.train(self.job.data(features=[ITEM, PRICE]))
        items = {table: rows_of_table(first, table) for table in ("wide", "embed")}
        job = self.job.cluster(nodes=2).train(steps=20, optimizer={
            "type": "adam", "lr": 0.03, "weight_decay": 0.1})

        by_layer = self.train(job.train(init_from=str(first.path)).model(layers=deep_fm(
            embed={"frozen": True, "evict": {"idle_steps": 1}})).data(features=[ITEM, PRICE]))
        self.assertEqual(rows_of_table(by_layer, "embed"), items["embed"])
        self.assertNotEqual(rows_of_table(by_layer, "wide"), items["wide"])

        job = job.data(features=[USER, {**ITEM, "frozen": True}, PRICE])
        self.start(job).expect(2, "frozen feature", "nothing loads the table wide")
        job = job.train(continue_from=str(first.path))
        self.check(job.model(layers=deep_fm(embed={"evict": {"idle_steps": 1}}))).expect(
            2, "evict", 'frozen feature "item"')
        by_feature = self.train(job)
        for table, loaded in items.items():
            rows = rows_of_table(by_feature, table)
            self.assertEqual({key: rows[key] for key in loaded}, loaded)
            self.assertEqual(len(rows), len(loaded) + 12)

    def test_init_from_refuses_keys_that_mean_something_else(self):
        def priced(boundaries):
            return self.job.model(layers=[WIDE]).train(steps=1).data(
                features=[USER, {"name": "price", "type": "bucket", "boundaries": boundaries}])

        first = str(self.train(priced([0.5])).path)
        self.check(priced([0.5]).train(init_from=first)).expect(0)
        self.check(priced([0.2]).train(init_from=first)).expect(2, "'wide'", "feature price")

    def test_init_from_refuses_weights_that_read_other_features(self):
        def joining(*inputs):
            return self.job.train(steps=1).model(layers=[
                {**EMBED, "name": "user", "inputs": "user"},
                {**EMBED, "name": "item", "inputs": "item", "pooling": "sum"},
                {"type": "concat", "inputs": inputs},
                {"name": "out", "type": "linear", "units": 1}])

        first = str(self.train(joining("user", "item", "price")).path)
        self.check(joining("user", "item", "numeric").train(init_from=first)).expect(0)
        self.check(joining("item", "user", "price").train(init_from=first)).expect(
            2, "'out'", "read user, item, price")
