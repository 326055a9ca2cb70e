"""Finds and reads the files that MODEL, --epoch and --params stand for."""

from __future__ import annotations

import os
from typing import NamedTuple

from .. import ndarray
from .._core.errors import FileError, suggestion
from .._formats.deliveries import NUMBERED, Delivery, archive_of, delivered, is_weights, listing, prefix_of
from .._formats.files import reading
from ..gluon.parameter import by_name
from ..ndarray import NDArray
from ..symbol._saved import GraphFile, graph_in, read_graph, weights_in
from ._guess import Shapes

_GRAPH = "-symbol.json"


class Files(NamedTuple):
    """There is a graph, or weights, or both."""

    graph: GraphFile | None
    weights_name: str | None
    arrays: dict[str, NDArray]  # those without names are numbered
    stated: Shapes  # of the inputs, as a description beside the graph has them


def open_files(model: str, epoch: int | None, params: str | None) -> Files:
    model = os.path.expanduser(model)
    packed = not os.path.isfile(model + _GRAPH) and (os.path.isdir(model) or archive_of(model))
    prefix = prefix_of(model)
    names = [model] if model.endswith(".json") else [prefix + _GRAPH, prefix + ".json"]
    graph = next(filter(os.path.isfile, names), None)
    if packed or os.path.basename(model) == "symbol.json" or (graph is None and _holds_weights(model)):
        with delivered(model) as delivery:
            return _from_delivery(delivery, epoch, params)
    if graph is None:
        others = (name for name in listing(os.path.dirname(prefix)) if name.endswith(".json"))
        raise FileError(f"There is no file {names[0]}.{suggestion(os.path.basename(names[0]), others)}")
    if params is None:
        params = model if model.endswith(".params") and epoch is None else _weights_beside(prefix, epoch)
    return Files(read_graph(graph), params, _named(ndarray.load(params), params) if params else {}, {})


def _holds_weights(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with reading(path) as file:
        return is_weights(path, file)


def _weights_beside(prefix: str, epoch: int | None) -> str | None:
    folder, stem = os.path.split(prefix)
    saved = {int(m[2]): name for name in listing(folder) if (m := NUMBERED.fullmatch(name)) and m[1] == stem}
    if epoch is not None and epoch not in saved:
        others = f" There are epochs {', '.join(map(str, sorted(saved)))}." if saved else ""
        raise FileError(f"There is no file {prefix}-{epoch:04d}.params.{others}")
    if saved:
        return os.path.join(folder, saved[max(saved) if epoch is None else epoch])
    return next(filter(os.path.isfile, [prefix + ".params"]), None)


def _from_delivery(delivery: Delivery, epoch: int | None, params: str | None) -> Files:
    graph = graph_in(delivery) if delivery.graph() else None
    stated = delivery.stated_shapes(graph.name) if graph else {}
    if params is not None:
        if graph is None:
            raise delivery.lacks("graph")
        return Files(graph, params, _named(ndarray.load(params), params), stated)
    if name := delivery.weights(epoch):
        return Files(graph, name, _named(weights_in(delivery, name), name), stated)
    if graph is None:
        raise delivery.lacks("graph or weights")
    return Files(graph, None, {}, stated)


def _named(arrays: list[NDArray] | dict[str, NDArray], name: str) -> dict[str, NDArray]:
    return by_name({str(at): array for at, array in enumerate(arrays)} if isinstance(arrays, list) else arrays, name)
