"""`--node auto`, and programs that use the library, under the launchers that users have."""

import shutil
import unittest

from harness import ClusterTest
from namespaces import Host, Network
from sockets import split_address
from worlds import HELLO, KMEANS, MPIRUN, WorldTest, greetings, lines_of


class LaunchersTest(ClusterTest):
    def start_rank(self, job, prefix=(), arguments=(), **variables):
        env = {name: str(value) for name, value in variables.items()}
        return self.start_node(job, "auto", *arguments, env=env, prefix=prefix)

    @unittest.skipUnless(shutil.which("mpirun.openmpi"), "Open MPI is not installed")
    def test_under_mpirun(self):
        tracker = f"127.0.0.1:{self.free_port()}"
        run = self.start_rank(self.job, [*MPIRUN, 3], TROUPE_TRACKER=tracker).expect(0)
        self.assertEqual(run.stdout.count("finished"), 1)
        self.assert_undisturbed(self.job)
        self.start_rank(self.job, [*MPIRUN, 2], TROUPE_TRACKER=tracker).expect(
            2, "count of ranks is 2, but that of cluster.nodes is 3")

    def test_the_tracker_takes_the_port_after_torchruns_and_one_host_needs_no_tls(self):
        port = self.free_port()
        self.expect_all_finish([
            self.start_rank(self.job, RANK=rank, WORLD_SIZE=3, LOCAL_WORLD_SIZE=3,
                            MASTER_ADDR="machine.invalid", MASTER_PORT=port - 1)
            for rank in (2, 0, 1)])
        self.assertEqual(self.out.nodes()["node0"]["address"], f"127.0.0.1:{port}")
        self.assert_undisturbed(self.job)

    def test_pods_find_their_own_addresses(self):
        hosts = Network(self, 3).hosts
        job = self.job.cluster(tls=self.make_certificates())
        self.expect_all_finish([
            self.start_rank(job, host.prefix, JOB_COMPLETION_INDEX=index,
                            TROUPE_TRACKER=f"{hosts[0].address}:24600")
            for index, host in enumerate(hosts)])
        self.assertEqual([split_address(node["address"])[0] for node in self.out.nodes().values()],
                         [host.address for host in hosts])
        self.assert_undisturbed(self.job)

    def test_addresses_that_are_given_are_kept_on_one_host(self):
        host, = Network(self, 1).hosts
        job = self.job.cluster(nodes=2, insecure=True)
        listed = job.cluster(nodes=[{"host": host.address}, {}])
        for each, arguments, variables in [
                (listed, [], {"MASTER_ADDR": "localhost"}),
                (job, ["--advertise", host.address], {"MASTER_ADDR": host.address}),
                (job, [], {"MASTER_ADDR": "localhost", "TROUPE_TRACKER": f"{host.address}:24600"})]:
            self.out = self.new_out()
            self.expect_all_finish([
                self.start_rank(each, host.prefix, arguments, RANK=rank, WORLD_SIZE=2,
                                LOCAL_WORLD_SIZE=2, MASTER_PORT=24599, **variables)
                for rank in range(2)])
            self.assertEqual(self.out.nodes()["node0"]["address"], f"{host.address}:24600")

    def test_loopback_is_refused_if_ranks_are_on_several_hosts(self):
        for rank in range(2):
            self.start_rank(self.job, RANK=rank, WORLD_SIZE=3, LOCAL_WORLD_SIZE=1,
                            MASTER_ADDR="127.0.0.1", MASTER_PORT=self.free_port() - 1).expect(
                2, "ranks on other machines")

    def test_a_tracker_without_a_route_is_awaited_and_then_named(self):
        job = self.job.cluster(tracker="10.0.0.1:24600", start_timeout="300ms")
        self.start_rank(job, Host(self).prefix, JOB_COMPLETION_INDEX=1).expect(
            1, "10.0.0.1 within cluster.start_timeout", "no route")

    def test_what_cannot_work_is_refused(self):
        step = {"SLURM_PROCID": 1, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 3}
        for variables, cause in [({}, "no launcher"),
                                 ({"SLURM_PROCID": 0, "SLURM_NTASKS": 3}, "use srun"),
                                 (step, "TROUPE_TRACKER"),
                                 ({"WORLD_SIZE": 3}, "RANK is not"),
                                 ({"JOB_COMPLETION_INDEX": 3}, "JOB_COMPLETION_INDEX is 3")]:
            self.start_rank(self.job, **variables).expect(2, cause)
        self.assertFalse(self.out.path.exists())


class ProgramsTest(WorldTest):
    @unittest.skipUnless(shutil.which("mpirun.openmpi"), "Open MPI is not installed")
    def test_under_mpirun(self):
        tracker = f"127.0.0.1:{self.free_port()}"
        run = self.run_program(*MPIRUN, 3, HELLO, TROUPE_TRACKER=tracker).expect(0)
        self.assertEqual(lines_of(run), greetings(3))
        run = self.run_program(*MPIRUN, 3, KMEANS, 10, TROUPE_TRACKER=tracker).expect(0)
        self.assertEqual(lines_of(run, "centre"), self.centres(3, 10))

    def test_under_torchruns_variables(self):
        port = self.free_port()
        ranks = [self.run_program(HELLO, RANK=rank, WORLD_SIZE=3, LOCAL_WORLD_SIZE=3,
                                  MASTER_ADDR="localhost", MASTER_PORT=port - 1)
                 for rank in (2, 1, 0)]
        self.expect_all_finish(ranks)
        self.assertEqual([lines_of(rank) for rank in ranks], [[], [], greetings(3)])

    def test_under_mpichs_variables_whatever_is_inherited(self):
        tracker = f"127.0.0.1:{self.free_port()}"
        ranks = [self.run_program(HELLO, PMI_RANK=rank, PMI_SIZE=2, MPI_LOCALNRANKS=2, RANK=0,
                                  WORLD_SIZE=1, SLURM_STEP_ID=-5, SLURM_PROCID=0,
                                  TROUPE_TRACKER=tracker) for rank in range(2)]
        self.expect_all_finish(ranks)
        self.assertEqual(lines_of(ranks[0]), greetings(2))

    def test_pods_on_several_hosts(self):
        hosts, certificates = Network(self, 3).hosts, self.make_certificates()
        pods = [self.run_program(*host.prefix, KMEANS, 10, JOB_COMPLETION_INDEX=index,
                                 TROUPE_WORLD_SIZE=3, TROUPE_TLS=certificates,
                                 TROUPE_TRACKER=f"{hosts[0].address}:24600")
                for index, host in enumerate(hosts)]
        self.expect_all_finish(pods)
        self.assertEqual(lines_of(pods[0], "centre"), self.centres(3, 10))

    def test_a_launcher_that_is_half_configured_gives_no_world_of_one(self):
        for variables, cause in [({"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 2},
                                  "TROUPE_TRACKER"),
                                 ({"JOB_COMPLETION_INDEX": 0}, "TROUPE_WORLD_SIZE"),
                                 ({"DMLC_TASK_ID": 0}, "TROUPE_TRACKER")]:
            self.assertEqual(self.run_program(KMEANS, 1, **variables).expect(2, cause).stdout, "")
