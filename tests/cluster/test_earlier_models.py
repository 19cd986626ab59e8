"""A job that starts from a model reads its rows as that model did, or is refused."""

import random
import shutil

from run_folder import write_tensors
from small_tables import HEADER, IDS, NUMBERS, SUM, TableTest, changed, make_rows


class EarlierModelsTest(TableTest):
    def test_a_held_out_row_never_trains_in_a_continued_run(self):
        generator = random.Random(1)
        noise = [[f"u{row}", "Oslo", 1, generator.randrange(2)] for row in range(2000)]
        old, new = noise[:1000], noise[1000:]
        self.document["data"].update(train=self.table(old), split={"test": 0.2})
        monday = str(self.fit().path)
        self.document["train"].update(continue_from=monday, seed=7)
        for rows in old, old + new, new:
            out = self.fit(data__train=self.table(rows))
            self.assertAlmostEqual(out.summary()["test"]["auc"], 0.5, delta=0.15)
        for rows in new + old, old[300:] + new, generator.sample(old, 500) + new:
            self.assert_refused("data.split", "only new rows", data__train=self.table(rows))
        for split in None, {"test": 0.1}, {"test": 0.3}:
            self.assert_refused("data.split", data__split=split)
        # The last run saw only the new rows, and still knows of the old.
        self.assert_refused("data.split", train__continue_from=str(out.path), data__split=None)
        self.fit(data__train=self.table(new), data__split=None)
        self.fit(data__split={"check": False})

        self.document["train"]["init_from"] = self.document["train"].pop("continue_from")
        self.assertAlmostEqual(self.fit().summary()["test"]["auc"], 0.5, delta=0.15)
        self.assert_refused("has trained on", data__split={"test": 0.3})
        self.fit(data__split=None)

    def test_new_rows_that_recur_by_chance_are_no_earlier_ones(self):
        generator = random.Random(1)
        rows = [[generator.randrange(200), generator.randrange(50), 1, generator.randrange(2)]
                for _ in range(42_000)]
        self.document["data"]["split"] = {"test": 0.2}
        self.document["train"]["steps"] = 1
        monday = self.fit(data__train=self.table(rows[:2000]))
        self.fit(data__train=self.table(rows[2000:]), train__continue_from=str(monday.path))

    def test_a_run_resumes_after_what_it_started_from_has_moved_on_or_is_gone(self):
        for key in "continue_from", "init_from":
            monday, out = self.fit(), self.new_out()
            start = {f"train__{key}": str(monday.path), "train__optimizer__lr": 0.1}
            whole = self.fit(train__epochs=8, **start)
            self.launch(out, start).expect(0)
            (out.path / "summary.json").unlink()
            self.launch(monday, {"train__epochs": 5}).expect(0)
            self.launch(out, {"train__epochs": 6, **start}).expect(0, "resuming")
            self.launch(out, {"train__epochs": 7, **start}).expect(2, "another job")
            shutil.rmtree(monday.path)
            self.launch(out, {"train__epochs": 8, **start}).expect(0, "resuming")
            self.assertEqual(out.digest(), whole.digest())

    def test_numbers_that_outgrow_their_scale_are_refused(self):
        self.document["data"].pop("numeric_transform")
        stamped = self.table(changed(self.rows, "price", lambda price: 1_700_000_000 + price))
        self.assert_refused('"price"', "too large", data__train=stamped,
                            train__continue_from=str(self.fit().path))

    def test_init_from_takes_the_statistics_and_classes(self):
        self.document["data"]["label_values"] = {"click": 1, "no_click": 0}
        worded = changed(self.rows, "clicked", ["no_click", "click"].__getitem__)
        monday, today = self.fit(data__train=self.table(worded)), self.table(self.today)
        self.document["train"].update(init_from=str(monday.model), steps=0)
        self.document["data"]["train"] = self.table([row for row in worded if row[2] > 60])
        self.assertEqual(self.scores(self.fit(data__label_values=None), today),
                         self.scores(monday, today))
        self.assert_refused("'numbers'", "class 0", data__label_values={"click": 0, "no_click": 1})
        self.assert_refused("'numbers'", "log1p", data__numeric_transform="log1p")
        self.fit(data__numeric_transform="log1p", data__categorical=["city", "user"],
                 model__layers=[IDS, {**NUMBERS, "name": "fresh"},
                                {**SUM, "inputs": ["ids", "fresh"]}])

    def test_init_from_refuses_columns_in_another_order(self):
        self.document["model"]["layers"] = [
            {"type": "embedding", "inputs": "categorical", "dim": 2}, {"type": "flatten"},
            {"type": "linear", "units": 1}]
        self.assert_refused("was user, city", train__init_from=str(self.fit().path),
                            data__categorical=["city", "user"])

    def test_init_from_takes_the_index_base(self):
        def lines(rows):
            return self.text_file("".join(f"{row[3]} {row[0] - 1}:1 20:1\n" for row in rows))

        self.document["data"] = {"format": "libsvm", "train": lines(self.rows),
                                 "test": lines(self.today)}
        self.document["model"]["layers"] = [{"type": "sparse_linear", "units": 1}]
        monday = self.fit()
        without_zero = lines([row for row in self.rows if row[0] != 1])
        tuesday = self.fit(data__train=without_zero, train__init_from=str(monday.path),
                           train__steps=0)
        self.assertEqual(tuesday.summary()["test"], monday.summary()["test"])

    def test_init_from_that_matches_nothing_is_refused(self):
        def weights(name):
            return write_tensors(self.new_path("weights"), {name: ([1, 1], [2])})

        self.assert_refused('"module."', train__init_from=weights("module.numbers.weight"))
        self.assert_refused("fc.weight", "numbers.weight",
                            train__init_from=[weights("numbers.weight"), weights("fc.weight")])
        self.assert_refused("train.init_from", "No such file", train__init_from="absent")

    def test_a_column_that_was_blank_is_learnt_later(self):
        def priced(rows):
            return self.table([[1, "Oslo", 1000 * row[2], int(row[2] > 45)] for row in rows])

        self.document["data"]["test"] = priced(self.today)
        for transform, blank in ("standardize", ""), (None, ""), (None, 0):
            monday = self.fit(data__train=self.table(changed(self.rows, "price", lambda _: blank)),
                              data__numeric_transform=transform)
            tuesday = self.fit(data__train=priced(self.rows), data__numeric_transform=transform,
                               train__continue_from=str(monday.path))
            self.assertGreater(tuesday.summary()["test"]["auc"], 0.95)

    def test_continuing_refuses_another_label_and_another_spelling(self):
        self.document["train"]["continue_from"] = str(self.fit().path)
        rows = make_rows(300, seed=3)
        self.assert_refused("data.label", '"clicked"', data__label="bought",
                            data__train=self.table(rows, [*HEADER[:3], "bought"]))
        self.assert_refused("data.missing", data__missing=[])
        self.assert_refused('"city"', "letter case",
                            data__train=self.table(changed(rows, "city", str.upper)))
