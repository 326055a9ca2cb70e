"""On a CUDA device, the steps of an unrolled cell become one call of cuDNN's recurrent layer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..._graph import Graph, Node, Value
from ..._ops.recurrent import rnn
from ..._ops.registry import Env, operator
from ..interpreter import interpret
from ..second_order import fused_or_plain
from .settings import Users, is_on_cuda, settings_of

_FEWEST_STEPS = 3
_DTYPES = (torch.float16, torch.float32, torch.float64)

# A pattern is a name for any value, or an operator with the patterns of its inputs.
# "part k/n" is one output of a split, and an activation goes by its function.
Pattern = str | tuple[Any, ...]
_WEIGHTS = ("i2h_weight", "h2h_weight", "i2h_bias", "h2h_bias")
_FED, _KEPT = ("FullyConnected", "x", "i2h_weight", "i2h_bias"), ("FullyConnected", "h", "h2h_weight", "h2h_bias")
_SUM = ("elemwise_add", _FED, _KEPT)
_ADMIT, _RETAIN, _CANDIDATE, _EXPOSE = (("tanh" if k == 2 else "sigmoid", (f"part {k}/4", _SUM)) for k in range(4))
_MEMORY = ("elemwise_add", ("elemwise_mul", _RETAIN, "c"), ("elemwise_mul", _ADMIT, _CANDIDATE))
_RESET, _UPDATE = (("sigmoid", ("elemwise_add", (f"part {k}/3", _FED), (f"part {k}/3", _KEPT))) for k in range(2))
_NEW = ("tanh", ("elemwise_add", ("part 2/3", _FED), ("elemwise_mul", _RESET, ("part 2/3", _KEPT))))
_REST = ("elemwise_sub", ("ones_like", _UPDATE), _UPDATE)
_CELLS: dict[str, Pattern] = {
    "lstm": ("elemwise_mul", _EXPOSE, ("tanh", _MEMORY)),
    "gru": ("elemwise_add", ("elemwise_mul", _REST, _NEW), ("elemwise_mul", _UPDATE, "h")),
    "rnn_tanh": ("tanh", _SUM),
}


def _name_of(value: Value) -> str:
    node = value.node
    if node.op == "Activation":
        return str(node.attrs["act_type"])
    if node.op == "SliceChannel":
        given = settings_of(node)
        is_plain = given and given.axis in (1, -1) and not given.squeeze_axis
        return f"part {value.index}/{len(node.outputs)}" if is_plain else ""
    return "" if node.op == "FullyConnected" and not settings_of(node) else node.op


def _matches(pattern: Pattern, value: Value | None, found: dict[Pattern, Value]) -> bool:
    if value is None or pattern in found:
        return found.get(pattern, False) is value
    found[pattern] = value
    if isinstance(pattern, str):
        return True
    inputs = value.node.inputs
    if _name_of(value) != pattern[0] or len(inputs) != len(pattern) - 1 or len(value.shape or ()) != 2:
        return False
    return all(_matches(part, source, found) for part, source in zip(pattern[1:], inputs, strict=True))


class _Step(NamedTuple):
    mode: str
    found: dict[Pattern, Value]

    @property
    def hidden(self) -> Value:
        return self.found[_CELLS[self.mode]]

    @property
    def nodes(self) -> set[Node]:
        return {value.node for pattern, value in self.found.items() if not isinstance(pattern, str)}

    @property
    def kind(self) -> tuple[object, ...]:
        """What the steps of one call have in common. Their gradients must serve the same outputs."""
        fed = self.found[_FED].node
        return self.mode, fed.recording, fed.reaches, *(self.found[name] for name in _WEIGHTS)


def _step_ending_in(node: Node, users: Users) -> _Step | None:
    if not is_on_cuda(node) or len(node.outputs) != 1 or node.outputs[0].dtype not in _DTYPES:
        return None
    for mode, pattern in _CELLS.items():
        step = _Step(mode, {})
        if _matches(pattern, node.outputs[0], step.found) and len(step.found["x"].shape or ()) == 2:
            nodes, states = step.nodes, (step.hidden, step.found.get(_MEMORY))
            inner = [value for member in nodes for value in member.outputs if value not in states]
            is_closed = all(nodes.issuperset(users[value]) for value in inner)
            has_its_state = step.found["h"].shape == step.hidden.shape
            if is_closed and has_its_state and all(member.recording == node.recording for member in nodes):
                return step
    return None


def _continues(chain: list[_Step], step: _Step, users: Users, places: dict[Node, int]) -> bool:
    """The whole chain runs where its first step ended, and gives only the last step's memory."""
    last = chain[-1]
    if step.kind != last.kind or places.get(step.found["x"].node, -1) >= places[chain[0].hidden.node]:
        return False
    if step.mode != "lstm":
        return True
    memory = last.found[_MEMORY]
    return step.found["c"] is memory and (last.nodes | step.nodes).issuperset(users[memory])


@operator("recurrence", outputs=lambda attrs: attrs.steps + (attrs.mode == "lstm"), aliasing=True, internal=True)
def recurrence(*arrays: Tensor, mode: Any, steps: int, unrolled: Any, env: Env) -> Sequence[Tensor]:
    """`arrays` are the four weights, the states and each step's input. `unrolled` is the graph that this replaces."""

    def plain(*arrays: Tensor) -> list[Tensor]:
        results = interpret(unrolled, arrays, ())
        return [torch.stack(results[:steps]), *results[steps:]]

    def fused(*arrays: Tensor) -> list[Tensor]:
        parameters = torch.cat([weight.reshape(-1) for weight in arrays[:4]])  # cuDNN wants them in one piece
        states = [state.contiguous().unsqueeze(0) for state in arrays[4:-steps]]
        options: dict[str, Any] = {"state_size": states[0].shape[2], "num_layers": 1, "state_outputs": True}
        hiddens, _, *memory = rnn(torch.stack(arrays[-steps:]), parameters, *states, mode=mode, env=env, **options)
        return [hiddens, *(last[0] for last in memory)]

    fits = all(x.numel() for x in arrays)
    hiddens, *memory = fused_or_plain(fused, plain, arrays) if fits else plain(*arrays)
    return [*hiddens.unbind(), *memory]


def _fused(chain: list[_Step], places: dict[Node, int]) -> tuple[Node, list[Value]]:
    """The node for a chain, and the values that its outputs replace."""
    first, is_lstm = chain[0], chain[0].mode == "lstm"
    names = [*_WEIGHTS, "h", "c"] if is_lstm else [*_WEIGHTS, "h"]
    inputs = [first.found[name] for name in names] + [step.found["x"] for step in chain]
    outputs = [step.hidden for step in chain] + ([chain[-1].found[_MEMORY]] if is_lstm else [])
    nodes = sorted({node for step in chain for node in step.nodes}, key=places.__getitem__)
    attrs = {"mode": first.mode, "steps": len(chain), "unrolled": Graph(inputs, [], nodes, outputs).copy()}
    whole = first.found[_FED].node.sibling("recurrence", list(inputs), outputs[0], **attrs)
    for value in outputs[1:]:
        whole.add_output(value)
    return whole, outputs


def fuse_recurrences(graph: Graph) -> None:
    users, places = graph.users(), {node: place for place, node in enumerate(graph.nodes)}
    chains: list[list[_Step]] = []
    ending_in: dict[Value, list[_Step]] = {}
    for node in graph.nodes:
        if step := _step_ending_in(node, users):
            chain = ending_in.pop(step.found["h"], None)
            if chain is None or not _continues(chain, step, users, places):
                chains.append(chain := [])
            chain.append(step)
            ending_in[step.hidden] = chain
    fused: dict[Node, Node] = {}
    replacements: dict[Value, Value] = {}
    for chain in chains:
        if len(chain) >= _FEWEST_STEPS:
            whole, outputs = _fused(chain, places)
            fused[chain[0].hidden.node] = whole
            replacements.update(zip(outputs, whole.outputs, strict=True))
    graph.nodes = [fused.get(node, node) for node in graph.nodes]
    graph.replace(replacements)
