"""The manual's links lead somewhere."""

import re
import unittest

from harness import ROOT
from pages import FENCED

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def relative_links(text):
    without_code = re.sub(r"`[^`\n]*`", "", text)
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", without_code) if "://" not in link]


def anchors(page):
    """As GitHub makes them from the headings."""
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.*)", prose(page))}


class DocsTest(unittest.TestCase):
    maxDiff = None

    def test_every_link_and_anchor_resolves(self):
        links = [(page, link) for page in [README, *PAGES] for link in relative_links(prose(page))]
        self.assertGreater(len(links), len(PAGES))
        broken = []
        for page, link in links:
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
        self.assertEqual(broken, [])

    def test_the_readme_lists_every_page(self):
        listed = relative_links(prose(README).partition("## Manual")[2])
        self.assertCountEqual(listed, [f"docs/{page.name}" for page in PAGES])
