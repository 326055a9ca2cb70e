"""Stands for `numpy.compat`, whose names served programs for Python 2 and 3."""

import os
import pickle
from pathlib import Path

__all__ = ["Path", "asbytes", "asstr", "asunicode", "basestring", "long", "os_PathLike", "os_fspath", "pickle"]

basestring = unicode = str
long, integer_types = int, (int,)
os_fspath, os_PathLike = os.fspath, os.PathLike


def asbytes(s: object) -> bytes:
    return s if isinstance(s, bytes) else str(s).encode("latin1")


def asstr(s: object) -> str:
    return s.decode("latin1") if isinstance(s, bytes) else str(s)


asunicode = asstr
