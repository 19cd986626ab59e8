"""Host names with several addresses or none yet, and link-local addresses."""

import subprocess

from namespaces import Names, Network
from worlds import HELLO, WorldTest, greetings, lines_of


class NamesTest(WorldTest):
    def start_pods(self, prefix, index, port, out):
        """One of a job, and one of a program."""
        env = {"JOB_COMPLETION_INDEX": str(index), "TROUPE_INSECURE": "1"}
        job = self.job.cluster(nodes=2, tracker=f"train-0.train:{port}")
        return [self.start_node(job, "auto", prefix=prefix, out=out, env=env),
                self.run_program(*prefix, HELLO, **env, TROUPE_WORLD_SIZE=2,
                                 TROUPE_TRACKER=f"train-0.train:{port + 1}")]

    def test_pod_0_waits_until_its_name_means_it(self):
        host, = Network(self, 1).hosts
        # At first a name is unknown, or still has the address of the pod before.
        cases = [(Names(self), 24600, self.new_out(), "not known"),
                 (Names(self, "10.0.0.99 train-0.train"), 24700, self.new_out(), "no address of")]
        firsts = [self.start_pods([*host.prefix, *names.prefix], 0, port, out)
                  for names, port, out, _ in cases]
        for pods, (names, port, out, cause) in zip(firsts, cases):
            for pod in pods:
                self.until_said(pod, "waiting for this process's own host train-0.train")
                self.assertIn(cause, pod.stderr)
            names.set(f"{host.address} train-0.train")
            self.expect_all_finish(
                pods + self.start_pods([*host.prefix, *names.prefix], 1, port, out))
            self.assert_undisturbed(self.job.cluster(nodes=2), out)
            self.assertEqual(lines_of(pods[1]), greetings(2))

    def test_every_address_of_a_name_is_dialled(self):
        first, second = Network(self, 2).hosts
        # One address swallows packets, one of each family refuses, and the last is right.
        second.ip("neighbour add 10.0.0.3 lladdr 02:00:00:00:00:01 dev wire")
        names = Names(self, *(f"{address} head" for address in
                              ("::1", second.address, "10.0.0.3", first.address)))
        job = self.job.cluster(insecure=True, start_timeout="30s", nodes=[
            {"host": "head", "port": 24600}, {"host": second.address}])
        self.expect_all_finish([
            self.start_node(job, "node0", "--listen", first.address, prefix=first.prefix),
            self.start_node(job, "node1", prefix=[*second.prefix, *names.prefix])])
        self.assert_undisturbed(job)

    def test_link_local_addresses_on_interfaces_of_different_names(self):
        hosts = Network(self, 3).hosts
        try:
            for index, host in enumerate(hosts):
                host.ip("link set wire down")
                host.ip(f"link set wire name Wire{index}")
                host.ip(f"link set Wire{index} up")
                host.ip(f"address add fe80::{index + 1}/64 dev Wire{index} nodad")
        except subprocess.CalledProcessError:
            self.skipTest("this kernel has no link-local addresses")
        self.expect_all_finish([
            self.start_node(self.job.cluster(insecure=True), "auto", prefix=host.prefix, env={
                "JOB_COMPLETION_INDEX": str(index),
                "TROUPE_TRACKER": f"[fe80::1%Wire{index}]:24600"})
            for index, host in enumerate(hosts)])
        self.assertEqual(self.out.summary()["recoveries"], 0)
        self.assert_undisturbed(self.job)
