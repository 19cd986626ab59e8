"""README.md works as it is written. This trains for real, so .ci/run runs it and ctest does not."""

import json
import re
import shlex
import shutil

from harness import ROOT, TROUPE
from pages import PageTest, blocks


class ReadmeTest(PageTest):
    deadlines = 30

    def test_the_commands_train_models_as_good_as_it_says(self):
        # The script follows the link, and so reuses the real checkout's build.
        (self.checkout / "apps" / "demo.sh").symlink_to(ROOT / "apps" / "demo.sh")
        runs = self.checkout / "runs"
        # .ci/run has just run the tests.
        shown = [(language, re.sub(r"(?m)^tests/run\.sh .*", "", text))
                 for language, text in blocks("README.md")]
        self.follow(shown, env={"TROUPE_DEMO_OUT": str(runs / "demo")})

        figures = re.search(r"\| Test accuracy \| (\S+) \| (\S+) \|",
                            (ROOT / "README.md").read_text(encoding="utf-8"))
        for run, accuracy in zip(["demo", "cnn"], figures.groups()):
            summary = json.loads((runs / run / "summary.json").read_text())
            self.assertAlmostEqual(summary["test"]["accuracy"], float(accuracy), delta=0.015)
        self.assertRegex((self.checkout / "scores.csv").read_text(),
                         r"^impression_id,probability\n\S+,0\.\d+\n")

    def test_the_program_builds_and_runs(self):
        source, = (text for language, text in blocks("README.md") if language == "cpp")
        project = shutil.copytree(ROOT / "apps" / "examples" / "hello_ranks", self.checkout / "own")
        (project / "hello_ranks.cpp").write_text(source)
        printed = self.shell(f"""
            cmake --install {shlex.quote(str(TROUPE.parent))} --prefix "$PWD/prefix"
            cmake -S own -B own/build -DCMAKE_PREFIX_PATH="$PWD/prefix"
            cmake --build own/build
            prefix/bin/troupe launch -n 3 -- own/build/hello_ranks""")
        self.assertEqual(printed.count("the ranks add up to 3\n"), 3, printed)
