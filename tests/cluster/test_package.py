"""The .deb holds a program and a library that work away from the checkout."""

import shutil
import subprocess
import unittest

from harness import ROOT, TROUPE, ClusterTest
from sparse_jobs import sparse_job, write_csv

PACKAGING = TROUPE.parent / "CPackConfig.cmake"


@unittest.skipUnless(PACKAGING.exists() and shutil.which("dpkg-shlibdeps"),
                     "it needs the build folder and dpkg-dev")
class PackageTest(ClusterTest):
    def output_of(self, *command):
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def test_the_installed_program_trains_and_the_installed_library_scores(self):
        self.output_of("cpack", "--config", PACKAGING, "-B", "packages")
        package, = self.folder.glob("packages/troupe_*.deb")
        self.assertIn("libcaf-dev", self.output_of("dpkg-deb", "--field", package, "Depends"))
        self.output_of("dpkg-deb", "--extract", package, "root")
        prefix = self.folder / "root" / "usr"
        for file in prefix.rglob("*.cmake"):
            self.assertNotIn(str(ROOT), file.read_text(), file)

        job, troupe = sparse_job(), prefix / "bin" / "troupe"
        self.output_of(troupe, "run", self.write_json(job.document), "--out", self.out.path)
        self.assert_undisturbed(job)

        shutil.copytree(ROOT / "apps" / "examples" / "score_row", self.folder / "example")
        self.output_of("cmake", "-S", "example", "-B", "built", f"-DCMAKE_PREFIX_PATH={prefix}")
        self.output_of("cmake", "--build", "built")
        row = {"price": 3, "site": "s7", "ad": "a1", "user": "u1"}
        name, score = self.output_of(self.folder / "built" / "score_row", self.out.path,
                                     *(f"{column}={text}" for column, text in row.items())).split()
        file = write_csv(self.new_path("row.csv"), [list(row.values())], list(row))
        header, expected = self.output_of(troupe, "predict", self.out.path, file).split()
        self.assertEqual(name, header)
        self.assertAlmostEqual(float(score), float(expected), delta=1e-5)
