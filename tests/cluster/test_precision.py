"""The options that trade exactness for speed keep the promise of equal bits."""

import signal
from pathlib import Path

from harness import ClusterTest

WIDE = [{"type": "flatten"}, {"type": "linear", "units": 1200}, {"type": "relu"},
        {"type": "linear", "units": 32}, {"type": "relu"}, {"type": "linear", "units": 10}]


class PrecisionTest(ClusterTest):
    def assert_near_but_not_equal(self, rounded, exact):
        self.assertNotEqual(rounded.digest(), exact.digest())
        self.assertAlmostEqual(rounded.summary()["test"]["loss"], exact.summary()["test"]["loss"],
                               delta=0.02)

    def test_bfloat16_gradients_give_one_model_wherever_the_workers_are(self):
        for exchange in "allreduce", "servers":
            with self.subTest(exchange):
                job = self.job.cluster(workers=5, exchange=exchange).train(clip={"norm": 1})
                rounded = job.cluster(wire_precision="bfloat16")
                first = self.train(rounded.cluster(nodes=1))
                for nodes, transport in (2, "auto"), (3, "tcp"):
                    other = self.train(rounded.cluster(nodes=nodes, transport=transport))
                    self.assertEqual(other.digest(), first.digest())
                self.assert_near_but_not_equal(first, self.train(job.cluster(nodes=1)))

    def test_running_statistics_are_not_rounded(self):
        layers = [{"name": "pixels", "type": "batch_norm"}, *WIDE]
        for exchange in "allreduce", "servers":
            job = self.job.model(layers=layers).cluster(exchange=exchange)
            exact = self.train(job).tensors()
            rounded = self.train(job.cluster(wire_precision="bfloat16")).tensors()
            self.assertNotEqual(rounded["pixels.weight"], exact["pixels.weight"])
            for name in "pixels.running_mean", "pixels.running_var":
                self.assert_close({name: rounded[name]}, {name: exact[name]}, 1e-7)

    def test_bfloat16_gradients_survive_a_kill(self):
        job = self.job.cluster(wire_precision="bfloat16").endless()
        run = self.start(job)
        self.until_training()
        self.signal_node(run, "node1", signal.SIGKILL)
        self.until_training()
        self.stop(run)
        self.assert_resumes_undisturbed(job)

    def test_bfloat16_products(self):
        if "avx512_bf16" not in Path("/proc/cpuinfo").read_text():
            self.skipTest("this CPU has no bfloat16")
        job = self.job.model(layers=WIDE).train(batch_size=60)
        rounded = job.cluster(compute_precision="bfloat16")
        first = self.train(rounded)
        self.assertEqual(self.train(rounded.in_one_process()).digest(), first.digest())
        self.assert_near_but_not_equal(first, self.train(job.in_one_process()))

    def test_a_cpu_without_bfloat16_is_named(self):
        self.start(self.job.cluster(compute_precision="bfloat16"),
                   env={"ONEDNN_MAX_CPU_ISA": "AVX2"}).expect(2, "has no bfloat16 instructions")

    def test_threads_share_an_update_without_changing_it_much(self):
        job = self.job.model(layers=WIDE).cluster(nodes=1, workers=1)
        alone, shared = (self.train(job.cluster(threads_per_worker=count)) for count in (1, 2))
        self.assertAlmostEqual(shared.summary()["test"]["loss"], alone.summary()["test"]["loss"],
                               delta=1e-3)
