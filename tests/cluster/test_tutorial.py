"""docs/tutorial.md works as it is written."""

import json

from pages import PageTest, blocks


class TutorialTest(PageTest):
    def test_the_commands_print_what_the_page_shows_and_the_model_learns(self):
        self.follow(blocks("docs/tutorial.md"))
        folder = self.checkout / "data" / "churn"
        self.assertEqual(len((folder / "scores.csv").read_text().splitlines()), 1001)
        self.assertTrue((folder / "runs" / "march" / "report.html").exists())
        for run in "march", "april":
            summary = json.loads((folder / "runs" / run / "summary.json").read_text())
            self.assertGreater(summary["validation"]["auc"], 0.8, run)
