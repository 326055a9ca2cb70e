"""A saved model as it is opened to predict: perhaps from an archive, or with operators that only trained it."""

from __future__ import annotations

from typing import NamedTuple

from .._formats import symbol_json
from .._formats.deliveries import Delivery, reading_part
from .._formats.files import Path
from .._graph import VARIABLE, Value, upstream
from ..ndarray import _files
from ..operator import _registered
from . import _json, _subgraph
from ._heads import predicting
from ._upgrade import upgraded, why_unsupported


class GraphFile(NamedTuple):
    name: str
    document: symbol_json.Document

    def unsupported(self) -> dict[str, str]:
        """Why the whole graph cannot be loaded, for each operator that is in the way."""
        found = {}
        for entry in all_entries(self.document):
            if reason := self._obstacle(entry):
                found[f"Custom:{entry.attrs.get('op_type')}" if entry.op == "Custom" else entry.op] = reason
        return found

    def _obstacle(self, saved: symbol_json.Entry) -> str | None:
        if saved.op in (VARIABLE, *_subgraph.KINDS):
            return None
        entry = upgraded(saved, self.document.version, self.document.numpy)
        if entry.op == "Custom" and entry.attrs.get("op_type") not in _registered:
            return "Its code is in the program that made the model. Load the model from there."
        return why_unsupported(entry, self.document.version)

    def whole(self) -> list[Value]:
        return _json._graph(self.document, self.name)

    def heads(self) -> list[Value]:
        """The whole graph or, if only its training needs unsupported operators, the part that predicts."""
        return self.without_obstacles() or self.whole()

    def without_obstacles(self) -> list[Value] | None:
        """The part that predicts, if there are unsupported operators and it needs none of them."""
        entries = list(self.document.entries)
        obstacles = {at for at, entry in enumerate(entries) if self._obstacle(entry)}
        if not obstacles:
            return None
        labelled: set[int] = set()
        for at, entry in enumerate(entries):
            is_label = entry.op == VARIABLE and entry.name.endswith("label")
            if is_label or any(source in labelled for source, _ in entry.inputs):
                labelled.add(at)

        def redirected(references: list[symbol_json.Reference]) -> list[symbol_json.Reference]:
            return [(at, 0 if at in obstacles else index) for at, index in references]

        # A variable stands in for each, and is a label if it was computed from one.
        stand_ins = {at: f"{entries[at].name} as {'label' if at in labelled else 'input'}" for at in obstacles}
        for at, entry in enumerate(entries):
            if at in obstacles:
                entries[at] = symbol_json.Entry(VARIABLE, stand_ins[at], {}, [])
            else:
                entries[at] = entry._replace(inputs=redirected(entry.inputs))
        document = self.document._replace(entries=entries, heads=redirected(list(self.document.heads)))
        heads = list(predicting(_json._graph(document, self.name)).values())
        return heads if set(stand_ins.values()).isdisjoint(node.name for node in upstream(heads)) else None


def all_entries(document: symbol_json.Document) -> list[symbol_json.Entry]:
    """With those in the bodies of loops and branches."""
    inner = (body for entry in document.entries if entry.op in _subgraph.KINDS for body in entry.subgraphs)
    return [*document.entries, *(entry for body in inner for entry in all_entries(body))]


def read_graph(path: Path) -> GraphFile:
    with reading_part(path, "graph") as (file, name):
        return GraphFile(name, symbol_json.read(file.read(), name))


def graph_in(delivery: Delivery) -> GraphFile:
    if (name := delivery.graph()) is None:
        raise delivery.lacks("graph")
    with delivery.open(name) as file:
        return GraphFile(name, symbol_json.read(file.read(), name))


def weights_in(delivery: Delivery, name: str) -> _files.Arrays:
    with delivery.open(name) as file:
        return _files.read(file, name)
