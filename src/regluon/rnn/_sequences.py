"""A sequence is either one Symbol with a time axis, or a list with a Symbol for each step."""

from __future__ import annotations

from typing import Any

from .. import symbol as sym
from .._core import checks
from .._core.errors import UsageError
from ..symbol import Symbol


def time_axis(layout: str) -> int:
    if not isinstance(layout, str) or layout.count("T") != 1:
        raise UsageError(f"unroll: layout must name the time axis once, as 'NTC' and 'TNC' do, got {layout!r}.")
    return layout.index("T")


def _checked(sequence: Any, length: int) -> Any:
    checks.count("unroll", "length", length)
    if isinstance(sequence, Symbol):
        if len(sequence) != 1:
            raise UsageError(f"unroll: inputs has {len(sequence)} outputs. If they are the steps, pass list(inputs).")
        return sequence
    if not isinstance(sequence, (list, tuple)) or not all(isinstance(step, Symbol) for step in sequence):
        raise UsageError(
            f"unroll: inputs must be a Symbol or a list of Symbols, got {type(sequence).__name__}. "
            "Make one with mx.sym.var('data'), or use mx.gluon.rnn to work on arrays."
        )
    if len(sequence) != length:
        raise UsageError(f"unroll: length is {length}, and inputs has {len(sequence)} steps.")
    return list(sequence)


def arranged(sequence: Any, length: int, layout: str, merged: bool | None) -> Any:
    """The sequence as one Symbol if `merged`, as a list if not, and as it is for None."""
    sequence, axis = _checked(sequence, length), time_axis(layout)
    if merged is None or bool(merged) == isinstance(sequence, Symbol):
        return sequence
    if merged:
        return sym.Concat(*(sym.expand_dims(step, axis=axis) for step in sequence), dim=axis)
    return list(sym.split(sequence, axis=axis, num_outputs=length, squeeze_axis=True))
