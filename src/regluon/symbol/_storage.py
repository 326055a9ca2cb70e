"""The storage types in a graph: of its variables, its outputs and its gradients, as MXNet inferred them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import torch

from .._core.stored import STYPES, check_stype
from .._graph import VARIABLE, Node, Value, upstream
from .._ops.registry import OPERATORS
from ..ndarray.sparse._elementwise import if_zero_stays
from ..ndarray.sparse._forms import FORMS, on_stored_values
from ..ndarray.sparse._products import usual_stype
from ..operator import _gradient_stypes, _output_stypes

DENSE, ROWS, CSR = "default", "row_sparse", "csr"
_BY_CODE = {str(code): stype for code, stype in enumerate(STYPES)}


def _names(names: str) -> frozenset[str]:
    return frozenset(OPERATORS[name].name for name in names.split())


# Operators by what their inputs' gradients are stored like: the output's gradient; the input, as they are zero; or
# both, where those agree.
_PASSING_ON = _names(
    "negative _copy cast_storage elemwise_add elemwise_sub add_n "
    "_mul_scalar _div_scalar _plus_scalar _minus_scalar _rminus_scalar"
)
_FLAT = _names(
    "ceil floor round rint fix trunc BlockGrad zeros_like ones_like _equal_scalar _not_equal_scalar "
    "_greater_scalar _greater_equal_scalar _lesser_scalar _lesser_equal_scalar"
)
_MULTIPLYING = _names("abs relu sign square")


def storage_types(
    heads: Sequence[Value], given: Mapping[str, str] | None = None, with_gradients: bool = True
) -> tuple[dict[str, str], dict[str, str]]:
    """By name, the storage types of the variables and of their gradients. Dense ones are left out."""
    nodes = upstream(heads)
    known = _forward(nodes, given or {})
    grads = _backward(nodes, heads, known) if with_gradients else {}
    variables = {str(node.name): node.outputs[0] for node in nodes if node.op == VARIABLE}
    return (
        {name: known[value] for name, value in variables.items() if known[value] != DENSE},
        {name: grads[value] for name, value in variables.items() if grads.get(value, DENSE) != DENSE},
    )


def output_types(heads: Sequence[Value], given: Mapping[str, str]) -> list[str]:
    known = _forward(upstream(heads), given)
    return [known[head] for head in heads]


def asked_for(node: Node) -> str | None:
    """The storage type that a node's attributes demand of its output."""
    attribute = {"cast_storage": "stype", "dot": "forward_stype"}.get(node.op)
    return node.attrs.get(attribute) if attribute else None


def _forward(nodes: Sequence[Node], given: Mapping[str, str]) -> dict[Value, str]:
    known: dict[Value, str] = {}
    for node in nodes:
        stypes = tuple(known[value] for value in node.inputs if value is not None)
        if node.op == VARIABLE:
            declared = _BY_CODE.get(node.notes.get("__storage_type__", ""), DENSE)
            known[node.outputs[0]] = check_stype(given.get(str(node.name), declared))
        elif node.op == "Custom":
            known.update(zip(node.outputs, _output_stypes(node.attrs, stypes), strict=True))
        else:
            known.update(dict.fromkeys(node.outputs, asked_for(node) or _of_result(node, stypes)))
    return known


def _of_result(node: Node, stypes: tuple[str, ...]) -> str:
    kinds = set(stypes)
    if kinds <= {DENSE} or node.op not in FORMS:
        return DENSE
    first, op = stypes[0], OPERATORS[node.op]
    attrs = op.complete(node.attrs)
    if FORMS[node.op] is on_stored_values or node.op in ("zeros_like", "_copyto"):
        return first
    if FORMS[node.op] is if_zero_stays:
        zero_stays = not op.fn(torch.zeros(1), **node.attrs).any()
        return first if zero_stays and (node.op, first) != ("_contrib_quadratic", ROWS) else DENSE
    match node.op:
        case "dot":
            return usual_stype(stypes, attrs.transpose_a, attrs.transpose_b)
        case "elemwise_mul":
            sparse = kinds - {DENSE}
            return sparse.pop() if len(sparse) == 1 else DENSE
        case "elemwise_add" | "elemwise_sub":
            keeps = len(kinds) == 1
        case "add_n":
            keeps = kinds == {ROWS}
        case "broadcast_mul" | "broadcast_div":
            keeps = stypes == (CSR, DENSE)
        case "_sparse_retain" | "_scatter_elemwise_div":
            keeps = first == ROWS
        case "_square_sum":
            keeps = first == ROWS and attrs.keepdims and attrs.axis in (1, (1,))
        case "slice":
            keeps = first == CSR
        case "take":
            keeps = stypes == (CSR, DENSE) and attrs.axis == 0
        case "Concat":
            keeps = kinds == {CSR} and attrs.dim == 0
        case _:
            keeps = False
    return first if keeps else DENSE


def _backward(nodes: Sequence[Node], heads: Sequence[Value], known: Mapping[Value, str]) -> dict[Value, str]:
    grads: dict[Value, str] = {}

    def add(value: Value, stype: str) -> None:
        """Of sums, only that of row-sparse arrays stays sparse."""
        if value not in grads:
            grads[value] = stype
        elif not grads[value] == stype == ROWS:
            grads[value] = DENSE

    for head in heads:
        add(head, known[head])
    for node in reversed(nodes):
        inputs = [value for value in node.inputs if value is not None]
        stypes = [known[value] for value in inputs]
        incoming = [grads.get(value, known[value]) for value in node.outputs]
        if node.op == "Custom":
            found = _gradient_stypes(node.attrs, incoming, stypes, [known[value] for value in node.outputs])
        else:
            found = [_of_gradient(node, position, stypes, incoming[0]) for position in range(len(inputs))]
        for value, stype in zip(inputs, found, strict=True):
            add(value, stype)
    return grads


def _of_gradient(node: Node, position: int, stypes: Sequence[str], incoming: str) -> str:
    if node.op in _PASSING_ON:
        return incoming
    if node.op in _FLAT:
        return stypes[0]
    if node.op in _MULTIPLYING:
        return incoming if incoming == stypes[0] else DENSE
    match node.op, position:
        case "Embedding", 1:
            by_rows = bool(node.attrs.get("sparse_grad"))
        case "_contrib_SparseEmbedding", 1:
            by_rows = True
        case "dot", 1:
            transposed = node.attrs.get("transpose_a") or node.attrs.get("transpose_b")
            by_rows = stypes[0] == CSR != incoming and not transposed
        case "_square_sum" | "_sparse_retain", 0:
            by_rows = stypes[0] == ROWS
        case _:
            by_rows = False
    return ROWS if by_rows else DENSE
