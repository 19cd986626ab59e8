"""Schedules, clipping and the settings of single parameters, in whole runs."""

import math
import signal

from harness import ClusterTest
from jobs import EXCHANGES, WIDE, nodes_with_roles, small_job
from sparse_jobs import deep_fm, sparse_job

SCHEDULE = {"type": "inverse_time", "period": 20, "warmup": 5}


def with_parameters(job, layers, **settings):
    return job.model(layers=[{**layer, "parameters": settings[layer["name"]]}
                             if layer.get("name") in settings else layer for layer in layers])


def dense_job():
    job = with_parameters(small_job(), WIDE, fc1={"bias": {"frozen": True}},
                          fc2={"weight": {"lr_scale": 0.5, "weight_decay_scale": 3}})
    return job.train(optimizer={"type": "adamw"}, schedule=SCHEDULE,
                     clip={"norm": 0.3, "value": 0.01})


def table_job():
    layers = deep_fm(wide={"optimizer": {"type": "adadelta"}},
                     embed={"admit": {"count": 2}, "evict": {"memory": "32k"}})
    job = with_parameters(sparse_job(), layers, fc={"bias": {"frozen": True}},
                          deep={"weight": {"lr_scale": 2}})
    return job.train(optimizer={"type": "rmsprop", "momentum": 0.5}, schedule=SCHEDULE,
                     clip={"norm": 0.05, "value": 0.01})


def moves(before, after):
    """By tensor, how far each element went. The rows of a table start at 0."""
    return {name: [new - old for new, old
                   in zip(tensor.values, before[name].values or [0] * len(tensor.values))]
            for name, tensor in after.items() if not name.endswith(".keys")}


def length(moved):
    return math.hypot(*(element for tensor in moved.values() for element in tensor))


class UpdateTest(ClusterTest):
    def test_a_first_step_is_as_long_as_the_schedule_and_the_clipping_say(self):
        layers = [{"name": "wide", "type": "sparse_linear", "inputs": ["categorical"], "units": 1},
                  {"name": "fc", "type": "linear", "inputs": ["numeric"], "units": 1},
                  {"type": "add", "inputs": ["wide", "fc"]}]
        job = with_parameters(sparse_job(), layers, fc={"bias": {"frozen": True}})
        job = job.cluster(nodes=2, servers=3).train(
            steps=1, optimizer={"type": "sgd", "lr": 2}, schedule={"type": "fixed", "warmup": 4})
        start = self.train(job.train(steps=0)).tensors()
        for exchange in EXCHANGES:
            clipped = job.cluster(exchange=exchange).train(clip={"norm": 0.01})
            moved = moves(start, self.train(clipped).tensors())
            self.assertAlmostEqual(length(moved), 2 / 4 * 0.01, delta=1e-6)
            self.assertEqual(moved["fc.bias"], [0])
        moved = moves(start, self.train(job.train(clip={"value": 1e-4})).tensors())
        for name in ("wide.values", "fc.weight"):
            self.assertAlmostEqual(max(map(abs, moved[name])), 2 / 4 * 1e-4, delta=1e-7)

    def test_the_model_does_not_depend_on_nodes_or_servers(self):
        for job in (dense_job(), table_job()):
            self.assertNotEqual(self.undisturbed(job),
                                self.undisturbed(job.train(clip={"value": 0.01})))
            for exchange, nodes, servers in (("allreduce", 3, 2), ("servers", 2, 4)):
                spread = job.cluster(exchange=exchange, nodes=nodes, servers=servers)
                self.assert_undisturbed(spread, self.train(spread))

    def test_the_model_survives_a_killed_node(self):
        for job, exchange in ((dense_job(), "allreduce"), (table_job(), "servers")):
            self.out = self.new_out()
            job = job.endless().cluster(exchange=exchange, servers=2,
                                        nodes=nodes_with_roles(first="w", ps="s", both="ws"))
            run = self.start(job)
            self.until_training()
            self.signal_node(run, "both", signal.SIGKILL)
            self.until_training()
            self.stop(run)
            self.assertEqual(self.out.summary()["recoveries"], 1, run.transcript())
            self.assert_resumes_undisturbed(job)
