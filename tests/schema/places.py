"""Finds the part of the schema that applies to each object of a job."""

import copy
import functools
import json
import operator
from pathlib import Path
from typing import NamedTuple

from jsonschema import Draft7Validator

ROOT = Path(__file__).resolve().parents[2]
SCHEMA = json.loads((ROOT / "config" / "job.schema.json").read_text())
VALIDATOR = Draft7Validator(SCHEMA)
ABSENT = object()


def allows(schema, value):
    return VALIDATOR.evolve(schema=schema).is_valid(value)


def follow(reference):
    return functools.reduce(operator.getitem, reference.split("/")[1:], SCHEMA)


def applying(schema, value):
    """`schema`, and the parts that it brings in for `value`."""
    yield schema
    parts = [follow(schema["$ref"])] if "$ref" in schema else []
    parts += [part["then"] for part in schema.get("allOf", []) if allows(part["if"], value)]
    parts += [part for part in schema.get("anyOf", []) if allows(part, value)]
    for part in parts:
        yield from applying(part, value)


def alternatives(schema, seen=()):
    """`schema`, and the parts that it may bring in for a value or for the items of a list."""
    yield schema
    if "$ref" in schema and schema["$ref"] not in seen:
        yield from alternatives(follow(schema["$ref"]), (*seen, schema["$ref"]))
    for part in schema.get("anyOf", []) + ([schema["items"]] if "items" in schema else []):
        yield from alternatives(part, seen)


def described_objects(schema=SCHEMA):
    """Every part of the schema that lists keys."""
    if "properties" in schema:
        yield schema
    for part in [*schema.get("properties", {}).values(), *schema.get("definitions", {}).values(),
                 *schema.get("anyOf", []), *(part["then"] for part in schema.get("allOf", [])),
                 schema.get("items", True)]:
        if part is not True:
            yield from described_objects(part)


class Place(NamedTuple):
    """An object in a job."""

    job: dict
    path: tuple
    value: dict
    schemas: list

    def name(self, key):
        """As the parser's errors give it."""
        return "".join(f"[{part}]" if isinstance(part, int) else f".{part}"
                       for part in (*self.path, key))[1:]

    def keys(self):
        """The schema of each key that it may have, or has if the user chooses them."""
        found = {}
        for schema in self.schemas:
            if isinstance(others := schema.get("additionalProperties"), dict):
                found.update(dict.fromkeys(self.value, others))
            found.update((key, part) for key, part in schema.get("properties", {}).items()
                         if part is not True)
        return found

    def closed(self):
        """The part that refuses other keys, if any does."""
        return next((schema for schema in self.schemas
                     if schema.get("additionalProperties") is False), None)

    def changed(self, key, value):
        job = json.loads(json.dumps(self.job))
        holder = functools.reduce(operator.getitem, self.path, job)
        if value is ABSENT:
            holder.pop(key, None)
        else:
            holder[key] = copy.deepcopy(value)
        return job


def places(job, value=None, schema=SCHEMA, path=()):
    value = value if path else job
    if isinstance(value, dict):
        place = Place(job, path, value, list(applying(schema, value)))
        yield place
        keys = place.keys()
        for key, member in value.items():
            yield from places(job, member, keys[key], (*path, key))
    elif isinstance(value, list):
        items = next(part["items"] for part in applying(schema, value) if "items" in part)
        for index, item in enumerate(value):
            yield from places(job, item, items, (*path, index))
