"""config/job.schema.json and the parser agree on keys, types, bounds, choices and defaults.

The variable READ_JOBS names the program that read_jobs.cpp makes.
"""

import json
import math
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from jsonschema import Draft7Validator
from places import (ABSENT, ROOT, SCHEMA, VALIDATOR, allows, alternatives, described_objects,
                    places)
from seeds import SEEDS, dense, write_data

READ_JOBS = Path(os.environ.get("READ_JOBS", ROOT / "build" / "tests" / "read_jobs")).resolve()

# It is close to no name, so the parser answers it with all the valid ones.
NONSENSE = "???????"
EVERY_TYPE = [None, True, False, 1, 0.5, NONSENSE, "1s", "1MB", {}, [], [1], [1, 1], [0.5, 0.5],
              [NONSENSE]]

# The parser's errors about one value's form. Its others hold keys to each other or to the data,
# which the schema does not.
MALFORMED = re.compile(
    r"expected |unknown (value|key|role|axis|encoding)|required key is missing"
    r"|is not a (duration|size)"
    r"|must be (above 0|below 1)|(list is|: is) empty|at least one (layer|of train)|listed twice"
    r"|cannot separate|has no metric|give a count of steps|give \"epochs\"")

# The data, the loss, a neighbouring key or the C library narrows what these take, so only their
# type is compared.
NARROWED = {"model.top_k", "model.target", "train.early_stopping.metric", "train.schedule.lrs",
            "data.numeric[0].from", "data.numeric[0].to", "data.encoding"}

# The loss decides whether these are required.
LABELS = {"label", "labels"}

# What is read from a file shows these defaults, and the seeds' files do not.
UNSEEN_DEFAULTS = {"data.max_bad_rows", "data.encoding", "data.check_spelling",
                   "data.split.check"}


def valid_names(error):
    listed = re.search(r"the valid names are (.*)", error)
    return set(listed[1].split(", ")) if listed else set()


def around(bound):
    """A bound, and the nearest values to each side."""
    if isinstance(bound, int) and abs(bound) < 2**62:
        return [bound - 1, bound, bound + 1]
    return [math.nextafter(bound, -math.inf), bound, math.nextafter(bound, math.inf)]


def named_in_schema(schema):
    for part in alternatives(schema):
        yield from part.get("enum", []) + part.get("examples", [])
        for word in ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"):
            if word in part:
                yield from around(part[word])
                if part["type"] == "number":
                    yield from around(float(part[word]))


def named_in_error(error):
    yield from valid_names(error)
    if bounds := re.search(r"(?:from|at least|at most) (-?\d\S*?)(?: to (\S+?))?, found", error):
        for bound in filter(None, bounds.groups()):
            yield from around(json.loads(bound))


def also_in_lists(values, schema):
    values = list(values)
    if any("items" in part for part in alternatives(schema)):
        values += [[value] * count for value in values for count in (1, 2)]
    return values


def without_comments(text):
    return re.sub(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', r"\1", text, flags=re.DOTALL)


class SchemaTest(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        write_data(folder)
        cls.parser = cls.enterClassContext(subprocess.Popen(
            [READ_JOBS], stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=folder, text=True,
            env={name: text for name, text in os.environ.items() if "TROUPE" not in name}))
        cls.places = [place for seed in SEEDS for place in places(seed)]
        # Each key of the schema once, where a seed has it if any does.
        chosen = {}
        for present in (True, False):
            for place in cls.places:
                for key, schema in place.keys().items():
                    if (key in place.value) == present:
                        chosen.setdefault(id(schema), (place, key, schema))
        cls.keys = list(chosen.values())

    def read(self, job):
        print(json.dumps(job), file=self.parser.stdin, flush=True)
        answer = self.parser.stdout.readline()
        self.assertTrue(answer, f"the parser died of {json.dumps(job)}")
        return json.loads(answer)

    def error(self, job):
        return self.read(job).get("error", "")

    def test_the_schema_is_well_formed_and_describes_every_key(self):
        Draft7Validator.check_schema(SCHEMA)
        self.assertEqual([key for schema in described_objects()
                          for key, part in schema["properties"].items()
                          if part is not True and "description" not in part], [])

    def test_the_seeds_are_valid_and_reach_every_object_and_type(self):
        for seed in SEEDS:
            self.assertEqual(self.error(seed), "", seed)
            VALIDATOR.validate(seed)
        reached = {id(schema) for place in self.places for schema in place.schemas}
        self.assertEqual([schema["description"] for schema in described_objects()
                          if id(schema) not in reached], [], "add a job to seeds.py")
        for key, schema, types in self.families():
            used = {place.value[key] for place in self.places
                    if any(part is schema for part in place.schemas) and place.closed()}
            self.assertEqual(used, types, "each type needs its part in allOf, and a seed")

    def families(self):
        """The objects whose keys depend on one of them: that key, their schema and its choices."""
        for schema in described_objects():
            if "allOf" in schema:
                key, = schema["allOf"][0]["if"]["required"]
                yield key, schema, {name for part in alternatives(schema["properties"][key])
                                    for name in part.get("enum", [])}

    def test_each_object_has_the_same_keys(self):
        for place in self.places:
            error = self.error(place.changed(NONSENSE, 1))
            with self.subTest(place.name("*"), type=place.value.get("type")):
                self.assertEqual(bool(place.closed()), "unknown key" in error, error)
                if place.closed():
                    self.assertEqual(valid_names(error), set(place.closed()["properties"]))

    def test_each_object_requires_the_same_keys(self):
        tried = set()
        for place in self.places:
            for key in place.value.keys() - LABELS:
                if (mark := (id(place.closed()), key)) in tried:
                    continue
                tried.add(mark)
                rest = {other: value for other, value in place.value.items() if other != key}
                error = self.error(place.changed(key, ABSENT))
                # An fm needs dim only if it reads keys.
                if (place.value.get("type"), key) != ("fm", "dim"):
                    with self.subTest(place.name(key), type=place.value.get("type")):
                        self.assertEqual(allows(place.schemas[0], rest),
                                         not MALFORMED.search(error), error)

    def test_each_key_takes_the_same_values(self):
        selectors = {id(schema["properties"][key]): types for key, schema, types in self.families()}
        disagreements = []
        for place, key, schema in self.keys:
            if id(schema) in selectors:
                self.assertEqual(valid_names(self.error(place.changed(key, NONSENSE))),
                                 selectors[id(schema)], place.name(key))
            else:
                disagreements += self.compare_values(place, key, schema)
        self.assertEqual("\n".join(disagreements), "")

    def compare_values(self, place, key, schema):
        """Tries each type, and each bound and choice that either side names."""
        values = EVERY_TYPE + also_in_lists(named_in_schema(schema), schema)
        tried = set()
        while values:
            value = values.pop()
            # The parser rounds to float32, in which this is 0.
            if repr(value) in tried or value == math.ulp(0):
                continue
            tried.add(repr(value))
            error = self.error(place.changed(key, value))
            is_allowed = allows(schema, value)
            if place.name(key) in NARROWED:
                if is_allowed and error:
                    continue
            elif error.startswith(place.name(key)):
                values += also_in_lists(named_in_error(error), schema)
            if is_allowed == bool(MALFORMED.search(error)):
                yield (f"{place.name(key)} = {json.dumps(value)} in {place.value.get('type')}: the "
                       f"schema {'takes' if is_allowed else 'refuses'} it; the parser says "
                       f"{error or 'nothing'}")

    def test_the_metrics_are_those_of_some_loss(self):
        offered = set()
        for place in self.places:
            if place.path[-1:] == ("early_stopping",):
                offered |= valid_names(self.error(place.changed("metric", NONSENSE)))
                listed = set(place.keys()["metric"]["enum"])
        self.assertEqual(offered, listed)

    def test_each_default_means_what_no_value_does(self):
        for place, key, schema in self.keys:
            if "default" not in schema or place.name(key) in UNSEEN_DEFAULTS:
                continue
            with self.subTest(place.name(key), type=place.value.get("type")):
                absent = self.read(place.changed(key, ABSENT))
                self.assertEqual(self.read(place.changed(key, schema["default"])), absent)
                others = [*named_in_schema(schema), *EVERY_TYPE, 2, "localhost", ["worker"]]
                meanings = (self.read(place.changed(key, value)) for value in others)
                self.assertTrue(any("meaning" in each and each != absent for each in meanings),
                                "read_jobs.cpp shows no effect of this key")

    def test_the_examples_are_valid(self):
        examples = list((ROOT / "config" / "examples").rglob("*.json"))
        self.assertGreater(len(examples), 10)
        for file in examples:
            with self.subTest(file.name):
                VALIDATOR.validate(json.loads(without_comments(file.read_text())))

    def test_only_a_type_with_a_colon_is_taken_for_the_users_own(self):
        for name, is_valid in [("acme:swish", True), ("swish", False)]:
            own = {"type": name, "slope": 2}
            for job in dense(own), dense(optimizer=own), dense(algorithm=own):
                self.assertEqual(VALIDATOR.is_valid(job), is_valid, job)
        self.assertFalse(VALIDATOR.is_valid(dense({"type": "acme:swish", "inputs": 1})))

    def test_naming_the_schema_changes_nothing(self):
        self.assertEqual(self.read({"$schema": "job.schema.json", **dense()}), self.read(dense()))
