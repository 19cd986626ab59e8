"""config/job.schema.json and the parser agree.

Both take a single value's bounds, choices and default from one declaration. They can still differ
in which keys an object has and requires, and in lists, alternatives, patterns and open ranges,
which readers check themselves.

The variable READ_JOBS names the program that read_jobs.cpp makes.
"""

import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from jsonschema import Draft7Validator
from places import (ABSENT, ROOT, SCHEMA, VALIDATOR, allows, alternatives, described_objects,
                    places)
from seeds import SEEDS, dense, plain_jobs, write_data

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
    r"|cannot separate|give a count of steps|give \"epochs\"")

# The data, a neighbouring key or the C library narrows what these take, so only their
# type is compared.
NARROWED = {"train.schedule.lrs", "data.numeric[0].from", "data.numeric[0].to", "data.encoding"}

# The loss decides whether these are required.
LABELS = {"label", "labels"}


def valid_names(error):
    listed = re.search(r"the valid names are (.*)", error)
    return set(listed[1].split(", ")) if listed else set()


def is_checked_by_its_reader(schema):
    words = {"anyOf", "items", "pattern", "properties", "exclusiveMinimum", "exclusiveMaximum"}
    return any(words & part.keys() for part in alternatives(schema))


def values_to_try(schema):
    """Each type, and each choice, example and open end that the schema names, also in lists."""
    parts = list(alternatives(schema))
    named = [value for part in parts for value in part.get("enum", []) + part.get("examples", [])]
    named += [part[end] for part in parts for end in ("exclusiveMinimum", "exclusiveMaximum")
              if end in part]
    if any("items" in part for part in parts):
        named += [[value] * count for value in named for count in (1, 2)]
    return EVERY_TYPE + named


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
        cls.seeds = SEEDS + [job for job in plain_jobs() if not cls.error(job)]
        cls.places = [place for seed in cls.seeds for place in places(seed)]

    @classmethod
    def error(cls, job):
        print(json.dumps(job), file=cls.parser.stdin, flush=True)
        answer = cls.parser.stdout.readline()
        assert answer, f"the parser died of {json.dumps(job)}"
        return json.loads(answer)

    def test_the_schema_is_well_formed_and_describes_every_key(self):
        Draft7Validator.check_schema(SCHEMA)
        self.assertEqual([key for schema in described_objects()
                          for key, part in schema["properties"].items()
                          if part is not True and "description" not in part], [])

    def test_the_seeds_are_valid_and_reach_every_object(self):
        for seed in self.seeds:
            self.assertEqual(self.error(seed), "", seed)
            VALIDATOR.validate(seed)
        reached = {id(schema) for place in self.places for schema in place.schemas}
        self.assertEqual([schema["description"] for schema in described_objects()
                          if id(schema) not in reached], [], "add a job to seeds.py")

    def test_each_object_has_the_same_keys(self):
        for place in {id(place.closed()): place for place in self.places}.values():
            error = self.error(place.changed(NONSENSE, 1))
            with self.subTest(place.name("*"), type=place.value.get("type")):
                is_refused = "unknown key" in error or "has no dense parameters" in error
                self.assertEqual(bool(place.closed()), is_refused, error)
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
                # An fm needs dim only if it reads keys, and features may supply it.
                if (place.value.get("type"), key) not in (("fm", "dim"), ("embedding", "dim")):
                    with self.subTest(place.name(key), type=place.value.get("type")):
                        # What train requires depends on the model.
                        is_allowed = (VALIDATOR.is_valid(place.changed(key, ABSENT))
                                      if place.path == ("train",)
                                      else allows(place.schemas[0], rest))
                        self.assertEqual(is_allowed, not MALFORMED.search(error), error)

    def test_each_key_takes_the_same_forms(self):
        # Each form of each key once, where a seed has it if any does.
        chosen = {}
        for present in (True, False):
            for place in self.places:
                for key, schema in place.keys().items():
                    if (key in place.value) == present and is_checked_by_its_reader(schema):
                        chosen.setdefault((key, json.dumps(schema)), (place, key, schema))
        self.assertEqual("\n".join(line for each in chosen.values()
                                   for line in self.compare_values(*each)), "")

    def compare_values(self, place, key, schema):
        if key == "type":
            return  # Another type needs other keys.
        for value in values_to_try(schema):
            error = self.error(place.changed(key, value))
            is_allowed = allows(schema, value)
            if place.name(key) == "train":
                is_allowed = VALIDATOR.is_valid(place.changed(key, value))
            if is_allowed and place.name(key) in NARROWED:
                continue
            if is_allowed == bool(MALFORMED.search(error)):
                yield (f"{place.name(key)} = {json.dumps(value)} in {place.value.get('type')}: the "
                       f"schema {'takes' if is_allowed else 'refuses'} it; the parser says "
                       f"{error or 'nothing'}")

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

    def test_a_job_may_name_the_schema(self):
        self.assertEqual(self.error({"$schema": "job.schema.json", **dense()}), "")
