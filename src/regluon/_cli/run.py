"""Run a Python program in which `import mxnet` gives regluon."""

from __future__ import annotations

import argparse
import importlib.util
import os
import runpy
import sys

from .._compat import install_as_mxnet

SUMMARY = "run a Python program in which `import mxnet` gives regluon"
TRACEBACKS = True  # the errors are the program's own


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "regluon run SCRIPT [ARG ...]\n       regluon run -m MODULE [ARG ...]"
    parser.add_argument("-m", dest="as_module", action="store_true", help="run a module, as `python -m` does")
    parser.add_argument("program", nargs=argparse.REMAINDER, help="the script or module, and its own arguments")


def main(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    """The program sees the sys.argv and sys.path that `python` would have given it."""
    if not args.program:
        parser.error("name a script, or a module after -m")
    target = args.program[0]
    sys.argv = list(args.program)
    sys.path[0] = os.getcwd() if args.as_module else os.path.dirname(os.path.realpath(target))
    install_as_mxnet()
    if args.as_module:
        if importlib.util.find_spec(target.partition(".")[0] or "?") is None:
            parser.error(f"there is no module named {target!r}")
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    else:
        if not os.path.exists(target):
            parser.error(f"there is no file {target!r}")
        runpy.run_path(target, run_name="__main__")
    return 0
