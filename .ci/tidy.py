#!/usr/bin/env python3
"""Runs clang-tidy on the given sources and headers, those of one folder together.

Nearly all of clang-tidy's time goes into the system's headers, which such a batch reads once. A
batch can hide a missing include, so each of its sources is also parsed by itself.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ARROW_READER = ROOT / "apps" / "arrow_reader"

Flags = tuple[str, ...]


def flags_in(command: str) -> Flags:
    """Those that decide what a source means. Compiler warnings are GCC's to give."""
    words = shlex.split(command)
    return ("-w", *(word for before, word in zip(words, words[1:])
                    if word.startswith(("-D", "-I", "-std", "-isystem", "-fopenmp"))
                    or before == "-isystem"))


def configure(build: Path) -> dict[Path, Flags]:
    """The flags of each source of the build."""
    options = ["-DTROUPE_TESTS=ON", "-DTROUPE_UNITY=OFF", "-DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON"]
    subprocess.run(["cmake", "-S", ROOT, "-B", build, *options], check=True,
                   stdout=subprocess.DEVNULL)
    entries = json.loads((build / "compile_commands.json").read_text())
    return {Path(entry["file"]).resolve(): flags_in(entry["command"]) for entry in entries}


def flags_for(file: Path, known: dict[Path, Flags]) -> Flags:
    """A header takes those of a source beside it, or else those that can see every library."""
    beside = (flags for source, flags in known.items() if source.parent == file.parent)
    widest = next(flags for source, flags in known.items()
                  if source.is_relative_to(ROOT / "tests" / "library"))
    return known[file] if file in known else next(beside, widest)


def batches_of(files: list[Path], flags: dict[Path, Flags]) -> list[list[Path]]:
    """A program stays alone."""
    batches: dict[tuple[Path, Flags], list[Path]] = defaultdict(list)
    for file in files:
        is_alone = "int main(" in file.read_text()
        batches[file if is_alone else file.parent, flags[file]].append(file)
    return sorted(batches.values(), key=len, reverse=True)


def tidy_command(batch: list[Path], flags: Flags, joined: Path) -> list[str]:
    joined.write_text("".join(f'#include "{file}"  // NOLINT(bugprone-suspicious-include)\n'
                              for file in batch))
    return ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(joined),
            "--", *flags]


def passes(command: list[str]) -> bool:
    """Holding back the output keeps it in one piece."""
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        print(result.stdout, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    known = configure(build)
    files: list[Path] = [file.resolve() for file in arguments.files]
    if not any(source.parent == ARROW_READER for source in known):
        print(f"Without Apache Arrow, clang-tidy leaves out {ARROW_READER}.", flush=True)
        files = [file for file in files if file.parent != ARROW_READER]
    flags = {file: flags_for(file, known) for file in files}
    batches = batches_of(files, flags)
    commands = [tidy_command(batch, flags[batch[0]], build / f"batch-{number}.cpp")
                for number, batch in enumerate(batches)]
    commands += [["clang++", "-fsyntax-only", *flags[file], str(file)]
                 for batch in batches if len(batch) > 1 for file in batch if file in known]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(passes, commands))) else 1


if __name__ == "__main__":
    sys.exit(main())
