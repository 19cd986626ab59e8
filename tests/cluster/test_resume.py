"""The same command goes on where a run ended, and never in a folder that is not its own."""

import platform
import shutil
import signal
import unittest

from harness import INTERRUPTED, STOPPED, ClusterTest
from jobs import BATCH_SIZE, EXCHANGES, STEPS_PER_EPOCH, TRAIN_ROWS, WIDE, make_rows, write_rows
from run_folder import RunFolder

OPTIMIZERS = [{"type": "sgd", "lr": 0.05},
              {"type": "sgd", "lr": 0.01, "momentum": 0.9, "dampening": 0.1},
              {"type": "adam"}]


class ResumeTest(ClusterTest):
    def test_200_steps_equal_73_and_127_more(self):
        for optimizer in OPTIMIZERS:
            for exchange in EXCHANGES:
                with self.subTest(optimizer=optimizer, exchange=exchange):
                    job = self.job.cluster(exchange=exchange).train(optimizer=optimizer, steps=200)
                    out = self.train(job.train(steps=73))
                    self.start(job, out=out).expect(0, "checkpoint at step 73  [")
                    self.assert_undisturbed(job, out)
                    self.assertEqual([line["step"] for line in out.metrics()], [*range(1, 201)])

    def test_with_more_epochs(self):
        job = self.job.train(steps=None, epochs=3)
        self.start(job.train(epochs=1)).expect(0)
        self.start(job).expect(0, f"checkpoint at step {STEPS_PER_EPOCH}  [")
        self.assert_undisturbed(job)
        summary = self.out.summary()
        self.assertEqual((summary["samples"], summary["recoveries"]), (3 * TRAIN_ROWS, 0))

    def test_on_other_nodes_and_servers(self):
        for exchange in EXCHANGES:
            job, out = self.job.cluster(exchange=exchange), self.new_out()
            for steps, nodes, servers in [(0, 2, 3), (7, 3, 3), (15, 1, 1), (22, 2, 4), (30, 3, 2)]:
                self.start(job.train(steps=steps).cluster(nodes=nodes, servers=servers),
                           out=out).expect(0)
            self.assert_undisturbed(job, out)

    def test_it_keeps_its_workers_threads_and_exchange_unless_they_are_set(self):
        job = self.job.cluster(nodes=2, workers=None, exchange=None)
        self.start(job.cluster(threads_per_worker=2, servers=1).train(steps=10)).expect(0)
        resumed = self.start(job.cluster(nodes=3)).expect(
            0, "cluster.workers stays 2", "threads_per_worker stays 2", "exchange stays servers")
        self.assertNotIn("last bits", resumed.stderr)
        self.assert_undisturbed(job.cluster(workers=2, threads_per_worker=2, exchange="servers"))
        self.start(job.cluster(workers=1).train(steps=31)).expect(
            0, "cluster.workers is 1 here, but 2 in the run so far", "last bits")

    @unittest.skipUnless(platform.machine() == "x86_64", "it names an instruction set of x86")
    def test_it_says_when_the_instruction_set_differs(self):
        job = self.job.cluster(nodes=1)
        self.start(job.train(steps=1), env={"DNNL_MAX_CPU_ISA": "SSE41"}).expect(0)
        self.start(job.train(steps=2)).expect(0, "instruction set", "but sse4.1 in the run so far")

    def test_on_other_workers_and_the_other_road(self):
        job = self.job.train(optimizer=OPTIMIZERS[1])
        self.start(job.train(steps=10)).expect(0)
        self.start(job.train(steps=20).cluster(workers=5, exchange="servers")).expect(0, "step 10")
        self.start(job.cluster(workers=1, nodes=1)).expect(0, "step 20")
        self.assert_close(self.out.tensors(), self.train(job).tensors(), 1e-4)

    def test_after_the_folder_and_the_data_have_moved(self):
        shutil.move(self.train(self.job.train(steps=10)).path, self.out.path)
        moved = self.job.data(train=write_rows(self.folder, "moved", make_rows(TRAIN_ROWS, seed=1)))
        self.start(moved).expect(0, "checkpoint at step 10  [")
        self.assert_undisturbed(self.job)

    def test_a_finished_job_says_so(self):
        first = self.start(self.job).expect(0)
        before = self.out.snapshot()
        self.assertEqual(self.start(self.job).expect(0, "already finished").stdout, first.stdout)
        self.start(self.job.train(steps=10)).expect(0, "already finished")
        for node in self.start_nodes(self.with_tracker_port(self.job)).values():
            node.expect(0, "already finished")
        self.assertEqual(self.out.snapshot(), before)

    def test_a_deleted_model_is_written_again(self):
        self.start(self.job).expect(0)
        before = self.out.summary()
        self.out.model.unlink()
        self.start(self.job).expect(0, "checkpoint at step 30  [")
        self.assert_undisturbed(self.job)
        self.assertEqual(self.out.summary(), before)

    def test_fresh_starts_over_and_spares_other_files(self):
        self.start(self.job.train(seed=8, steps=40)).expect(0)
        (self.out.path / "notes.txt").write_text("mine")
        for _ in range(2):
            self.assertNotIn("resuming", self.start(self.job, "--fresh").expect(0, "1/30").stderr)
            self.assert_undisturbed(self.job)
            self.assertEqual(self.out.checkpoints(), [30])
            self.assertEqual(len(self.out.metrics()), 30)
        self.assertEqual((self.out.path / "notes.txt").read_text(), "mine")


class StopTest(ClusterTest):
    def assert_stop_saves(self, job, send, status):
        # With no checkpoint on the schedule, only the signal can bring one about.
        job = job.endless().train(checkpoint={"every": "1d"})
        run = self.start(job)
        seen = self.until(self.out.step, "a step")
        send(run)
        run.expect(status, "run the same command")
        summary = self.out.summary()
        self.assertEqual((summary["status"], summary["recoveries"]), ("stopped", 0))
        self.assertGreaterEqual(summary["steps"], seen)
        self.assertEqual(self.out.checkpoints(), [summary["steps"]])
        self.assertEqual(self.out.step(), summary["steps"])
        self.assertFalse(self.out.model.exists())
        self.assert_resumes_undisturbed(job)
        self.assertEqual(self.out.summary()["recoveries"], 0)

    def test_sigterm(self):
        self.assert_stop_saves(self.job, lambda run: run.send(signal.SIGTERM), STOPPED)

    def test_sigterm_to_every_process(self):
        self.assert_stop_saves(self.job.cluster(exchange="servers"),
                               lambda run: run.send_to_group(signal.SIGTERM), STOPPED)

    def test_ctrl_c(self):
        self.assert_stop_saves(self.job, lambda run: run.send_to_group(signal.SIGINT), INTERRUPTED)

    def test_a_terminal_that_closes(self):
        self.assert_stop_saves(self.job, lambda run: run.send_to_group(signal.SIGHUP),
                               128 + signal.SIGHUP)

    def test_a_terminal_that_closes_under_nohup(self):
        run = self.start(self.job.endless(), prefix=["nohup"])
        self.until_training()
        run.send_to_group(signal.SIGHUP)
        self.until_training()
        self.stop(run)
        self.assertEqual(self.out.generation(), 1)

    def test_while_waiting_for_other_nodes(self):
        job = self.with_tracker_port(self.job)
        tracker, member = self.start_node(job, "node0"), self.start_node(job, "node1")
        self.until(lambda: len(self.out.nodes()) == 2, "two nodes to join")
        self.stop(member, tracker)
        self.assertEqual(self.out.summary()["status"], "stopped")
        self.start(job).expect(0)
        self.assert_undisturbed(job)

    def test_finishing_at_the_very_step_of_the_stop(self):
        run = self.start(self.job.endless())
        self.until(self.out.step, "a step")
        self.stop(run)
        job = self.job.train(steps=self.out.summary()["steps"])
        self.start(job).expect(0)
        self.assert_undisturbed(job)


class ContinueFromTest(ClusterTest):
    def test_two_days_equal_one_run_over_both(self):
        days = [make_rows(7 * BATCH_SIZE, seed=3), make_rows(5 * BATCH_SIZE, seed=4)]
        monday, tuesday, both = (write_rows(self.folder, name, rows) for name, rows in [
            ("monday", days[0]), ("tuesday", days[1]), ("both", days[0] + days[1])])
        for optimizer in OPTIMIZERS:
            for exchange in EXCHANGES:
                with self.subTest(optimizer=optimizer, exchange=exchange):
                    job = self.job.cluster(exchange=exchange).train(
                        optimizer=optimizer, shuffle=False, steps=None, epochs=1)
                    first = self.train(job.data(train=monday))
                    before = first.snapshot()
                    later = job.data(train=tuesday).cluster(nodes=2).train(
                        continue_from=str(first.path))
                    second = self.train(later.train(steps=2))
                    self.start(later, out=second).expect(0, "checkpoint at step 2  [")
                    self.assert_undisturbed(job.data(train=both), second)
                    self.assertEqual(first.snapshot(), before)

    def test_what_cannot_be_continued(self):
        earlier = self.train(self.job.train(optimizer=OPTIMIZERS[0]))
        job = self.job.train(continue_from=str(earlier.path))
        before = earlier.snapshot()
        self.start(job).expect(2, "train.continue_from", "optimizer")
        self.start(job.model(layers=WIDE[:3] + WIDE[5:])).expect(2, "the models differ")
        self.start(job, "--fresh", out=earlier).expect(2, "own --out")
        self.assertEqual(earlier.snapshot(), before)


class RefusedFolderTest(ClusterTest):
    def test_another_jobs(self):
        self.start(self.job).expect(0)
        before = self.out.snapshot()
        job = self.with_tracker_port(self.job).train(steps=50)
        for other, *phrases in [
            (job.train(seed=8), "train.seed is 8 here, but 7"),
            (job.train(batch_size=12), "train.batch_size"),
            (job.train(shuffle=False), "train.shuffle"),
            (job.train(optimizer={"type": "adam", "lr": 0.5}), "train.optimizer.lr", "0.5"),
            (job.model(layers=WIDE[:3] + WIDE[5:]), "model.layers"),
        ]:
            for arguments in ([], ["--node", "node0"], ["--node", "node1"]):
                self.start(other, *arguments).expect(2, "another job", "--fresh", *phrases)
        self.assertEqual(self.out.snapshot(), before)

    def test_one_whose_data_has_changed_by_a_pixel_or_a_label(self):
        rows = make_rows(100, seed=3)
        job = self.job.data(train=write_rows(self.folder, "changing", rows))
        self.start(job).expect(0)
        before = self.out.snapshot()
        image, label = rows[57]
        for row in [(image[:-1] + bytes([image[-1] ^ 1]), label), (image, (label + 1) % 10)]:
            write_rows(self.folder, "changing", rows[:57] + [row] + rows[58:])
            self.start(job.train(steps=50)).expect(2, "another job", "data.train")
        self.assertEqual(self.out.snapshot(), before)

    def test_one_with_another_jobs_checkpoint(self):
        self.start(self.job.train(steps=10)).expect(0)
        other = self.train(self.job.train(seed=8, steps=20))
        shutil.copytree(other.checkpoint(20), self.out.checkpoint(20))
        before = self.out.snapshot()
        self.start(self.job).expect(2, "another job", "train.seed")
        self.assertEqual(self.out.digest(), before["model.safetensors"][0])
        self.assertEqual(self.out.checkpoints(), [10, 20])

    def test_a_live_jobs(self):
        # A job that waits for a node is live, yet writes nothing.
        job = self.with_tracker_port(self.job).cluster(nodes=2)
        tracker = self.start_node(job, "node0")
        self.until(self.out.nodes, "the Tracker to start")
        before = self.out.snapshot()
        alias = self.new_path("alias")
        alias.symlink_to(self.out.path)
        rivals = [self.start(self.job), self.start(self.job.train(seed=8), "--fresh"),
                  self.start(self.job, out=RunFolder(alias)), self.start_node(job, "node0")]
        for rival in rivals:
            rival.expect(2, "in use by a live job")
        self.assertEqual(self.out.snapshot(), before)
        self.start_node(job, "node1").expect(0)
        tracker.expect(0)
        self.assert_undisturbed(job)
