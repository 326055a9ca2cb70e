"""Runs a Symbol one node at a time, so that nothing is fused and no memory is shared."""

import functools
import json
from typing import Any, Callable, Dict, List, Optional, Set

import numpy as np

from .arrays import classic, leaves, mx
from .draws import SHARED_DRAW
from .side import is_narrow
from .trace import Trace

Node = Dict[str, Any]
_NAME = "__value%d"


class Graph:
    def __init__(self, symbol: Any) -> None:
        self._symbol = classic(symbol)
        self._document = json.loads(self._symbol.tojson())
        self.nodes: List[Node] = self._document["nodes"]
        self.heads: List[List[int]] = self._document["heads"]
        sharers = [node for node in self.nodes if node.get("attrs", {}).get("op_type") == SHARED_DRAW]
        self.own_draws = {node["inputs"][0][0] for node in sharers}  # the next node replaces their values

    def title(self, position: int) -> str:
        return "{name} ({op})".format(**self.nodes[position])

    def upstream(self, position: int) -> Set[int]:
        """The operators that a node depends on, with itself."""
        found, todo = set(), [position]
        while todo:
            at = todo.pop()
            if at not in found and self.nodes[at]["op"] != "null":
                found.add(at)
                todo += [entry[0] for entry in self.nodes[at]["inputs"]]
        return found

    def with_heads(self, heads: List[List[int]]) -> Any:
        return mx.sym.load_json(json.dumps(dict(self._document, heads=heads)))

    def run(self, arrays: Dict[str, Any], trace: Trace, gradients: Dict[str, Any], prefix: str = "") -> Any:
        """The outputs. `gradients` has the buffers of those arrays that are weights."""
        known: Dict[int, List[Any]] = {}
        used = dict.fromkeys(range(len(self.nodes)), 1)
        for source, index, *_ in [entry for node in self.nodes for entry in node["inputs"]] + self.heads:
            used[source] = max(used[source], index + 1)
        context = leaves(arrays)[0].context
        for at, node in enumerate(self.nodes):
            if node["op"] == "null":
                known[at] = [arrays[node["name"]]]
                continue
            key, layer, inputs = prefix + node["name"], self.title(at), []
            key += "" if f"{key} output 0" not in trace.forward else f" {len(trace.forward)}"  # names may repeat
            for position, (source, index, *_) in enumerate(node["inputs"]):
                name, x = self.nodes[source]["name"], known[source][index]
                if self.nodes[source]["op"] != "null" and source not in self.own_draws:
                    x = trace.tap(f"{key} input {position}", layer, x)
                elif name in gradients:
                    trace.expect(f"weight {name}", layer, functools.partial(gradients.get, name))
                inputs.append(x)
            known[at] = self._compute(
                node if inputs else self._sized(node, arrays), inputs, used[at], trace.wide, context
            )
            for index, x in enumerate(known[at] if at not in self.own_draws else ()):
                trace.see(f"{key} output {index}", layer, x)
        return [known[source][index] for source, index, *_ in self.heads]

    def _sized(self, node: Node, arrays: Dict[str, Any]) -> Node:
        """A first state of zeros may leave the batch's size to inference."""
        if "0" not in [size.strip(" ()[]L") for size in node.get("attrs", {}).get("shape", "").split(",")]:
            return node
        inner = self._symbol.get_internals()
        shapes = inner.infer_shape(**{name: arrays[name].shape for name in inner.list_arguments()})[1]
        shape = shapes[inner.list_outputs().index(node["name"] + "_output")]
        return dict(node, attrs=dict(node["attrs"], shape=str(tuple(map(int, shape)))))

    def _compute(self, node: Node, inputs: List[Any], count: int, wide: bool, context: Any) -> List[Any]:
        if wide and "subgraphs" not in node:
            attrs = node.get("attrs", {})
            wider = dict(node, attrs=dict(attrs, dtype="float64")) if is_narrow(attrs.get("dtype", "")) else node
            try:
                return self._alone(wider, [_cast(x, "float64") for x in inputs], count, context)
            except mx.base.MXNetError:  # it has no kernel for float64
                pass
        return self._alone(node, [_cast(x, "float32") for x in inputs] if wide else inputs, count, context)

    def _alone(self, node: Node, inputs: List[Any], count: int, context: Any) -> List[Any]:
        positions = list(range(len(inputs)))
        nodes: List[Node] = [{"op": "null", "name": _NAME % at, "inputs": []} for at in positions]
        nodes.append(dict(node, inputs=[[at, 0, 0] for at in positions]))
        heads = [[len(inputs), index, 0] for index in range(count)]
        document = {"nodes": nodes, "arg_nodes": positions, "heads": heads, "attrs": self._document.get("attrs", {})}
        symbol = mx.sym.load_json(json.dumps(document))
        if inputs:
            named = {_NAME % at: x for at, x in enumerate(inputs)}
            outputs = leaves(mx.nd.CachedOp(symbol)(*[named[name] for name in symbol.list_inputs()]))
        else:
            outputs = [x.copy() for x in symbol.eval(context)]
        for x in outputs:
            x.wait_to_read()
        return [classic(x) for x in outputs]


def _cast(x: Any, dtype: str) -> Any:
    is_other_float = np.dtype(x.dtype).kind == "f" and x.dtype != np.dtype(dtype) and x.stype == "default"
    return x.astype(dtype) if is_other_float else x


def first_bad_node(graph: Graph, is_bad: Callable[[Any], bool]) -> Optional[int]:
    """By bisection: a node at which the graph up to there goes wrong, while it is right up to the node's inputs.

    The earlier outputs stay, since what MXNet fuses depends on them.
    """
    count = next((at for at in range(len(graph.heads)) if is_bad(graph.with_heads(graph.heads[: at + 1]))), None)
    if count is None:
        return None
    bad, good = graph.heads[count][0], set(graph.own_draws)
    while graph.upstream(bad) - good - {bad}:
        candidates = sorted(graph.upstream(bad) - good - {bad})
        middle = candidates[len(candidates) // 2]
        if is_bad(graph.with_heads([*graph.heads[:count], [middle, 0, 0]])):
            bad = middle
        else:
            good |= graph.upstream(middle)
    return bad
