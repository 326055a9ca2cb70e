"""Off the tape, runs elementwise operators that feed one another as one kernel, which reads and writes memory once."""

import functools
import heapq
import math
from typing import Any

from torch import Tensor

from ..._graph import Graph, Node, Value
from ..._ops.registry import operator
from ..codegen import Generated
from ..native.elementwise import Chain, Instruction
from ..switches import native_kernels
from .hoist import steady_values
from .settings import Users, is_cpu_float32, settings_of

_LONGEST = 64  # nodes; the kernel keeps their inputs and temporaries on its stack
_BINARY = {f"{form}_{name}": name for form in ("broadcast", "elemwise") for name in ("add", "sub", "mul", "div")}
_BINARY |= {f"{form}_{name}": name for form in ("broadcast", "") for name in ("maximum", "minimum")}
_SCALAR = {"_plus_scalar": "plus", "_mul_scalar": "times", "_div_scalar": "over"}
_SCALAR |= {"_minus_scalar": "minus", "_rminus_scalar": "from", "_rdiv_scalar": "into"}
_UNARY: dict[str, tuple[str, tuple[float, ...]]] = {
    name: (name, ()) for name in ("abs", "sqrt", "exp", "tanh", "sigmoid")
}
_UNARY |= {
    "relu": ("clip", (0, math.inf)),
    "negative": ("times", (-1,)),
    "reciprocal": ("into", (1,)),
    "square": ("mul", ()),
}


def _instruction(node: Node) -> tuple[str, tuple[Any, ...]] | None:
    """The kernel's name for what a node does, and the numbers that go with it. One may be an input of the graph."""
    if not node.outputs or not is_cpu_float32(node):
        return None
    if any(value and value.shape != node.outputs[0].shape for value in node.inputs):
        return None
    if node.op in _SCALAR and isinstance(node.attrs.get("scalar"), Value):
        return _SCALAR[node.op], (node.attrs["scalar"],)
    if not (settings := settings_of(node)):
        return None
    name, scalar = getattr(settings, "act_type", node.op), getattr(settings, "scalar", math.nan)
    if node.op == "LeakyReLU":
        return ("leaky", (settings.slope,)) if name == "leaky" else None
    if node.op == "Activation" or node.op in _UNARY:
        return _UNARY.get(name)
    if node.op == "clip":
        return ("clip", (settings.a_min, settings.a_max)) if settings.a_min <= settings.a_max else None
    if node.op in _BINARY or math.isnan(scalar):
        return (_BINARY[node.op], ()) if node.op in _BINARY else None
    others: dict[str, Any] = {
        "_maximum_scalar": ("clip", (scalar, math.inf)),
        "_minimum_scalar": ("clip", (-math.inf, scalar)),
        "_power_scalar": ("mul", ()) if scalar == 2 else None,
    }
    return (_SCALAR[node.op], (scalar,)) if node.op in _SCALAR else others.get(node.op)


class _Group:
    def __init__(self, nodes: list[Node], inputs: list[Value], steps: dict[Node, Any]) -> None:
        self.numbers = [value for node in nodes for value in node.operands() if value.shape is None]
        self._graph = Graph(inputs + self.numbers, [], nodes, nodes[-1].outputs).copy()
        places = {value: place for place, value in enumerate(inputs + [node.outputs[0] for node in nodes])}
        code = []
        for node in nodes:
            name, numbers = steps[node]
            operands = [places[value] for value in node.inputs if value is not None]
            if numbers and isinstance(numbers[0], Value):
                code.append(Instruction(name, operands, given=self.numbers.index(numbers[0])))
            else:
                code.append(Instruction(name, operands, numbers))
        self.chain = Chain(len(inputs), code)

    @functools.cached_property
    def one_by_one(self) -> Any:
        """For inputs that broadcast or lie differently."""
        return Generated(self._graph, "run", exact=False).run


@operator("fused_elementwise", internal=True, elementwise=True)
def fused_elementwise(*inputs: Tensor, group: Any, numbers: Any = (), spare: int | None = None) -> Tensor:
    output = group.chain(inputs, numbers, spare)
    result: Tensor = group.one_by_one(*inputs, *numbers)[0] if output is None else output
    return result


def _members(last: Node, steps: dict[Node, Any], order: dict[Node, int], users: Users) -> list[Node]:
    """The nodes whose results only `last` needs, in order. Going backwards, a node's readers are settled before it."""
    members: dict[Node | None, Any] = {}
    seen, pending = {last}, [(-order[last], last)]
    while pending and len(members) < _LONGEST:
        node = heapq.heappop(pending)[1]
        if node is last or all(user in members for user in users[node.outputs[0]]):
            members[node] = node
            for source in {value.node for value in node.operands() if value.node in steps} - seen:
                seen.add(source)
                heapq.heappush(pending, (-order[source], source))
    return list(members.values())[::-1]


def fuse_elementwise(graph: Graph) -> None:
    if graph.taped or not native_kernels():
        return
    users, steady = graph.users(), steady_values(graph)
    order = {node: position for position, node in enumerate(graph.nodes)}
    steps = {node: step for node in graph.nodes if (step := _instruction(node)) and node.outputs[0] not in steady}
    for node in reversed(graph.nodes):
        if node in steps and len(members := _members(node, steps, order, users)) > 1:
            made = {member.outputs[0] for member in members}
            inputs = list(
                dict.fromkeys(value for member in members for value in member.inputs if value and value not in made)
            )
            group = _Group(members, inputs, steps)
            node.attrs = {"group": group, "numbers": tuple(group.numbers)}
            node.op, node.inputs = "fused_elementwise", inputs
            for member in members:
                del steps[member]
