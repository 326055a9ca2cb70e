"""Checkpoints: `PREFIX-symbol.json` holds the graph, and `PREFIX-0007.params` the weights after epoch 7."""

from __future__ import annotations

import contextlib
import io
import logging
import os
from collections.abc import Mapping

from .. import ndarray
from .. import symbol as symbols
from .._core import checks
from .._core.errors import ArgumentTypeError, FormatError
from .._formats import params
from .._formats.deliveries import Delivery, archive_of, delivered
from .._formats.files import Path, writing
from ..ndarray import NDArray
from ..symbol import Symbol, _saved
from ..symbol._matching import matched

Arrays = dict[str, NDArray]


def file_of(prefix: Path, ending: str) -> str:
    if not isinstance(prefix, (str, bytes, os.PathLike)):
        raise ArgumentTypeError(f"A checkpoint's prefix must be a string or a path, got {type(prefix).__name__}.")
    return os.fsdecode(prefix) + ending


def file_of_epoch(prefix: Path, epoch: int, kind: str = "params") -> str:
    return file_of(prefix, f"-{checks.count('checkpoint', 'epoch', epoch, least=-1):04d}.{kind}")


def write_weights(path: Path, args: Arrays, auxs: Arrays, beside: Mapping[str, bytes] | None = None) -> None:
    """Save weights, and other files that go with them. None replaces an older file until all are written."""
    if not isinstance(args, Mapping) or not isinstance(auxs, Mapping):
        raise ArgumentTypeError("arg_params and aux_params must be dicts of NDArrays. Pass {} if there are none.")
    tagged = {f"{tag}:{name}": x for tag, arrays in (("arg", args), ("aux", auxs)) for name, x in arrays.items()}
    with contextlib.ExitStack() as drafts:
        for name, content in (beside or {}).items():
            file = drafts.enter_context(writing(name))
            file.write(content)
            file.flush()
        ndarray.save(path, tagged)


def saved_bytes(array: NDArray) -> bytes:
    """What `nd.save` would write."""
    buffer = io.BytesIO()
    params.write(buffer, [array.handle], [])
    return buffer.getvalue()


def read_weights(path: Path, graph: Symbol | None = None) -> tuple[Arrays, Arrays]:
    """A file's arguments and auxiliary states."""
    return _grouped(ndarray.load(path), path, graph)


def _grouped(stored: list[NDArray] | Arrays, path: Path, graph: Symbol | None) -> tuple[Arrays, Arrays]:
    """Given the graph, the names need no `arg:` or `aux:`."""
    aux_names = set(graph.list_auxiliary_states() if graph is not None else ())
    groups: dict[str, Arrays] = {"arg": {}, "aux": {}}
    if not stored:
        logging.warning("%s holds no arrays.", path)
    elif not isinstance(stored, dict):
        raise FormatError(f"{path} holds arrays without names, so it is not a checkpoint. Read it with mx.nd.load.")
    named: Mapping[str, NDArray] = stored if isinstance(stored, dict) else {}
    for key, array in (named if graph is None else matched(graph._values, named, str(path))).items():
        if key.startswith(("arg:", "aux:")):
            groups[key[:3]][key[4:]] = array
        elif graph is not None:
            groups["aux" if key in aux_names else "arg"][key] = array
        else:
            raise FormatError(
                f"{path} is not a checkpoint: {key!r} begins with neither 'arg:' nor 'aux:'. "
                "If Gluon's save_parameters wrote it, use load_parameters, or export() the block."
            )
    return groups["arg"], groups["aux"]


def graph_file(prefix: Path, symbol: Symbol, remove_amp_cast: bool) -> dict[str, bytes]:
    if not isinstance(symbol, Symbol):
        raise ArgumentTypeError(f"A checkpoint's symbol must be a Symbol or None, got {type(symbol).__name__}.")
    return {file_of(prefix, "-symbol.json"): symbol.tojson(remove_amp_cast).encode()}


def save_checkpoint(
    prefix: Path,
    epoch: int,
    symbol: Symbol | None,
    arg_params: Arrays,
    aux_params: Arrays,
    remove_amp_cast: bool = True,
) -> None:
    """Write the weights and, unless `symbol` is None, the graph."""
    path = file_of_epoch(prefix, epoch)
    write_weights(path, arg_params, aux_params, None if symbol is None else graph_file(prefix, symbol, remove_amp_cast))
    logging.info('Saved checkpoint to "%s"', path)


def load_params(prefix: Path, epoch: int) -> tuple[Arrays, Arrays]:
    """A checkpoint's `arg_params` and `aux_params`."""
    if not _is_packed(prefix, epoch):
        return read_weights(file_of_epoch(prefix, epoch))
    with delivered(prefix) as delivery:
        return _unpacked(delivery, epoch, None)


def load_checkpoint(prefix: Path, epoch: int) -> tuple[Symbol, Arrays, Arrays]:
    """A checkpoint's symbol, `arg_params` and `aux_params`. `prefix` may be a model's archive."""
    if not _is_packed(prefix, epoch):
        graph = symbols.load(file_of(prefix, "-symbol.json"))
        return graph, *read_weights(file_of_epoch(prefix, epoch), graph)
    with delivered(prefix) as delivery:
        graph = Symbol(_saved.graph_in(delivery).whole())
        return graph, *_unpacked(delivery, epoch, graph)


def _is_packed(prefix: Path, epoch: int) -> bool:
    return not os.path.exists(file_of_epoch(prefix, epoch)) and archive_of(prefix) is not None


def _unpacked(delivery: Delivery, epoch: int, graph: Symbol | None) -> tuple[Arrays, Arrays]:
    if (name := delivery.weights(epoch)) is None:
        raise delivery.lacks("weights")
    return _grouped(_saved.weights_in(delivery, name), name, graph)
