"""Features of every type, from the job file to the scores."""

import csv
import io
import json
import random

from harness import ClusterTest
from jobs import Job
from sparse_jobs import WIDE, deep_fm, write_csv

HEADER = ["clicked", "shop", "item", "tags", "shares", "seen", "price", "time", "title"]

TAGS = {"name": "tags", "type": "ids", "separator": "|"}
PAIR = {"name": "pair", "type": "cross", "of": ["shop", "item"]}
FEATURES = [
    {"name": "item", "type": "id"},
    {**TAGS, "weights": "shares", "pooling": "sqrt"},
    {"name": "seen", "type": "sequence", "separator": " ", "length": 3, "keys_of": "item"},
    {"name": "band", "type": "bucket", "column": "price", "quantiles": 5},
    {"name": "hour", "type": "time", "column": "time", "part": "hour"},
    {"name": "tag_hour", "type": "cross", "of": ["tags", "hour"]},
    {"name": "price", "type": "number", "transform": "log1p"},
    {"name": "title", "type": "vector", "dim": 2},
]


def make_log(count, seed):
    """A row is clicked if it has the tag t0, or if its shop and item are both odd or both even."""
    generator = random.Random(seed)
    rows = []
    for _ in range(count):
        shop, item = generator.randrange(6), generator.randrange(6)
        tags = generator.sample(range(12), generator.randrange(5))
        rows.append([
            int(0 in tags or shop % 2 == item % 2), shop, item,
            "|".join(f"t{tag}" for tag in tags), "|".join(str(tag + 1) for tag in tags),
            " ".join(str(generator.randrange(6)) for _ in range(generator.randrange(6))),
            round(generator.expovariate(0.1), 2), 1_700_000_000 + generator.randrange(10 ** 6),
            f"{generator.random():.3f} {generator.random():.3f}"])
    return rows


class FeaturesTest(ClusterTest):
    def log_job(self, features, layers, **train):
        self.test_file = write_csv(self.new_path("test.csv"), make_log(300, seed=2), HEADER)
        return Job({
            "cluster": {"nodes": 1, "workers": 2},
            "data": {"format": "csv", "label": "clicked", "group": "shop",
                     "train": write_csv(self.new_path("train.csv"), make_log(1000, seed=1), HEADER),
                     "test": self.test_file, "categorical": ["shop"], "features": features},
            "model": {"layers": layers, "loss": "binary_cross_entropy"},
            "train": {"batch_size": 64, "optimizer": {"type": "adagrad", "lr": 0.3}, **train}})

    def every_type(self):
        layers = deep_fm()
        layers[3:4] = [{"name": "past", "type": "embedding", "inputs": ["seen"], "table": "embed"},
                       {"type": "concat", "inputs": ["embed", "past", "numeric"]}]
        return self.log_job(FEATURES, layers, steps=30)

    def test_a_linear_model_learns_a_tag_and_a_cross(self):
        out = self.train(self.log_job([FEATURES[0], TAGS, PAIR], [WIDE], epochs=5))
        figures = json.loads(self.troupe("eval", out.path, self.test_file).expect(0).stdout)
        self.assertGreaterEqual(figures["auc"], 0.98)

    def test_every_type_gives_the_same_model_on_two_nodes_and_through_a_kill(self):
        job = self.every_type().cluster(nodes=2)
        self.assertEqual(self.train(job).digest(), self.undisturbed(job))
        job = job.endless()
        self.assert_survives_a_kill(job, job.node_names[-1])

    def test_the_model_file_alone_scores_every_type_as_training_did(self):
        out = self.train(self.every_type())
        model = out.path / "model.safetensors"
        figures = json.loads(self.troupe("eval", model, self.test_file).expect(0).stdout)
        self.assertAlmostEqual(figures["loss"], out.summary()["test"]["loss"], places=5)
        scored = self.troupe("predict", model, self.test_file, "--keep", "tags").expect(0).stdout
        rows = list(csv.DictReader(io.StringIO(scored)))
        self.assertEqual([row["tags"] for row in rows], [row[3] for row in make_log(300, seed=2)])
        self.assertAlmostEqual(sum(float(row["probability"]) for row in rows) / len(rows),
                               figures["mean_prediction"], places=5)

    def test_data_shows_each_feature(self):
        shown = self.troupe("data", self.write_json(self.every_type().document)).expect(0).stdout
        blank = sum(not row[3] for row in make_log(1000, seed=1)) / 10
        self.assertRegex(shown, rf'tags +ids +{blank:.1f}% +12 +\[')
        self.assertRegex(shown, r'hour +time +0.0% +24 +"\d+"')
