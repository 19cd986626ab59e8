"""The peers of each training job, at their best settings."""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click_log
from contenders import Contender, Summary
from job_file import Job
from processes import (CORES, JAX_PYTHON, VOWPAL_WABBIT_PYTHON, json_from, peer_variables,
                       run_together, script)


def settings_option(job: Job) -> str:
    return f"--settings={json.dumps(job.settings)}"


def pytorch_arrangements(run: Callable[[int, Path], Summary]) -> list[Contender]:
    return [Contender(f"PyTorch, {CORES} threads", partial(run, 1)),
            Contender(f"PyTorch DDP, {CORES} processes", partial(run, CORES))]


def run_pytorch(job: Job, ranks: int, out: Path, backend: str = "gloo",
                **variables: str) -> Summary:
    out.mkdir()
    threads = CORES // ranks
    run_together([script("torch_training.py", job.file, f"--out={out}", f"--ranks={ranks}",
                         settings_option(job), f"--threads={threads}", f"--rank={rank}",
                         f"--backend={backend}")
                  for rank in range(ranks)], peer_variables(threads) | variables)
    summary: Summary = json.loads((out / "summary.json").read_text())
    return summary


def run_jax(job: Job, _: Path) -> Summary:
    summary: Summary = json_from(
        [script("jax_training.py", job.file, settings_option(job), python=JAX_PYTHON)],
        peer_variables(CORES) | {"JAX_PLATFORMS": "cpu"})
    return summary


def image_peers(job: Job) -> list[Contender]:
    """JAX's twin is of perceptrons alone."""
    types = {layer["type"] for layer in job.document["model"]["layers"]}
    optimizer = job.document["train"]["optimizer"]
    suits_jax = (types <= {"flatten", "linear", "relu"} and optimizer["type"] == "adam"
                 and optimizer.keys() == {"type", "lr"})
    return [*([Contender("JAX, one jitted step", partial(run_jax, job))] if suits_jax else []),
            *pytorch_arrangements(partial(run_pytorch, job))]


def run_deep_fm(job: Job, arrays: Path, ranks: int, store: Path) -> Summary:
    threads = CORES // ranks
    summary: Summary = json_from(
        [script("torch_clicks.py", job.file, arrays, f"--threads={threads}", f"--rank={rank}",
                f"--ranks={ranks}", f"--store={store}") for rank in range(ranks)],
        peer_variables(threads))
    return summary


def deep_fm_peers(job: Job) -> list[Contender]:
    arrays = click_log.converted("arrays.npz", click_log.parse_for_pytorch)
    return pytorch_arrangements(partial(run_deep_fm, job, arrays))


def vowpal_wabbit(texts: Path, train: str, *options: str) -> list[object]:
    return script("vw_training.py", texts / train, texts / "test.txt", *options,
                  python=VOWPAL_WABBIT_PYTHON)


def run_vowpal_wabbit(command: list[object], _: Path) -> Summary:
    summary: Summary = json_from([command], peer_variables(1))
    return summary


def run_on_halves(texts: Path, _: Path) -> Summary:
    """Bounds its cluster mode from above, since the two models are never averaged."""
    start = time.time() + 3
    halves = [json.loads(printed) for printed in run_together(
        [vowpal_wabbit(texts, f"half-{half}.txt", f"--start={start}") for half in range(2)],
        peer_variables(1))]
    return {"samples": sum(half["samples"] for half in halves), "test": halves[0]["test"],
            "samples_per_second": 2 * min(half["samples_per_second"] for half in halves)}


def peers_on_text(_: Job) -> list[Contender]:
    texts = click_log.converted("texts", click_log.rewrite_for_vowpal_wabbit)
    return [Contender("Vowpal Wabbit on its text",
                      partial(run_vowpal_wabbit, vowpal_wabbit(texts, "train.txt"))),
            Contender("A bound: 2 lone processes of it", partial(run_on_halves, texts),
                      is_peer=False)]


def peers_on_cache(job: Job) -> list[Contender]:
    texts = click_log.converted("texts", click_log.rewrite_for_vowpal_wabbit)
    command = vowpal_wabbit(texts, "train.txt", f"--cache={texts / 'train.cache'}",
                            f"--passes={job.document['train']['epochs']}")
    return [Contender("Vowpal Wabbit on its cache", partial(run_vowpal_wabbit, command))]


def run_public_twin(job: Job, tables: str, _: Path) -> Summary:
    summary: Summary = json_from(
        [script("torch_public.py", job.file, settings_option(job), f"--tables={tables}",
                f"--threads={CORES}")], peer_variables(CORES))
    return summary


def public_peers(job: Job) -> list[Contender]:
    """These sets' tables are small, so it may be quicker to update all of their rows."""
    return [Contender(f"PyTorch, {tables} gradients", partial(run_public_twin, job, tables))
            for tables in ("dense", "sparse")]
