"""The recorder's command line, for a machine that has MXNet and no regluon."""

import argparse
import os
import re
import sys
import tempfile
from typing import Any, Dict, List, Optional

import numpy as np

from .landlock import confine_writes
from .launch import Job, launch, read_job
from .recording import Recording, Writer

WORK = "--work-on"  # how the launcher calls the process that runs the program


def positive(text: str) -> int:
    if not text.isdigit() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a positive whole number, got {text!r}")
    return int(text)


def add_limits(parser: argparse.ArgumentParser) -> None:
    """The options that `regluon compare` has too."""
    add, usual = parser.add_argument, Job("")
    add("--steps", type=positive, metavar="N", help=f"how many steps to compare (default: {usual.steps})")
    add("--calls", type=positive, metavar="N", help=f"stop after N predictions in a row (default: {usual.calls})")
    add("--train", action="store_true", help="train a checkpoint, to compare its gradients too")
    add("--data", metavar="FILE", help="an .npz file with a checkpoint's inputs, by name (default: random ones)")


def limited(job: Job, args: argparse.Namespace) -> Job:
    return job._replace(steps=args.steps or job.steps, calls=args.calls or job.calls, train=args.train)


def confine(job: Job) -> bool:
    return confine_writes([job.scratch, "/dev", "/proc"])


def failure_of(recording: Recording) -> Optional[str]:
    """Why the program did not run to its end, or to where it was stopped."""
    end, ending = recording.events.get("end"), recording.events["exit"]
    if end is not None and not end["error"]:
        return None
    if end is None:
        return f"The process ended with status {ending['status']}.\n{ending['output']}".strip()
    said = "\n" + ending["output"] if end["error"].startswith("The program ended") else ""
    return f"{end['error']}{' (at ' + end['where'] + ')' if end['where'] else ''}{said}".strip()


def main() -> None:
    if sys.argv[1:2] == [WORK]:
        _work(read_job(sys.argv[2]))
    parser = argparse.ArgumentParser(description="Record a script or a checkpoint on MXNet, for `regluon compare`.")
    parser.add_argument("--record", required=True, metavar="FILE", help="where to write the recording")
    add_limits(parser)
    parser.add_argument("--params", default="", metavar="FILE", help="a checkpoint's weights")
    parser.add_argument("--input", action="append", default=[], metavar="NAME=SHAPE", help="as in data=1,3,224,224")
    parser.add_argument("target", metavar="TARGET", help="a script, or PREFIX-symbol.json")
    parser.add_argument("args", metavar="ARGS", nargs=argparse.REMAINDER, help="the script's own")
    args = parser.parse_args()
    for path in filter(None, (args.target, args.params, args.data)):
        if not os.path.isfile(path):
            parser.error(f"there is no file {path!r}")
    refuse_to_replace(parser, args.record)
    with tempfile.TemporaryDirectory(dir=os.path.dirname(os.path.abspath(args.record))) as folder:
        job, draft = limited(Job(args.target, args.args), args), os.path.join(folder, "recording")
        if args.target.endswith(".json"):
            if args.args or not (args.data or args.input):
                parser.error("a checkpoint needs --input or --data, and its options go before it")
            job = job._replace(params=args.params, data=args.data or _random_inputs(parser, args.input, folder))
        command = [sys.executable, os.path.abspath(sys.argv[0]), WORK]
        failure = launch(command, job, draft, lambda text: print(text, file=sys.stderr) if text else None)
        failure = failure or failure_of(Recording(draft))
        if failure:
            sys.exit(f"The program failed on MXNet, so nothing was written.\n{failure}")
        os.replace(draft, args.record)
    print(f"Wrote {args.record}. Compare it with: regluon compare --replay {args.record} {args.target}", *args.args)


def refuse_to_replace(parser: argparse.ArgumentParser, path: str) -> None:
    """`--record train.py` is an easy slip."""
    if not os.access(os.path.dirname(os.path.abspath(path)), os.W_OK):
        parser.error(f"cannot write {path!r}: its folder is missing or read-only")
    if os.path.exists(path) and (os.path.isdir(path) or os.path.getsize(path)):
        try:
            Recording(path).close()
        except ValueError:
            parser.error(f"{path!r} exists and is no recording of this release. Give --record another name")


def _random_inputs(parser: argparse.ArgumentParser, described: List[str], folder: str) -> str:
    inputs: Dict[str, Any] = {}
    random = np.random.RandomState(0)
    for text in described:
        match = re.fullmatch(r"(.+)=([1-9]\d*(?:,[1-9]\d*)*)(?::(float(?:16|32|64)|u?int8|int32|int64))?", text)
        if match is None:
            parser.error(f"--input expects a name and positive sizes, as in data=1,3,224,224; got {text!r}")
        dtype = np.dtype(match[3] or "float32")
        values = random.uniform(0, 1 if dtype.kind == "f" else 128, tuple(map(int, match[2].split(","))))
        inputs[match[1]] = values.astype(dtype)
    np.savez(os.path.join(folder, "inputs.npz"), **inputs)
    return os.path.join(folder, "inputs.npz")


def _work(job: Job) -> None:
    is_confined = confine(job)  # before MXNet starts its threads
    from .session import Session
    from .side import Side, mx

    if hasattr(mx.gluon.Block, "explain"):
        sys.exit(f"In {sys.executable}, `import mxnet` gives regluon. Name an interpreter that has the real MXNet.")
    Session(job, Side(Writer(os.path.join(job.scratch, "notes")))).run(is_confined)
