"""Converts a recorded graph's nodes one by one, and follows which sizes depend on which axes of the inputs."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

from .._compiler.effects import written_by
from .._core.errors import Location, MXNetError, UnsupportedError, user_location
from .._export.control import CONTROL, Body
from .._export.numbers import NUMBER_OPS
from .._graph import Graph, Node, Value, substituted, values_in
from .._ops.registry import OPERATORS, Attrs
from . import _control, _conversions  # noqa: F401  (the second fills the table)
from ._arrays import reshape
from ._library import BOOL, DOUBLE, INT64
from ._numbers import arithmetic
from ._table import CONVERSIONS
from ._terms import DATA, Builder, Sources, Term, cast, const, is_int, is_static, op, pinned, require, sources_of
from ._writes import Memory

BUILT_IN = (*NUMBER_OPS, CONTROL, "_cond", "_foreach", "_while_loop")


def needed_nodes(graph: Graph, results: list[Any] | None = None, nested: bool = False) -> list[Node]:
    """The nodes that the results, the guards and the writes need. With `nested`, also those inside them."""
    needed, nodes = set(graph.outputs if results is None else values_in(results)), []
    for node in reversed(graph.nodes):
        if node.op in ("guard", CONTROL) or written_by(node) or not needed.isdisjoint(node.outputs):
            needed.update(node.operands())
            nodes.append(node)
            if nested and node.op == CONTROL:
                for body in filter(None, node.attrs["bodies"]):
                    nodes += needed_nodes(body.graph, body.results, True)
    return nodes[::-1]


class _Located(UnsupportedError):
    """A refusal that already names its operator and line."""


class Walk:
    def __init__(
        self, builder: Builder, known: dict[Value, Any], graph: Graph, otherwise: Mapping[Node, Graph]
    ) -> None:
        """`otherwise` has a whole graph for each guard that may fail. Its inputs are `known` too."""
        self.builder, self.known, self.graph, self._otherwise = builder, known, graph, otherwise
        self.pins: list[tuple[Sources, str, Location]] = []  # axes that must be fixed, why, and the user's line
        self.narrowed: dict[str, None] = {}  # operators that compute float64 in float32
        self.checked: dict[Node, Location] = {}  # the decisions that the model checks, and the user's lines

    def outputs(self) -> list[Any]:
        return self._run(self.graph, self.graph.outputs, self.graph.inputs)

    def body(self, body: Body, inputs: list[Term]) -> list[Any]:
        """The results of a loop's body or of a branch."""
        builder = self.builder
        outer = builder.checks, builder.label, builder.sources
        self.known.update(zip(body.graph.inputs, inputs, strict=True))
        builder.checks = []
        results = self._run(body.graph, body.results, [])
        builder.checks, builder.label, builder.sources = outer
        return results

    def _run(self, graph: Graph, results: list[Any], writable: list[Value]) -> list[Any]:
        nodes = needed_nodes(graph, results)
        return self._run_nodes(nodes, results, Memory(self, nodes, results, writable))

    def _run_nodes(self, nodes: list[Node], results: list[Any], memory: Memory) -> list[Any]:
        builder = self.builder
        for place, node in enumerate(nodes):
            if node in self._otherwise:
                return self._decide(node, nodes[place + 1 :], results, memory)
            location = node.origin.location if node.origin else user_location()
            try:
                self.convert(node)
                memory.note(node)
                self._take_pins(node, location)
            except _Located:
                raise
            except UnsupportedError as error:
                name = node.attrs["kind"] if node.op == CONTROL else "The block" if node.op in NUMBER_OPS else node.op
                named = f" {node.name!r}" if node.name else ""
                raise _Located(f"{name}{named} cannot be exported to ONNX ({location}): {error}") from None
            if builder.narrowed and any(value.dtype is DOUBLE for value in node.operands()):
                self.narrowed[node.op] = None
            builder.narrowed = False
        found = list(substituted(results, self.known.__getitem__))
        first = next((at for at, result in enumerate(results) if isinstance(result, Value)), None)
        if builder.checks and first is not None:  # runtimes drop what no result needs
            x = const(found[first])
            found[first] = op("Reshape", x, op("Shape", x) + sum(builder.checks), allowzero=1, shape=x.shape)
        return found

    def _decide(self, guard: Node, rest: list[Node], results: list[Any], memory: Memory) -> list[Term]:
        """The rest of the graph where the guard holds. Elsewhere the other graph runs, from its start."""
        number, other = self.known[guard.attrs["number"]], self._otherwise[guard]

        def as_recorded() -> list[Term]:
            return [const(result) for result in self._run_nodes(rest, results, memory)]

        def otherwise() -> list[Term]:
            self.builder.checks = []
            return [const(result) for result in self._run(other, other.outputs, other.inputs)]

        self.builder.label = "decision"
        return _control.choose(number if guard.attrs["equals"] else ~number, as_recorded, otherwise)

    def _take_pins(self, node: Node, location: Location) -> None:
        axes: Sources = frozenset().union(*self.builder.pins)
        self.builder.pins.clear()
        if DATA in axes:
            raise UnsupportedError("it needs a constant where it has a number that depends on the inputs' values.")
        if axes:
            what = "the block's Python acts on" if node.op in NUMBER_OPS else f"ONNX's form of {node.op} needs"
            self.pins.append((axes, f"{what} the size as a plain number", location))

    def convert(self, node: Node) -> None:
        builder, known = self.builder, self.known
        builder.label = node.name or f"{node.origin.prefix if node.origin else ''}{node.op.strip('_')}"
        if node.op in NUMBER_OPS:
            known.update(zip(node.outputs, self._numbers(node), strict=True))
            return
        operator_ = OPERATORS[node.op]
        inputs = [value and known[value] for value in node.inputs]
        arrays = [x for x in inputs if x is not None]
        numbers = sources_of(known[value] for value in values_in(list(node.attrs.values())))
        builder.sources = numbers | sources_of(size for x in arrays for size in x.shape)
        if operator_.sized_by_data:
            builder.sources |= {DATA}
        if node.op == CONTROL:
            results = _control.convert(self, node, inputs)
        else:
            results = CONVERSIONS[node.op].function(self.attrs_of(node), *inputs)
        results = results if isinstance(results, (list, tuple)) else [results]
        for value, result in zip(node.outputs, results, strict=False):
            known[value] = self._finished(node, value, result, arrays, numbers)

    def attrs_of(self, node: Node) -> Attrs:
        operator_, attrs = OPERATORS[node.op], dict(node.attrs)
        for name, attribute in node.attrs.items():
            if any(values_in(attribute)):
                attribute = substituted(attribute, self.known.__getitem__)
                attrs[name] = _parsed(operator_.parser(name), attribute, name in CONVERSIONS[node.op].live)
        completed = operator_.complete(attrs)
        completed.training, completed.results = node.training, node.outputs
        return completed

    def _finished(self, node: Node, value: Value, result: Term, arrays: list[Term], numbers: Sources) -> Term:
        """A result in the recorded dtype, with each size as narrowly known as can be."""
        seen: Any = value.shape
        result = cast(result, value.dtype)
        if result.shape in ((), (1,)) and seen in ((), (1,)):
            result = reshape(result, seen)
        if result.shape is None:
            self.builder.set_shape(result, [None] * len(seen))
        shape = list(result.shape)
        if len(shape) != len(seen) or any(is_static(n) and n != m for n, m in zip(shape, seen, strict=True)):
            raise MXNetError(f"Internal error: ONNX's form of {node.op} does not have the shape {seen}.")
        for axis, size in enumerate(shape):
            if isinstance(size, Term) and size.seen is None:
                if node.op != CONTROL:
                    size.sources &= self._reach(node, axis - len(seen), arrays, numbers)
                size.seen, shape[axis] = seen[axis], size if size.sources else seen[axis]
        result.shape = tuple(shape)
        return result

    def _reach(self, node: Node, axis: int, arrays: list[Term], numbers: Sources) -> Sources:
        """All that one of a result's sizes may depend on. The axis counts from the end."""
        others = sources_of(size for x in arrays[1:] for size in x.shape)
        joins = OPERATORS[node.op].elementwise or node.op in ("Concat", "UpSampling")
        if (joins and not (node.op == "UpSampling" and others)) or (CONVERSIONS[node.op].axiswise and not others):
            return numbers | sources_of(x.shape[axis] for x in arrays if x.ndim >= -axis)
        return self.builder.sources

    def _numbers(self, node: Node) -> list[Any]:
        known, attrs = self.known, node.attrs
        if node.op == "size":
            size = known[node.inputs[0]].shape[attrs["axis"]]
            if isinstance(size, Term):
                size.seen = node.outputs[0].number
            return [size]
        if node.op == "rank":
            return [node.outputs[0].number]  # the conversions whose rank could vary pin it themselves
        if node.op == "arithmetic":
            operands = substituted(attrs["operands"], known.__getitem__)
            return [arithmetic(attrs["function"], operands, node.outputs[0].number)]
        if isinstance(number := known[attrs["number"]], Term):
            self._guard(node, number)
        return []

    def _guard(self, guard: Node, number: Term) -> None:
        """A guard that leaves just one size pins it. Any other is checked when the model runs."""
        attrs, equals = guard.attrs["number"].node.attrs, guard.attrs["equals"]
        sides = substituted(attrs.get("operands", ()), self.known.__getitem__)
        agree = (attrs.get("function"), equals) in ((operator.eq, True), (operator.ne, False))
        names_a_size = agree and any(map(is_static, sides)) and any(_is_size(x) for x in attrs["operands"])
        if DATA not in number.sources and (number.dtype is not BOOL or names_a_size):
            pinned(number)
            return
        location = guard.origin.location if guard.origin else user_location()
        failure = f"these inputs fail a check on sizes that the export passed, in line {location.line}"
        require(op("Equal", number, const(equals, number.dtype)), failure)
        # That sizes agree, or are not 0, is what every block expects, and what regluon itself asks.
        against_zero = attrs.get("function") is operator.truth or any(is_int(side, 0) for side in sides)
        not_empty = against_zero and not _tests_what_is_left(attrs)
        if not ((agree and not any(map(is_static, sides))) or (not_empty and not agree and number.dtype is BOOL)):
            self.checked[guard] = location


def _is_size(operand: object) -> bool:
    return isinstance(operand, Value) and operand.node.op == "size"


def _tests_what_is_left(test: dict[str, Any]) -> bool:
    """As `if n % 32` and `if 8 - n > 0` do. regluon itself only asks whether a new size, such as `8 - n`, is 0."""
    makers = [value.node.attrs.get("function") for value in values_in(test.get("operands", ()))]
    return operator.mod in makers or (operator.sub in makers and test["function"] is not operator.eq)


def _parsed(parse: Callable[[Any], object], attribute: object, live: bool) -> object:
    """An attribute that holds recorded numbers, in the form that its parser gives."""
    if not live:
        return parse(pinned(attribute))

    def hinted(item: Any) -> object:
        return tuple(map(hinted, item)) if type(item) in (tuple, list) else item.seen if type(item) is Term else item

    def merged(given: Any, plain: Any) -> Any:
        if type(plain) is tuple:
            items = given if type(given) in (tuple, list) else [given]
            return tuple(map(merged, items, plain))
        if type(given) is not Term:
            return plain
        given = cast(given, INT64) if type(plain) is int else given
        given.seen = plain if given.seen is None else given.seen
        return given

    return merged(attribute, parse(hinted(attribute)))
