"""Small data sets and job files."""

import atexit
import copy
import functools
import random
import shutil
import struct
import tempfile
from pathlib import Path

SIDE = 16
CLASSES = 10
TRAIN_ROWS = 500
TEST_ROWS = 101
BATCH_SIZE = 24
STEPS_PER_EPOCH = 21
CHECKPOINT_STEPS = 10
EXCHANGES = ("allreduce", "servers")

# Each hidden layer has over 65,536 parameters, so the gradient travels in several buckets.
HIDDEN = 260
WIDE = [
    {"type": "flatten"},
    {"name": "fc1", "type": "linear", "units": HIDDEN},
    {"type": "relu"},
    {"name": "fc2", "type": "linear", "units": HIDDEN},
    {"type": "relu"},
    {"name": "fc3", "type": "linear", "units": CLASSES},
]
CONVOLUTIONAL = [
    {"name": "conv1", "type": "conv2d", "channels": 8, "kernel": 3, "padding": 1},
    {"type": "relu"},
    {"type": "max_pool", "kernel": 2},
    {"name": "conv2", "type": "conv2d", "channels": 16, "kernel": 3},
    {"type": "relu"},
    {"type": "flatten"},
    {"name": "fc", "type": "linear", "units": CLASSES},
]


def write_idx(file, shape, content):
    unsigned_bytes = 8
    header = struct.pack(f">2xBB{len(shape)}I", unsigned_bytes, len(shape), *shape)
    file.write_bytes(header + bytes(content))


def make_rows(count, seed):
    """(image, label) pairs: noise with one bright line, whose place is usually the label.

    The wrong labels keep the gradient from vanishing, so that every step changes the model.
    """
    generator = random.Random(seed)
    rows = []
    for _ in range(count):
        label = generator.randrange(CLASSES)
        image = bytearray(value // 2 for value in generator.randbytes(SIDE * SIDE))
        image[label * SIDE:(label + 1) * SIDE] = b"\xff" * SIDE
        rows.append((image, label if generator.random() < 0.9 else generator.randrange(CLASSES)))
    return rows


def write_rows(folder, name, rows):
    """Returns what `data.train` or `data.test` needs to read them."""
    images, labels = folder / f"{name}-images.idx", folder / f"{name}-labels.idx"
    write_idx(images, [len(rows), SIDE, SIDE], b"".join(image for image, _ in rows))
    write_idx(labels, [len(rows)], [label for _, label in rows])
    return {"images": str(images), "labels": str(labels)}


class Job:
    """A job file's content. Each method returns a changed copy; None removes a key."""

    def __init__(self, document):
        self.document = document

    def _with(self, section, changes):
        document = copy.deepcopy(self.document)
        merged = {**document.get(section, {}), **changes}
        document[section] = {key: value for key, value in merged.items() if value is not None}
        return Job(document)

    def cluster(self, **changes):
        return self._with("cluster", changes)

    def data(self, **changes):
        return self._with("data", changes)

    def model(self, **changes):
        return self._with("model", changes)

    def train(self, **changes):
        return self._with("train", changes)

    def endless(self):
        """A job that cannot finish before a test has done to it what it means to."""
        return self.train(steps=10**9, checkpoint={"every": CHECKPOINT_STEPS})

    def on_the_ring(self):
        """`WIDE` sends factors at a smaller batch, and so uses no ring."""
        return self.train(batch_size=140)

    def in_one_process(self):
        """The same arithmetic, with nothing that could disturb it."""
        cluster = self.document["cluster"]
        kept = {key: value for key, value in cluster.items() if key in (
            "workers", "exchange", "mesh", "threads_per_worker", "compute_precision",
            "wire_precision")}
        return Job({**self.document, "cluster": kept}).train(checkpoint=None, report=None)

    @property
    def node_names(self):
        nodes = self.document["cluster"]["nodes"]
        if isinstance(nodes, int):
            return [f"node{index}" for index in range(nodes)]
        return [node["name"] for node in nodes]


def nodes_with_roles(**roles):
    """A node list from names and role letters: `ps="s", both="ws", tracker=""`."""
    return [{"name": name, "roles": [{"w": "worker", "s": "server"}[role] for role in letters]}
            for name, letters in roles.items()]


@functools.cache
def small_job():
    """Three workers on three nodes, for 30 steps: past an epoch's last, short batch."""
    folder = Path(tempfile.mkdtemp(prefix="cluster-data-"))
    atexit.register(shutil.rmtree, folder)
    return Job({
        "cluster": {"nodes": 3, "workers": 3, "exchange": "allreduce", "rejoin_timeout": "30s"},
        "data": {"format": "idx",
                 "train": write_rows(folder, "train", make_rows(TRAIN_ROWS, seed=1)),
                 "test": write_rows(folder, "test", make_rows(TEST_ROWS, seed=2))},
        "model": {"layers": WIDE, "loss": "cross_entropy"},
        # Tests count its checkpoints, so a busy machine must not bring about another.
        "train": {"steps": 30, "batch_size": BATCH_SIZE, "seed": 7, "checkpoint": {"every": "1h"},
                  "optimizer": {"type": "adam"}, "report": {"every": 1}},
    })
