"""Which of a graph's variables are sparse, and which have row-sparse gradients, as `simple_bind` and Module ask."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .._core.stored import STYPES, check_stype
from .._graph import VARIABLE, Node, Value, upstream
from ..ndarray.sparse._forms import FORMS, on_stored_values

_BY_CODE = {str(code): stype for code, stype in enumerate(STYPES)}


def storage_types(
    heads: Sequence[Value], given: Mapping[str, str] | None = None
) -> tuple[dict[str, str], dict[str, str]]:
    """By name, the storage types of the variables and of their gradients. Dense ones are left out."""
    known: dict[Value | None, str] = {}
    variables: dict[Value, str] = {}
    by_rows: dict[Value | None, bool] = dict.fromkeys(heads, False)  # whether every reader gives such a gradient
    for node in upstream(heads):
        if node.op == VARIABLE:
            declared = _BY_CODE.get(node.notes.get("__storage_type__", ""), "default")
            known[node.outputs[0]] = check_stype((given or {}).get(str(node.name), declared))
            variables[node.outputs[0]] = str(node.name)
            continue
        stypes = [known.get(value, "default") for value in node.inputs]
        if node.op == "cast_storage":
            known[node.outputs[0]] = node.attrs["stype"]
        elif FORMS.get(node.op) is on_stored_values or node.op in ("slice", "clip"):
            known[node.outputs[0]] = stypes[0]
        for position, value in enumerate(node.inputs):
            by_rows[value] = by_rows.get(value, True) and _gives_rows(node, position, stypes)
    return (
        {name: known[value] for value, name in variables.items() if known[value] != "default"},
        {name: "row_sparse" for value, name in variables.items() if by_rows.get(value)},
    )


def _gives_rows(node: Node, position: int, stypes: Sequence[str]) -> bool:
    """Whether the gradient of a node's input is row-sparse."""
    match node.op, position:
        case "Embedding", 1:
            return bool(node.attrs.get("sparse_grad"))
        case "_contrib_SparseEmbedding", 1:
            return True
        case "dot", 1:
            return stypes[0] == "csr" and not (node.attrs.get("transpose_a") or node.attrs.get("transpose_b"))
        case "_square_sum" | "_sparse_retain", 0:
            return stypes[0] == "row_sparse"
    return False
