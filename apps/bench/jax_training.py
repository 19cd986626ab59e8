"""A timed JAX run of a perceptron under Adam. training_peers.py starts it.

One jitted function gathers the batch, finds the gradient and applies it, in the buffers of the step
before. It is compiled before the clock starts, and calls are queued without waiting for them.
"""

import argparse
import contextlib
import json
import time
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy

from idx_files import load_images
from job_file import Job, load_job

# Each linear layer's weight, as [inputs, units], and its bias.
Parameters = list[tuple[Any, Any]]
# The parameters, Adam's two moments and the count of steps.
State = tuple[Parameters, Parameters, Parameters, Any]
FIRST_DECAY, SECOND_DECAY, EPSILON = 0.9, 0.999, 1e-8

# Which of XLA's libraries multiplies fastest depends on the processor.
COMPILER_OPTIONS: list[dict[str, Any]] = [
    {}, {"xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_DOT"},
    {"xla_cpu_use_onednn": True, "xla_cpu_experimental_onednn_custom_call": True}]
TRIAL_STEPS = 40


def first_state(job: Job, inputs: int) -> State:
    chance, parameters = numpy.random.default_rng(job.document["train"].get("seed", 0)), []
    for units in (layer["units"] for layer in job.document["model"]["layers"] if "units" in layer):
        weight, bias = (jnp.float32(chance.uniform(-1, 1, shape) / inputs ** 0.5)
                        for shape in ((inputs, units), units))
        parameters.append((weight, bias))
        inputs = units
    first, second = (jax.tree.map(jnp.zeros_like, parameters) for _ in range(2))
    return parameters, first, second, jnp.zeros((), jnp.float32)


def logits_of(job: Job, parameters: Parameters, x: Any) -> Any:
    linears = iter(parameters)
    for layer in job.document["model"]["layers"]:
        if layer["type"] == "linear":
            weight, bias = next(linears)
            x = x @ weight + bias
        elif layer["type"] == "relu":
            x = jax.nn.relu(x)
    return x


def train_step(job: Job, state: State, images: Any, labels: Any, batch: Any) -> State:
    def loss(parameters: Parameters) -> Any:
        logs = jax.nn.log_softmax(logits_of(job, parameters, images[batch]))
        return -(logs * jax.nn.one_hot(labels[batch], logs.shape[1])).sum() / len(batch)

    parameters, first, second, steps = state
    gradients, steps = jax.grad(loss)(parameters), steps + 1
    first = jax.tree.map(lambda m, g: FIRST_DECAY * m + (1 - FIRST_DECAY) * g, first, gradients)
    second = jax.tree.map(lambda v, g: SECOND_DECAY * v + (1 - SECOND_DECAY) * g * g, second,
                          gradients)
    rate = job.document["train"]["optimizer"]["lr"] / (1 - FIRST_DECAY ** steps)
    scale = jax.lax.rsqrt(1 - SECOND_DECAY ** steps)
    parameters = jax.tree.map(lambda p, m, v: p - rate * m / (jnp.sqrt(v) * scale + EPSILON),
                              parameters, first, second)
    return parameters, first, second, steps


def shuffled_batches(job: Job, rows: int) -> list[Any]:
    options = job.document["train"]
    chance, size = numpy.random.default_rng(options.get("seed", 0)), options["batch_size"]
    return [jax.device_put(batch) for _ in range(options["epochs"])
            for batch in numpy.split(chance.permutation(rows), range(size, rows, size))]


def train(job: Job, step: Any, images: Any, labels: Any, batches: list[Any]) -> tuple[State, float]:
    """Returns the last state, and the seconds that the loop took."""
    state = jax.block_until_ready(first_state(job, images.shape[1]))
    start = time.perf_counter()
    for batch in batches:
        state = step(state, images, labels, batch)
    return jax.block_until_ready(state), time.perf_counter() - start


def fastest_step(job: Job, images: Any, labels: Any, batches: list[Any]) -> Any:
    steps = []
    for options in COMPILER_OPTIONS:
        # Another version of XLA may not know an option.
        with contextlib.suppress(*([jax.errors.JaxRuntimeError] if options else [])):
            step = jax.jit(partial(train_step, job), donate_argnums=0, compiler_options=options)
            train(job, step, images, labels, batches[:1])
            steps.append(step)
    best = min(steps, key=lambda each: train(job, each, images, labels, batches[:TRIAL_STEPS])[1])
    # An epoch's last batch may have another shape, which is compiled apart.
    train(job, best, images, labels, batches[-1:])
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Path)
    parser.add_argument("--settings", type=json.loads, default={}, help="JSON, by dotted key")
    arguments = parser.parse_args()
    job = load_job(arguments.job, arguments.settings)
    images, labels = load_images(job, "train")
    images, labels = jnp.asarray(images.reshape(len(images), -1)), jnp.asarray(labels)
    batches = shuffled_batches(job, len(labels))
    state, seconds = train(job, fastest_step(job, images, labels, batches), images, labels, batches)

    images, labels = load_images(job, "test")
    guesses = logits_of(job, state[0], images.reshape(len(images), -1)).argmax(1)
    samples = sum(map(len, batches))
    print(json.dumps({"samples": samples, "samples_per_second": samples / seconds,
                      "test": {"accuracy": float((guesses == labels).mean())}}))


if __name__ == "__main__":
    main()
