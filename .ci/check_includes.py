"""Checks that includes run down the list of folders and never up, and that CAF stays above
learning/. Run it from the top of the repository, with C++ files as its arguments."""

import os
import re
import sys
from pathlib import Path

FOLDERS = ["tests", "apps", "actors", "messages", "learning", "config"]
WITHOUT_CAF = ["learning", "config"]
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


def folder_of(header: str, source: Path) -> str:
    """The top-level folder that holds a header, or the first part of a foreign one's name."""
    if header.startswith("."):
        header = os.path.normpath(source.parent / header)
    folder = header.split("/")[0]
    if folder != "troupe":
        return folder
    # The public headers, <troupe/...>, are those of actors/api, but for the error type.
    return "config" if header == "troupe/error.hpp" else "actors"


def violations(source: Path) -> list[str]:
    own = source.parts[0]
    if own not in FOLDERS:
        return []
    forbidden = FOLDERS[:FOLDERS.index(own)] + (["caf"] if own in WITHOUT_CAF else [])
    return [
        f"{source}:{number}: {own}/ may not include {include[1]}"
        for number, line in enumerate(source.read_text(encoding="utf-8").splitlines(), start=1)
        if (include := INCLUDE.match(line)) and folder_of(include[1], source) in forbidden
    ]


def main(files: list[str]) -> int:
    found = [violation for file in files for violation in violations(Path(file))]
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
