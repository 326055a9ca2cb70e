"""Random block programs, each run through a random sequence of calls and changes in three ways.

    python tests/hybrid/programs.py COUNT [FIRST_SEED]

Imperative, interpreted and optimised runs must agree in everything that can be observed: results, which of them share
memory, errors, weights, gradients, stale-gradient flags, Python's state, what is printed and the random generators.

Where numbers differ by more than the tolerance, a float64 run is the judge. It is repeated with every result disturbed
in its last float32 digits, which shows how far the block itself amplifies rounding. Only that much more is allowed.
"""

import concurrent.futures
import contextlib
import contextvars
import dataclasses
import io
import itertools
import json
import math
import os
import random
import sys
import traceback
import warnings
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from tqdm import tqdm

import regluon as mx
from regluon._compiler.interpreter import interpret
from regluon._compiler.passes import regions
from regluon._core.context import widest_float
from regluon._core.errors import MistakeWarning
from regluon._core.modes import state
from regluon._core.writes import shares_memory
from regluon._hybrid import cache, piece
from regluon._native import library
from regluon._ops.registry import OPERATORS
from regluon.ndarray import _structure
from regluon.ndarray._dispatch import proceed
from regluon.ndarray._interceptors import OpCall, Stage, install

sys.path.append(str(Path(__file__).parents[1]))
from helpers import statistics_as_on_a_gpu
from hybrid.program_writer import generate, values_for

TOLERANCE = 1e-4  # of the largest magnitude in an array, or of 1
DISTURBANCE, DISTURBED_RUNS, MARGIN = 2**-21, 4, 8
MODULES = (concurrent, contextvars, dataclasses, itertools, json, math, os, random, torch)


def call(net, step, seen):
    rng, dtype = np.random.RandomState(step["seed"]), net.w.dtype
    x, y, mask = (mx.nd.array(values_for(step, rng), dtype=dtype) for _ in range(3))
    y = x if step["same"] else y
    if step["leaf"]:
        x.attach_grad()
    try:
        with eval(f"mx.autograd.{step['mode']}"):  # noqa: S307
            result = net(x, y, step["t"], step["n"], **({"mask": mask} if step["mask"] else {}))
        results, layout = _structure.flatten(getattr(result, "content", result))
        arrays = [result for result in results if isinstance(result, mx.nd.NDArray)]
        seen += [layout, *(result.asnumpy() if isinstance(result, mx.nd.NDArray) else result for result in results)]
        held = [array for array in (x, y, net.buffer, net.w.data(), net.kept, *arrays) if array.size]
        seen.append([shares_memory(a._data, b._data) for index, a in enumerate(held) for b in held[:index]])
        seen.append([(array._data.is_contiguous(), getattr(array, "tag", None)) for array in arrays])
        if step["written"]:  # the backward pass sees this just where it does imperatively
            arrays[0] *= 0.5
        for head in arrays[step["head"] % len(arrays) :][:2]:  # the second may find its computation used up
            with contextlib.suppress(mx.MXNetError):
                head.backward(mx.nd.array(rng.uniform(0, 1, head.shape).astype("float32"), dtype=head.dtype))
                seen.append("differentiated")
        for array in arrays:  # must not reach anything that a later call uses, unless it does imperatively
            array *= 0.5
    finally:
        seen += [x.asnumpy(), y.asnumpy(), x.grad.asnumpy() if step["leaf"] else None]


class InFloat64:
    """Makes a float64 run draw what the float32 one did. Given a seed, it also disturbs every result and gradient."""

    def __init__(self, seed=None):
        self.draws_float32 = True
        self.generator = None if seed is None else torch.Generator().manual_seed(seed)

    def apply(self, call, rest):
        op = call.op
        if self.draws_float32 and op.draws(call.attrs, state.training) and op.name != "Dropout":
            inputs = [x if x is None else self.cast(x, torch.float32, rest) for x in call.inputs]
            attrs = {name: torch.float32 if value is torch.float64 else value for name, value in call.attrs.items()}
            outputs = proceed(dataclasses.replace(call, inputs=inputs, attrs=attrs), rest)
            wide = inputs or call.attrs.get("dtype") is torch.float64
            return [self.cast(x, torch.float64, rest) for x in outputs] if wide else outputs
        outputs = proceed(call, rest)
        exact = op.view or op.aliasing or op.writes or not call.inputs
        for output in outputs if self.generator and not exact else ():
            data = output._data.data
            if data.is_floating_point():
                data.copy_(self.disturbed(data))
                if output._step is not None and output._tracked.requires_grad:
                    output._tracked.register_hook(lambda grad: grad if grad is None else self.disturbed(grad))
        return outputs

    def disturbed(self, data):
        noise = torch.rand(data.shape, generator=self.generator, dtype=data.dtype).to(data.device)
        return data * (1 + DISTURBANCE * (2 * noise - 1))

    @staticmethod
    def cast(x, dtype, rest):
        return proceed(OpCall(OPERATORS["Cast"], [x], {"dtype": dtype}, {}, x.context, None, type(x)), rest)[0]


def observe(source, steps, hybrid, wide=None):
    """What each step left to be seen, and the network. `wide` is an InFloat64."""
    names = {"mx": mx, "nn": mx.gluon.nn, "np": np, "SETTINGS": {"scale": 1.5}, "__name__": "program"}
    names |= {module.__name__: module for module in MODULES}
    exec(source, names)  # noqa: S102
    mx.random.seed(0)
    np.random.seed(0)
    random.seed(0)

    def to_float64():
        for block in (net, net.inner):
            block.cast("float64")
            block.buffer, block.kept = block.buffer.astype("float64"), block.kept.astype("float64")
        if wide:
            wide.draws_float32 = False

    names["to_float64"] = to_float64
    with mx.name.NameManager(), mock.patch.dict(os.environ, {"REGLUON_TEST_GAIN": "1"}):
        net = names["net"] = names["Outer"](names["Inner"]())
        if wide:
            to_float64()
            wide.draws_float32 = True
        install(Stage.CONVERSION, wide)
        try:
            net.initialize(mx.init.Uniform(0.3))
            net.hybridize(hybrid)
            return [take(step, names, source) for step in steps], net
        finally:
            install(Stage.CONVERSION, None)


def take(step, names, source):
    net, seen = names["net"], []
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            exec(step, names) if isinstance(step, str) else call(net, step, seen)  # noqa: S102
        except Exception as error:
            if not isinstance(error, mx.MXNetError):
                error.add_note(f"at step {step} of\n{source[source.index('class Inner') :]}")
                raise
            seen.append((type(error), error.blocks, error.location and error.location.line, str(error).split(",")[0]))
    for param in net.collect_params().values():
        for data in param._arrays.values():
            seen += [data.asnumpy(), *((data.grad.asnumpy(), data._step.fresh) if data.grad is not None else ())]
    for block in (net, net.inner):
        seen += [block.buffer.asnumpy(), block.kept.asnumpy(), block.calls, list(block.log)]
    return [*seen, printed.getvalue(), mx.nd.random.uniform().asscalar(), np.random.rand(), random.random()]


class Interpreted:
    """Stands in for a compiled Program."""

    def __init__(self, graph, weights):
        self.graph = graph

    def __call__(self, inputs, captured, sizes):
        return interpret(self.graph, inputs, captured)

    def culprit(self, error):
        return None


def scale_of(array):
    return max(1, np.abs(np.nan_to_num(array, posinf=0, neginf=0)).max(initial=0))


def agree(a, b):
    if not isinstance(a, np.ndarray) or not isinstance(b, np.ndarray):
        return type(a) is type(b) and a == b
    if (a.shape, a.dtype) != (b.shape, b.dtype):
        return False
    return a.tobytes() == b.tobytes() or np.allclose(a, b, rtol=0, atol=TOLERANCE * scale_of(a), equal_nan=True)


def is_rounding(want, got, exact, disturbed):
    """Whether `got` is no further from the float64 answer than rounding takes the block itself."""
    arrays = [want, got, exact, *disturbed]
    if not all(isinstance(x, np.ndarray) and x.shape == want.shape for x in arrays) or want.dtype != got.dtype:
        return False
    finite = np.isfinite(want) & np.isfinite(exact)
    with np.errstate(all="ignore"):
        own = max(np.abs(x - exact)[finite & np.isfinite(x)].max(initial=0) for x in (want, *disturbed))
        near = np.abs(got - exact) <= TOLERANCE * scale_of(exact[finite]) + MARGIN * own
    # Where the imperative block has overflowed, the other may do so too, or be right.
    excused = ~np.isfinite(want) & (~np.isfinite(got) | np.isclose(got, exact, rtol=TOLERANCE))
    return bool((near | excused | (got == want)).all())


def has_float64():
    return widest_float(mx.current_context()) == "float64"


def first_difference(source, steps, expected, actual, tally):
    judges = None
    for number, pair in enumerate(zip(expected, actual, strict=True)):
        for index, (want, got) in enumerate(itertools.zip_longest(*pair)):
            if agree(want, got):
                continue
            if not has_float64():  # so there is no judge
                return f"step {number}, observation {index}: got\n{got!r}\nexpected\n{want!r}"
            if judges is None:
                tally["judged in float64"] += 1
                seeds = [None, *range(DISTURBED_RUNS)]
                judges = [observe(source, steps, hybrid=False, wide=InFloat64(seed))[0] for seed in seeds]
            exact, *disturbed = ([*judge[number], *[None] * index][index] for judge in judges)
            if not is_rounding(want, got, exact, disturbed):
                return f"step {number}, observation {index}: got\n{got!r}\nexpected\n{want!r}\nin float64\n{exact!r}"
    return None


@contextlib.contextmanager
def settings_for(seed):
    """Some programs run as on a machine without a C compiler; some make a region of any node.

    Some take shortcuts through built-in layers from their third call on, which otherwise begin later.
    """
    with (
        mock.patch.dict(os.environ, {"REGLUON_DISABLE": "native"} if seed % 4 == 3 else {}),
        mock.patch.object(regions, "_WORTH_A_CALL", 0 if seed % 7 < 2 else regions._WORTH_A_CALL),
        mock.patch.object(cache, "_VERBATIM_CALLS", 0 if seed % 3 else cache._VERBATIM_CALLS),
    ):
        yield


def check(seed, tally=None):
    """The first difference that a program shows, in words; or None."""
    with statistics_as_on_a_gpu() if seed % 8 < 4 else contextlib.nullcontext(), warnings.catch_warnings():
        warnings.simplefilter("ignore", MistakeWarning)  # the programs' indices go anywhere
        return compare(seed, Counter() if tally is None else tally)


def compare(seed, tally):
    source, steps = generate(seed)
    if not has_float64():
        source = source.replace("'float64'", "'float32'")
        steps = [step for step in steps if not (isinstance(step, str) and "float64" in step)]
    expected, _ = observe(source, steps, hybrid=False)
    for engine, program in (("interpreted", Interpreted), ("optimised", piece.Program)):
        with mock.patch.object(piece, "Program", program), settings_for(seed), warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)
            warnings.simplefilter("ignore", MistakeWarning)
            actual, net = observe(source, steps, hybrid=True)
        if problem := first_difference(source, steps, expected, actual, tally):
            listing = "\n".join(f"{number}: {step}" for number, step in enumerate(steps))
            return f"seed {seed}, {engine}: {problem}\n{source[source.index('class Inner') :]}\n{listing}"
    tally.update(calls=net._cache.calls, compiled=net._cache.replays)
    return None


def main(count, first=0):
    torch.set_num_threads(1)
    library.wait()
    tally = Counter()
    for seed in tqdm(range(first, first + count), disable=None):
        try:
            problem = check(seed, tally)
        except Exception:
            problem = f"seed {seed} crashed\n{traceback.format_exc()}"
        if problem:
            tally["differences"] += 1
            print(problem, end="\n\n", flush=True)
    print(f"{count} programs, {tally['differences']} differences. {dict(tally)}")
    return int(tally["differences"] > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
