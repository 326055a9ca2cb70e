"""What a node does besides computing its outputs. Passes must not merge, drop or reorder those that do."""

from .._graph import Graph, Node, Value
from .._ops.registry import OPERATORS


def written_by(node: Node) -> list[Value]:
    """The inputs that a node changes in place."""
    op = OPERATORS[node.op]
    if op.opaque:
        return [node.inputs[position] for position in op.aux_positions(node.attrs)]
    names = op.writes if node.attrs.get("in_place", True) else ()
    names += op.aux if node.training and node.recording and not op.moves_later(node.ctx) else ()
    return [value for position, value in enumerate(node.inputs) if value and op.input_name(position) in names]


def leaves_moves(node: Node) -> bool:
    """Whether it leaves changes to its statistics for the backward pass."""
    return node.training and node.recording and OPERATORS[node.op].moves_later(node.ctx)


def draws(node: Node) -> bool:
    op = OPERATORS[node.op]
    if callable(op.random) and len(node.operands()) > sum(value is not None for value in node.inputs):
        return True  # the rule cannot be asked about attributes that change from call to call
    return op.draws(node.attrs, node.training)


def has_effect(node: Node) -> bool:
    if node.op in ("guard", "own", "region") or OPERATORS[node.op].opaque:
        return True
    return draws(node) or leaves_moves(node) or bool(written_by(node))


def memory_root(value: Value) -> Value:
    """The value whose memory a view shares, as the user can observe."""
    while value.node.inputs and (OPERATORS[value.node.op].view or value.node.inputs[0] in _passed_through(value.node)):
        value = value.node.inputs[0]
    return value


def _passed_through(node: Node) -> list[Value]:
    return written_by(node) if "in_place" in OPERATORS[node.op].attrs else []


def is_functional(graph: Graph) -> bool:
    """Whether every value keeps its contents, so that passes are free to share, skip and re-lay copies.

    Moving statistics do not spoil that, as long as only the nodes that update them look at them.
    """
    users, captured = graph.users(), set(graph.captured)
    written = {value for node in graph.nodes for value in written_by(node)}
    return written <= captured and all(user and value in written_by(user) for value in written for user in users[value])
