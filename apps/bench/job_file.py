"""Reads a Troupe job file, for scripts that give the same work to a peer."""

import copy
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "config" / "examples"
JOBS = ROOT / "apps" / "bench" / "jobs"

# Where Debian's dataset-fashion-mnist puts its files.
FASHION_MNIST = "/usr/share/datasets/fashion-mnist"

# Strings are matched too, so that a // inside one is not taken for a comment.
STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


class BenchError(Exception):
    """A failure whose message is all that the user needs."""


def environment() -> dict[str, str]:
    """The variables that a job's paths may use."""
    return {"FASHION_MNIST": FASHION_MNIST, **os.environ}


@dataclass(frozen=True)
class Job:
    file: Path
    # The file's content, with `settings` applied.
    document: dict[str, Any]
    # Changes to the file by dotted key, as `troupe run --set` takes them.
    settings: dict[str, Any]

    def path(self, text: str) -> Path:
        """Resolves a path that the job file holds."""
        try:
            expanded = re.sub(r"\$\{(\w+)\}", lambda match: environment()[match[1]], text)
        except KeyError as name:
            raise BenchError(f"{self.file}: the variable {name} is not set") from None
        return self.file.parent / expanded


def load_job(file: Path, settings: dict[str, Any]) -> Job:
    try:
        text = file.read_text(encoding="utf-8-sig")
        document = json.loads(STRING_OR_COMMENT.sub(lambda match: match[1] or " ", text))
    except (OSError, ValueError) as cause:
        raise BenchError(f"{file}: {cause}") from None
    for dotted_key, value in settings.items():
        *parents, key = dotted_key.split(".")
        section = document
        for parent in parents:
            section = section.setdefault(parent, {})
        if value is None:
            section.pop(key, None)
        else:
            section[key] = copy.deepcopy(value)
    return Job(file.resolve(), document, settings)


def perceptron(widths: list[int]) -> list[dict[str, Any]]:
    """The layers of one with ten classes."""
    layers: list[dict[str, Any]] = [{"type": "flatten"}]
    for units in widths:
        layers += [{"type": "linear", "units": units}, {"type": "relu"}]
    return [*layers, {"type": "linear", "units": 10}]
