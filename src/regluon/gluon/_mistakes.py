"""Errors for the slips in writing or making a block that Python would report without a way out."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from .._core.errors import ArgumentTypeError, suggestion

if TYPE_CHECKING:
    from ._block import Block
    from ._hybrid_block import HybridBlock

_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def _arguments(function: Callable[..., object]) -> list[str]:
    return [name for name, each in inspect.signature(function).parameters.items() if each.kind in _NAMED]


def unknown_argument(block: Block, name: str) -> ArgumentTypeError:
    """For a keyword that every constructor has passed on, up to Block's."""
    constructors = [vars(kind)["__init__"] for kind in type(block).__mro__[:-1] if "__init__" in vars(kind)]
    own = _arguments(constructors[0])[1:]
    nearest = suggestion(name, own) or suggestion(name, [each for init in constructors for each in _arguments(init)])
    if name.startswith("ignore_") and "sample_weight" in _arguments(getattr(block, "hybrid_forward", block.forward)):
        nearest = " To ignore a label, call the loss with a sample_weight that is 0 where it stands."
    known = ", ".join(dict.fromkeys([*own, "prefix", "params"]))
    return ArgumentTypeError(f"{type(block).__name__} has no argument {name!r}.{nearest}\n  It takes {known}.")


def misfit_call(block: HybridBlock, error: TypeError, params: Collection[str]) -> ArgumentTypeError:
    """For arguments that `hybrid_forward` cannot be called with."""
    names = _arguments(block.hybrid_forward)
    if names[:1] != ["F"]:
        advice = "Its first argument must be F, as in hybrid_forward(self, F, x)."
    elif unnamed := [name for name in params if name not in names]:
        wanted = ", ".join(["self", *names, *unnamed])
        advice = f"It gets the block's own parameters by name, so define hybrid_forward({wanted})."
    else:
        advice = f"Call the block as block({', '.join(name for name in names[1:] if name not in params)})."
    return ArgumentTypeError(f"{error}.\n  {advice}")
