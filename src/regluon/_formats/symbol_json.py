"""The `-symbol.json` format, with attributes as text. docs/formats.md has the layout."""

from __future__ import annotations

import graphlib
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._core.errors import FormatError
from .._core.modes import state
from .._graph import VARIABLE
from .files import what_it_is

VERSION = 10901
_UNVERSIONED = 800  # files name their version from 0.9 on
_DEEPEST = 64  # loops and branches inside each other
_SURROGATE = re.compile("[\ud800-\udfff]")  # half of a pair, which JSON can spell and UTF-8 cannot
Reference = tuple[int, int]  # a node's position, and which of its outputs


class Entry(NamedTuple):
    op: str
    name: str
    attrs: dict[str, str]
    inputs: list[Reference]
    outputs: int = 1
    subgraphs: Sequence[Document] = ()
    notes: frozenset[str] = frozenset()  # the attributes that the file itself sets apart as the user's own


class Document(NamedTuple):
    entries: Sequence[Entry]  # each after its inputs
    heads: Sequence[Reference]
    version: int = VERSION  # of the MXNet that wrote it
    numpy: bool = False  # it was saved with NumPy's shapes switched on


def _as_object(document: Document, depth: int = 0) -> dict[str, Any]:
    if depth > _DEEPEST:
        raise FormatError(f"A graph file holds loops and branches up to {_DEEPEST} deep. Nest fewer of them.")
    nodes, starts = [], [0]
    for entry in document.entries:
        attrs = {"attrs": dict(sorted(entry.attrs.items()))} if entry.attrs else {}
        inputs = [[*source, 0] for source in entry.inputs]
        inner = {"subgraphs": [_as_object(each, depth + 1) for each in entry.subgraphs]} if entry.subgraphs else {}
        nodes.append({"op": entry.op, "name": entry.name, **attrs, "inputs": inputs, **inner})
        starts.append(starts[-1] + entry.outputs)
    return {
        "nodes": nodes,
        "arg_nodes": [position for position, entry in enumerate(document.entries) if entry.op == VARIABLE],
        "node_row_ptr": starts,
        "heads": [[*head, 0] for head in document.heads],
    }


def write(document: Document) -> str:
    rest = _as_object(document) | {"attrs": {"mxnet_version": ["int", document.version]}}
    if state.np_shape:  # tells MXNet that a size of 0 is not an open one
        rest["attrs"]["is_np_shape"] = ["int", 1]
    # A node to a line, so that files can be compared. MXNet's reader knows no \u escapes.
    lines = ",\n    ".join(json.dumps(node, ensure_ascii=False) for node in rest.pop("nodes"))
    fields = "".join(f',\n  "{key}": {json.dumps(value)}' for key, value in rest.items())
    return f'{{\n  "nodes": [\n    {lines}\n  ]{fields}\n}}\n'


class _Damage(Exception):
    pass


def read(content: bytes | str, name: str) -> Document:
    """`name` is for error messages."""
    raw = content.encode(errors="replace") if isinstance(content, str) else content
    try:
        try:
            top = json.loads(raw, strict=False)
        except (ValueError, RecursionError) as error:
            weights = "it holds arrays; a .params file opens with mx.nd.load" if raw.startswith(b"\x12\x01\0") else None
            raise _Damage(what_it_is(raw[:64]) or weights or f"it is not JSON, or is cut short ({error})") from None
        return _document(top, _version(top), 0)._replace(numpy=_is_numpy(top))
    except _Damage as cause:
        raise FormatError(f"{name} is not a valid symbol file: {cause}.") from None


def _version(top: Any) -> int:
    match top:
        case {"attrs": {"mxnet_version": ["int", int(version)]}}:
            return version
    return _UNVERSIONED


def _is_numpy(top: Any) -> bool:
    match top:
        case {"attrs": {"is_np_shape": ["int", 1]}}:
            return True
    return False


def _document(graph: object, version: int, depth: int) -> Document:
    if not isinstance(graph, dict) or not isinstance(graph.get("nodes"), list) or not graph.get("heads"):
        raise _Damage('it lacks "nodes" or "heads"')
    if depth > _DEEPEST:
        raise _Damage(f"its subgraphs are nested more than {_DEEPEST} deep")
    count = len(graph["nodes"])
    entries = [_entry(node, position, count, version, depth) for position, node in enumerate(graph["nodes"])]
    return _in_order(Document(entries, _references(graph["heads"], count, '"heads"'), version))


def _entry(node: object, position: int, count: int, version: int, depth: int) -> Entry:
    if not isinstance(node, dict) or not all(isinstance(node.get(key), str) for key in ("op", "name")):
        raise _Damage(f'node {position} lacks "op" or "name"')
    if _SURROGATE.search(node["name"]):
        raise _Damage(f"the name of node {position} is not Unicode text")
    attrs: dict[str, str] = {}
    for key in ("attr", "param", "attrs"):  # as successive versions of MXNet called them
        if not isinstance(found := node.get(key, {}), dict):
            raise _Damage(f"the attributes of node {node['name']!r} are not an object")
        attrs.update((attribute, str(value)) for attribute, value in found.items())
    if not isinstance(inner := node.get("subgraphs", []), list):
        raise _Damage(f"the subgraphs of node {node['name']!r} are not a list")
    inputs = _references(node.get("inputs"), count, f"node {node['name']!r}")
    notes = frozenset(node.get("attr", {}).keys() - node["param"].keys() if "param" in node else ())
    subgraphs = [_document(graph, version, depth + 1) for graph in inner]
    return Entry(node["op"], node["name"], attrs, inputs, subgraphs=subgraphs, notes=notes)


def _references(items: object, count: int, owner: str) -> list[Reference]:
    if not isinstance(items, list):
        raise _Damage(f"{owner} has no list of inputs")
    for item in items:
        if not isinstance(item, list) or len(item) < 2 or any(type(number) is not int for number in item):
            raise _Damage(f"{owner} has the malformed input {str(item)[:40]}")
        if not 0 <= item[0] < count or item[1] < 0:
            raise _Damage(f"{owner} reads output {item[1]} of node {item[0]}, which does not exist")
    return [(item[0], item[1]) for item in items]


def _in_order(document: Document) -> Document:
    """Tools that edit a graph often append their nodes, after the nodes that read them."""
    sources = {position: [at for at, _ in entry.inputs] for position, entry in enumerate(document.entries)}
    if all(at < position for position, inputs in sources.items() for at in inputs):
        return document
    try:
        order = list(graphlib.TopologicalSorter(sources).static_order())
    except graphlib.CycleError as error:
        raise _Damage(f"it has a cycle through node {document.entries[error.args[1][0]].name!r}") from None
    moved = {old: new for new, old in enumerate(order)}

    def renumbered(references: Sequence[Reference]) -> list[Reference]:
        return [(moved[at], index) for at, index in references]

    entries = [document.entries[at]._replace(inputs=renumbered(document.entries[at].inputs)) for at in order]
    return Document(entries, renumbered(document.heads), document.version)
