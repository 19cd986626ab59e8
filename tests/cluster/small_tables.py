"""A base for tests that write a small table, train on it in one process, and score others."""

import csv
import io
import json
import random

from harness import ClusterTest

HEADER = ["user", "city", "price", "clicked"]
CITIES = ["Oslo", "Lima", "Köln"]

IDS = {"name": "ids", "type": "sparse_linear", "inputs": ["categorical"], "units": 1}
NUMBERS = {"name": "numbers", "type": "linear", "inputs": ["numeric"], "units": 1}
SUM = {"type": "add", "inputs": ["ids", "numbers"]}


def make_rows(count, seed):
    """Rows of HEADER. Odd users click, but for one row in twenty."""
    generator = random.Random(seed)
    users = [generator.randrange(1, 13) for _ in range(count)]
    return [[user, generator.choice(CITIES), round(generator.uniform(1, 90), 2),
             (user + (generator.random() < 0.05)) % 2] for user in users]


def changed(rows, column, change):
    place = HEADER.index(column)
    return [[*row[:place], change(row[place]), *row[place + 1:]] for row in rows]


def as_csv(rows, header=HEADER):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows] if header else rows)
    return text.getvalue()


class TableTest(ClusterTest):
    def setUp(self):
        super().setUp()
        self.rows = make_rows(300, seed=1)
        self.today = make_rows(100, seed=2)
        self.document = {
            "data": {"format": "csv", "train": self.table(self.rows), "label": "clicked",
                     "numeric": ["price"], "numeric_transform": "standardize",
                     "categorical": ["user", "city"]},
            "model": {"layers": [IDS, NUMBERS, SUM], "loss": "binary_cross_entropy"},
            "train": {"epochs": 4, "batch_size": 32, "optimizer": {"type": "adagrad", "lr": 0.3}},
            "telemetry": {"enabled": False}}

    def text_file(self, text):
        file = self.new_path("rows")
        file.write_text(text, "utf-8")
        return str(file)

    def table(self, rows, header=HEADER):
        return self.text_file(as_csv(rows, header))

    def launch(self, out, settings):
        """Keywords stand for `--set`, with `__` for a dot."""
        options = [word for key, value in settings.items()
                   for word in ("--set", f"{key.replace('__', '.')}={json.dumps(value)}")]
        return self.troupe("run", self.write_json(self.document), "--out", out.path, *options)

    def fit(self, **settings):
        out = self.new_out()
        self.launch(out, settings).expect(0)
        return out

    def assert_refused(self, *phrases, **settings):
        self.launch(self.new_out(), settings).expect(2, *phrases)

    def scores(self, out, *arguments):
        return self.troupe("predict", out.path, *arguments).expect(0).stdout

    def figures(self, out, *arguments):
        return json.loads(self.troupe("eval", out.path, *arguments).expect(0).stdout)
