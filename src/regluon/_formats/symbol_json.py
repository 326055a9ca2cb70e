"""The `-symbol.json` format, with attributes as text. docs/formats.md has the layout."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._core.errors import FormatError
from .._graph import VARIABLE
from .files import what_it_is

_VERSION = 10901
Reference = tuple[int, int]  # a node's position, and which of its outputs


class Entry(NamedTuple):
    op: str
    name: str
    attrs: dict[str, str]
    inputs: list[Reference]
    outputs: int = 1


def write(entries: Sequence[Entry], heads: Sequence[Reference]) -> str:
    nodes, starts = [], [0]
    for entry in entries:
        attrs = {"attrs": dict(sorted(entry.attrs.items()))} if entry.attrs else {}
        nodes.append({"op": entry.op, "name": entry.name, **attrs, "inputs": [[*source, 0] for source in entry.inputs]})
        starts.append(starts[-1] + entry.outputs)
    rest = {
        "arg_nodes": [position for position, entry in enumerate(entries) if entry.op == VARIABLE],
        "node_row_ptr": starts,
        "heads": [[*head, 0] for head in heads],
        "attrs": {"mxnet_version": ["int", _VERSION]},
    }
    # A node to a line, so that files can be compared. MXNet's reader knows no \u escapes.
    lines = ",\n    ".join(json.dumps(node, ensure_ascii=False) for node in nodes)
    fields = "".join(f',\n  "{key}": {json.dumps(value)}' for key, value in rest.items())
    return f'{{\n  "nodes": [\n    {lines}\n  ]{fields}\n}}\n'


def read(content: bytes | str, name: str) -> tuple[list[Entry], list[Reference]]:
    """The nodes, each after its inputs, and the outputs. `name` is for error messages."""

    def damaged(cause: str) -> FormatError:
        return FormatError(f"{name} is not a valid symbol file: {cause}.")

    def references(items: Any, limit: int, owner: str) -> list[Reference]:
        if not isinstance(items, list):
            raise damaged(f"{owner} has no list of inputs")
        for item in items:
            if not isinstance(item, list) or len(item) < 2 or any(type(number) is not int for number in item):
                raise damaged(f"{owner} has the malformed input {str(item)[:40]}")
            if not 0 <= item[0] < limit or item[1] < 0:
                raise damaged(f"{owner} reads node {item[0]}, which does not come before it")
        return [(item[0], item[1]) for item in items]

    raw = content.encode(errors="replace") if isinstance(content, str) else content
    try:
        document = json.loads(raw, strict=False)
    except (ValueError, RecursionError) as error:
        weights = "it holds arrays; a .params file opens with mx.nd.load" if raw.startswith(b"\x12\x01\0") else None
        raise damaged(what_it_is(raw[:64]) or weights or f"it is not JSON, or is cut short ({error})") from None
    if not isinstance(document, dict) or not isinstance(document.get("nodes"), list) or not document.get("heads"):
        raise damaged('it lacks "nodes" or "heads"')
    entries = []
    for position, node in enumerate(document["nodes"]):
        if not isinstance(node, dict) or not all(isinstance(node.get(key), str) for key in ("op", "name")):
            raise damaged(f'node {position} lacks "op" or "name"')
        attrs: dict[str, str] = {}
        for key in ("param", "attr", "attrs"):  # as successive versions of MXNet called them
            if not isinstance(found := node.get(key, {}), dict):
                raise damaged(f"the attributes of node {node['name']!r} are not an object")
            attrs.update((attribute, str(value)) for attribute, value in found.items())
        inputs = references(node.get("inputs"), position, f"node {node['name']!r}")
        entries.append(Entry(node["op"], node["name"], attrs, inputs))
    return entries, references(document["heads"], len(entries), '"heads"')
