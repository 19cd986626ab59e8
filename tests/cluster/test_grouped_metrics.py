"""Metrics by group, in a job on several processes and in eval; and eval's importances."""

import csv
import io
import json
from collections import defaultdict
from statistics import fmean

from harness import ClusterTest
from jobs import small_job
from sparse_jobs import auc, deep_fm, make_clicks, sparse_job, write_csv

GROUPED = ["group_auc", "ndcg@3", "ndcg@5", "recall@3", "recall@5"]


class GroupedMetricsTest(ClusterTest):
    def setUp(self):
        super().setUp()
        rows = make_clicks(301, seed=2)
        for row in rows[::9]:
            row[4] = ""
        self.file = write_csv(self.new_path("rows"), rows)
        self.job = sparse_job().model(layers=deep_fm()).data(validation=self.file, group="ad")

    def figures(self, out, *arguments):
        return json.loads(self.troupe("eval", out.path, self.file, *arguments).expect(0).stdout)

    def test_groups_are_whole_across_workers_and_batches(self):
        out = self.train(self.job.train(cutoffs=[3], validate={"every": 10},
                                        early_stopping={"metric": "ndcg@5"}))
        summary = out.summary()
        self.assertEqual([name for name in summary["test"] if name in GROUPED], GROUPED)
        validations = {line["step"]: line["validation"]
                       for line in out.metrics() if "validation" in line}
        self.assertEqual(summary["validation"], validations[summary["best_step"]])
        self.assertEqual(summary["validation"]["ndcg@5"],
                         max(each["ndcg@5"] for each in validations.values()))

        groups = defaultdict(list)
        scores = self.troupe("predict", out.path, self.file, "--keep", "ad,clicked").expect(0)
        for row in csv.DictReader(io.StringIO(scores.stdout)):
            if row["ad"]:
                groups[row["ad"]].append((int(row["clicked"]), float(row["probability"])))
        expected = fmean(auc(*zip(*rows)) for rows in groups.values()
                         if len({label for label, _ in rows}) == 2)
        figures = self.figures(out, "-k", "5,3", "--importance")
        self.assertAlmostEqual(figures["group_auc"], expected, places=12)
        for name in GROUPED:
            self.assertAlmostEqual(figures[name], summary["validation"][name], places=12)
        self.assertEqual(list(figures["importance"])[0], "site")
        self.assertGreater(figures["importance"]["site"]["group_auc"], 0.1)

    def test_eval_groups_a_regression_by_any_column(self):
        out = self.train(self.job.cluster(nodes=1).data(group=None).model(loss="mse"))
        figures = self.figures(out, "--set", "data.group=ad")
        self.assertEqual([name for name in figures if "@" in name or "auc" in name], ["ndcg@10"])
        self.troupe("eval", out.path, self.file, "-k", "5").expect(2, "data.group")
        self.troupe("eval", out.path, self.file, "-k", "5,0").expect(2, '-k: "0" is not')

    def test_a_job_that_cannot_give_them_is_refused(self):
        plain = self.job.data(group=None)
        for job, words in (
                (plain.train(early_stopping={"metric": "ndcg@5"}), "in data.group"),
                (plain.train(cutoffs=5), "train.cutoffs: grouped metrics"),
                (small_job().train(cutoffs=5), "this model has no metric with a K"),
                (self.job.train(early_stopping={"metric": "ndcg"}), "ndcg@10"),
                (self.job.train(early_stopping={"metric": "recall@0"}), "recall@10")):
            self.start(job).expect(2, words)
