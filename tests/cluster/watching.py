"""What the tests of `troupe status` and `troupe top` share."""

import json

from harness import ClusterTest


def findings(status, kind):
    return [finding for finding in status["diagnosis"] if finding["kind"] == kind]


class WatchingTest(ClusterTest):
    def setUp(self):
        super().setUp()
        # No deadline ends a freeze, however slowly the test goes.
        self.endless = self.job.endless().cluster(failure_timeout="5m", step_timeout="10m")

    def status(self, *arguments, target=None, **options):
        command = self.troupe("status", target or self.out.path, *arguments, **options)
        command.wait()
        return command

    def until_status(self, condition, what, target=None):
        """Returns the first status that meets `condition`."""
        def look():
            command = self.status("--json", target=target)
            self.processes.remove(command)
            command.close()
            shown[:] = [command.stdout or "{}"]
            status = json.loads(shown[0])
            return status if status and condition(status) else None

        shown = []
        try:
            return self.until(look, what)
        except AssertionError as problem:
            raise AssertionError(f"{problem}\nlast: {json.loads(shown[0]).get('diagnosis')}")

    def until_all_work(self, workers=3):
        return self.until_status(
            lambda status: status["job"] and workers == sum(
                actor["role"] == "worker" and bool(actor["step"]) for actor in status["actors"]),
            "all workers to be seen")
