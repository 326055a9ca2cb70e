"""Writes a graph as one straight-line Python function.

Only regluon's own names and plain numbers become source. Everything else, and above all any text
that a user chose, is a constant that the source refers to by a generated name.
"""

from __future__ import annotations

import itertools
import linecache
import math
import re
import typing
import weakref
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import Any

from torch import Tensor

from .._graph import Graph, Node, Value, values_in
from .._ops.registry import OPERATORS, Operator, as_output
from .interpreter import env_of

# CPython keeps frames in chunks of 2048 slots, and maps and unmaps another for each call that crosses the end of one.
# A long function may leave just too little room for its kernels' frames. One that cannot fit gets a roomy chunk.
_STACK_CHUNK, _MANY_NODES = 2048, 200

_serial = itertools.count()
_alive: weakref.WeakSet[Generated] = weakref.WeakSet()
_wrapper: Callable[[Operator], Callable[..., object]] | None = None


def wrap_kernels(wrapper: Callable[[Operator], Callable[..., object]] | None) -> None:
    """Make all generated code call what `wrapper` gives for each operator; with None, its own function again."""
    global _wrapper
    _wrapper = wrapper
    for generated in list(_alive):
        generated._constants.update((name, _kernel_of(op)) for name, op in generated._operators.items())


def is_profiled() -> bool:
    return _wrapper is not None


def _kernel_of(op: Operator) -> Callable[..., object]:
    return op.fn if _wrapper is None else _wrapper(op)


def node_running_in(frame: FrameType) -> Node | None:
    """The node that a frame is at, if it is one of generated code."""
    node: Node | None = frame.f_globals.get("__nodes__", {}).get(frame.f_lineno)
    return node


class Generated:
    """A graph's function, `run(*inputs, *captured)`, with its source."""

    def __init__(self, graph: Graph, title: str, exact: bool) -> None:
        """With `exact`, every result is laid out and copied as the dispatcher would, because something writes."""
        self._exact, self._taped = exact, graph.taped
        self._constants: dict[str, Any] = {"as_output": as_output, "listed": _listed}
        self.names: dict[Value, str] = {value: f"x{number}" for number, value in enumerate(graph.inputs)}
        self.names.update((value, f"p{number}") for number, value in enumerate(graph.captured))
        self._lines = [f"def {title}({', '.join(self.names.values())}):"]
        self._node_at: dict[int, Node] = {}
        self._operators: dict[str, Operator] = {}
        last_reader: dict[Value, Node | None] = {
            v: node for node in graph.nodes for v in node.operands() + node.outputs
        }
        last_reader.update(dict.fromkeys(graph.outputs + graph.inputs + graph.captured))
        for node in graph.nodes:
            self._write(node)
            touched = dict.fromkeys(node.operands() + node.outputs)
            if dead := [self.names[v] for v in touched if last_reader[v] is node and v.shape is not None]:
                self._lines[-1] += f"; del {', '.join(dead)}"
        self._lines.append(f"    return [{', '.join(self.names[value] for value in graph.outputs)}]")
        self.source = "\n".join(self._lines) + "\n"
        self._file = f"<regluon graph {next(_serial)}>"
        linecache.cache[self._file] = (len(self.source), None, self.source.splitlines(True), self._file)
        weakref.finalize(self, linecache.cache.pop, self._file, None)
        exec(compile(self.source, self._file, "exec"), self._constants)  # noqa: S102
        self.run: Callable[..., list[Any]] = self._constants.pop(title)
        if len(graph.nodes) > _MANY_NODES:
            self.run.__code__ = self.run.__code__.replace(co_stacksize=self.run.__code__.co_stacksize + _STACK_CHUNK)
        self._constants["__nodes__"] = self._node_at
        _alive.add(self)

    @property
    def remarks(self) -> str:
        """What each native region holds."""
        nodes = dict.fromkeys(self._node_at.values())
        return "".join(f"# A native region: {node.attrs['native']}\n" for node in nodes if node.op == "region")

    def _constant(self, value: object, name: str = "") -> str:
        name = name or f"c{len(self._constants)}"
        self._constants[name] = value
        return name

    def _expression(self, attribute: Any) -> str:
        kind = type(attribute)
        if kind is Value:
            return self.names[attribute]
        if attribute is None or kind in (bool, int) or (kind is float and math.isfinite(attribute)):
            return repr(attribute)
        if kind in (tuple, list):
            return f"({', '.join(map(self._expression, attribute))}{',' if len(attribute) == 1 else ''})"
        return self._constant(attribute)

    def _keywords(self, op: Operator, node: Node) -> list[str]:
        keywords = []
        for name, attribute in node.attrs.items():
            if name not in op.attrs:
                keywords.append(f"**{self._constant({name: attribute})}")
            elif any(values_in(attribute)) and op.attrs[name].annotation is not Any:
                keywords.append(f"{name}={self._constant(op.parser(name))}({self._expression(attribute)})")
            elif type(attribute) is str and attribute in typing.get_args(op.attrs[name].annotation):
                keywords.append(f"{name}={attribute!r}")
            else:
                keywords.append(f"{name}={self._expression(attribute)}")
        return keywords + ([f"env={self._constant(env_of(node))}"] if op.takes_env else [])

    def _write(self, node: Node) -> None:
        op = OPERATORS[node.op]
        paused = ".detach()" if self._taped and not node.recording else ""
        inputs = ["None" if value is None else self.names[value] + paused for value in node.inputs]
        function = self._constant(_kernel_of(op), re.sub(r"\W", "_", op.name) + "_")
        self._operators[function] = op
        call = f"{function}({', '.join(inputs + self._keywords(op, node))})"
        targets = [self.names.setdefault(value, f"v{len(self.names)}") for value in node.outputs]
        if len(targets) == 1 and (callable(op.outputs)):
            call = f"listed({call})[0]"
        statements = [f"{', '.join(targets)} = {call}" if targets else call]
        for value, target in zip(node.outputs, targets, strict=True):
            if self._exact and value.shape is not None:
                statements.append(f"{target} = as_output({self._constant(op)}, {target}, [{', '.join(inputs)}])")
            elif (value.shape == (1,) and not op.elementwise) or (op.rank_varies and len(value.shape or ()) == 1):
                statements.append(f"{target} = {target} if {target}.ndim else {target}.reshape(1)")
        for statement in statements:
            self._lines.append(f"    {statement}")
            self._node_at[len(self._lines)] = node

    def culprit(self, trace: TracebackType | None) -> tuple[Node, list[Any]] | None:
        """The node at which a traceback passes through the function, and its inputs."""
        while trace is not None:
            if trace.tb_frame.f_code.co_filename == self._file and (node := self._node_at.get(trace.tb_lineno)):
                return node, [value and trace.tb_frame.f_locals.get(self.names[value]) for value in node.inputs]
            trace = trace.tb_next
        return None


def _listed(result: object) -> object:
    return [result] if isinstance(result, Tensor) else result
