"""Runs the commands that a page of the manual shows. docs/testing.md has the rules."""

import re
import shutil

from harness import ROOT, TROUPE, ClusterTest
from processes import Process, poll

FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

# Each block has a shell of its own, which takes the last one's folder and variables.
SHELL = """
set -eo pipefail
source "$1"
eval "$2"
{ export -p; printf 'cd %q\\n' "$PWD"; } > "$1"
"""


def blocks(page):
    """The language and text of each of a page's fenced blocks."""
    return FENCED.findall((ROOT / page).read_text(encoding="utf-8"))


def pattern_of(shown):
    """Times differ between runs, and a model's last digits between processors."""
    parts = re.split(r"(\.\.\.|\d+\.\d+|\d+(?= samples/s))", shown)
    parts[0::2] = map(re.escape, parts[0::2])
    parts[1::2] = ["(?s:.*)" if part == "..." else r"[\d.]+" for part in parts[1::2]]
    return "".join(parts)


class PageTest(ClusterTest):
    """Works in `self.checkout`, which has the build, and copies of the examples."""

    # How many of the usual deadlines one block may take.
    deadlines = 1

    def setUp(self):
        super().setUp()
        self.checkout = self.folder / "checkout"
        for examples in "apps/examples", "config/examples":
            shutil.copytree(ROOT / examples, self.checkout / examples)
        (self.checkout / "build").mkdir()
        (self.checkout / "build" / "troupe").symlink_to(TROUPE)
        self._state = self.folder / "state.sh"
        self._state.touch()

    def shell(self, commands, **options):
        """Runs one block, and returns all that it printed."""
        shell = Process(["bash", "-c", SHELL, "bash", self._state, commands], self.folder,
                        cwd=self.checkout, **options)
        self.processes.append(shell)
        any(poll(lambda: shell.status is not None) for _ in range(self.deadlines - 1))
        status = re.search(r"# exits with (\d+)$", commands)
        shell.expect(int(status[1]) if status else 0)
        return shell.stderr + shell.stdout

    def follow(self, shown, **options):
        """Runs the `sh` blocks, and finds the `text` blocks in what they print."""
        for language, text in shown:
            if language == "sh":
                printed = self.shell(text, **options)
            elif language == "text":
                self.assertRegex(printed, pattern_of(text))
