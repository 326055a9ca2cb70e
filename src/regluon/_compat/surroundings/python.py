"""Names and calls that Python's own library had in 3.7 or 3.9, and has no longer."""

from __future__ import annotations

import sys
import time

from .hooks import when_imported
from .lending import add_missing, look_further

TYPE_CHECKING = False  # as in hooks.py
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from random import Random
    from types import ModuleType
    from typing import Any

# By module and class, each former name and today's.
_RENAMED = {
    ("array", "array"): {"tostring": "tobytes", "fromstring": "frombytes"},
    ("base64", None): {"encodestring": "encodebytes", "decodestring": "decodebytes"},
    ("configparser", None): {"SafeConfigParser": "ConfigParser"},
    ("configparser", "RawConfigParser"): {"readfp": "read_file"},
    ("threading", "Thread"): {"isAlive": "is_alive"},
    ("xml.etree.ElementTree", "Element"): {"getiterator": "iter"},
    ("xml.etree.ElementTree", "ElementTree"): {"getiterator": "iter"},
    ("unittest.case", "TestCase"): {
        "assert_": "assertTrue",
        "assertEquals": "assertEqual",
        "assertNotEquals": "assertNotEqual",
        "assertAlmostEquals": "assertAlmostEqual",
        "assertNotAlmostEquals": "assertNotAlmostEqual",
        "assertRaisesRegexp": "assertRaisesRegex",
        "assertRegexpMatches": "assertRegex",
        "assertNotRegexpMatches": "assertNotRegex",
    },
}
_REMOVED_MODULES = ("imp", "pipes", "distutils", "distutils.version", "distutils.util")


def _rename(module_name: str, class_name: str | None, names: dict[str, str]) -> None:
    def add(module: ModuleType) -> None:
        owner = getattr(module, class_name) if class_name else module
        add_missing(owner, {former: getattr(owner, current) for former, current in names.items()})

    when_imported(module_name, add)


def _abstract_class(name: str) -> object:
    import collections.abc

    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(collections.abc, name)


def _restore_inspect(inspect: ModuleType) -> None:
    from collections import namedtuple

    ArgSpec = namedtuple("ArgSpec", "args varargs keywords defaults", module="inspect")

    def getargspec(func: Callable[..., object]) -> ArgSpec:
        full = inspect.getfullargspec(func)
        # Annotations were refused too. regluon's functions have them where MXNet's had none.
        if full.kwonlyargs:
            raise ValueError("getargspec() cannot describe keyword-only parameters. Use inspect.signature().")
        return ArgSpec(full.args, full.varargs, full.varkw, full.defaults)

    add_missing(inspect, {"ArgSpec": ArgSpec, "getargspec": getargspec})


def gcd(a: Any, b: Any) -> Any:
    """Unlike `math.gcd`, it takes fractions and floats, and has the sign of `b`."""
    return gcd(b, a % b) if b else a


def _restore_html(parser: ModuleType) -> None:
    add_missing(parser.HTMLParser, {"unescape": staticmethod(parser.unescape)})


def _restore_children(etree: ModuleType) -> None:
    add_missing(etree.Element, {"getchildren": lambda element: list(element)})


def _restore_random(random: ModuleType) -> None:
    """Python 3.11 refuses to sample a set, and 3.12 a range whose ends are whole floats. The draws are as they were."""
    from collections.abc import Sequence, Set

    strict_sample, strict_randrange = random.Random.sample, random.Random.randrange
    if strict_sample.__module__ != "random":
        return

    def sample(self: Random, population: object, k: int, **options: object) -> list[object]:
        if isinstance(population, Set) and not isinstance(population, Sequence):
            population = tuple(population)
        return strict_sample(self, population, k, **options)

    def whole(number: Any) -> Any:
        return int(number) if hasattr(number, "is_integer") and number.is_integer() else number

    def randrange(self: Random, start: float, stop: float | None = None, step: float = 1) -> int:
        try:
            return strict_randrange(self, start, stop, step)
        except TypeError:
            return strict_randrange(self, whole(start), whole(stop), whole(step))

    def randint(self: Random, a: Any, b: Any) -> int:
        return self.randrange(a, b + 1)

    shared = random.sample.__self__  # the generator behind the module's functions
    for method in (sample, randrange, randint) if sys.version_info >= (3, 12) else (sample,):
        setattr(random.Random, method.__name__, method)
        setattr(random, method.__name__, getattr(shared, method.__name__))


class _RemovedModules:
    """The last finder, so that it answers only where Python and setuptools do not."""

    def find_spec(self, fullname: str, path: object = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if fullname not in _REMOVED_MODULES:
            return None
        from importlib.machinery import ModuleSpec

        return ModuleSpec(fullname, self, is_package=fullname == "distutils")  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        from .removed_modules import CONTENTS

        vars(module).update(CONTENTS[module.__name__])


def restore_python() -> None:
    for (module_name, class_name), names in _RENAMED.items():
        _rename(module_name, class_name, names)
    add_missing(time, {"clock": time.perf_counter if sys.platform == "win32" else time.process_time})
    when_imported("collections", lambda collections: look_further(collections, _abstract_class))
    when_imported("fractions", lambda fractions: add_missing(fractions, {"gcd": gcd}))
    when_imported("html.parser", _restore_html)
    when_imported("inspect", _restore_inspect)
    when_imported("random", _restore_random)
    when_imported("xml.etree.ElementTree", _restore_children)
    sys.meta_path.append(_RemovedModules())
