"""`predict` and `eval` read a row as training did, or refuse it, and write cells as text."""

import csv
import io
import json
import select
import subprocess

from harness import TROUPE
from processes import DEADLINE_SECONDS
from small_tables import HEADER, IDS, TableTest, as_csv, changed


class PredictingTest(TableTest):
    def test_other_spellings_of_the_same_values_score_the_same(self):
        out = self.fit()
        respelt = changed(changed(self.today, "user", float), "city",
                          lambda city: city.replace("ö", "o\u0308"))
        self.assertEqual(self.scores(out, self.table(respelt)),
                         self.scores(out, self.table(self.today)))

    def test_unknown_keys_are_counted_and_a_change_of_spelling_is_refused(self):
        padded = changed(self.rows, "user", "{:05}".format)
        out = self.fit(data__train=self.table(padded))
        for command in "predict", "eval":
            run = self.troupe(command, out.path, self.table(self.today))
            self.assertEqual(run.expect(2, '"user"', "leading zeros", '"000').stdout, "")
        self.troupe("predict", out.path, self.table(changed(padded, "city", str.lower))).expect(
            2, '"city"', "letter case")
        self.troupe("predict", out.path, self.table(changed(padded, "user", "'{}".format))).expect(
            2, '"user"', "notation")
        self.troupe("predict", out.path, self.table(self.today), "--set",
                    "data.check_spelling=false").expect(0, "user 100%, city 0%")
        some_new = padded[:74] + [["00001", "oslo", 1, 0]] + [["99999", "Pune", 1, 0]] * 25
        self.troupe("predict", out.path, self.table(some_new)).expect(0, "user 25%, city 26%")

    def test_row_numbers_that_shift_the_columns_are_refused(self):
        self.document["data"].update(train=self.table(self.rows, None), label=3, numeric=[2],
                                     categorical=[0, 1])
        plain = [row[:3] for row in self.today]
        numbered = [[number, *row] for number, row in enumerate(plain)]
        self.document["data"].pop("numeric")
        self.document["model"]["layers"] = [IDS]
        classifier = self.fit()
        for out in classifier, self.fit(model__loss="mse"):
            for file in self.table(numbered, None), self.table(numbered, ["", *HEADER[:3]]):
                self.troupe("predict", out.path, file, "--set", "data.header=null").expect(2)
            self.troupe("predict", out.path, self.table(numbered, None)).expect(2, "index=False")
            self.assertEqual(self.scores(out, self.table(numbered, None), "--set",
                                         'data.columns=["index", "0", "1", "2"]'),
                             self.scores(out, self.table(plain, None)))
            self.troupe("predict", out.path, self.table(numbered[1::3], None)).expect(2)
        self.troupe("predict", classifier.path, self.table(numbered[:1], None)).expect(
            2, "not in their places")

    def test_eval_weighs_rows_only_if_the_file_has_weights(self):
        def weighted(rows, name="w"):
            return self.table([[*row, 1 + 9 * row[3]] for row in rows], [*HEADER, name])

        out = self.fit(data__train=weighted(self.rows), data__weight="w")
        plain = self.figures(out, self.table(self.today))
        self.assertAlmostEqual(plain["mean_label"], sum(row[3] for row in self.today) / 100)
        self.assertEqual(self.figures(out, weighted(self.today), "--set", "data.weight=null"),
                         plain)
        heavy = self.figures(out, weighted(self.today))
        self.assertGreater(heavy["mean_label"], 0.8)
        self.assertEqual(self.figures(out, weighted(self.today, "v"), "--set", "data.weight=v"),
                         heavy)
        self.troupe("eval", out.path, self.table(self.today), "--set", "data.weight=w").expect(2)
        self.troupe("eval", out.path, self.table(self.today), "--set", "data.wieght=null").expect(2)

    def test_classes_come_back_as_spelt(self):
        codes = ["007", "1.1", "1.10"]
        rows = [[*row[:3], codes[row[0] % 3]] for row in self.rows]
        out = self.fit(data__train=self.table(rows), model__loss="cross_entropy",
                       model__layers=[{**IDS, "units": 3}])
        scored = csv.DictReader(io.StringIO(self.scores(out, self.table(rows))))
        self.assertEqual([row["class"] for row in scored], [row[3] for row in rows])

    def test_kept_cells_are_text_in_csv_and_exact_in_json_lines(self):
        cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "-3.5", "+7", "-1,234.5", "-5%",
                 'a "b"\nc', "007", "a;=1+1"]
        file = self.table([[*self.today[0], cell] for cell in cells], [*HEADER, "=note"])
        out = self.fit()
        text = self.scores(out, file, "--keep", "=note")
        self.assertEqual([row[0] for row in csv.reader(io.StringIO(text))],
                         ["'=note", "'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", *cells[4:]])
        self.assertIn('"a;=1+1"', text)
        lines = self.scores(out, file, "--keep", "=note", "--format", "jsonl").splitlines()
        padded = self.table([[" a ", "Oslo", 1, 0]])
        self.assertIn('" a "', self.scores(out, padded, "--keep", "user", "--format", "jsonl"))
        score = float(text.split(",")[-1])
        self.assertEqual([json.loads(line) for line in lines],
                         [{"=note": cell, "probability": score} for cell in cells])

    def test_standard_input_is_answered_line_by_line(self):
        out = self.fit()
        expected = self.scores(out, self.table(self.today[:3])).split()
        with subprocess.Popen([TROUPE, "predict", out.path, "-"], stdin=subprocess.PIPE, bufsize=0,
                              stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            answers = []
            for line in as_csv(self.today[:3]).splitlines(keepends=True):
                process.stdin.write(line.encode())
                ready, _, _ = select.select([process.stdout], [], [], DEADLINE_SECONDS)
                self.assertTrue(ready, answers)
                answers.append(process.stdout.readline().decode().strip())
        self.assertEqual((process.returncode, answers[0]), (0, expected[0]))
        for answer, score in zip(answers[1:], expected[1:]):
            self.assertAlmostEqual(float(answer), float(score), delta=1e-6)
