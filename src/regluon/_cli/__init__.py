"""The `regluon` command.

Each subcommand is a module with a `SUMMARY`, `configure(parser)` and `main(parser, args)`, which returns the status.
That is 2 for a wrong command line and 1 for an MXNetError, shown in a line unless the module sets `TRACEBACKS`.
"""

from __future__ import annotations

import argparse
import errno
import io
import os
import sys
from collections.abc import Sequence

from .._core.errors import MXNetError
from .._core.version import VERSION
from . import alias, bench, check, compare, convert, doctor, im2rec, inspect, run
from ._text import harmless

_MODULES = (check, run, alias, compare, inspect, convert, bench, im2rec, doctor)
_COMMANDS = {module.__name__.rpartition(".")[2]: module for module in _MODULES}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="regluon", description="Run MXNet 1.x programs on PyTorch's kernels.")
    parser.add_argument("--version", action="version", version=f"regluon {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        module.configure(commands.add_parser(name, help=module.SUMMARY, description=module.SUMMARY))
    args = parser.parse_args(argv)
    module, own_parser = _COMMANDS[args.command], commands.choices[args.command]
    if getattr(module, "TRACEBACKS", False):
        return int(module.main(own_parser, args))
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # on Windows, a pipe or a file gets a narrow code page
    try:
        return int(module.main(own_parser, args))
    except MXNetError as error:
        print(*map(harmless, f"{own_parser.prog}: error: {error}".split("\n")), sep="\n", file=sys.stderr)
        return 1
    except OSError as error:
        is_windows_pipe = sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
        if not (isinstance(error, BrokenPipeError) or is_windows_pipe):  # as after `| head`
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
