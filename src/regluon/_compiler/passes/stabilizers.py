"""Code without logsumexp subtracts the maximum and adds it back. Its two gradients cancel, so neither is computed."""

from ..._graph import Graph, Node, Value
from .settings import Users, only_user, settings_of

_SUMS = ("broadcast_add", "elemwise_add")


def _reader(value: Value, users: Users, op: str) -> Node | None:
    node = only_user(value, users)
    return node if node and node.op == op and node.recording else None


def _cancels(top: Node, users: Users) -> bool:
    """Whether a maximum serves only in top + log(sum(exp(data - top))), over the same axes."""
    readers = users[top.outputs[0]]
    if len(readers) != 2 or not all(reader and reader.recording for reader in readers):
        return False
    shift, restore = readers
    if not (shift and restore and shift.op == "broadcast_sub" and shift.inputs == [top.inputs[0], top.outputs[0]]):
        return False
    powers = _reader(shift.outputs[0], users, "exp")
    total = powers and _reader(powers.outputs[0], users, "sum")
    logarithm = total and _reader(total.outputs[0], users, "log")
    if not (total and logarithm and restore.op in _SUMS and only_user(logarithm.outputs[0], users) is restore):
        return False
    settings = settings_of(top)
    return bool(settings and settings.keepdims and settings == settings_of(total))


def skip_cancelling_gradients(graph: Graph) -> None:
    users = graph.users()
    for node in graph.nodes:
        if node.op == "max" and node.recording and _cancels(node, users):
            node.recording = False
