"""Names a call by the program's own line, so that the two sides' calls can be paired even if one makes more."""

import collections
import linecache
import os
import random
import sys
import zlib
from typing import Any, Dict, NamedTuple

import numpy as np

from .arrays import mx

_LIBRARY = os.path.dirname(mx.__file__) + os.sep
_RECORDER = os.path.dirname(__file__) + os.sep


class Site(NamedTuple):
    name: str  # of the line's text, which outlasts edits elsewhere in the file
    where: str
    is_direct: bool  # whether the line itself made the call, and not the library on its behalf


def current_site() -> Site:
    frame: Any = sys._getframe(1)
    is_direct = True
    while frame.f_back is not None and not is_the_programs(frame):
        if frame.f_code.co_name == "_run_program":  # a checkpoint has no lines
            return Site("", "", False)
        is_direct = is_direct and frame.f_code.co_filename.startswith(_RECORDER)
        frame = frame.f_back
    path = frame.f_code.co_filename
    module = frame.f_globals.get("__name__")
    text = f"{module} {_statement(path, frame.f_lineno)}"
    return Site(format(zlib.crc32(text.encode()), "08x"), f"{os.path.basename(path)}:{frame.f_lineno}", is_direct)


def is_the_programs(frame: Any) -> bool:
    return not frame.f_code.co_filename.startswith((_LIBRARY, _RECORDER, "<"))


def _statement(path: str, line: int) -> str:
    """The first line of the statement. Versions of Python give different lines for a call that spans several."""
    text, depth = linecache.getline(path, line).partition("#")[0].strip(), 0
    for number in range(line - 1, max(line - 30, 0), -1):
        earlier = linecache.getline(path, number).partition("#")[0].strip()
        depth += sum(map(earlier.count, "([{")) - sum(map(earlier.count, ")]}"))
        if depth > 0:
            text, depth = earlier, 0
    return text


class Counter:
    """Numbers the calls that have the same name."""

    def __init__(self) -> None:
        self.counts: Dict[str, int] = collections.Counter()

    def next_key(self, name: str) -> str:
        self.counts[name] += 1
        return f"{name}#{self.counts[name]}"


def reseed(key: str) -> None:
    """The two libraries take different amounts from Python's and NumPy's generators, so these are set anew."""
    random.seed(zlib.crc32(key.encode()))
    np.random.seed(zlib.crc32(key.encode()))
