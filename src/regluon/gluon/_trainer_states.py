"""A trainer's states file: an updater's states, and which parameter each belongs to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._core.errors import FormatError
from ..ndarray import NDArray
from ..optimizer import Updater, _states_file
from ..optimizer._updater import parse
from .parameter import Parameter

Residuals = dict[Any, NDArray]  # what gradient compression has yet to send


def dumps(updater: Updater, params: list[Parameter], as_given: list[Parameter], residuals: Residuals) -> bytes:
    places = {param: place for place, param in enumerate(as_given)}
    listing = [(param.name, places[param], param.shape) for param in params]
    return _states_file.dumps(updater._contents(True) | {"parameters": listing, "residuals": residuals})


def loads(
    content: bytes, name: str, updater: Updater, params: list[Parameter], as_given: list[Parameter]
) -> tuple[list[Parameter], Residuals]:
    """Restore the updater. Returns the parameters in the order that the file numbers them, and the residuals."""
    contents = parse(content, name)
    with _states_file.parsing(name):
        if "parameters" in contents:
            params = _in_saved_order(contents["parameters"], params, as_given, name)
        residuals = dict(contents.get("residuals", {}))
    strangers = [index for index in contents["states"] if index not in range(len(params))]
    if strangers:
        raise _misfit(name, f"it has a state for weight {strangers[0]!r}, and the trainer has {len(params)} parameters")
    weights = {index: param.list_data()[0] for index, param in enumerate(params) if param._arrays}
    updater._restore(contents, name, weights)
    return params, residuals


def _misfit(name: str, cause: str) -> FormatError:
    return FormatError(f"{name} does not fit: {cause}. Load it into a trainer of the model that it was saved from.")


def _fits(saved: Sequence[int] | None, shape: Sequence[int] | None) -> bool:
    """Sizes that are not yet known fit anything."""
    if not saved or not shape:
        return True
    return len(saved) == len(shape) and all(a == b or min(a, b) <= 0 for a, b in zip(saved, shape, strict=True))


def _in_saved_order(
    listing: Sequence[tuple[str, int, Sequence[int] | None]],
    params: list[Parameter],
    as_given: list[Parameter],
    name: str,
) -> list[Parameter]:
    """A trainer numbers parameters by their sorted names, and "dense10" comes before "dense9".

    So the same model can be numbered in another order if it is built later in a program than it was before.
    """
    if len(listing) != len(params):
        raise _misfit(name, f"it is for {len(listing)} parameters, and the trainer has {len(params)}")
    names, places, shapes = zip(*listing, strict=True) if listing else ((), (), ())
    by_name = {param.name: param for param in params}
    if len(by_name) == len(params) and set(names) == set(by_name):
        orders = [[by_name[each] for each in names]]
    else:
        orders = [[as_given[place] for place in places], params]
    for order in orders:
        if all(_fits(shape, param.shape) for shape, param in zip(shapes, order, strict=True)):
            return order
    rows = zip(names, shapes, orders[0], strict=True)
    saved, shape, param = next(row for row in rows if not _fits(row[1], row[2].shape))
    raise _misfit(name, f"its {saved!r} has shape {shape}, and {param.name!r} has {param.shape}")
