"""Valid jobs that between them hold every kind of object that a job file can.

A key is probed in the first of them that has it, or else in the first that could. So a key that
is only valid beside another must appear here. A type that works with any values of its required
keys need not: `plain_jobs` makes its job from the schema.
"""

import struct

from places import SCHEMA

ROWS = range(8)


def write_data(folder):
    (folder / "rows.csv").write_text(
        "y,w,a,b,c\n" + "".join(f"{row % 2},1,{row},{row * row},c{row}\n" for row in ROWS))
    (folder / "rows.libsvm").write_text("".join(f"{row % 2} {row + 1}:1\n" for row in ROWS))
    (folder / "rows.libffm").write_text("".join(f"{row % 2} 0:{row + 1}:1\n" for row in ROWS))
    (folder / "images").write_bytes(struct.pack(">4I", 0x803, 8, 4, 4) + bytes(range(128)))
    (folder / "labels").write_bytes(struct.pack(">2I", 0x801, 8) + bytes([0, 1] * 4))


IMAGES = {"images": "images", "labels": "labels"}
IDX = {"format": "idx", "train": IMAGES}
CSV = {"format": "csv", "train": "rows.csv", "label": "y", "numeric": [{"from": "a", "to": "b"}],
       "numeric_transform": {"a": "log1p"}, "label_values": {"0": 0, "1": 1}}
FEATURES = {**CSV, "split": {"test": 0.25, "by": "a"}, "features": [
    {"name": "c", "type": "id"},
    {"name": "tags", "type": "ids", "column": "c"},
    {"name": "seen", "type": "sequence", "column": "c", "length": 2},
    {"name": "a", "type": "bucket", "boundaries": [2]},
    {"name": "b", "type": "time", "part": "hour", "unit": "seconds"},
    {"name": "both", "type": "cross", "of": ["a", "b"]},
    {"name": "w", "type": "number"},
    {"name": "both", "type": "vector", "column": "b", "dim": 1}]}
HISTORIES = {**CSV, "categorical": ["c"], "features": [
    {"name": "seen", "type": "sequence", "column": "c", "length": 2, "keys_of": "c"}]}
PAIRS = {"format": "csv", "train": "rows.csv", "numeric": ["a"], "categorical": ["c"]}
LIBSVM = {"format": "libsvm", "train": "rows.libsvm", "zero_based": {"train": False}}
LIBFFM = {"format": "libffm", "train": "rows.libffm", "zero_based": {}}


def linear(units=2, **options):
    return {"type": "linear", "units": units, **options}


def job(*layers, data=IDX, loss="cross_entropy", model=(), **train):
    return {"data": data, "model": {"layers": list(layers), "loss": loss, **dict(model)},
            "train": {"epochs": 1, "batch_size": 4, "optimizer": {"type": "sgd"}, **train}}


def dense(*layers, **options):
    return job(*layers, {"type": "flatten"}, linear(), **options)


def flat(*layers, **options):
    return job({"type": "flatten"}, *layers, **options)


def least_objects(definition):
    """An object of each type, with the least value above 0 for each key that it requires."""
    for part in SCHEMA["definitions"][definition]["allOf"]:
        least = {"type": part["if"]["properties"]["type"]["const"]}
        for key in part["then"].get("required", []):
            least[key] = max(part["then"]["properties"][key].get("minimum", 1), 1)
        yield least


def plain_jobs():
    """Jobs for each layer, initialiser, optimizer and schedule. Not all are valid."""
    for layer in least_objects("layer"):
        yield from (dense({**layer, "parameters": {}}), flat({**layer, "parameters": {}}, linear()))
    for init in least_objects("initialiser"):
        yield flat(linear(parameters={"weight": {"init": init}}))
    for key in "optimizer", "schedule":
        yield from (dense(**{key: least}) for least in least_objects(key))


SEEDS = [
    {**dense({"type": "relu"}, checkpoint={}, report={}, debug={}, clip={}, balance_check={}),
     "cluster": {"nodes": 1}, "telemetry": {}},
    {**dense(), "cluster": {"nodes": [{"roles": ["worker", "server"]}, {}],
                            "mesh": {"shape": [2]}}},
    {**dense(), "cluster": {"worker_groups": 2, "server_groups": 1}},
    {**flat(linear(partition="features")), "cluster": {"workers": 2, "mesh": {
        "ids": [0, 1], "axes": ["model"]}}},
    dense(data={**IDX, "split": {}}),
    dense(data={**IDX, "validation": IMAGES, "test": IMAGES}, validate={"every": 1},
          test={"every": 1}),
    job(linear(1), data=CSV, loss="mse"),
    job({"type": "sparse_linear", "inputs": "categorical", "units": 1},
        linear(1, inputs="numeric", name="numbers"),
        {"type": "add", "inputs": ["sparse_linear_0", "numbers"]}, data=FEATURES, loss="mse"),
    job({"type": "embedding", "dim": 2, "admit": {}, "evict": {}}, data=LIBSVM),
    job({"type": "sparse_linear", "units": 2, "parameters": {}}, data=LIBFFM),
    job({"type": "fm", "dim": 2}, data=LIBSVM, loss="binary_cross_entropy"),
    job({"type": "embedding", "inputs": "categorical", "dim": 2},
        {"type": "dot_interaction", "parameters": {}}, linear(1), data=FEATURES, loss="mse"),
    flat({"type": "stack", "parameters": {}}, {"type": "flatten"}, linear()),
    job({"type": "attention_pooling", "inputs": ["seen", "w"], "parameters": {}},
        {"type": "multiply", "inputs": ["attention_pooling_0", "w"], "parameters": {}},
        {"type": "mixture", "inputs": ["multiply_1", "w"], "parameters": {}},
        data=FEATURES, loss="mse"),
    *({**job(data=HISTORIES), "model": {"type": name, "hidden": [2]}}
      for name in ("logistic", "fm", "wide_deep", "deepfm", "dlrm", "dcn_v2", "din", "mmoe")),
    {**job(data=PAIRS), "model": {"type": "two_tower", "query": ["a"], "item": ["c"]}},
    job(linear(inputs="numeric"), linear(inputs="numeric"),
        {"type": "concat", "inputs": ["linear_0", "linear_1"]},
        data=PAIRS, loss="in_batch_softmax", model={"item_id": "c"}),
    dense(data={**IDX, "validation": IMAGES}, model={"top_k": 1}, early_stopping={}),
    flat(linear(16), loss="mse", model={"target": "image"}),
    flat({"type": "rbm", "units": 2, "parameters": {}}, loss="reconstruction",
         algorithm={"type": "contrastive_divergence"}),
    dense(algorithm={"type": "back_propagation"}),
    {**job(data={**CSV, "label": ["y", "w"], "label_values": {"y": {"0": 0, "1": 1}}}),
     "model": {"layers": [linear(1, name="y")], "tasks": {"w": {"loss": "mse", "layer": "y"}}}},
    flat(linear(16, name="first"), linear(16, parameters={
        "weight": {"share_from": "first.weight", "transpose": True}})),
    dense(schedule={"type": "fixed", "warmup": 2}),
    dense(data={**IDX, "validation": IMAGES}, schedule={"type": "plateau"}),
    dense(schedule={"type": "milestones", "steps": [5], "lrs": [0.1]}),
]
