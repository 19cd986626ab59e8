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
    def test_includes_that_run_down_or_stay_in_a_folder_pass(self) -> None:
        for name, line in [
            ("apps/main.cpp", '#include "actors/runtime/node.hpp"'),
            ("actors/server/server.cpp", '#include "actors/runtime/log.hpp"'),
            ("messages/payload.hpp", "#include <caf/fwd.hpp>"),
            ("learning/net/net.cpp", '#include "../base/shape.hpp"'),
            ("config/job.cpp", '#include "config/job.hpp"'),
            ("learning/net/net.cpp", "#include <troupe/error.hpp>"),
            ("apps/examples/own/own.cpp", "#include <troupe/troupe.hpp>"),
            ("include/troupe/c_api.h", "#include <stdint.h>"),
            ("config/job.cpp", '// #include "apps/run.hpp"'),
            ("tests/config/job_test.cpp", '#include "apps/run.hpp"'),
        ]:
            with self.subTest(name=name, line=line):
                self.assertEqual(check(name, line), (0, ""))

    def test_includes_that_run_up_or_sideways_or_reach_caf_fail(self) -> None:
        for name, header in [
            ("apps/main.cpp", '"tests/support/scratch.hpp"'),
            ("actors/stub/stub.cpp", '"apps/run.hpp"'),
            ("actors/stub/stub.cpp", '"actors/server/server.hpp"'),
            ("actors/runtime/node.cpp", '"actors/worker/worker.hpp"'),
            ("actors/runtime/node.cpp", '"actors/runtime/links/tls.hpp"'),
            ("messages/payload.hpp", "<actors/runtime/node.hpp>"),
            ("learning/tables/shards.hpp", '"learning/net/net.hpp"'),
            ("learning/net/net.cpp", '"../../messages/payload.hpp"'),
            ("learning/net/net.cpp", "<caf/all.hpp>"),
            ("learning/net/net.cpp", "<troupe/actors.hpp>"),
            ("include/troupe/job.hpp", '"config/job.hpp"'),
            ("include/troupe/job.hpp", "<fmt/format.h>"),
            ("include/troupe/job.hpp", "<caf/fwd.hpp>"),
            ("config/job.cpp", '"learning/base/shape.hpp"'),
            ("config/job.cpp", '"caf/fwd.hpp"'),
        ]:
            with self.subTest(name=name, header=header):
                message = f"{name}:2: {Path(name).parent}/ may not include {header[1:-1]}\n"
                self.assertEqual(check(name, f"#  include {header}"), (1, message))

    def test_an_example_sees_only_public_headers(self) -> None:
        status, said = check("apps/examples/own/own.cpp", '#include "config/job.hpp"')
        self.assertEqual(status, 1)
        self.assertIn("may not include config/job.hpp", said)

    def test_a_new_folder_needs_a_level(self) -> None:
        status, said = check("learning/new/new.cpp", "")
        self.assertEqual(status, 1)
        self.assertIn("learning/new/ has no place", said)


if __name__ == "__main__":
    unittest.main()
