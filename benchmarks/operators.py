#!/usr/bin/env python3
"""Time every operator, called imperatively on a realistic size, beside MXNet 1.9.1.

    python operators.py                          # the forward call, waiting for its result
    python operators.py --backward               # forward and backward, for operators with a gradient
    python operators.py --only Pooling 'broadcast_*'

Each engine lives in a process of its own, and the two take turns. A row shows each one's best time
of all rounds, and regluon's time over MXNet's (median of the rounds' ratios): below 1 is faster.
MXNet runs under the interpreter that $MXNET_PYTHON names; without one, regluon is timed alone.
The exit status is 1 if an operator has no case, fails, or takes more than twice MXNet's time.
"""

import argparse
import fnmatch
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from operator_cases import CASES, NO_BACKWARD_REFERENCE, NO_REFERENCE
from operator_inputs import values

from compare import MXNET_PYTHON, times_for

LIMIT = 2.0
ROUND_SECONDS = 0.025
THREAD_SETTINGS = (
    *("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"),
    *("MXNET_OMP_MAX_THREADS", "OPENCV_FOR_THREADS_NUM"),
)


def operator_of(name):
    return name.partition("/")[0]


def without_case():
    from regluon._ops.registry import OPERATORS

    return sorted({op.name for op in OPERATORS.values() if not op.internal} - set(map(operator_of, CASES)))


def function_of(mx, name):
    name = name.removeprefix("_np_")
    for prefix in ("contrib", "linalg", "image"):
        if name.startswith(f"_{prefix}_"):
            return getattr(getattr(mx.nd, prefix), name.removeprefix(f"_{prefix}_"))
    if name.startswith("_random_") and name.endswith("_like"):
        return getattr(mx.nd.random, name.removeprefix("_random_"))
    return getattr(mx.nd._internal if name.startswith("_") else mx.nd.op, name)


def register_custom_operator(mx):
    class Double(mx.operator.CustomOp):
        def forward(self, is_train, req, in_data, out_data, aux):
            self.assign(out_data[0], req[0], in_data[0] * 2)

        def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
            self.assign(in_grad[0], req[0], out_grad[0] * 2)

    @mx.operator.register("benchmark_double")
    class DoubleProp(mx.operator.CustomOpProp):
        def create_operator(self, ctx, shapes, dtypes):
            return Double()


def build(mx, name, backward):
    call, function = CASES[name], function_of(mx, operator_of(name))
    arrays = [mx.nd.array(values(spec, position), dtype=spec.dtype) for position, spec in enumerate(call.inputs)]
    inputs, attrs = arrays, dict(call.attrs)
    if call.into:
        attrs["out"] = arrays[call.into]
        inputs = arrays[:1] if name == "_copyto" else arrays

    def forward():
        result = function(*inputs, **attrs)
        mx.nd.waitall()
        return result

    def forward_in_training():
        with mx.autograd.train_mode():
            forward()

    if not backward:
        return forward_in_training if call.training else forward

    def recorded():
        with mx.autograd.record():
            result = function(*inputs, **attrs)
        return list(result) if isinstance(result, (list, tuple)) else [result]

    def both():
        mx.autograd.backward(recorded(), heads)
        mx.nd.waitall()

    for array, spec in zip(arrays, call.inputs, strict=True):
        if spec.learned:
            array.attach_grad()
    heads = [mx.nd.ones(output.shape, dtype=output.dtype) for output in recorded()]
    return both


def serve(engine, backward):
    """Answer each case's name on stdin with one round's time."""
    replies, current = os.fdopen(os.dup(1), "w"), None
    os.dup2(2, 1)
    mx = __import__(engine)
    register_custom_operator(mx)
    for name in map(str.strip, sys.stdin):
        if name != current:
            current, step = name, build(mx, name, backward)
            times_for(step, ROUND_SECONDS / 2)
        print(statistics.median(times_for(step, ROUND_SECONDS)), file=replies, flush=True)


class Worker:
    def __init__(self, engine, args):
        python = MXNET_PYTHON if engine == "mxnet" else sys.executable
        self.engine, self.process = engine, None
        self.log = tempfile.TemporaryFile()  # noqa: SIM115  Some of MXNet's operators print a warning on every call.
        self.command = [python, __file__, "--serve", engine, *["--backward"] * args.backward]
        # One engine thread runs MXNet's operators in turn, and each of them may use `threads`, as torch's may.
        threads = dict.fromkeys(THREAD_SETTINGS, str(args.threads))
        self.settings = {**os.environ, **threads, "MXNET_CPU_WORKER_NTHREADS": "1"}

    def ask(self, name):
        if self.process is None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log}
            self.process = subprocess.Popen(self.command, env=self.settings, text=True, **pipes)
        print(name, file=self.process.stdin, flush=True)
        if line := self.process.stdout.readline():
            return float(line)
        self.close()
        self.log.seek(0)
        last_words = self.log.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise ChildProcessError(f"{self.engine} failed: {last_words[:200]}")

    def close(self):
        if self.process is not None:
            self.process.communicate()
            self.process = None


def measure(name, workers, count):
    """Each engine's best time, and the ratio if there are two. One near the limit gets more rounds."""

    def ratio():
        return statistics.median(ours / theirs for ours, theirs in rounds) if len(workers) == 2 else None

    rounds = [[worker.ask(name) for worker in workers] for _ in range(count)]
    if (ratio() or 0) > 0.75 * LIMIT:
        rounds += [[worker.ask(name) for worker in workers] for _ in range(2 * count)]
    return [min(times) for times in zip(*rounds, strict=True)], ratio()


def summarize(ratios):
    ranked = sorted(ratios, key=ratios.get, reverse=True)
    over = [name for name in ranked if ratios[name] > LIMIT]
    print(f"\nGeometric mean of {len(ratios)} cases: {statistics.geometric_mean(ratios.values()):.2f}x MXNet's time")
    for title, names in (("Worst", ranked[:10]), (f"Over {LIMIT:g}x ({len(over)})", over)):
        print(f"{title}: {', '.join(f'{name} {ratios[name]:.2f}x' for name in names) or 'none'}")
    return over


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", default=["*"], metavar="PATTERN", help="operators or cases; * is wild")
    parser.add_argument("--backward", action="store_true", help="time forward plus backward")
    parser.add_argument("--threads", type=int, default=1, help="for each engine")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", type=Path, help="also write the ratios to this file")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        return serve(args.serve, args.backward)
    if min(args.threads, args.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    if missing := without_case():
        sys.exit(f"These operators need a case in operator_cases.py: {', '.join(missing)}")
    chosen = set()
    for pattern in args.only:
        matches = {name for name in CASES if fnmatch.filter((name, operator_of(name)), pattern)}
        if not matches:
            parser.error(f"no operator matches {pattern!r}")
        chosen |= matches

    workers, ratios, failed = [Worker(e, args) for e in ["regluon", *["mxnet"] * bool(MXNET_PYTHON)]], {}, []
    print(f"{'':46}" + "".join(f"{worker.engine:>13}" for worker in workers))
    for name, call in CASES.items():
        if name not in chosen or (args.backward and not call.backward):
            continue
        reason = (NO_BACKWARD_REFERENCE if args.backward else NO_REFERENCE).get(name)
        try:
            times, ratio = measure(name, workers[:1] if reason else workers, args.rounds)
        except ChildProcessError as error:
            failed.append(name)
            print(f"{name:46}{error}", flush=True)
            continue
        if ratio:
            ratios[name] = ratio
        remark = f"{ratio:8.2f}x" if ratio else f"   ({reason})" if reason else ""
        print(f"{name:46}" + "".join(f"{time * 1e3:10.3f} ms" for time in times) + remark, flush=True)
    for worker in workers:
        worker.close()
    if args.json:
        args.json.write_text(json.dumps(ratios, indent=1))
    over = summarize(ratios) if ratios else []
    if failed:
        print(f"Failed: {', '.join(failed)}")
    return int(bool(failed or over))


if __name__ == "__main__":
    sys.exit(main())
