"""Writes expected.json beside this file: what PyTorch's optimizers make of supplied gradients."""

import json
import pathlib

import torch

OPTIMIZERS = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adagrad": torch.optim.Adagrad}
CASES = [
    {"type": "sgd"},
    {"type": "sgd", "lr": 0.1, "weight_decay": 0.05},
    {"type": "sgd", "lr": 0.1, "momentum": 0.9},
    {"type": "sgd", "lr": 0.1, "momentum": 0.8, "dampening": 0.3, "weight_decay": 0.05},
    {"type": "sgd", "lr": 0.1, "momentum": 0.9, "nesterov": True, "weight_decay": 0.05},
    {"type": "adam"},
    {"type": "adam", "lr": 0.1, "betas": [0.3, 0.9], "eps": 0.01, "weight_decay": 0.05},
    {"type": "adam", "lr": 0.1, "betas": [0.0, 0.0]},
    {"type": "adagrad"},
    {"type": "adagrad", "lr": 0.1, "lr_decay": 0.3, "weight_decay": 0.05, "eps": 0.01},
    {"type": "adagrad", "lr": 0.1, "initial_accumulator_value": 0.2},
]
# The small scales show where eps enters.
SCALES = torch.tensor([1, 1, 10, 1e-2, 1e-8, 0])


def listed(tensor):
    """Nine digits are enough to give back any float32."""
    return [float(f"{value:.9g}") for value in tensor.tolist()]


def run(case, start, gradients):
    values = start.clone()
    options = {key: value for key, value in case.items() if key != "type"}
    optimizer = OPTIMIZERS[case["type"]]([values], **options)
    for gradient in gradients:
        values.grad = gradient.clone()
        optimizer.step()
    state = {name: listed(item) for name, item in optimizer.state[values].items() if name != "step"}
    return {"options": case, "values": listed(values), "state": state}


def lines(items):
    return "[\n  " + ",\n  ".join(json.dumps(item) for item in items) + "]"


def main():
    torch.manual_seed(1)
    start = torch.randn(len(SCALES))
    gradients = torch.randn(5, len(SCALES)) * SCALES
    pathlib.Path(__file__).with_name("expected.json").write_text(
        f'{{"start": {json.dumps(listed(start))},\n'
        f' "gradients": {lines(listed(gradient) for gradient in gradients)},\n'
        f' "cases": {lines(run(case, start, gradients) for case in CASES)}}}\n'
    )


if __name__ == "__main__":
    main()
