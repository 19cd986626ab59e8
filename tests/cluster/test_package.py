"""The .deb holds a program and a library that work away from the checkout."""

import shutil
import signal
import subprocess
import sys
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

    def configure(self, prefix, languages, lines, *options):
        """Configures a project of these lines. Returns its folder and the output."""
        project = self.new_path("project")
        project.mkdir()
        (project / "CMakeLists.txt").write_text(
            f"cmake_minimum_required(VERSION 3.22)\nproject(own LANGUAGES {languages})\n{lines}")
        return project, self.output_of("cmake", "-S", project, "-B", project / "build",
                                       f"-DCMAKE_PREFIX_PATH={prefix}", *options)

    def check_an_optional_dependency(self, prefix):
        lines = 'find_package(troupe QUIET)\nmessage(STATUS "found=${troupe_FOUND}")'
        for languages, options, found in [
                ("CXX", ["-DCMAKE_DISABLE_FIND_PACKAGE_OpenCL=ON"], 1),
                ("CXX", ["-DCMAKE_DISABLE_FIND_PACKAGE_LibArchive=ON"], 0),
                ("CXX", ["-DCMAKE_FIND_ROOT_PATH=/absent",
                         "-DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY"], 0),
                ("NONE", [], 0)]:
            _, said = self.configure(prefix, languages, lines, *options)
            self.assertIn(f"-- found={found}\n", said, options)

    def check_a_shared_library(self, prefix):
        """Links every object of the static libraries into a shared one, and calls it."""
        archives = " ".join(map(str, prefix.rglob("libtroupe_*.a")))
        project, _ = self.configure(prefix, "CXX", f"""
            find_package(troupe REQUIRED)
            file(WRITE module.cpp [[
                #include <troupe/troupe.hpp>
                extern "C" int ranks() {{ return troupe::communicator::from_environment().size(); }}
            ]])
            add_library(module SHARED module.cpp)
            target_link_libraries(module PRIVATE -Wl,--whole-archive {archives}
                                  -Wl,--no-whole-archive troupe::troupe)""")
        self.output_of("cmake", "--build", project / "build")
        call = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).ranks())"
        run = self.launch(2, sys.executable, "-c", call, project / "build" / "libmodule.so")
        self.assertEqual(lines_of(run.expect(0)), ["2", "2"])

    def check_two_programs(self, own_actors, watch_worker):
        out, file = self.new_out(), self.write_json(self.job.endless().document)
        host = self.run_program(own_actors, file, out.path)
        watcher = self.run_program(watch_worker, out.path, 1)
        self.until(lambda: ": loss " in watcher.stdout, "the Worker's progress")
        host.send(signal.SIGKILL)
        self.assertIn("worker 1 is down: lost node node1", watcher.expect(0).stdout)

    def test_the_installed_program_and_examples_work(self):
        prefix = self.install()
        troupe, examples = prefix / "bin" / "troupe", self.build_examples(prefix)
        self.check_scoring(troupe, examples["score_row"])
        self.check_an_optional_dependency(prefix)
        self.check_a_shared_library(prefix)

        out = self.new_out()
        said = self.output_of(examples["own_actors"], self.write_json(self.job.document), out.path)
        self.assertRegex(said, r"barrier: \d+ steps are done\n(.*\n)+finished 30 steps\n")
        self.assert_undisturbed(self.job, out)
        self.check_two_programs(examples["own_actors"], examples["watch_worker"])

        said = self.output_of(examples["own_parts"], self.write_json(self.job.document),
                              self.new_out().path, "train.steps=100")
        self.assertRegex(said, r"finished 100 steps\ntest accuracy 0\.[89](.*\n)+.* 10 classes")

        launch = [troupe, "launch", "-n", 3, "--"]
        run = self.run_program(*launch, examples["hello_ranks"]).expect(0)
        self.assertEqual(lines_of(run), greetings(3))
        run = self.run_program(*launch, examples["kmeans"], 10).expect(0)
        self.assertEqual(lines_of(run, "centre"), self.centres(3, 10))
