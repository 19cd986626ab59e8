"""Contrastive divergence, autoencoders, and the metrics that go with them."""

import csv
import json

from harness import ClusterTest
from jobs import SIDE, TEST_ROWS
from run_folder import Tensor, write_tensors
from sparse_jobs import write_csv

PIXELS = SIDE * SIDE
STACK = [
    {"type": "flatten"},
    {"name": "rbm1", "type": "rbm", "units": 40},
    {"name": "rbm2", "type": "rbm", "units": 12, "hidden": "gaussian"},
]


def decoder(name, units):
    return [{"type": "linear", "units": units,
             "parameters": {"weight": {"share_from": f"{name}.weight", "transpose": True},
                            "bias": {"share_from": f"{name}.visible_bias"}}},
            {"type": "sigmoid"}]


class RbmTest(ClusterTest):
    def rbm_job(self, layers):
        unlabelled = {name: {"images": self.job.document["data"][name]["images"]}
                      for name in ("train", "test")}
        return self.job.data(**unlabelled).model(layers=layers, loss="reconstruction").train(
            algorithm={"type": "contrastive_divergence", "k": 2},
            optimizer={"type": "sgd", "lr": 0.02, "momentum": 0.9, "weight_decay": 0.001})

    def output_of(self, *arguments):
        return self.troupe(*arguments).expect(0).stdout

    def assert_eval_agrees(self, out, *files):
        measured = json.loads(self.output_of("eval", out.path, *files))
        for name, value in out.summary()["test"].items():
            self.assertAlmostEqual(measured[name], value, delta=1e-4, msg=name)

    def test_a_stack_is_trained_unrolled_and_fine_tuned(self):
        test = self.job.document["data"]["test"]
        first = self.train(self.rbm_job(STACK[:2]).train(steps=200))
        errors = [line["squared_error"] for line in first.metrics()]
        self.assertLess(errors[-1], errors[0] / 2)
        self.assert_eval_agrees(first, test["images"])

        second = self.train(self.rbm_job(STACK).train(steps=200, init_from=str(first.model)))
        for name, tensor in first.tensors().items():
            self.assertEqual(second.tensors()[name], tensor, name)
        self.assert_eval_agrees(second, test["images"], test["labels"])
        codes = list(csv.reader(self.output_of("predict", second.path, test["images"]).split()))
        self.assertEqual((codes[0][-1], len(codes)), ("prediction_11", 1 + TEST_ROWS))

        unrolled = self.rbm_job(STACK + decoder("rbm2", 40) + decoder("rbm1", PIXELS)).model(
            loss="mse", target="image").train(algorithm=None, optimizer={"type": "adam"})
        warm = unrolled.train(init_from=str(second.model))
        cold, before, after = map(self.train, (unrolled.train(steps=0), warm.train(steps=0), warm))
        errors = [out.summary()["test"]["squared_error"] for out in (cold, before, after)]
        self.assertEqual(errors, sorted(set(errors), reverse=True))
        self.assertEqual(after.tensors().keys(), second.tensors().keys())
        self.assert_eval_agrees(after, test["images"])
        rows = list(csv.reader(self.output_of("predict", after.path, test["images"]).split()))[1:]
        with open(test["images"], "rb") as images:
            pixels = images.read()[16:]
        error = sum((float(value) - byte / 255) ** 2
                    for value, byte in zip(sum(rows, []), pixels, strict=True))
        self.assertAlmostEqual(error / TEST_ROWS, errors[-1], delta=1e-4)

    def test_draws_depend_on_neither_nodes_nor_workers(self):
        job = self.rbm_job(STACK[:2]).train(steps=3)
        three = self.train(job)
        self.assert_undisturbed(job, three)
        alone = self.train(job.cluster(nodes=1, workers=1, exchange="servers"))
        self.assert_close(three.tensors(), alone.tensors(), 1e-6)

    def test_draws_depend_on_the_seed_and_the_step(self):
        start = write_tensors(self.new_path("start.safetensors"),
                              {"rbm1.weight": Tensor([40, PIXELS], [0.01, -0.01] * 20 * PIXELS)})
        # Every step sees the same rows and values, so only the draws can change the error.
        job = self.rbm_job(STACK[:2]).cluster(nodes=1).train(
            steps=2, batch_size=500, shuffle=False, init_from=start,
            optimizer={"type": "sgd", "lr": 0})
        self.assertEqual(len({line["squared_error"] for seed in (1, 2)
                              for line in self.train(job.train(seed=seed)).metrics()}), 4)

    def test_a_killed_node_changes_nothing(self):
        job = self.rbm_job(STACK).endless()
        self.assert_survives_a_kill(job, "node1")

    def test_a_partitioned_plan_is_refused(self):
        divided = {"type": "linear", "units": 8, "partition": "features"}
        job = self.rbm_job([STACK[0], divided, STACK[1]])
        self.check(job.cluster(mesh={"shape": [3], "axes": ["model"]})).expect(
            2, "train.algorithm.type: contrastive_divergence needs the whole model")
        self.check(self.rbm_job(STACK).cluster(mesh={"shape": [3], "axes": ["data"]})).expect(0)

    def test_a_table_without_labels(self):
        rows = [[1 + number % 3, number % 5, number % 7, number % 2] for number in range(60)]
        file = str(write_csv(self.new_path("rows.csv"), rows, ["w", "a", "b", "c"]))
        job = self.job.cluster(nodes=1).data(format="csv", train=file, test=file, weight="w",
                                             numeric=["a", "b", "c"])
        out = self.train(job.model(layers=[{"type": "linear", "units": 3}], loss="mse",
                                   target="numeric"))
        self.assert_eval_agrees(out, file)
        gaps = write_csv(self.new_path("gaps.csv"), [[1, 2, 0], ["", "", ""]], ["a", "b", "c"])
        self.assertEqual(len(self.output_of("predict", out.path, gaps).split()), 3)
        job = job.train(algorithm={"type": "contrastive_divergence"})
        self.start(job.model(layers=STACK[1:2], loss="reconstruction")).expect(2, "from 0 to 1")
        self.train(job.model(layers=[{"type": "sigmoid"}, STACK[1]], loss="reconstruction"))

    def test_top_k_accuracy_is_reported_everywhere(self):
        out = self.train(self.job.model(top_k=3).train(steps=3))
        test = out.summary()["test"]
        self.assertGreater(test["top_k_accuracy"], test["accuracy"])
        self.assertTrue(all(line["top_k_accuracy"] >= line["accuracy"] for line in out.metrics()))
        self.assert_eval_agrees(out, *self.job.document["data"]["test"].values())
