"""Makes identifiers out of the names in a model. Whatever those hold, the result is a plain ASCII word."""

from __future__ import annotations

import builtins
import keyword
import re
from collections.abc import Container, Iterable

from torch import nn

from . import library
from .code import Maker

GLOBALS = frozenset({*vars(library), "self", "WEIGHTS", "Path", "load", "load_file", "load_model", "load_optimizer"})
RESERVED = GLOBALS | (frozenset(vars(builtins)) - {"input", "id", "filter"})
ATTRIBUTES = frozenset(dir(nn.Module()))
_LONGEST = 48
_SHORT = {"BatchNorm": "bn", "Norm": "norm", "ConvTranspose": "deconv", "Conv": "conv", "Linear": "fc", "Pool": "pool"}


def identifier(name: str, otherwise: str) -> str:
    word = re.sub(r"[^A-Za-z0-9]+", "_", name)[-_LONGEST:].strip("_")
    if not word:
        return otherwise
    if word[0].isdigit():
        return f"{otherwise}_{word}"
    return f"{word}_" if keyword.iskeyword(word) else word


def class_name(name: str) -> str:
    return "".join(part[:1].upper() + part[1:] for part in identifier(name, "Model").split("_"))


def unique(name: str, *taken: Container[str]) -> str:
    candidate, count = name, 1
    while keyword.iskeyword(candidate) or any(candidate in each for each in taken):
        count += 1
        candidate = f"{name}{'_' if name[-1].isdigit() else ''}{count}"
    return candidate


def innermost(made: Maker) -> Maker:
    """The layer that `fixed_gamma` is given."""
    inner = made.args[0].value if made.callee == "fixed_gamma" else None
    return inner if isinstance(inner, Maker) else made


def usual_name(made: Maker) -> str:
    """What people call such a layer."""
    kind = innermost(made).callee.removeprefix("nn.")
    return next((short for word, short in _SHORT.items() if word in kind), re.sub(r"\dd$", "", kind).lower())


def sequence_name(callees: Iterable[str]) -> str:
    """As in ConvBNReLU."""
    return "".join(re.sub(r"^nn\.|\dd$|Frozen", "", callee).replace("BatchNorm", "BN") for callee in callees)
