"""The parts of `distutils`, `imp` and `pipes` that programs used. Python 3.12 and 3.13 dropped those modules."""

from __future__ import annotations

import functools
import importlib
import importlib.machinery
import importlib.util
import re
import shlex
import sys
from types import ModuleType


@functools.total_ordering
class LooseVersion:
    """A version that is compared by the numbers in it, with another or with a string."""

    def __init__(self, vstring: str) -> None:
        self.vstring, self.version = vstring, [int(number) for number in re.findall(r"\d+", vstring)]

    def __str__(self) -> str:
        return self.vstring

    def __eq__(self, other: object) -> bool:
        return self.version == LooseVersion(str(other)).version

    def __lt__(self, other: object) -> bool:
        return self.version < LooseVersion(str(other)).version


def strtobool(val: str) -> int:
    for truth, words in enumerate(("n no f false off 0", "y yes t true on 1")):
        if val.lower() in words.split():
            return truth
    raise ValueError(f"{val!r} is neither true nor false")


def load_source(name: str, pathname: str, file: object = None) -> ModuleType:
    loader = importlib.machinery.SourceFileLoader(name, pathname)
    spec = importlib.machinery.ModuleSpec(name, loader, origin=pathname)
    spec.has_location = True
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


CONTENTS: dict[str, dict[str, object]] = {
    "distutils": {},
    "distutils.version": {"LooseVersion": LooseVersion, "StrictVersion": LooseVersion},
    "distutils.util": {"strtobool": strtobool},
    "imp": {"load_source": load_source, "new_module": ModuleType, "reload": importlib.reload},
    "pipes": {"quote": shlex.quote},
}
