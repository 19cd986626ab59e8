#!/usr/bin/env python3
"""Runs clang-tidy on the given sources, those of one folder together.

Nearly all of clang-tidy's time goes into the system's headers, which such a batch reads once. A
batch can hide a missing include, so with --alone each source that the build batches too is also
parsed by itself.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

Flags = tuple[str, ...]


def flags_in(command: str) -> Flags:
    """Those that decide what a source means. Compiler warnings are GCC's to give."""
    words = shlex.split(command)
    return ("-w", *(word for before, word in zip(words, words[1:])
                    if word.startswith(("-D", "-I", "-std", "-isystem", "-fopenmp"))
                    or before == "-isystem"))


def configure(build: Path, unity: str) -> dict[Path, Flags]:
    """The flags of each source that the build compiles by itself."""
    options = ["-DTROUPE_TESTS=ON", f"-DTROUPE_UNITY={unity}",
               "-DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON"]
    subprocess.run(["cmake", "-S", ROOT, "-B", build, *options], check=True,
                   stdout=subprocess.DEVNULL)
    entries = json.loads((build / "compile_commands.json").read_text())
    return {Path(entry["file"]).resolve(): flags_in(entry["command"]) for entry in entries}


def batches_of(sources: list[Path], flags: dict[Path, Flags]) -> list[list[Path]]:
    """A program, a source that checks its own includes, and one that the build lacks stay alone."""
    batches: dict[tuple[Path, Flags], list[Path]] = defaultdict(list)
    for source in sources:
        is_alone = source not in flags or re.search(r"int main\(|#error", source.read_text())
        batches[source if is_alone else source.parent, flags.get(source, ())].append(source)
    return sorted(batches.values(), key=len, reverse=True)


def tidy_command(batch: list[Path], flags: dict[Path, Flags], build: Path, name: str) -> list[str]:
    tidy = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
    if len(batch) == 1:
        return [*tidy, "-p", str(build), "--extra-arg=-w", str(batch[0])]
    joined = build / name
    joined.write_text("".join(f'#include "{source}"  // NOLINT(bugprone-suspicious-include)\n'
                              for source in batch))
    return [*tidy, str(joined), "--", *flags[batch[0]]]


def passes(command: list[str]) -> bool:
    """Holding back the output keeps it in one piece."""
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        print(result.stdout, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alone", action="store_true")
    parser.add_argument("build", type=Path)
    parser.add_argument("sources", type=Path, nargs="+")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    sources = [source.resolve() for source in arguments.sources]
    never_batched = configure(build, "ON")
    flags = configure(build, "OFF")
    batches = batches_of(sources, flags)
    commands = [tidy_command(batch, flags, build, f"batch-{number}.cpp")
                for number, batch in enumerate(batches)]
    commands += [["clang++", "-fsyntax-only", *flags[source], str(source)]
                 for batch in batches if arguments.alone and len(batch) > 1
                 for source in batch if source not in never_batched]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(passes, commands))) else 1


if __name__ == "__main__":
    sys.exit(main())
