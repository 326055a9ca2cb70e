"""Between a Symbol's nodes and the entries of a `-symbol.json` file."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from .._core.errors import ArgumentTypeError, FormatError, MXNetError, UnsupportedError
from .._formats import symbol_json
from .._frontend.binding import arrange
from .._graph import VARIABLE, Node, Value, upstream
from .._ops.attributes import to_text
from .._ops.fused import FUSED, fused_attributes, subgraph_of
from .._ops.registry import OPERATORS, Operator
from . import _subgraph
from ._upgrade import for_mxnet, spelling_of, upgraded, why_unsupported

# Annotations that users and old files may spell without underscores.
_BARE_NOTES = ("ctx_group", "lr_mult", "wd_mult", "force_mirroring", "mirror_stage")
_ZERO, _ONE = '["zero", {}]', '["one", {}]'
# How operators want their inputs initialized: by the input's name, or by the operator's and the input's.
_INITIALIZERS: dict[str | tuple[str, str], str] = {
    "moving_mean": _ZERO,
    "moving_var": _ONE,
    "moving_avg": _ZERO,
    ("LeakyReLU", "gamma"): '["Constant", {"value": 0.25}]',
    ("UpSampling", "weight"): '["bilinear", {}]',
}
_MOST_OUTPUTS, _MOST_MISSING = 1 << 16, 16


def note_name(key: str) -> str:
    return f"__{key}__" if key in _BARE_NOTES else key


def split_notes(op: Operator, given: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The operator's own attributes, and the annotations."""
    attrs, notes = {}, {}
    for key, value in given.items():
        if key not in op.attrs and (key.startswith("__") or key.endswith(_BARE_NOTES)):
            notes[key if key.startswith("__") else f"__{key}__"] = str(value)
        else:
            attrs[key] = value
    return attrs, notes


def _is_for_an_input(key: str) -> bool:
    return key.strip("_") not in _BARE_NOTES and key.strip("_").endswith(_BARE_NOTES)


def completed(op: Operator, node: Node, missing: Sequence[str], composing: bool = False) -> Node:
    """Give a node its outputs, and a new variable for each missing input.

    New variables learn how the operator wants them initialized. When `composing`, so do those that it was given.
    """
    if not node.inputs and missing:
        raise MXNetError(f"{op.name} needs at least one input.")
    inherited = {key: text for key, text in node.notes.items() if not _is_for_an_input(key)}
    for position, name in enumerate(op.input_names(node.attrs, len(node.inputs))):
        if is_new := name in missing and node.inputs[position] is None:
            node.inputs[position] = Node(VARIABLE, name=f"{node.name}_{name}", notes=dict(inherited)).add_output()
        init = _INITIALIZERS.get(name) or _INITIALIZERS.get((op.name, name))
        if init and (is_new or composing) and (value := node.inputs[position]) and value.node.op == VARIABLE:
            value.node.notes.setdefault("__init__", init)
        if node.notes and node.inputs[position]:
            for key in _BARE_NOTES:  # as in weight_lr_mult
                if text := node.notes.pop(f"__{name}_{key}__", None):
                    node.inputs[position].node.notes[note_name(key)] = text
    if op.numpy and op.count and node.attrs.get(op.count, len(node.inputs)) != len(node.inputs):
        raise MXNetError(f"{op.name} has {len(node.inputs)} inputs, but {op.count}={node.attrs[op.count]}.")
    count = op.output_count(node.attrs)
    if not 0 < count <= _MOST_OUTPUTS or (op.name == "amp_multicast" and count != len(node.inputs)):
        raise MXNetError(f"{op.name} cannot have {count} outputs.")
    for _ in range(count):
        node.add_output()
    return node


def attributes_of(node: Node) -> dict[str, str]:
    if node.op in _subgraph.KINDS:
        return _subgraph.attributes_of(node) | node.notes
    if node.op in FUSED:
        return dict(node.attrs["fusion"].texts) | node.notes
    attrs = {name: to_text(value) for name, value in node.attrs.items() if value is not None}
    if node.op != VARIABLE:
        op = OPERATORS[node.op]
        attrs.update((name, "None") for name, value in node.attrs.items() if value is None and _says_none(op, name))
        if op.count:
            attrs.setdefault(op.count, str(len(node.inputs)))
    return attrs | node.notes


def listed_attributes(node: Node) -> dict[str, str]:
    """A node's attributes for users, who may know an annotation by either spelling."""
    attrs = attributes_of(node)
    return attrs | {key: attrs[note_name(key)] for key in _BARE_NOTES if note_name(key) in attrs}


def listing(heads: Sequence[Value]) -> str:
    """A graph in the layout of MXNet's debug_str."""
    nodes = upstream(heads)
    lines = []
    if len(heads) > 1 or nodes[-1].op != VARIABLE:
        lines += ["Symbol Outputs:", *(f"\toutput[{at}]={v.node.name}({v.index})" for at, v in enumerate(heads))]
    for node in nodes:
        if node.op == VARIABLE:
            lines.append(f"Variable:{node.name}")
            continue
        lines += ["-" * 20, f"Op:{node.op}, Name={node.name}", "Inputs:"]
        states = [node.inputs[position] for position in OPERATORS[node.op].aux_positions(node.attrs)]
        for at, value in enumerate(node.operands()):
            version = f" version={int(value in states)}" if value.node.op == VARIABLE else ""
            lines.append(f"\targ[{at}]={value.node.name}({value.index}){version}")
        if attrs := attributes_of(node):
            lines += ["Attrs:", *(f"\t{key}={text}" for key, text in sorted(attrs.items()))]
    return "\n".join(lines) + "\n"


def _says_none(op: Operator, name: str) -> bool:
    return op.defaults.get(name, ...) is not None


def dump(heads: Sequence[Value], remove_amp_cast: bool) -> str:
    return symbol_json.write(_document(heads, remove_amp_cast))


def _document(heads: Sequence[Value], remove_amp_cast: bool) -> symbol_json.Document:
    entries: list[symbol_json.Entry] = []
    places: dict[Value, symbol_json.Reference] = {}
    for node in upstream(heads):
        inputs = [places[value] for value in node.operands()]
        if remove_amp_cast and node.op in ("amp_cast", "amp_multicast"):
            places.update(zip(node.outputs, inputs, strict=True))
            continue
        places.update((value, (len(entries), value.index)) for value in node.outputs)
        attrs = attributes_of(node)
        if node.op != VARIABLE and OPERATORS[node.op].attrs:  # a reader would take a bare note for an attribute
            attrs = {f"__{k}__" if k in node.notes and not k.startswith("__") else k: v for k, v in attrs.items()}
        bodies = node.attrs["flow"].subgraphs if node.op in _subgraph.KINDS else ()
        subgraphs = [_document(body.heads, remove_amp_cast) for body in bodies]
        if fused := subgraph_of(node):
            subgraphs = [_document([fused], remove_amp_cast)]
        entry = symbol_json.Entry(node.op, str(node.name), attrs, inputs, len(node.outputs), subgraphs)
        entries.append(for_mxnet(entry))
    return symbol_json.Document(entries, [places[value] for value in heads])


def parse(content: bytes | str, name: str) -> list[Value]:
    return _graph(symbol_json.read(content, name), name)


def _graph(document: symbol_json.Document, name: str) -> list[Value]:
    nodes: list[Node] = []

    def value_at(position: int, index: int) -> Value:
        if index >= len(nodes[position].outputs):
            raise FormatError(f"{name} is not a valid symbol file: {nodes[position].name!r} has no output {index}.")
        return nodes[position].outputs[index]

    for entry in document.entries:
        inputs = [value_at(*reference) for reference in entry.inputs]
        subgraphs = entry.subgraphs if entry.op in (*_subgraph.KINDS, *FUSED) else ()
        bodies = [_graph(subgraph._replace(numpy=document.numpy), name) for subgraph in subgraphs]
        try:
            nodes.append(_loaded(entry, document, inputs, bodies))
        except MXNetError as error:
            raise type(error)(f"{name}, node {entry.name!r}: {error}") from None
    return [value_at(*reference) for reference in document.heads]


def _loaded(
    saved: symbol_json.Entry, document: symbol_json.Document, inputs: list[Value], bodies: list[list[Value]]
) -> Node:
    entry = upgraded(saved, document.version, document.numpy)
    if spelling := spelling_of(entry, document.version, inputs):
        return _spelt_out(entry, inputs, spelling)
    if entry.op not in (VARIABLE, *_subgraph.KINDS) and (reason := why_unsupported(entry, document.version)):
        raise UnsupportedError(reason)
    return _node(entry, inputs, bodies)


def _spelt_out(entry: symbol_json.Entry, inputs: list[Value], spelling: Callable[..., Value]) -> Node:
    """The last of the nodes that stand for an entry, which gets its name."""
    numbers = itertools.count()

    def add(op: str, /, *operands: Value, **attrs: object) -> Value:
        texts = {key: str(value) for key, value in attrs.items() if value is not None}
        part = symbol_json.Entry(op, f"{entry.name}_part{next(numbers)}", texts, [])
        return _node(part, list(operands), []).outputs[0]

    try:
        inspect.signature(spelling).bind(add, entry.attrs, *inputs)
    except TypeError:
        raise FormatError(f"{entry.op} cannot have {len(inputs)} inputs.") from None
    last = spelling(add, entry.attrs, *inputs).node
    last.name = entry.name
    return last


def _node(entry: symbol_json.Entry, inputs: list[Value], bodies: list[list[Value]]) -> Node:
    if entry.op == VARIABLE:
        node = Node(VARIABLE, name=entry.name, notes={note_name(key): text for key, text in entry.attrs.items()})
        return node.add_output().node
    op = OPERATORS[entry.op]
    given, notes = split_notes(op, entry.attrs)
    if entry.op in _subgraph.KINDS:
        flow = _subgraph.flow_from(entry.op, given, bodies, len(inputs))
        return completed(op, Node(op.name, inputs, {"flow": flow}, entry.name, notes), ())
    if entry.op in FUSED:
        attrs = fused_attributes(entry.op, given, bodies, len(inputs))
        return completed(op, Node(op.name, inputs, attrs, entry.name, notes), ())
    if "ctx" not in op.attrs:
        given.pop("ctx", None)  # a graph runs where its inputs are
    if op.count in op.attrs:
        given.setdefault(op.count, len(inputs))
    elif op.count:
        given.pop(op.count, None)
    takes_none = not op.attrs and not op.open_attrs  # so whatever it carries cannot change its meaning
    notes |= {key: given.pop(key) for key in list(given) if key not in op.attrs and (takes_none or key in entry.notes)}
    foreign = [key for key in given if key not in op.attrs and key not in op.renamed]
    if foreign and not op.open_attrs and not op.lenient:
        raise ArgumentTypeError(
            f"MXNet 1.9.1's {op.name} has no attribute {foreign[0]!r}. The file may be from a fork."
        )
    attrs = op.parse(given)
    values, missing = arrange(op, inputs, attrs)  # the oldest files leave out auxiliary states
    if len(missing) > _MOST_MISSING:
        raise FormatError(f"{op.name} lacks {len(missing)} of its inputs.")
    return completed(op, Node(op.name, values, attrs, entry.name, notes), missing)
