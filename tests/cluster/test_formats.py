"""One table means the same as CSV, Parquet, Arrow and JSON Lines, as pandas writes them."""

import datetime
import gzip
import json
import math
import re
import signal
import subprocess
import tempfile
import unittest
from decimal import Decimal
from pathlib import Path

from harness import ROOT, TROUPE
from processes import poll, state_and_session
from small_tables import IDS, TableTest

PYTHON = ROOT / "tests" / "python" / "python.sh"
READER = TROUPE.parent / "troupe-arrow-reader"
OTHERS_FILES = sorted((ROOT.parent / "shared" / "data" / "parquet").glob("*.parquet"))
SUFFIXES = ["parquet", "feather", "arrows", "jsonl"]

FEATURES = [
    {"name": "user", "type": "id"}, {"name": "city", "type": "id"}, {"name": "day", "type": "id"},
    {"name": "member", "type": "id"}, {"name": "tags", "type": "ids"},
    {"name": "history", "type": "ids"}, {"name": "price", "type": "number"},
    {"name": "title", "type": "vector", "dim": 3},
    {"name": "hour", "type": "time", "column": "time", "part": "hour"}]


def has_python():
    return subprocess.run([PYTHON, "-c", ""], capture_output=True).returncode == 0


def means(kept, value):
    """Whether a cell that --keep gave has the value that pandas_files.py expects."""
    if value is None:
        return kept in ("", None, "[]")
    if isinstance(value, list):
        items = json.loads(kept, parse_float=str, parse_int=str)
        return len(items) == len(value) and all(map(means, items, value))
    if isinstance(value, str):
        return value == (str(kept).lower() if value in ("true", "false") else kept)
    if "number" in value:
        return Decimal(kept) == Decimal(value["number"])
    # The calendar repeats every 400 years, and Python's ends in 9999.
    year, rest = re.match(r"(-?\d+)(.*)", kept).groups()
    cycles = math.floor(int(year) / 400) - 5
    time = datetime.datetime.fromisoformat(f"{int(year) - 400 * cycles}{rest}").replace(tzinfo=None)
    since = time - datetime.datetime(1970, 1, 1) + datetime.timedelta(days=146097 * cycles)
    return since // datetime.timedelta(microseconds=1) == value["time"]


class JsonLinesTest(TableTest):
    """These need no Arrow."""

    def lines(self, rows, name="rows.jsonl"):
        file = self.new_path(name)
        file.write_text("".join(
            json.dumps({"clicked": clicked, "user": user, "City": city, "price": price}) + "\n"
            for user, city, price, clicked in rows))
        return file

    def test_the_name_gives_the_format_and_bad_lines_count(self):
        expected, file = self.fit().digest(), self.lines(self.rows)
        del self.document["data"]["format"]
        packed = self.new_path("ROWS.NDJSON.gz")
        packed.write_bytes(gzip.compress(file.read_bytes()))
        self.assertEqual(self.fit(data__train=str(packed)).digest(), expected)
        self.assert_refused('did you mean "price"', data__train=str(file), data__numeric=["prise"])
        self.assert_refused('set data.format to "jsonl"',
                            data__train=self.text_file(file.read_text()))
        file.write_text(file.read_text() + '{"user": 1\n')
        self.assert_refused(f"{file}, line 301", "not valid JSON", data__train=str(file))
        self.fit(data__train=str(file), data__max_bad_rows=1)

    def test_predict_does_not_call_the_label_ignored(self):
        run = self.troupe("predict", self.fit().path, self.lines(self.rows)).expect(0)
        self.assertNotIn("ignored", run.stderr)

    def test_parquet_without_its_reader_says_what_to_install(self):
        file = self.new_path("rows.parquet")
        file.write_bytes(b"PAR1\x15")
        out = self.fit()
        self.troupe("predict", out.path, file, env={"TROUPE_ARROW_READER": "/absent"}).expect(
            2, file, "Apache Arrow", "troupe-install-arrow")
        self.assert_refused('set data.format to "parquet"', data__train=str(file))

    def test_a_delta_lake_table_is_refused(self):
        folder = self.new_path("table")
        (folder / "_delta_log").mkdir(parents=True)
        self.assert_refused("Delta Lake", data__train=str(folder))


@unittest.skipUnless(READER.exists() and has_python(), "it needs Apache Arrow and pandas")
class FormatsTest(TableTest):
    @classmethod
    def setUpClass(cls):
        cls.files = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        subprocess.run([PYTHON, "-I", Path(__file__).with_name("pandas_files.py"),
                        cls.files, *OTHERS_FILES], check=True)

    def setUp(self):
        super().setUp()
        self.document["data"] = {"train": self.file("clicks.csv"), "label": "clicked",
                                 "features": FEATURES}
        self.document["train"]["epochs"] = 1

    def file(self, name):
        return str(self.files / name)

    def piped(self, file, *arguments):
        return self.troupe(*arguments, prefix=["sh", "-c", 'cat "$0" | "$@"', file])

    def test_all_formats_give_the_same_model_and_scores(self):
        out = self.fit()
        kept = "--keep=day,member"
        scores = self.scores(out, self.file("clicks.csv"), kept)
        for name in [*(f"clicks.{suffix}" for suffix in SUFFIXES), "retyped",
                     *(f"by-day-{suffix}" for suffix in ["csv", "parquet", "jsonl"])]:
            with self.subTest(name):
                self.assertEqual(self.fit(data__train=self.file(name)).digest(), out.digest())
                self.assertEqual(self.scores(out, self.file(name), kept), scores)
        self.assertEqual(self.figures(out, self.file("by-day-feather")),
                         self.figures(out, self.file("clicks.csv")))
        for suffix, name in [("parquet", "parquet"), ("arrows", "arrow"), ("jsonl", "jsonl")]:
            run = self.piped(self.file(f"clicks.{suffix}"), "predict", out.path, "-", kept,
                             "--set", f"data.format={name}")
            self.assertEqual(run.expect(0).stdout, scores)

    def test_several_nodes_and_a_boolean_label_change_nothing(self):
        settings = {"data__label": "member", "data__features": FEATURES[:3] + FEATURES[4:],
                    "cluster__workers": 2}
        digests = {self.fit(data__train=self.file(name), cluster__nodes=nodes, **settings).digest()
                   for name, nodes in [("clicks.csv", 1), ("clicks.parquet", 2),
                                       ("clicks.jsonl", 2)]}
        self.assertEqual(len(digests), 1)

    def test_each_column_has_the_values_that_pyarrow_reads_or_is_refused(self):
        self.document["model"]["layers"] = [IDS]
        model = self.fit(data__features=[{"name": "day", "type": "id"}]).path
        # The folder gives every file the model's one column.
        folder = self.folder / "day=1"
        folder.mkdir()
        for file, columns in json.loads((self.files / "expected.json").read_text()).items():
            link = folder / Path(file).name
            link.symlink_to(file)
            read = {name: values for name, values in columns.items() if values is not None}
            run = self.troupe("predict", model, link, "--format=jsonl",
                              "--keep", ",".join(["day", *read]))
            rows = [json.loads(line) for line in run.expect(0).stdout.split("\n")[:-1]]
            for name, values in read.items():
                wrong = [(row[name], value) for row, value in zip(rows, values, strict=True)
                         if not means(row[name], value)]
                self.assertEqual(wrong[:3], [], f"{file}: {name}")
            for name in columns.keys() - read.keys():
                self.troupe("predict", model, link, "--keep", name).expect(
                    2, f'column "{name}": its type', "has no meaning")

    def test_damaged_and_oversized_files_are_refused(self):
        model = self.fit().path

        def refused(name, change, *phrases):
            file = self.new_path(name)
            file.write_bytes(change(Path(self.file(name)).read_bytes()))
            self.troupe("eval", model, file, "--set", "data.max_bad_rows=1000").expect(
                2, file, *phrases)

        for name in "clicks.parquet", "clicks.feather", "clicks.arrows":
            refused(name, lambda data: data[:len(data) // 2], "damaged or cut short")
            refused(name, lambda data: data[:-8], "damaged or cut short")
        refused("clicks.parquet", lambda data: b"", "empty")
        refused("clicks.arrows", lambda data: data * 2, "more follows")
        refused("checksums.parquet", lambda data: data.replace(b"Oslo", b"Oslu"),
                'row group 1, from row 1, column "city"', "CRC")
        refused("huge.parquet", bytes, "row group 1", "limit of 8 GiB")
        refused("hidden.parquet", bytes, "row group 1, from row 1,", "limit of 8 GiB")
        refused("huge.feather", bytes, "record batch 1, from its row 1,", "limit of 8 GiB")

    def test_files_whose_schemas_disagree_are_refused(self):
        for name, phrase in [("no-city.parquet", 'no column "city"'),
                             ("user-as-time.parquet", 'column "user": its type is timestamp'),
                             ("city-as-list.parquet", 'row 1, column "city"')]:
            self.assert_refused(name, phrase,
                                data__train=[self.file("clicks.parquet"), self.file(name)])

    def test_one_reader_serves_many_files_and_ends_with_its_parent(self):
        # The last file never ends, so the reader is left idle.
        run = self.troupe("predict", self.fit().path, self.file("by-day-parquet"), "-",
                          prefix=["sh", "-c", 'mkfifo held && exec "$@" <>held', "sh"])
        self.until(lambda: run.stderr.count("ignored columns") == 3, "three files to be read")
        reader, = set(run.family()) - {run.pid}
        run.send(signal.SIGKILL)
        self.assertTrue(poll(lambda: state_and_session(reader)[0] in (None, "Z", "X")))
