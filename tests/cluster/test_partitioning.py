"""Partitioned and pinned layers give the model that the whole net gives."""

import json
import signal

from harness import ClusterTest
from jobs import EXCHANGES, Job
from sparse_jobs import deep_fm, sparse_job

MESH = {"shape": [2, 2], "axes": ["data", "model"]}
FEATURES = {"partition": "features"}
SGD = {"type": "sgd", "lr": 0.01}

# No size divides evenly, and `narrow` has fewer units than workers.
LAYERS = [
    {"name": "conv", "type": "conv2d", "channels": 5, "kernel": 4, "stride": 4, **FEATURES},
    {"type": "batch_norm"},
    {"type": "tanh"},
    {"type": "flatten"},
    {"name": "fc", "type": "linear", "units": 33, **FEATURES},
    {"type": "tanh"},
    {"type": "dropout", "p": 0.2, "phases": ["train"]},
    {"name": "narrow", "type": "linear", "units": 3, "mesh": [3, 1, 0, 2], **FEATURES},
    {"name": "back", "type": "linear", "units": 33, "mesh": [2],
     "parameters": {"weight": {"share_from": "narrow.weight", "transpose": True}}},
    {"name": "out", "type": "linear", "units": 10, "mesh": [3, 0]},
]


def unpartitioned(job):
    layers = [{key: value for key, value in layer.items() if key not in ("partition", "mesh")}
              for layer in job.document["model"]["layers"]]
    return Job({**job.document, "cluster": {"workers": 1}}).model(layers=layers)


class PartitioningTest(ClusterTest):
    def setUp(self):
        super().setUp()
        # The epoch's last batch has 2 rows, and the test's has 18.
        self.job = (self.job.model(layers=LAYERS).cluster(workers=4, mesh=MESH)
                    .train(steps=20, batch_size=83, optimizer=SGD))

    def assert_agrees_with_the_whole_net(self, job):
        whole = self.train(unpartitioned(job))
        for exchange in EXCHANGES:
            with self.subTest(exchange=exchange):
                out = self.train(job.cluster(exchange=exchange))
                self.assert_close(out.tensors(), whole.tensors(), 1e-4)
                for name, value in whole.summary()["test"].items():
                    self.assertAlmostEqual(out.summary()["test"][name], value, 3, name)
                self.assert_undisturbed(job.cluster(exchange=exchange), out)

    def test_agrees_with_the_whole_net_on_any_nodes(self):
        self.assert_agrees_with_the_whole_net(self.job)

    def test_norms_count_each_value_once(self):
        self.assert_agrees_with_the_whole_net(self.job.train(clip={"norm": 0.05}))

    def test_with_tables_on_different_workers(self):
        layers = deep_fm(wide={"mesh": [3]}, embed={"mesh": [2, 0]})
        layers[4].update(FEATURES, mesh=MESH)
        job = sparse_job().model(layers=layers).cluster(transport="tcp")
        self.assert_agrees_with_the_whole_net(job.train(steps=30, optimizer=SGD))

    def test_a_killed_node_leaves_the_same_model(self):
        for exchange in EXCHANGES:
            self.out = self.new_out()
            job = self.job.endless().cluster(exchange=exchange).train(optimizer={"type": "adam"})
            run = self.start(job)
            self.until_training()
            self.signal_node(run, "node1", signal.SIGKILL)
            self.until_training()
            self.stop(run)
            self.assertEqual(self.out.summary()["recoveries"], 1, run.transcript())
            self.assert_resumes_undisturbed(job)

    def test_a_checkpoint_loads_under_another_partitioning(self):
        job = self.job.train(optimizer={**SGD, "momentum": 0.9})
        whole = self.train(unpartitioned(job))
        for first, second in ((job, unpartitioned(job)), (unpartitioned(job), job)):
            out = self.train(first.train(steps=10))
            self.start(second, out=out).expect(0, "resuming from the checkpoint at step 10  [")
            self.assert_close(out.tensors(), whole.tensors(), 1e-4)

    def test_a_saved_model_with_tied_weights_scores_as_in_training(self):
        out = self.train(self.job)
        files = self.job.document["data"]["test"]
        scored = self.troupe("eval", out.path, files["images"], files["labels"]).expect(0)
        self.assertAlmostEqual(json.loads(scored.stdout)["loss"], out.summary()["test"]["loss"], 5)

    def test_check_prints_the_partitioned_graph(self):
        text = self.check(self.job).expect(0).stdout
        self.assertRegex(text, r"fc +linear by features +flatten_3/1 +0-3 +41-42 rows x \[16-17\]")
        self.assertRegex(text, r"back/1 +slice\+bridge +back +0, 3")
        self.assertIn("back.weight = narrow.weight transposed", text)
        self.assertRegex(text, r"Each worker's part\n.*\n( +[0-3] +\d+ .*\n){4}")
        graph = self.check(self.job, "--graphviz").expect(0).stdout
        self.assertRegex(graph, r"\Adigraph troupe \{\n(  .*;\n)+\}\n\Z")

    def test_a_mesh_that_does_not_match_is_refused_before_anything_starts(self):
        self.start(self.job.cluster(workers=3)).expect(
            2, "cluster.mesh: it has 4 places, but a group has 3 workers")
        layers = [{"type": "flatten"},
                  {"type": "linear", "units": 256, "phases": ["train"], **FEATURES},
                  {"type": "linear", "units": 10}]
        self.start(self.job.model(layers=layers)).expect(2, "model.layers[1].partition", "phases")
        self.assertFalse(self.out.path.exists())
