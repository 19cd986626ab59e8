"""The .deb holds a program and a library that work away from the checkout."""

import shutil
import subprocess
import unittest
from concurrent.futures import ThreadPoolExecutor

from harness import ROOT, TROUPE
from sparse_jobs import sparse_job, write_csv
from worlds import WorldTest, greetings, lines_of

PACKAGING = TROUPE.parent / "CPackConfig.cmake"


@unittest.skipUnless(PACKAGING.exists() and shutil.which("dpkg-shlibdeps"),
                     "it needs the build folder and dpkg-dev")
class PackageTest(WorldTest):
    def output_of(self, *command):
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def install(self):
        self.output_of("cpack", "--config", PACKAGING, "-B", "packages")
        package, = self.folder.glob("packages/troupe_*.deb")
        self.assertIn("libcaf-dev", self.output_of("dpkg-deb", "--field", package, "Depends"))
        self.output_of("dpkg-deb", "--extract", package, "root")
        prefix = self.folder / "root" / "usr"
        for file in prefix.rglob("*.cmake"):
            self.assertNotIn(str(ROOT), file.read_text(), file)
        return prefix

    def build_examples(self, prefix):
        """Builds the installed copy of each, and returns the programs by name."""
        def build(name):
            source = prefix / "share" / "doc" / "troupe" / "apps" / "examples" / name
            self.output_of("cmake", "-S", source, "-B", name, f"-DCMAKE_PREFIX_PATH={prefix}")
            self.output_of("cmake", "--build", name)
            return name, self.folder / name / name

        names = [file.parent.name for file in ROOT.glob("apps/examples/*/CMakeLists.txt")]
        with ThreadPoolExecutor(2) as builders:
            return dict(builders.map(build, names))

    def check_scoring(self, troupe, score_row):
        job = sparse_job()
        self.output_of(troupe, "run", self.write_json(job.document), "--out", self.out.path)
        self.assert_undisturbed(job)
        row = {"price": 3, "site": "s7", "ad": "a1", "user": "u1"}
        name, score = self.output_of(score_row, self.out.path,
                                     *(f"{column}={text}" for column, text in row.items())).split()
        file = write_csv(self.new_path("row.csv"), [list(row.values())], list(row))
        header, expected = self.output_of(troupe, "predict", self.out.path, file).split()
        self.assertEqual(name, header)
        self.assertAlmostEqual(float(score), float(expected), delta=1e-5)

    def test_the_installed_program_and_examples_work(self):
        prefix = self.install()
        troupe, examples = prefix / "bin" / "troupe", self.build_examples(prefix)
        self.check_scoring(troupe, examples["score_row"])

        out = self.new_out()
        said = self.output_of(examples["own_actors"], self.write_json(self.job.document), out.path)
        self.assertRegex(said, r"barrier: \d+ steps are done\n(.*\n)+finished 30 steps\n")
        self.assert_undisturbed(self.job, out)

        said = self.output_of(examples["own_parts"], self.write_json(self.job.document),
                              self.new_out().path, "train.steps=100")
        self.assertRegex(said, r"finished 100 steps\ntest accuracy 0\.[89](.*\n)+.* 10 classes")

        launch = [troupe, "launch", "-n", 3, "--"]
        run = self.run_program(*launch, examples["hello_ranks"]).expect(0)
        self.assertEqual(lines_of(run), greetings(3))
        run = self.run_program(*launch, examples["kmeans"], 10).expect(0)
        self.assertEqual(lines_of(run, "centre"), self.centres(3, 10))
