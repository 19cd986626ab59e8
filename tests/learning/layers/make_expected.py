"""Writes expected.json beside this file: what PyTorch's layers make of patterned inputs.

Neither inputs nor whole results are stored. pytorch_test.cpp repeats `pattern` and `folded`.
"""

import json
import math
import pathlib

import torch
from torch import nn

ROWS = 5
BINS = 6
KEYS, FIELDS = 7, 3
IMAGE = [3, 4, 5]
WINDOW = {"kernel": [3, 2], "stride": [2, 3], "padding": [1, 0]}

# Options, then the shape of each input's rows, or "keys". `spread` and `centre` place the inputs.
CASES = [
    ({"type": "linear", "units": 5}, [7]),
    ({"type": "linear", "units": 19, "bias": False}, [33]),
    ({"type": "conv2d", "channels": 4, "kernel": 3, "padding": 1}, IMAGE),
    ({"type": "conv2d", "channels": 5, "bias": False, **WINDOW}, [9, 5, 6]),
    ({"type": "max_pool", "kernel": 2}, IMAGE),
    ({"type": "max_pool", **WINDOW}, [19, 6, 7]),
    ({"type": "max_pool", "ceil_mode": True, **WINDOW}, [2, 6, 7]),
    ({"type": "avg_pool", "kernel": 2}, IMAGE),
    ({"type": "avg_pool", "kernel": 3, "stride": 1, "padding": 1}, [19, 3, 2]),
    ({"type": "avg_pool", "count_include_pad": False, **WINDOW}, [2, 5, 7]),
    ({"type": "avg_pool", "ceil_mode": True, **WINDOW}, [2, 6, 7]),
    ({"type": "avg_pool", "kernel": 2, "padding": 1, "ceil_mode": True}, [1, 3, 4]),
    ({"type": "avg_pool", "kernel": [2, 3], "divisor_override": 5}, IMAGE),
    ({"type": "flatten"}, IMAGE),
    ({"type": "add"}, IMAGE, IMAGE, IMAGE),
    ({"type": "concat"}, IMAGE, [7], [2, 3]),
    ({"type": "stack"}, [2, 3], [3], [1, 3]),
    ({"type": "multiply"}, IMAGE, IMAGE),
    ({"type": "cross", "spread": 1}, [11]),
    ({"type": "cross", "spread": 1}, [19], [19]),
    *[({"type": "dot_interaction", "spread": 1}, shape) for shape in ([2, 1], [11, 13])],
    ({"type": "mixture", "spread": 1}, [3], [19], [19], [19]),
    ({"type": "embedding", "dim": 4}, "keys"),
    ({"type": "embedding", "dim": 4, "pooling": "sum"}, "keys"),
    ({"type": "embedding", "dim": 4, "pooling": "mean"}, "keys"),
    *[(options, [37]) for options in [
        {"type": "relu"}, {"type": "sigmoid"}, {"type": "tanh"}, {"type": "scaled_tanh"},
        {"type": "scaled_tanh", "scale": 0.5, "slope": 1.5}, {"type": "gelu"},
        {"type": "gelu", "approximate": "tanh"}, {"type": "dropout", "p": 0},
        {"type": "dropout", "p": 1}, {"type": "softmax"}, {"type": "layer_norm"},
        {"type": "batch_norm"}]],
    ({"type": "softmax", "centre": 1000}, [5]),
    ({"type": "normalize"}, [37]),
    *[({"type": "softmax", "dim": dim}, IMAGE) for dim in (1, 2, -1)],
    *[({"type": "softmax", "dim": dim}, [4, 3]) for dim in (-2, 2)],
    ({"type": "lrn", "size": 5, "spread": 60}, [19, 2, 2]),
    ({"type": "lrn", "size": 4, "alpha": 0.7, "beta": 0.6, "k": 0.2}, [6, 3]),
    ({"type": "lrn", "size": 9, "alpha": 2, "k": 2}, IMAGE),
    ({"type": "layer_norm", "centre": 20}, IMAGE),
    ({"type": "layer_norm", "normalized_shape": [4, 5], "bias": False}, IMAGE),
    ({"type": "layer_norm", "normalized_shape": 5, "eps": 0.3}, IMAGE),
    ({"type": "layer_norm", "normalized_shape": [6], "elementwise_affine": False}, [3, 6]),
    ({"type": "batch_norm", "centre": 20}, [19, 2, 3]),
    ({"type": "batch_norm", "eps": 0.3, "momentum": 0.6}, [3, 4]),
    ({"type": "batch_norm", "affine": False}, [1, 4, 5]),
]


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


class Cross(nn.Linear):
    def forward(self, first, last=None):
        last = first if last is None else last
        return first * super().forward(last) + last


def dot_interaction(fields):
    later, earlier = torch.tril_indices(fields.shape[1], fields.shape[1], -1)
    return (fields @ fields.mT)[:, later, earlier]


def make_module(shape, type, **options):
    first = shape[0]
    if "kernel" in options:
        options["kernel_size"] = options.pop("kernel")
    return {
        "linear": lambda units, **rest: nn.Linear(first, units, **rest),
        "conv2d": lambda channels, **rest: nn.Conv2d(first, channels, **rest),
        "max_pool": nn.MaxPool2d, "avg_pool": nn.AvgPool2d, "flatten": nn.Flatten,
        "add": lambda: Function(lambda *inputs: sum(inputs)),
        "concat": lambda: Function(lambda *inputs: torch.cat([x.flatten(1) for x in inputs], 1)),
        "stack": lambda: Function(
            lambda *inputs: torch.cat([x.reshape(ROWS, -1, shape[-1]) for x in inputs], 1)),
        "multiply": lambda: Function(torch.mul), "cross": lambda: Cross(first, first),
        "dot_interaction": lambda: Function(dot_interaction),
        "mixture": lambda: Function(
            lambda gate, *experts: (gate.unsqueeze(2) * torch.stack(experts, 1)).sum(1)),
        "embedding": lambda dim, pooling=None: (
            nn.EmbeddingBag(KEYS, dim, mode=pooling) if pooling else nn.Embedding(KEYS, dim)),
        "relu": nn.ReLU, "sigmoid": nn.Sigmoid, "tanh": nn.Tanh, "gelu": nn.GELU,
        "scaled_tanh": lambda scale=1.7159, slope=2 / 3: Function(
            lambda x: scale * torch.tanh(slope * x)),
        "dropout": nn.Dropout, "softmax": lambda dim=1: nn.Softmax(dim),
        "lrn": nn.LocalResponseNorm, "normalize": lambda: Function(nn.functional.normalize),
        "layer_norm": lambda normalized_shape=shape, **rest: nn.LayerNorm(normalized_shape, **rest),
        "batch_norm": lambda **rest: (
            nn.BatchNorm2d if len(shape) == 3 else nn.BatchNorm1d)(first, **rest),
    }[type](**options).double()


def pattern(shape, salt):
    """Within ±1, and exact in float32."""
    index = torch.arange(math.prod(shape))
    return (((index + 1) * (index + 7 + salt) * 7919 % 2039 - 1019) / 1024).double().reshape(shape)


def folded(tensor):
    """A few sums, in one of which each element has a weight of its own."""
    terms = tensor.detach().flatten() * (2 + pattern([tensor.numel()], 99))
    return [float(f"{terms[first::BINS].sum():.7g}") for first in range(BINS)]


def run(options, *shapes):
    options = dict(options)
    case = {"options": options, "inputs": shapes,
            "spread": options.pop("spread", 4), "centre": options.pop("centre", 0)}
    module = make_module(shapes[0], **options)
    tensors = {name: tensor for name, tensor in module.state_dict(keep_vars=True).items()
               if tensor.is_floating_point()}
    for number, (name, tensor) in enumerate(tensors.items()):
        tensor.data = pattern(tensor.shape, 10 + number) + (2 if name == "running_var" else 0)
    if shapes[0] == "keys":
        inputs = [(torch.arange(ROWS * FIELDS) ** 2 % KEYS).reshape(ROWS, FIELDS)]
    else:
        inputs = [(case["centre"] + case["spread"] * pattern([ROWS, *shape], number))
                  .requires_grad_() for number, shape in enumerate(shapes)]
    evaluated = module.eval()(*inputs)
    output = module.train()(*inputs)
    output.backward(pattern(output.shape, 20))
    if not torch.equal(evaluated, output):
        case["evaluated"] = folded(evaluated)
    # A running statistic has no gradient, so its new value stands in.
    return {**case, "shape": output.shape[1:], "output": folded(output),
            "input_gradients": [folded(x.grad) for x in inputs if x.requires_grad],
            "tensors": [[name, tensor.shape, folded(tensor if tensor.grad is None else tensor.grad)]
                        for name, tensor in tensors.items()]}


def main():
    lines = ",\n".join(json.dumps(run(*case), separators=(",", ":")) for case in CASES)
    pathlib.Path(__file__).with_name("expected.json").write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    main()
