"""What the tests of the dashboard share."""

import json
import re
import tempfile
from pathlib import Path

from browser import Browser
from harness import ClusterTest

EMBEDDED = re.compile(r'(?<=<script id="status" type="application/json">).*?(?=</script>)', re.S)


class BrowserTest(ClusterTest):
    @classmethod
    def setUpClass(cls):
        folder = cls.enterClassContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        cls.browser = Browser(Path(folder))
        cls.addClassCleanup(cls.browser.close)

    def open_report(self, file):
        """Returns the status that it holds."""
        self.browser.open(file.as_uri())
        self.browser.until_shown("#actors .card")
        self.assertEqual((self.browser.requests, self.browser.errors), ([file.as_uri()], []))
        return json.loads(EMBEDDED.search(file.read_text())[0])

    def charts(self):
        """The count of points in each curve, by the chart's title and the curve's set."""
        return dict(self.browser.each("#curves .card", """[
            node.querySelector('h2').textContent,
            Object.fromEntries([...node.querySelectorAll('.curve')].map(curve => [
                curve.classList[1],
                curve.querySelector('path').getAttribute('d').split(/[ML]/).length - 1]))]"""))

    def tiles(self):
        """The lines of each of the headline's tiles, by its title."""
        return {title: lines for title, *lines in self.browser.each(
            ".tile", "[...node.children].map(line => line.textContent)")}

    def until_state(self, state):
        self.browser.until(f"document.querySelector('header .badge')?.textContent === '{state}'")
