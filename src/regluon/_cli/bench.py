"""Time a saved model's predictions."""

from __future__ import annotations

import argparse
import json
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

from .. import ndarray
from .._core.context import device_of
from ..context import cpu, gpu
from ._model import Model, add_arguments, files_of
from ._text import harmless

SUMMARY = "time a saved model's predictions, imperative and hybridized"
_EPILOG = """\
examples:
  regluon bench resnet-symbol.json
  regluon bench resnet --input data=32,3,224,224 --threads 4 --profile

A graph without weights gets random ones. The exit status is 0 on success, 1 on failure, 2 for a wrong command line."""
_WARM_UP, _LEAST_RUNS = 3, 3  # a hybridized block runs its first call imperatively and compiles its second


def _positive(kind: type) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not 0 < (value := kind(text)) < 1e6:
            raise argparse.ArgumentTypeError(f"must be positive and below a million, got {text}")
        return value

    return number


def configure(parser: argparse.ArgumentParser) -> None:
    add_arguments(parser, _EPILOG)
    add = parser.add_argument
    add("--seconds", type=_positive(float), default=2.0, help="how long to time each mode (default: 2)")
    add("--threads", type=_positive(int), metavar="N", help="how many threads the kernels use (default: PyTorch's)")
    add("--gpu", type=int, nargs="?", const=0, metavar="N", help="run on a GPU")
    add("--profile", action="store_true", help="also show the hybridized time by operator")
    add("--json", action="store_true", help="print the same as JSON")


def main(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    context = cpu() if args.gpu is None else gpu(args.gpu)
    device_of(context)
    if args.threads:
        torch.set_num_threads(args.threads)
    model = Model(files_of(args), args.input)
    inputs = [array.as_in_context(context) for array in model.sample(model.complete_shapes())]
    block = model.block()
    if context != cpu():
        block.reset_ctx(context)

    def predict() -> None:
        block(*inputs)
        ndarray.waitall()

    report: dict[str, Any] = {"graph": model.graph_file, "weights": model.params_file, "inputs": model.shapes}
    report |= {"context": str(context), "threads": torch.get_num_threads()}
    for mode in ("imperative", "hybridized"):
        block.hybridize(mode == "hybridized")
        report[mode] = _timed(predict, args.seconds)
    profile = _profiled(predict, "json" if args.json else "table") if args.profile else None
    if args.json:
        print(json.dumps(report | ({"profile": json.loads(profile)} if profile else {}), indent=2))
        return 0
    print(f"{model.graph_file}, with {model.params_file or 'random weights'}")
    print(f"{harmless(model.describe_inputs())}, on {context}, threads: {report['threads']}\n")
    print(f"{'':12}{'median ms':>12}{'fastest ms':>12}{'slowest ms':>12}{'first ms':>12}{'runs':>8}")
    for mode in ("imperative", "hybridized"):
        *times, runs = report[mode].values()
        print(f"{mode:12}{''.join(f'{value:12.2f}' for value in times)}{runs:8}")
    if profile:
        print(*map(harmless, profile.rstrip().split("\n")), sep="\n")
    return 0


def _timed(predict: Callable[[], None], seconds: float) -> dict[str, float]:
    def once() -> float:
        start = time.perf_counter()
        predict()
        return (time.perf_counter() - start) * 1000

    first, *_ = (once() for _ in range(_WARM_UP))
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < _LEAST_RUNS or time.perf_counter() < end:
        times.append(once())
    spread = {"median_ms": statistics.median(times), "fastest_ms": min(times), "slowest_ms": max(times)}
    return spread | {"first_ms": first, "runs": len(times)}


def _profiled(predict: Callable[[], None], layout: str) -> str:
    from .. import profiler

    profiler.set_config(profile_memory=False)
    profiler.set_state("run")
    try:
        for _ in range(_LEAST_RUNS):
            predict()
    finally:
        profiler.set_state("stop")
    return profiler.dumps(reset=True, format=layout)
