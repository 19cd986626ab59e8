"""Checks that includes run down the list of folders and never up.

Run it from the top of the repository, with C++ files as its arguments.
"""

import os
import re
import sys
from pathlib import Path

ROLES = ["tracker", "trainer", "worker", "stub", "server", "barrier", "collective", "monitor"]

# A folder may include itself and any on a later line. Those on one line may not include each other.
LEVELS = [
    ["apps", "apps/examples/*", "apps/arrow_reader"],
    ["apps/commands"],
    ["apps/bench"],
    ["apps/launcher", "apps/watch"],
    ["library/c_api"],
    ["library/job", "library/ranks", "library/scoring", "library/extensions"],
    ["library/serving"],
    ["library/serving/requests"],
    ["library/telemetry"],
    ["library/http"],
    ["library"],
    [f"actors/{role}" for role in ROLES],
    ["actors/runtime/links"],
    ["actors/runtime"],
    ["messages"],
    ["learning/init"],
    ["learning/job"],
    ["learning/recipes"],
    ["learning/retrieval"],
    ["learning/scoring", "learning/continuing"],
    ["learning/storage"],
    ["learning/algorithms"],
    ["learning/plan"],
    ["learning/net"],
    ["learning/net/partition"],
    ["learning/net/graph"],
    ["learning/net/losses"],
    ["learning/net/metrics"],
    ["learning/layers"],
    ["learning/tables"],
    ["learning/optimizers"],
    ["learning/kernels"],
    ["learning/data/table", "learning/data/libsvm"],
    ["learning/data/features"],
    ["learning/data/csv", "learning/data/idx", "learning/data/arrow", "learning/data/jsonl"],
    ["learning/data/scan"],
    ["learning/data/text"],
    ["learning/data/columns"],
    ["learning/data"],
    ["learning/store"],
    ["learning/base"],
    ["config"],
    ["include/troupe"],
]
LEVEL_OF = {folder: level for level, folders in enumerate(LEVELS) for folder in folders}
OWN_TOPS = {"tests"} | {folder.split("/")[0] for folder in LEVEL_OF}
WITHOUT_CAF = ["learning", "config", "include"]
C_HEADERS = ["stdbool.h", "stddef.h", "stdint.h"]
PUBLIC_ACTORS = Path("include/troupe/actors.hpp")
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


def folder_of(file: Path) -> str:
    return re.sub(r"^apps/examples/.+", "apps/examples/*", file.parent.as_posix())


def file_named(header: str, source: Path) -> Path:
    if header.startswith("."):
        return Path(os.path.normpath(source.parent / header))
    return Path("include", header) if header.startswith("troupe/") else Path(header)


def may_include(source: Path, header: Path) -> bool:
    if header.parts[0] == "caf" or header == PUBLIC_ACTORS:
        return source == PUBLIC_ACTORS or source.parts[0] not in WITHOUT_CAF
    if header.parts[0] not in OWN_TOPS:
        # A user's program sees the standard headers, C++'s without a suffix, and no dependency's.
        return source.parts[0] != "include" or not header.suffix or header.name in C_HEADERS
    own, other = folder_of(source), folder_of(header)
    if own == "apps/examples/*":
        return other == "include/troupe"
    return own == other or LEVEL_OF.get(other, -1) > LEVEL_OF[own]


def violations(source: Path) -> list[str]:
    if source.parts[0] == "tests":
        return []
    own = folder_of(source)
    if own not in LEVEL_OF:
        return [f"{source}: {own}/ has no place in LEVELS, in .ci/check_includes.py"]
    return [
        f"{source}:{number}: {own}/ may not include {include[1]}"
        for number, line in enumerate(source.read_text(encoding="utf-8").splitlines(), start=1)
        if (include := INCLUDE.match(line))
        and not may_include(source, file_named(include[1], source))
    ]


def main(files: list[str]) -> int:
    found = [violation for file in files for violation in violations(Path(file))]
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
