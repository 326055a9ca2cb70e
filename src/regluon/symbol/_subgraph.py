"""Loops and branches in a Symbol's graph: what their nodes hold, and how MXNet's files spell that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._core.errors import FormatError, MXNetError
from .._graph import VARIABLE, Node, Value, upstream
from .._ops.attributes import parse_int, parse_shape
from .._ops.registry import AnyTensor, operator

FOREACH, WHILE, COND = KINDS = "_foreach", "_while_loop", "_cond"
_ROLES = {FOREACH: ("body",), WHILE: ("cond", "func"), COND: ("cond", "then", "else")}


class Subgraph(NamedTuple):
    heads: list[Value]
    feeds: dict[Node, int]  # for each variable, in depth-first order, which of the node's inputs it stands for


@dataclass(frozen=True)
class Flow:
    """A control-flow node's attribute. The node's outputs are the stacked ones, then the last states."""

    subgraphs: Sequence[Subgraph]  # in the order of _ROLES
    rows: Sequence[int] = ()  # the positions of the inputs that are read a row at a time
    states: Sequence[int] = ()  # and of those that each turn replaces
    limit: int = 0

    @property
    def count(self) -> int:
        return len(self.subgraphs[-1].heads)

    @property
    def stacked(self) -> int:
        return self.count - len(self.states)


def _control(*data: AnyTensor, flow: Any) -> None:
    """A loop or a branch. `symbol._run` runs it with the imperative code."""


for _kind in KINDS:
    operator(_kind, internal=True, sized_by_data=True, outputs=lambda attrs: attrs.flow.count)(_control)


def variables_of(heads: Sequence[Value]) -> list[Node]:
    return [node for node in upstream(heads) if node.op == VARIABLE]


def attributes_of(node: Node) -> dict[str, str]:
    """Where a loop's variables are among a subgraph's inputs, and those among the node's."""
    flow: Flow = node.attrs["flow"]
    feeds = [list(subgraph.feeds.values()) for subgraph in flow.subgraphs]
    attrs: dict[str, object] = {"num_args": len(node.inputs) + len(feeds), "num_outputs": flow.count}
    if node.op == FOREACH:
        places, rows, looped = _inverse(feeds[0]), len(flow.rows), len(flow.rows) + len(flow.states)
        attrs |= {"in_data_locs": places[:rows], "in_state_locs": places[rows:looped], "remain_locs": places[looped:]}
    else:
        attrs |= {f"{role}_input_locs": positions for role, positions in zip(_ROLES[node.op], feeds, strict=True)}
    if node.op == WHILE:
        attrs |= {"func_var_locs": [feeds[1].index(at) for at in flow.states], "max_iterations": flow.limit}
    if node.op != COND:
        attrs["num_out_data"] = flow.stacked
    return {name: str(value) for name, value in attrs.items()}


def _inverse(permutation: Sequence[int]) -> list[int]:
    return sorted(range(len(permutation)), key=permutation.__getitem__)


def flow_from(kind: str, attrs: Mapping[str, str], bodies: Sequence[list[Value]], inputs: int) -> Flow:
    """The opposite of `attributes_of`, for a node with so many inputs."""

    def positions(name: str, limit: int) -> tuple[int, ...]:
        try:
            found = parse_shape(attrs.get(name))
        except MXNetError as error:
            raise FormatError(f"{name} {error}") from None
        _require(all(0 <= at < limit for at in found), f"{name} points outside its inputs")
        return found

    _require(len(bodies) == len(_ROLES[kind]), f"it must have {len(_ROLES[kind])} subgraphs")
    rows: Sequence[int] = ()
    states: Sequence[int] = ()
    feeds: list[Sequence[int]]
    if kind == FOREACH:
        data, looped, rest = (positions(f"{part}_locs", inputs) for part in ("in_data", "in_state", "remain"))
        _require(bool(data) and sorted(data + looped + rest) == list(range(inputs)), "it must use each input once")
        feeds, rows, states = [_inverse(data + looped + rest)], range(len(data)), range(len(data), len(data + looped))
    else:
        feeds = [positions(f"{role}_input_locs", inputs) for role in _ROLES[kind]]
        _require(len(bodies[0]) == 1, "its condition must have one output")
    if kind == WHILE:
        states = [feeds[1][at] for at in positions("func_var_locs", len(feeds[1]))]
        _require(0 < len(states) == len(set(states)), "it must have loop variables, and each once")
    subgraphs = []
    for heads, own in zip(bodies, feeds, strict=True):
        variables = variables_of(heads)
        _require(len(variables) == len(own), f"a subgraph has {len(variables)} inputs and is given {len(own)}")
        if len({variable.name for variable in variables}) < len(own):  # the file tells them apart by position alone
            for number, variable in enumerate(variables):
                variable.name = f"{variable.name}-{number}"
        subgraphs.append(Subgraph(heads, dict(zip(variables, own, strict=True))))
    flow = Flow(subgraphs, rows, states, parse_int(attrs.get("max_iterations")) if kind == WHILE else 0)
    _require(flow.stacked >= 0 and (kind != COND or len(bodies[1]) == flow.count), "a subgraph has too few outputs")
    _require(flow.limit >= 0, "max_iterations is negative")
    return flow


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise FormatError(f"{problem}.")
