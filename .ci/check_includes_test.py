"""Shows that the include check fails when it should, and only then."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECK = Path(__file__).resolve().with_name("check_includes.py")


def check(name: str, line: str) -> tuple[int, str]:
    """The exit status and messages for a project whose one file has this as its second line."""
    with tempfile.TemporaryDirectory() as root:
        source = Path(root, name)
        source.parent.mkdir(parents=True)
        source.write_text(f"#include <vector>\n{line}\n")
        result = subprocess.run(
            [sys.executable, CHECK, name], cwd=root, capture_output=True, text=True)
    return result.returncode, result.stderr


class IncludeDirection(unittest.TestCase):
    def test_includes_that_run_down_or_level_pass(self) -> None:
        for name, line in [
            ("apps/main.cpp", '#include "actors/runtime/node.hpp"'),
            ("messages/payload.hpp", "#include <caf/fwd.hpp>"),
            ("learning/net/net.cpp", '#include "../shape.hpp"'),
            ("config/job.cpp", '#include "config/job.hpp"'),
            ("learning/net/net.cpp", "#include <troupe/error.hpp>"),
            ("config/job.cpp", '// #include "apps/run.hpp"'),
            ("tests/config/job_test.cpp", '#include "apps/run.hpp"'),
        ]:
            with self.subTest(name=name, line=line):
                self.assertEqual(check(name, line), (0, ""))

    def test_includes_that_run_up_or_reach_caf_fail(self) -> None:
        for name, header in [
            ("apps/main.cpp", '"tests/support/scratch.hpp"'),
            ("actors/stub/stub.cpp", '"apps/run.hpp"'),
            ("messages/payload.hpp", "<actors/runtime/node.hpp>"),
            ("messages/payload.hpp", "<troupe/troupe.hpp>"),
            ("learning/net/net.cpp", '"../../messages/payload.hpp"'),
            ("learning/net/net.cpp", "<caf/all.hpp>"),
            ("config/job.cpp", '"learning/base/shape.hpp"'),
            ("config/job.cpp", '"caf/fwd.hpp"'),
        ]:
            with self.subTest(name=name, header=header):
                message = f"{name}:2: {name.split('/')[0]}/ may not include {header[1:-1]}\n"
                self.assertEqual(check(name, f"#  include {header}"), (1, message))


if __name__ == "__main__":
    unittest.main()
