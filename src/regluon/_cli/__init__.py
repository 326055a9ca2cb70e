"""The `regluon` command."""

from __future__ import annotations

import argparse
import importlib.util
import os
import runpy
import sys
from collections.abc import Sequence

from .._compat import install_as_mxnet
from .._core.version import VERSION

_RUN_USAGE = "regluon run SCRIPT [ARG ...]\n       regluon run -m MODULE [ARG ...]"


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="regluon", description="Run MXNet 1.x programs on PyTorch's kernels.")
    parser.add_argument("--version", action="version", version=f"regluon {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True)
    summary = "run a Python program in which `import mxnet` gives regluon"
    run = commands.add_parser("run", usage=_RUN_USAGE, help=summary, description=summary)
    run.add_argument("-m", dest="as_module", action="store_true", help="run a module, as `python -m` does")
    run.add_argument("program", nargs=argparse.REMAINDER, help="the script or module, and its own arguments")
    args = parser.parse_args(argv)
    if not args.program:
        run.error("name a script, or a module after -m")
    _run(run, args.program, args.as_module)
    return 0


def _run(parser: argparse.ArgumentParser, program: list[str], as_module: bool) -> None:
    """The program sees the sys.argv and sys.path that `python` would have given it."""
    target = program[0]
    sys.argv = list(program)
    sys.path[0] = os.getcwd() if as_module else os.path.dirname(os.path.realpath(target))
    install_as_mxnet()
    if as_module:
        if importlib.util.find_spec(target.partition(".")[0] or "?") is None:
            parser.error(f"there is no module named {target!r}")
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    else:
        if not os.path.exists(target):
            parser.error(f"there is no file {target!r}")
        runpy.run_path(target, run_name="__main__")
