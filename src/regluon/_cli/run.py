"""Run a Python program in which `import mxnet` gives regluon."""

from __future__ import annotations

import argparse
import builtins
import importlib.machinery
import importlib.util
import os
import pkgutil
import runpy
import sys
from collections.abc import Callable
from types import ModuleType

from .._compat import install_as_mxnet

SUMMARY = "run a Python program in which `import mxnet` gives regluon"
TRACEBACKS = True  # the errors are the program's own


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "regluon run [-u] (SCRIPT | -m MODULE | -c CODE | -) [ARG ...]"
    kinds = parser.add_mutually_exclusive_group()
    kinds.add_argument("-m", dest="as_module", action="store_true", help="run a module, as `python -m` does")
    kinds.add_argument("-c", dest="as_code", action="store_true", help="run a string, as `python -c` does")
    parser.add_argument("-u", dest="unbuffered", action="store_true", help="write output at once, as `python -u` does")
    parser.add_argument("program", nargs=argparse.REMAINDER, help="the script or module, and its own arguments")


def main(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    """The program sees the `__main__`, sys.argv and sys.path that `python` would have given it."""
    if not args.program:
        parser.error("name a script, a module after -m, or code after -c")
    if not sys.flags.safe_path:
        del sys.path[0]  # this command's own folder
    start = _prepare(parser, args)
    if args.unbuffered:
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(write_through=True, line_buffering=True)  # type: ignore[union-attr]
    install_as_mxnet()
    if not sys.flags.safe_path:
        _make_way_for(sys.path[0])
    sys.modules["__main__"] = ModuleType("__main__")  # it outlasts its last line, for its threads and exit handlers
    vars(sys.modules["__main__"]).update(__builtins__=builtins, __annotations__={})
    try:
        start()
    except Exception as error:
        _report(error)
        return 1
    return 0


def _prepare(parser: argparse.ArgumentParser, args: argparse.Namespace) -> Callable[[], None]:
    """Set the arguments and the path, and return what starts the program."""
    target, *arguments = args.program
    if args.as_module:
        _begin(["-m", *arguments], os.getcwd())
        if importlib.util.find_spec(target.partition(".")[0] or "?") is None:
            parser.error(f"there is no module named {target!r}")
        return lambda: _run_module(target, alter_argv=True)
    if args.as_code:
        _begin(["-c", *arguments], "")
        return lambda: _run_source(target, "<string>")
    if target == "-":
        _begin(args.program, "")
        return lambda: _run_source(sys.stdin.buffer.read(), "<stdin>", __file__="<stdin>", __cached__=None)
    if not os.path.exists(target):
        parser.error(f"there is no file {target!r}")
    path = os.path.abspath(target) if sys.platform == "win32" else os.path.join(os.getcwd(), target)
    if pkgutil.get_importer(path) is not None:  # a folder or an archive, with a __main__.py
        sys.argv = list(args.program)
        sys.path.insert(0, path)
        return lambda: _run_module("__main__", alter_argv=False)
    _begin(args.program, os.path.dirname(os.path.realpath(path)))
    return lambda: _run_file(path)


def _begin(argv: list[str], folder: str) -> None:
    sys.argv = list(argv)
    if not sys.flags.safe_path:
        sys.path.insert(0, folder)


def _make_way_for(folder: str) -> None:
    """Forget what this command has imported under the name of one of the program's own modules."""
    for _, name, _ in pkgutil.iter_modules([folder or os.curdir]):
        spec = getattr(sys.modules.get(name), "__spec__", None)
        if name == "__main__" or spec is None or not spec.has_location:
            continue
        if not os.path.realpath(spec.origin).startswith(os.path.join(os.path.realpath(folder), name)):
            del sys.modules[name]


def _run_module(name: str, alter_argv: bool) -> None:
    # What Python itself calls. The public functions take the module out of sys.modules when it ends.
    runpy._run_module_as_main(name, alter_argv)  # type: ignore[attr-defined]


def _run_file(path: str) -> None:
    namespace = vars(sys.modules["__main__"])
    if path.endswith(".pyc"):
        compiled = importlib.machinery.SourcelessFileLoader("__main__", path)
        namespace.update(__file__=path, __cached__=None, __loader__=compiled)
        compiled.exec_module(sys.modules["__main__"])
        return
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    _run_source(loader.get_data(path), path, __file__=path, __cached__=None, __loader__=loader)


def _run_source(source: str | bytes, name: str, **attributes: object) -> None:
    namespace = vars(sys.modules["__main__"])
    namespace.update(attributes)
    exec(compile(source, name, "exec", dont_inherit=True), namespace)  # noqa: S102  (running it is the command)


def _report(error: Exception) -> None:
    """Show an error as Python would, without the lines of this command."""
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    sys.last_type, sys.last_value, sys.last_traceback = type(error), error, frames
    sys.excepthook(type(error), error.with_traceback(frames), frames)
