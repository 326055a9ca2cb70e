"""Records what MXNet's modules offered besides their own functions, in src/regluon/_compat/modules.json.

    $MXNET_PYTHON tools/mxnet_modules.py

For each module: whether `import mxnet` loaded it, the classes that it defined, what a star import gave, and the names
that it had imported from elsewhere, each with its source. members.json gets the attributes of each class and of its
instances, private ones too, by which `regluon check` tells an inner part of MXNet from a program's own.
"""

import dis
import importlib
import json
import math
import pkgutil
import re
import sys
import types
from pathlib import Path

import mxnet

TABLE = Path(__file__).parents[1] / "src" / "regluon" / "_compat" / "modules.json"
# Bindings to the native library, generators of docstrings, and converters.
SKIPPED = re.compile(
    r".*\.(_[a-z]\w*|gen_\w+|\w+_doc|libmxnet|cython|api|setup|space|tvmop|torch|numpy_\w*(op|protocol)\w*)\b"
)
HOMES_OF_VALUES = (mxnet.base, mxnet.ndarray.ndarray, mxnet.gluon.parameter, math)


def is_operator(value):
    return isinstance(value, types.FunctionType) and getattr(mxnet.ndarray, value.__name__, None) is value


def source(module, name, value):
    """As `pkgutil.resolve_name` reads it. None if the module is the name's own home."""
    if isinstance(value, types.ModuleType):
        return value.__name__
    if value is None and name in ("cv2", "h5py"):  # optional packages
        return name
    home, own_name = getattr(value, "__module__", None), getattr(value, "__name__", name)
    if name == "_Null" or not (home in sys.modules and getattr(sys.modules[home], own_name, None) is value):
        homes = [each.__name__ for each in HOMES_OF_VALUES if name in vars(each) and vars(each)[name] is value]
        home, own_name = (homes[0] if homes else None), name
    elif home == "builtins" and name in vars(mxnet.base):
        home, own_name = "mxnet.base", name
    if home is None and is_operator(value) and not module.__name__.startswith("mxnet.ndarray"):
        home, own_name = "mxnet.ndarray", value.__name__
    if home in (None, "__future__", module.__name__) or (home.startswith("mxnet") and SKIPPED.match(home)):
        return None
    return f"{home}:{own_name}"


def describe(module, loaded):
    names = {name: value for name, value in sorted(vars(module).items()) if not name.startswith("__")}
    sources = {name: source(module, name, value) for name, value in names.items()}
    below = f"{module.__name__}."
    # What a package took from its own files is regluon's to define, unless it is private.
    passed = {
        name: place
        for name, place in sources.items()
        if place and (name.startswith("_") or ":" not in place or not place.startswith(below))
    }
    classes = [name for name, kind in names.items() if isinstance(kind, type) and kind.__module__ == module.__name__]
    star = getattr(module, "__all__", [name for name in names if not name.startswith("_")])
    return {
        "loaded": module.__name__ in loaded,
        "classes": " ".join(name for name in classes if names[name].__name__ == name),
        "star": " ".join(sorted(set(star))),
        "passed": " ".join(f"{name}={place}" for name, place in passed.items()),
    }


def members(modules):
    """For each class's name, its ancestors' names and its own attributes."""
    table = {}
    for module in modules:
        for kind in (each for each in vars(module).values() if isinstance(each, type)):
            if kind.__module__ == module.__name__:
                codes = [each.__code__ for each in vars(kind).values() if isinstance(each, types.FunctionType)]
                steps = [step for code in codes for step in dis.get_instructions(code)]
                names = {*vars(kind), *(step.argval for step in steps if step.opname == "STORE_ATTR")}
                entry = table.setdefault(kind.__name__, {"ancestors": set(), "names": set()})
                entry["ancestors"] |= {base.__name__ for base in kind.__mro__[1:-1]}
                entry["names"] |= {name for name in names if not name.startswith("__")}
    return {kind: {key: " ".join(sorted(words)) for key, words in table[kind].items()} for kind in sorted(table)}


def main():
    loaded = set(sys.modules)
    found = [each.name for each in pkgutil.walk_packages(mxnet.__path__, "mxnet.") if not SKIPPED.match(each.name)]
    modules = [importlib.import_module(name) for name in sorted(["mxnet", *found])]
    TABLE.write_text(json.dumps({each.__name__: describe(each, loaded) for each in modules}, indent=0) + "\n")
    TABLE.with_name("members.json").write_text(json.dumps(members(modules), indent=0) + "\n")


if __name__ == "__main__":
    main()
