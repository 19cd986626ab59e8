"""Writes expected.json beside this file: what PyTorch's optimizers make of supplied gradients."""

import json
import pathlib

import torch
from torch.optim import lr_scheduler

OPTIMIZERS = {name.lower(): getattr(torch.optim, name)
              for name in ("SGD", "Adam", "AdamW", "Adamax", "Adagrad", "Adadelta", "RMSprop")}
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
    {"type": "adam", "lr": 0.1, "betas": [0.9, 0.5], "amsgrad": True},
    {"type": "adamw"},
    {"type": "adamw", "lr": 0.1, "betas": [0.3, 0.5], "weight_decay": 0.3, "amsgrad": True},
    {"type": "adamax"},
    {"type": "adamax", "lr": 0.1, "betas": [0.3, 0.7], "eps": 0.01, "weight_decay": 0.05},
    {"type": "adadelta"},
    {"type": "adadelta", "lr": 0.5, "rho": 0.6, "eps": 0.01, "weight_decay": 0.05},
    {"type": "rmsprop"},
    {"type": "rmsprop", "lr": 0.1, "alpha": 0.8, "eps": 0.01, "weight_decay": 0.05},
    {"type": "rmsprop", "momentum": 0.7},
    {"type": "rmsprop", "alpha": 0.9, "centered": True},
    {"type": "rmsprop", "alpha": 0.9, "momentum": 0.7, "centered": True, "weight_decay": 0.05},
]
# Each case also runs under these. The norm is above its limit in some steps only.
POLICY = {"schedule": {"type": "cosine", "period": 6, "warmup": 2}, "clip": {"norm": 5, "value": 1},
          "lr_scale": 0.5, "weight_decay_scale": 3}
# Schedules of a rate of 0.1, each with PyTorch's like.
SCHEDULES = [
    ({"type": "step", "period": 3}, lr_scheduler.StepLR, [3]),
    ({"type": "milestones", "steps": [2, 7]}, lr_scheduler.MultiStepLR, [[2, 7]]),
    ({"type": "linear", "period": 6, "final_lr": 0.02}, lr_scheduler.LinearLR, [1, 0.2, 6]),
    ({"type": "exponential", "period": 4}, lr_scheduler.ExponentialLR, [2 ** -0.25]),
    ({"type": "cosine", "period": 9, "final_lr": 0.02}, lr_scheduler.CosineAnnealingLR, [9, 0.02]),
    ({"type": "fixed", "warmup": 4}, lr_scheduler.LinearLR, [1 / 4, 1, 3]),
]
# The small scales show where eps enters.
SCALES = torch.tensor([1, 1, 10, 1e-2, 1e-8, 0])


def listed(tensor):
    """Nine digits are enough to give back any float32."""
    return [float(f"{value:.9g}") for value in tensor.tolist()]


def optimizer_of(case, values):
    options = {key: value for key, value in case.items() if key != "type"}
    return OPTIMIZERS[case["type"]]([values], **options)


def run_under_policy(case, start, gradients):
    values = start.clone()
    optimizer = optimizer_of(case, values)
    optimizer.param_groups[0]["lr"] *= POLICY["lr_scale"]
    optimizer.param_groups[0]["weight_decay"] *= POLICY["weight_decay_scale"]
    warmup = POLICY["schedule"]["warmup"]
    schedule = lr_scheduler.ChainedScheduler([
        lr_scheduler.CosineAnnealingLR(optimizer, POLICY["schedule"]["period"]),
        lr_scheduler.LinearLR(optimizer, 1 / warmup, 1, warmup - 1)])
    for gradient in gradients:
        values.grad = gradient.clone()
        torch.nn.utils.clip_grad_norm_([values], POLICY["clip"]["norm"])
        torch.nn.utils.clip_grad_value_([values], POLICY["clip"]["value"])
        optimizer.step()
        schedule.step()
    return listed(values)


def run_schedule(options, kind, arguments):
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=0.1)
    schedule = kind(optimizer, *arguments)
    rates = []
    for _ in range(10):
        rates.append(float(f"{schedule.get_last_lr()[0]:.12g}"))
        optimizer.step()
        schedule.step()
    return {"options": options, "rates": rates}


def run(case, start, gradients):
    values = start.clone()
    optimizer = optimizer_of(case, values)
    for gradient in gradients:
        values.grad = gradient.clone()
        optimizer.step()
    state = {name: listed(item) for name, item in optimizer.state[values].items() if name != "step"}
    return {"options": case, "values": listed(values), "state": state,
            "values_under_policy": run_under_policy(case, start, gradients)}


def lines(items):
    return "[\n  " + ",\n  ".join(json.dumps(item) for item in items) + "]"


def main():
    torch.manual_seed(1)
    start = torch.randn(len(SCALES))
    gradients = torch.randn(5, len(SCALES)) * SCALES
    pathlib.Path(__file__).with_name("expected.json").write_text(
        f'{{"start": {json.dumps(listed(start))},\n'
        f' "gradients": {lines(listed(gradient) for gradient in gradients)},\n'
        f' "policy": {json.dumps(POLICY)},\n'
        f' "schedules": {lines(run_schedule(*each) for each in SCHEDULES)},\n'
        f' "cases": {lines(run(case, start, gradients) for case in CASES)}}}\n'
    )


if __name__ == "__main__":
    main()
