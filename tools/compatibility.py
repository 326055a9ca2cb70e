"""Writes docs/compatibility.md: which of MXNet's public names regluon has.

    python tools/compatibility.py                  rewrite the page
    $MXNET_PYTHON tools/compatibility.py record    rewrite mxnet_names.txt from the real MXNet 1.9.1

A public name is a function or class that a module defines, or a member that such a class defines.
"""

import collections
import functools
import importlib
import inspect
import itertools
import re
import runpy
import sys
import textwrap
from pathlib import Path

NAMES = Path(__file__).with_name("mxnet_names.txt")
PAGE = Path(__file__).parents[1] / "docs" / "compatibility.md"

_MODULES = """
    attribute autograd base callback context contrib.amp contrib.autograd contrib.io contrib.onnx contrib.quantization
    contrib.svrg_optimization.svrg_module contrib.tensorboard contrib.text.embedding contrib.text.utils
    contrib.text.vocab engine error executor executor_manager gluon gluon.contrib.cnn gluon.contrib.data
    gluon.contrib.data.text gluon.contrib.estimator gluon.contrib.nn gluon.contrib.rnn gluon.data gluon.data.vision
    gluon.data.vision.transforms gluon.loss gluon.model_zoo.model_store gluon.model_zoo.vision gluon.nn gluon.rnn
    gluon.utils image initializer io kvstore libinfo library log lr_scheduler metric misc model module monitor name
    ndarray ndarray.contrib ndarray.image ndarray.linalg ndarray.random ndarray.sparse notebook.callback numpy
    numpy.linalg numpy.random numpy_extension numpy_extension.image numpy_extension.random onnx operator optimizer
    profiler random recordio registry rnn rtc runtime symbol symbol.contrib symbol.image symbol.linalg symbol.random
    symbol.sparse test_utils util visualization
"""

LEFT_OUT = runpy.run_path(str(Path(__file__).parents[1] / "src" / "regluon" / "_compat" / "left_out.py"))["LEFT_OUT"]

INTRODUCTION = """\
# Compatibility with MXNet 1.9.1

<!-- `make compatibility` writes this page. -->

regluon has {present:,} of MXNet's {total:,} public names ({share:.1%}), in the [modules below](#by-module). A name is a
function or a class that a module defines, or a member of such a class. If regluon has a name only to raise an error
that explains its absence, it counts as left out. `mxnet.torch` (the bridge to Lua Torch) and `mxnet.tvmop` are absent
too, and are not counted.

This page counts only names. [differences.md](differences.md) lists where the behaviour differs, and each topic's page
lists the options that are left out. To see whether your own project is affected, run [`regluon check`](check.md).
"""


def record():
    """Each line is a module, a colon and its names; a class's members follow it with only a dot before them."""
    lines, seen = [], set()
    for path in _MODULES.split():
        names = []
        for name, value in sorted(vars(importlib.import_module(f"mxnet.{path}")).items()):
            home = str(getattr(value, "__module__", "")).removeprefix("mxnet.")
            if name.startswith("_") or not callable(value) or not home.startswith(path):
                continue
            if name.endswith("_") and name[:-1] in names:  # what a wrapper of that name imported
                continue
            names.append(name)
            if inspect.isclass(value) and value.__module__.startswith("mxnet") and value not in seen:
                seen.add(value)
                names += [f".{member}" for member in sorted(vars(value)) if not member.startswith("_")]
        lines.append(textwrap.fill(f"{path}: {' '.join(names)}", 120, subsequent_indent="    "))
    NAMES.write_text("\n".join(lines) + "\n")


def recorded():
    modules = {}
    for entry in re.split(r"\n(?! )", NAMES.read_text().strip()):
        path, _, words = entry.partition(":")
        names, owner = modules.setdefault(path, []), ""
        for word in words.split():
            owner = owner if word.startswith(".") else word
            names.append(owner + word if word.startswith(".") else word)
    return modules


def exists(path, name):
    from regluon._compat.paths import OLD_PATHS

    try:
        functools.reduce(getattr, name.split("."), importlib.import_module(f"regluon.{OLD_PATHS.get(path, path)}"))
    except (ImportError, AttributeError):
        return False
    return True


def reason_for(path, name):
    """The row of LEFT_OUT that a name belongs to, or None if regluon has it."""
    row = next((row for row in LEFT_OUT if re.fullmatch(row[0], f"{path}:{name}")), None)
    if row is None and not exists(path, name):
        raise LookupError(f"mxnet.{path}.{name} is missing. Add it, or give the reason in LEFT_OUT.")
    return row


def page():
    reasons = {path: [reason_for(path, name) for name in names] for path, names in recorded().items()}
    counts = collections.Counter(itertools.chain.from_iterable(reasons.values()))
    if idle := [row[1] for row in LEFT_OUT if not counts[row]]:
        raise LookupError(f"These rows of LEFT_OUT match no name: {idle}")
    present, total = counts[None], counts.total()
    lines = [INTRODUCTION.format(present=present, total=total, share=present / total)]
    lines += ["## Left out", "", "| What | Names | Why, and the way out |", "|---|---|---|"]
    lines += [f"| {row[1]} | {counts[row]} | {row[2]} |" for row in LEFT_OUT]
    lines += ["", "## By module", "", "| Module | Present | Of |", "|---|---|---|"]
    lines += [f"| `mx.{path}` | {found.count(None)} | {len(found)} |" for path, found in reasons.items()]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    if sys.argv[1:] == ["record"]:
        record()
    else:
        PAGE.write_text(page())
