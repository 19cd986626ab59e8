"""OpenMP's variables change no model and bind no node, and every limit that strikes is named."""

import itertools
import os
import re
import signal
import subprocess
import unittest
from pathlib import Path

from worlds import KMEANS, WorldTest

USERS = itertools.count(40000 + os.getpid() % 200 * 100)

needs_root = unittest.skipUnless(os.geteuid() == 0, "it needs root")


def limited(**limits):
    return ("prlimit", *(f"--{name}={value}" for name, value in limits.items()))


def with_processes(count):
    """Root is exempt from ulimit -u, and a user's other processes count, even those that have
    ended and are not reaped. So each takes a new user, and lets it read the build."""
    user = next(USERS)
    return ("setpriv", f"--reuid={user}", "--inh-caps=+dac_override",
            "--ambient-caps=+dac_override", "--securebits=+no_setuid_fixup",
            *limited(nproc=count))


class OpenMpTest(WorldTest):
    def test_variables_that_take_threads_away_change_no_bit(self):
        job = self.job.cluster(nodes=1, workers=1, threads_per_worker=2).train(steps=3)
        for variables in ({"OMP_THREAD_LIMIT": "1"},
                          {"OMP_DYNAMIC": "true", "OMP_MAX_ACTIVE_LEVELS": "0",
                           "OMP_NUM_THREADS": "1,3"}):
            with self.subTest(variables):
                self.assert_undisturbed(job, self.train(job, env=variables))

    def test_no_thread_of_a_node_is_bound(self):
        cpus = os.sched_getaffinity(0)
        job = self.job.endless().cluster(nodes=1, workers=1, threads_per_worker=2)
        self.start(job, env={"OMP_PROC_BIND": "true", "GOMP_CPU_AFFINITY": str(min(cpus))})
        self.until(self.out.newest_checkpoint, "a checkpoint")
        for thread in os.listdir(f"/proc/{self.out.nodes()['node0']['pid']}/task"):
            self.assertEqual(os.sched_getaffinity(int(thread)), cpus)

    def test_launched_programs_keep_their_thread_limit_and_are_not_bound(self):
        script = 'echo "$OMP_THREAD_LIMIT,$OMP_PLACES"; grep Cpus_allowed: /proc/self/status'
        run = self.launch(1, "sh", "-c", script,
                          env={"OMP_THREAD_LIMIT": "3", "OMP_PLACES": "threads(1)"}).expect(0)
        own = re.search("Cpus_allowed:.*\n", Path("/proc/self/status").read_text())[0]
        self.assertEqual(run.stdout, "3,\n" + own)

    def test_idle_threads_spin_briefly_unless_the_user_chooses(self):
        for variables, count in (({}, 3000), ({"GOMP_SPINCOUNT": "77"}, 77),
                                 ({"OMP_WAIT_POLICY": "passive"}, 0)):
            self.troupe("--version", env={"OMP_DISPLAY_ENV": "verbose", **variables}).expect(
                0, f"GOMP_SPINCOUNT = '{count}'")


class ShortageTest(WorldTest):
    def setUp(self):
        super().setUp()
        self.job = self.job.cluster(nodes=1, workers=1, threads_per_worker=2).train(steps=2)

    def raise_until_enough(self, limits, start, phrase):
        """Each limit strikes a little later than the one before, until one is enough."""
        for limit in limits:
            process = start(limit)
            if process.wait() == 0:
                self.assertNotEqual(limit, limits[0], "the lowest limit was enough")
                return
            process.expect(1, phrase.format(limit))
        self.fail(f"no limit was enough\n{self.transcripts()}")

    def start_anew(self, prefix):
        self.out = self.new_out()
        return self.start(self.job, prefix=prefix)

    @needs_root
    def test_a_job_out_of_processes(self):
        self.raise_until_enough(range(1, 30), lambda count: self.start_anew(with_processes(count)),
                                "may have {} (ulimit -u)")
        self.assert_undisturbed(self.job)

    @needs_root
    def test_a_program_out_of_processes(self):
        self.raise_until_enough(range(1, 30), lambda count: self.run_program(
            *with_processes(count), KMEANS, 1), "may have {} (ulimit -u)")

    def test_a_job_out_of_files(self):
        self.raise_until_enough(range(4, 40), lambda count: self.start_anew(limited(nofile=count)),
                                "may have {}; raise ulimit -n")
        self.assert_undisturbed(self.job)

    def test_a_tracker_that_cannot_accept_its_nodes(self):
        job = self.with_tracker_port(self.job).cluster(nodes=2, workers=2)
        first = self.start_node(job, "node0")
        self.until_said(first, "waiting for")
        in_use = len(os.listdir(f"/proc/{first.pid}/fd"))
        subprocess.run([*limited(nofile=in_use // 2), f"--pid={first.pid}"], check=True)
        self.start_node(job, "node1")
        first.expect(1, "raise ulimit -n")

    def test_a_job_out_of_memory(self):
        job = self.job.model(layers=[{"type": "flatten"}, {"type": "linear", "units": 2_000_000},
                                     {"type": "linear", "units": 10}])
        for limit, named in (("as", "1.0 GiB of address space (ulimit -v)"),
                             ("data", "1.0 GiB of data (ulimit -d)")):
            with self.subTest(limit):
                self.start(job, out=self.new_out(), prefix=limited(**{limit: 2**30})).expect(
                    1, "out of memory", named)


@needs_root
class CgroupTest(WorldTest):
    """Each command has a mount namespace, in which a folder of the test's stands for its cgroup."""

    def setUp(self):
        super().setUp()
        self.group = self.folder / "group"
        self.group.mkdir()
        (self.group / "cgroup").write_text("0::/\n")
        (self.group / "mountinfo").write_text(f"9 1 0:9 / {self.group} rw - cgroup2 cgroup2 rw\n")
        (self.group / "memory.max").write_text("1048576\n")
        (self.group / "cpu.max").write_text("50000 100000\n")
        self.count_kills(5)
        self.prefix = ("unshare", "--mount", "sh", "-c", 'for f in cgroup mountinfo; do mount '
                       '--bind "$0/$f" /proc/$$/$f || exit; done; exec "$@"', self.group)
        if subprocess.run([*self.prefix, "true"], capture_output=True).returncode != 0:
            self.skipTest("mount namespaces are not available")

    def count_kills(self, count):
        (self.group / "events").write_text(f"oom 0\noom_kill {count}\n")
        (self.group / "events").replace(self.group / "memory.events")

    def test_check_compares_the_job_with_the_cgroup(self):
        check = self.check(self.job.cluster(threads_per_worker=2), prefix=self.prefix).expect(
            0, "warning: the job needs about", f"1.0 MiB of memory ({self.group}/memory.max)")
        self.assertIn(f"gives 0.5 cores ({self.group}/cpu.max)", check.stdout)
        self.assertIn("6 compute threads", check.stdout)

    def test_only_a_kill_that_the_cgroup_counted_is_put_down_to_memory(self):
        job = self.job.endless().cluster(nodes=1, workers=1, max_restarts=1)
        run = self.start(job, prefix=self.prefix)
        self.until(self.out.nodes, "the node")
        gone = self.signal_node(run, "node0", signal.SIGKILL)
        self.until(lambda: self.out.nodes().get("node0", {}).get("pid", gone) != gone, "a restart")
        self.assertIn("signal 9 (Killed); restarting", run.stderr)
        self.count_kills(6)
        self.signal_node(run, "node0", signal.SIGKILL)
        self.until_said(run, "out-of-memory killer")
        self.assertIn(f"1.0 MiB of memory ({self.group}/memory.max)", run.stderr)

    def test_a_rank_that_the_kernel_killed_is_said_to_be_out_of_memory(self):
        script = 'echo oom_kill 6 >"$0/events" && mv "$0/events" "$0/memory.events"; kill -9 $$'
        run = self.launch(1, "sh", "-c", script, self.group, flags=("--max-restarts", 0),
                          prefix=self.prefix)
        self.until_said(run, "rank 0 was killed by signal 9 (Killed) from the kernel's out-of")
