"""Reads what a run leaves in its folder, also while it runs."""

import hashlib
import json
import os
import re
import struct
from array import array
from collections import namedtuple

Tensor = namedtuple("Tensor", "shape values")


def read_tensors(file):
    content = file.read_bytes()
    start = 8 + struct.unpack_from("<Q", content)[0]
    header = json.loads(content[8:start])
    header.pop("__metadata__", None)
    return {name: Tensor(entry["shape"], array({"F32": "f", "U64": "Q"}[entry["dtype"]],
                                               content[start:][slice(*entry["data_offsets"])]))
            for name, entry in header.items()}


def write_tensors(file, tensors):
    header, content = {}, b""
    for name, (shape, values) in tensors.items():
        data = array("f", values).tobytes()
        header[name] = {"dtype": "F32", "shape": shape,
                        "data_offsets": [len(content), len(content) + len(data)]}
        content += data
    text = json.dumps(header).encode()
    file.write_bytes(struct.pack("<Q", len(text)) + text + content)
    return str(file)


def digest(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


def snapshot(folder):
    """Differs from an earlier one if any file was added, removed or written in between.

    A live Tracker renews its lease, whatever else happens.
    """
    return {str(path.relative_to(folder)):
            (digest(path), path.stat().st_mtime_ns) if path.is_file() else None
            for path in folder.rglob("*") if "run.lease" not in path.name}


def _numbered(folder, pattern):
    try:
        names = os.listdir(folder)
    except FileNotFoundError:
        return []
    return sorted(int(match[1]) for name in names if (match := re.fullmatch(pattern, name)))


class RunFolder:
    def __init__(self, path):
        self.path = path
        self.model = path / "model.safetensors"

    def _text(self, name):
        try:
            return (self.path / name).read_text()
        except FileNotFoundError:
            return ""

    def summary(self):
        return json.loads(self._text("summary.json") or "{}")

    def nodes(self):
        return {node["name"]: node for node in json.loads(self._text("nodes.json") or "[]")}

    def metrics(self):
        return [json.loads(line) for line in self._text("metrics.jsonl").split("\n")[:-1]]

    def step(self):
        """The last one reported, or 0."""
        last = self._text("metrics.jsonl").rsplit("\n", 2)[-2:-1]
        # A recovery cuts the file back, so a reader may see parts of two lines as one.
        match = re.match(r'\{"step": ?(\d+),', last[0]) if last else None
        return int(match[1]) if match else 0

    def checkpoints(self):
        """Their steps, oldest first."""
        return _numbered(self.path / "checkpoints", r"step-(\d+)")

    def newest_checkpoint(self):
        return max(self.checkpoints(), default=0)

    def checkpoint(self, step):
        return self.path / "checkpoints" / f"step-{step:09}"

    def generation(self):
        return max(_numbered(self.path / "generations", r"(\d+)"), default=0)

    def checkpoint_is_being_written(self):
        return bool(_numbered(self.path / "generations" / str(self.generation()), r"step-(\d+)"))

    def digest(self):
        return digest(self.model)

    def tensors(self):
        return read_tensors(self.model)

    def snapshot(self):
        return snapshot(self.path)
