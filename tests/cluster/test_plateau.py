"""The plateau schedule cuts the rate at the same steps, whatever happens to the run."""

import signal

from harness import ClusterTest
from sparse_jobs import sparse_job


def plateau_job():
    job = sparse_job()
    return job.data(validation=job.document["data"]["test"]).cluster(nodes=2, workers=2).train(
        steps=60, optimizer={"type": "adam", "lr": 0.2}, validate={"every": 4},
        checkpoint={"every": 7}, schedule={"type": "plateau", "gamma": 0.5})


def cuts_of(out):
    return {line["step"]: line["rate_scale"] for line in out.metrics() if "rate_scale" in line}


def misses_of(out, metric, sign):
    scores = {line["step"]: sign * line["validation"][metric]
              for line in out.metrics() if "validation" in line}
    return [step for step, score in scores.items()
            if any(other >= score for earlier, other in scores.items() if earlier < step)]


class PlateauTest(ClusterTest):
    def test_it_gives_the_model_of_milestones_at_its_misses(self):
        job = plateau_job()
        out = self.train(job)
        misses = misses_of(out, "loss", -1)
        self.assertGreater(len(misses), 2)
        self.assertEqual(cuts_of(out), {step: 0.5 ** count for count, step in enumerate(misses, 1)})
        by_hand = job.cluster(nodes=1).train(
            validate=None, schedule={"type": "milestones", "steps": misses, "gamma": 0.5})
        self.assertEqual(out.digest(), self.train(by_hand).digest())

    def test_an_extended_run_follows_early_stoppings_metric_as_a_whole_one_does(self):
        job = plateau_job().cluster(nodes=1).train(early_stopping={"metric": "auc", "patience": 99})
        whole = self.train(job)
        misses = misses_of(whole, "auc", 1)
        self.assertEqual(list(cuts_of(whole)), misses)
        for steps in misses[0], misses[1] + 1, 60:
            self.start(job.train(steps=steps)).expect(0)
        self.assertEqual((cuts_of(self.out), self.out.digest()), (cuts_of(whole), whole.digest()))

    def test_a_kill_changes_no_cut(self):
        job = plateau_job().endless().train(
            validate={"every": 10}, schedule={"type": "plateau", "gamma": 0.9, "patience": 2})
        run = self.start(job)
        self.until_said(run, "has not improved")
        self.until_training()
        self.signal_node(run, "node0", signal.SIGKILL)
        self.until_said(run, "resuming from the checkpoint")
        self.until_training()
        self.stop(run)
        self.assert_resumes_undisturbed(job)
        self.assertGreater(len(cuts_of(self.out)), 2)

    def test_it_needs_a_validation_set_and_one_group(self):
        self.start(sparse_job().train(schedule={"type": "plateau"})).expect(
            2, "train.schedule: the job has no such set", "data.validation")
        self.start(plateau_job().cluster(worker_groups=2, exchange=None)).expect(
            2, "train.schedule", "use one group")
