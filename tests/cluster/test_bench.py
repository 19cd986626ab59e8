"""`troupe bench`."""

import json

from harness import ClusterTest


class BenchTest(ClusterTest):
    def bench(self, *arguments):
        return self.troupe("bench", "allreduce", *arguments)

    def test_json_has_an_entry_for_each_size(self):
        for options in (["-n", 1], ["-n", 2, "--transport", "tcp", "--algorithm", "tree"],
                        ["-n", 3, "--buffers", "shared", "--algorithm", "ring"]):
            run = self.bench(*options, "--bytes", "1.5k,0,8", "--json").expect(0)
            entries = json.loads(run.stdout)
            self.assertEqual([entry.pop("bytes") for entry in entries], [1536, 0, 8])
            self.assertEqual([list(entry) for entry in entries], [["median_us"]] * 3)
            self.assertGreater(entries[0]["median_us"], 0)

    def test_the_other_collectives_check_their_results(self):
        for name in "reduce", "reduce-scatter", "broadcast", "allgather", "all-to-all":
            run = self.troupe("bench", name, "-n", 3, "--bytes", "24", "--json").expect(0)
            self.assertEqual([entry["bytes"] for entry in json.loads(run.stdout)], [24])
        self.troupe("bench", "all-to-all", "-n", 3, "--bytes", "8").expect(2, "multiple of 12")

    def test_the_table(self):
        self.assertRegex(self.bench("-n", 2, "--bytes", "1MB").expect(0).stdout,
                         r"median us .*\n +1\.0 MiB +\d+\.\d ")

    def test_bad_usage(self):
        for arguments, cause in [(["--bytes", "6"], "multiple of 4"),
                                 (["--bytes", "8,"], "--bytes"),
                                 (["--bytes", "1Mxyz"], "1Mxyz"),
                                 (["--bytes", "900000GB"], "memory"),
                                 (["--bytes", "8", "--transport", "udp"], "--transport"),
                                 ([], "--bytes is required")]:
            self.assertEqual(self.bench("-n", 2, *arguments).expect(2, cause).stdout, "")
        self.troupe("bench").expect(2, "subcommand")
