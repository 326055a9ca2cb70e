"""Run a script or a checkpoint on MXNet and on regluon, and say whether they agree."""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from .. import ndarray
from .._compare import picture, text
from .._compare.bundle import write_recorder
from .._compare.judge import TOLERANCES, judge
from .._compare.recorder.launch import Job, launch
from .._compare.recorder.main import WORK, add_limits, failure_of, limited, refuse_to_replace
from .._compare.recorder.recording import Recording
from .._core.errors import FileError, MXNetError
from .._core.progress import progress
from .._formats.files import reading, writing
from . import _model
from ._files import open_files
from ._text import harmless

SUMMARY = "run a script or a checkpoint on MXNet and on regluon, and say whether they agree"
_EXAMPLES = """examples:
  regluon compare --mxnet /opt/old/bin/python train.py --epochs 10
  regluon compare --mxnet /opt/old/bin/python --train resnet-symbol.json

  regluon compare --recorder recorder.pyz
  python recorder.pyz --record run.zip train.py    (where MXNet is)
  regluon compare --replay run.zip train.py"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "regluon compare (--mxnet PYTHON [--record FILE] | --replay FILE) [OPTION ...] TARGET [ARG ...]"
    parser.epilog, parser.formatter_class = _EXAMPLES, argparse.RawDescriptionHelpFormatter
    sources, add = parser.add_mutually_exclusive_group(), parser.add_argument
    sources.add_argument("--mxnet", metavar="PYTHON", help="an interpreter that has the real MXNet")
    sources.add_argument("--replay", metavar="FILE", help="take MXNet's side from a recording")
    sources.add_argument("--recorder", metavar="FILE", help="write the recorder, for a machine without regluon")
    add("--record", metavar="FILE", help="run only MXNet's side, and write its recording")
    add_limits(parser)
    add("--epoch", type=int, help="which of a checkpoint's weights to use (default: the latest)")
    add("--params", metavar="FILE", help="a checkpoint's weights, if they are not named after the graph")
    shape = "the shape of a checkpoint's input, as in data=1,3,224,224; once for each (default: a guess)"
    add("--input", type=_model._given, action="append", default=[], metavar="NAME=SHAPE", help=shape)
    add("--tolerance", type=float, help=f"the relative difference that is no finding (default: {TOLERANCES[32]:g})")
    add("--picture", metavar="FILE", help="draw the error by depth, as .png, .svg or .pdf")
    add("--json", action="store_true", help="print the report as JSON")
    add("target", metavar="TARGET", nargs="?", help="a Python script, or a model as for `regluon inspect`")
    add("args", metavar="ARG", nargs=argparse.REMAINDER, help="the script's own arguments")


def main(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    if args.recorder:
        return _write_recorder(parser, args)
    if args.target and args.args and not _is_script(args.target):  # a checkpoint's options may follow it
        args = parser.parse_args([*args.args, args.target], argparse.Namespace(**vars(args)))
    _check(parser, args)
    with tempfile.TemporaryDirectory(prefix="regluon-") as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        path = args.replay or str(folder / "mxnet.zip")
        theirs = stack.enter_context(contextlib.closing(_opened(path))) if args.replay else None
        job = _job(parser, args, folder, theirs)
        if theirs is None:
            theirs = stack.enter_context(contextlib.closing(_on_mxnet(args.mxnet, job, folder, path)))
        if args.record:
            with reading(path) as source, writing(args.record) as file:
                shutil.copyfileobj(source, file)
            size = os.path.getsize(path)
            print(json.dumps({"recording": args.record, "bytes": size}) if args.json else f"Wrote {args.record}.")
            return 0
        command = [sys.executable, "-P", "-m", "regluon._compare.replay"]
        ours = _run("regluon", command, job._replace(reference=os.path.abspath(path)), str(folder / "regluon.zip"))
        report = judge(theirs, stack.enter_context(contextlib.closing(ours)), args.tolerance)
    if args.picture and report.depth:
        picture.draw(report, args.picture)
    elif args.picture:
        report.remark("No layers were compared, so there is no picture.")
    print(json.dumps(text.as_json(report), indent=2) if args.json else "\n".join(map(harmless, text.as_lines(report))))
    return 1 if report.findings else 0


def _write_recorder(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    if args.target or not args.recorder.endswith(".pyz"):
        parser.error("--recorder takes only a name that ends in .pyz, as in --recorder recorder.pyz")
    with writing(args.recorder) as file:
        write_recorder(file)
    print(f"Wrote {args.recorder}. Where MXNet is, run: python {args.recorder} --record FILE TARGET [ARG ...]")
    return 0


def _is_script(target: str) -> bool:
    if target.endswith(".py") or not os.path.isfile(target):
        return target.endswith(".py")
    with reading(target) as file:
        return file.read(2) == b"#!"


def _check(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    if not args.target:
        parser.error("name a script or a checkpoint")
    if args.target.endswith(".ipynb"):
        parser.error("a notebook cannot be compared as it is. Make a script of it: jupyter nbconvert --to script FILE")
    if not (args.mxnet or args.replay):
        parser.error("before TARGET, give --mxnet PYTHON, an interpreter that has MXNet, or --replay FILE")
    if args.mxnet and not shutil.which(args.mxnet):
        parser.error(f"--mxnet: there is no program {args.mxnet!r}")
    if args.replay and not os.path.isfile(args.replay):
        parser.error(f"there is no file {args.replay!r}")
    settled = ["record", "steps", "calls", "train", "data", "input"] if args.replay else []
    for option in filter(vars(args).get, settled):
        parser.error(f"--{option} does not go with --replay, since the recording has settled it")
    for option in filter(vars(args).get, ["picture", "tolerance"] if args.record else []):
        parser.error(f"--{option} does not go with --record; give it with --replay")
    if args.record:
        refuse_to_replace(parser, args.record)
    if args.tolerance is not None and not args.tolerance > 0:
        parser.error(f"--tolerance must be above 0, got {args.tolerance:g}")
    if args.picture and Path(args.picture).suffix.lower() not in (".png", ".svg", ".pdf"):
        parser.error("--picture needs a name that ends in .png, .svg or .pdf")
    if args.picture and not Path(args.picture).parent.is_dir():
        parser.error(f"--picture: there is no folder {str(Path(args.picture).parent)!r}")
    if args.picture and importlib.util.find_spec("matplotlib") is None:
        parser.error("--picture needs Matplotlib: pip install 'regluon[viz]'")
    if not _is_script(args.target):
        if args.args:
            parser.error(f"a checkpoint takes no arguments of its own, got {args.args[0]!r}")
        return
    if not os.path.isfile(args.target):
        parser.error(f"there is no file {args.target!r}")
    for option in ("train", "data", "input", "params", "epoch"):
        if vars(args)[option] != parser.get_default(option):
            parser.error(f"--{option} is for checkpoints. A script's own arguments go after its name")


def _opened(path: str) -> Recording:
    try:
        recording = Recording(path)
        recording.verify()
        return recording
    except ValueError as error:
        raise FileError(str(error)) from None


def _job(parser: argparse.ArgumentParser, args: argparse.Namespace, folder: Path, theirs: Recording | None) -> Job:
    job = limited(Job(args.target, args.args), args)
    if theirs is not None:
        start = theirs.events["start"]
        if start["checkpoint"] == _is_script(args.target):
            parser.error(f"{args.replay} is the recording of a {'checkpoint' if start['checkpoint'] else 'script'}")
        job = job._replace(steps=start["steps"], calls=start["calls"], train=start["train"])
        if start["args"] != args.args:
            print(harmless(f"The recording was made with other arguments: {start['args']}"), file=sys.stderr)
    if _is_script(args.target):
        return job
    inputs: dict[str, Any] | None = None
    if theirs is not None:
        inputs = {name.removeprefix("data/"): theirs.array(name) for name in theirs.files if name.startswith("data/")}
    elif args.data:
        inputs = _arrays_in(args.data)
    try:
        files = open_files(args.target, args.epoch, args.params)
    except FileError as error:
        parser.error(str(error))
    given = args.input if inputs is None else [_model.Given(name, x.shape, None) for name, x in inputs.items()]
    model = _model.Model(files, given)
    if inputs is None:
        inputs = dict(zip(model.inputs, (x.asnumpy() for x in model.sample(model.complete_shapes())), strict=True))
        print(harmless(f"Random inputs: {model.describe_inputs()}."), file=sys.stderr)
    elif args.data:
        inputs = {name: x.astype(model.dtype(name)) for name, x in inputs.items()}
    np.savez(folder / "inputs.npz", **inputs)
    return _with_files(job._replace(data=str(folder / "inputs.npz")), model, folder)


def _with_files(job: Job, model: _model.Model, folder: Path) -> Job:
    """The user's own files where MXNet can read them as they are, so that both readers are compared too."""
    graph, params = model.graph_file, model.params_file or ""
    if not os.path.isfile(graph) or model.unsupported or model.symbol._values != model.whole._values:
        model.symbol.save(graph := str(folder / "graph.json"))
    if params and (not os.path.isfile(params) or model.weights.keys() - {n.split(":")[-1] for n in model.saved}):
        ndarray.save(params := str(folder / "weights.params"), model.weights)
    return job._replace(target=graph, params=params)


def _arrays_in(path: str) -> dict[str, np.ndarray]:
    with reading(path) as file:
        try:
            return dict(np.load(file, allow_pickle=False).items())
        except Exception:  # NumPy, zipfile and zlib each have their own
            raise FileError(f"{path} is no .npz file of arrays. Write it with np.savez(path, data=batch).") from None


def _on_mxnet(python: str, job: Job, folder: Path, path: str) -> Recording:
    with writing(folder / "recorder.pyz") as file:
        write_recorder(file)
    recording = _run("MXNet", [python, str(folder / "recorder.pyz"), WORK], job, path)
    if failure := failure_of(recording):
        recording.close()
        raise MXNetError(f"It fails on MXNet itself, so there is nothing to compare with.\n{failure}")
    return recording


def _run(side: str, command: list[str], job: Job, path: str) -> Recording:
    with progress(desc=side, bar_format="{desc} [{elapsed}]", delay=2, leave=False, disable=None, miniters=0) as bar:

        def show(stage: str) -> None:
            if stage:
                bar.set_description_str(f"{side}: {stage}", refresh=False)
            bar.update(0)

        try:
            failure = launch(command, job, path, show)
        except OSError as error:
            failure = str(error)
    if failure:
        raise MXNetError(f"{command[0]} cannot start {side}: {failure.splitlines()[-1]}")
    return Recording(path)
