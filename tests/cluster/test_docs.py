"""The manual's links and paths lead somewhere, and its reference page has every job key."""

import json
import re
import unittest
from collections import defaultdict

from harness import ROOT
from pages import FENCED

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))
DOCUMENTS = [README, ROOT / "CHANGELOG.md", *PAGES]
REFERENCE = ROOT / "docs" / "job-file.md"
SCHEMA = json.loads((ROOT / "config" / "job.schema.json").read_text(encoding="utf-8"))

SOURCE_FOLDERS = [".ci", "actors", "apps", "cmake", "config", "docs", "include", "learning",
                  "library", "messages", "tests"]
SOURCE_PATH = re.compile(
    rf"(?<![\w./-])(?:\.\./)*((?:{'|'.join(map(re.escape, SOURCE_FOLDERS))})/[\w./*-]*)")
CODE = re.compile(r"`([^`\n]*)`")


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def relative_links(text):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", CODE.sub("", text))
            if "://" not in link]


def anchors(page):
    """As GitHub makes them from the headings."""
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.*)", prose(page))}


def source_paths(file):
    """Capitals stand for a name of the reader's choice, so such a path counts up to its folder."""
    paths = SOURCE_PATH.findall(file.read_text(encoding="utf-8"))
    return {re.sub(r"[^/]*[A-Z]{3}.*", "", path).rstrip("./") for path in paths}


def names_in(text):
    """The words that stand in code spans, so that `clip.norm` gives both of its parts."""
    return {name for span in CODE.findall(text) for name in re.findall(r"[$\w]+", span)}


def choices(schema):
    return [schema["const"]] if "const" in schema else schema.get("enum", [])


def keys_under(schema, types=(), followed=()):
    """Yields each key and each named choice, with the values of `type` that it belongs to."""
    if not isinstance(schema, dict):
        return
    if "$ref" in schema and schema["$ref"] not in followed:
        target = SCHEMA
        for part in schema["$ref"].split("/")[1:]:
            target = target[part]
        yield from keys_under(target, types, (*followed, schema["$ref"]))
    yield from ((choice, types) for choice in choices(schema) if re.fullmatch(r"\w+", choice))
    for key, value in schema.get("properties", {}).items():
        yield key, types
        # A tensor's settings and a table's optimizer are listed once, and not with each layer.
        yield from keys_under(value, () if key in ("parameters", "optimizer") else types, followed)
    for part in [schema.get("items"), schema.get("additionalProperties"),
                 *schema.get("anyOf", []), *schema.get("allOf", [])]:
        yield from keys_under(part, types, followed)
    if "then" in schema:
        selected = choices(schema["if"]["properties"].get("type", {}))
        yield from keys_under(schema["then"], tuple(selected), followed)


def names_by_type(text):
    """What the tables' rows name, by the types in their first cell. An empty one repeats."""
    names, owners = defaultdict(set), set()
    for first, rest in re.findall(r"(?m)^\|([^|]*)\|(.*)", text):
        if first.strip():
            owners = {"every"} if first.strip().startswith("Every ") else names_in(first)
        for owner in owners:
            names[owner] |= names_in(rest)
    return names


def unlisted_keys(text):
    """A key must stand in its section of the page, and a type's option in that type's rows."""
    sections = dict(re.findall(r"(?ms)^## `(\w+)`$(.*?)(?=^## |\Z)", text))
    # A layer may have an optimizer and a mesh, for which the page refers to other sections.
    sections["model"] += "".join(re.findall(r"(?ms)^### (?:Optimizers|A mesh)$.*?(?=^#)", text))
    unlisted = set(SCHEMA["properties"]) - names_in(text)
    for section, schema in SCHEMA["properties"].items():
        listed = names_in(sections.get(section, ""))
        rows = names_by_type(sections.get(section, ""))
        for key, types in keys_under(schema):
            if key not in listed:
                unlisted.add(f"{section}: {key}")
            unlisted |= {f"{section}: {key} of {kind}" for kind in types
                         if key != "type" and key not in rows[kind] | rows["every"]}
    return sorted(unlisted)


class DocsTest(unittest.TestCase):
    maxDiff = None

    def test_every_link_and_anchor_resolves(self):
        links = [(page, link) for page in DOCUMENTS for link in relative_links(prose(page))]
        self.assertGreater(len(links), len(PAGES))
        broken = []
        for page, link in links:
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
        self.assertEqual(broken, [])

    def test_every_source_path_exists(self):
        files = [*DOCUMENTS, *(ROOT / "config" / "examples").rglob("*.json")]
        paths = [(file, path) for file in files for path in sorted(source_paths(file))]
        self.assertGreater(len(paths), len(PAGES))
        self.assertEqual([f"{file.name}: {path}" for file, path in paths
                          if not any(ROOT.glob(path))], [])

    def test_the_readme_lists_every_page(self):
        listed = relative_links(prose(README).partition("## Manual")[2])
        self.assertCountEqual(listed, [f"docs/{page.name}" for page in PAGES])

    def test_the_reference_has_every_key_of_the_schema(self):
        self.assertEqual(unlisted_keys(prose(REFERENCE)), [])

    def test_a_key_that_leaves_the_reference_is_noticed(self):
        for row, expected in [(r"`rejoin_timeout`", "cluster: rejoin_timeout"),
                              (r"`max_bad_rows`", "data: max_bad_rows"),
                              (r"\| `evict.memory`", "model: memory"),
                              # Other optimizers have a momentum too.
                              (r"\| `momentum` \| 0 ", "train: momentum of rmsprop")]:
            without = re.sub(rf"(?m)^\| {row}.*\n", "", prose(REFERENCE))
            self.assertIn(expected, unlisted_keys(without))
