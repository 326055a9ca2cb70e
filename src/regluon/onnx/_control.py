"""Loops and branches, as Loop and If."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from .._core.errors import UnsupportedError
from .._export.control import Body
from .._graph import Node, Value, substituted
from ._arrays import pad_end, reshape, select, truth, unsqueeze
from ._library import BOOL, INT64
from ._terms import DATA, Dim, Term, builder, cast, const, is_static, same

if TYPE_CHECKING:
    from ._walk import Walk

Turned = tuple[Term | None, list[Term], list[Term]]  # whether to go on, the new states, and the rows
Turn = Callable[[Term, list[Term]], Turned]


def _condition(x: object) -> Term:
    return reshape(truth(x), []) if isinstance(x, Term) else const(bool(x))


def loop(limit: Dim, proceed: Term | None, states: Sequence[Term], turn: Turn) -> tuple[list[Term], list[Term]]:
    """Repeat `turn(number, states) -> (proceed, new states, rows)`. Returns the last states and the stacked rows."""
    build, shapes = builder(), [list(state.shape) for state in states]
    outer = set(build.sizes.values())
    while True:  # a size that the body is not seen to keep may be another on each turn
        with build.inner():
            number, running = build.variable(INT64, ()), build.variable(BOOL, ())
            sources = build.sources | {DATA}
            old = [build.variable(state.dtype, shape, sources) for state, shape in zip(states, shapes, strict=True)]
            again, new, rows = turn(number, old)
            if [(x.dtype, x.ndim) for x in new] != [(x.dtype, x.ndim) for x in old]:
                raise UnsupportedError("a state changes its dtype or its number of axes from turn to turn.")
            changing = [
                (shape, axis)
                for shape, state in zip(shapes, new, strict=True)
                for axis, size in enumerate(shape)
                if size is not None and not same(size, state.shape[axis])
            ]
            if not changing:
                body = build.subgraph([number, running, *old], [running if again is None else again, *new, *rows])
                break
        for shape, axis in changing:
            shape[axis] = None
    inputs = [cast(limit, INT64), const(True) if proceed is None else proceed, *states]
    results = build.add("Loop", inputs, [x.dtype for x in new + rows], {"body": body})
    for row in rows:
        sizes = [size if is_static(size) or size in outer else None for size in row.shape]
        shapes.append([limit if proceed is None else None, *sizes])
    for result, shape in zip(results, shapes, strict=True):
        build.set_shape(result, shape, sources)
    return results[: len(states)], results[len(states) :]


def choose(condition: Term, then: Callable[[], list[Term]], otherwise: Callable[[], list[Term]]) -> list[Term]:
    """The results of one side or of the other. Both must have the same dtypes and numbers of axes."""
    build, branches, found = builder(), {}, []
    outer = set(build.sizes.values())
    for name, side in (("then_branch", then), ("else_branch", otherwise)):
        with build.inner():
            found.append(side())
            branches[name] = build.subgraph([], found[-1])
    if not found[0]:
        return []
    outputs = build.add("If", [condition], [x.dtype for x in found[0]], branches)
    for output, first, second in zip(outputs, *found, strict=True):
        pairs = zip(first.shape, second.shape, strict=True)
        build.set_shape(output, [n if same(n, m) and (is_static(n) or n in outer) else None for n, m in pairs])
    return outputs


def _foreach(walk: Walk, node: Node, data: list[Term], states: list[Term]) -> list[Term]:
    def turn(number: Term, old: list[Term]) -> Turned:
        rows = [select(x if x.ndim > 1 else unsqueeze(x, 1), 0, number) for x in data]
        results = walk.body(node.attrs["bodies"][0], rows + old)
        stacked = len(results) - len(old)
        return None, results[stacked:], results[:stacked]

    last, outputs = loop(data[0].shape[0], None, states, turn)
    return outputs + last


def _while_loop(walk: Walk, node: Node, data: list[Term], states: list[Term]) -> list[Term]:
    test, step = node.attrs["bodies"]
    limit = substituted(node.attrs["limit"], walk.known.__getitem__)
    limit = cast(limit, INT64) if isinstance(limit, Term) else int(limit)

    def turn(number: Term, old: list[Term]) -> Turned:
        results = walk.body(step, old)
        stacked = len(results) - len(old)
        return _condition(walk.body(test, results[stacked:])[0]), results[stacked:], results[:stacked]

    last, outputs = loop(limit, _condition(walk.body(test, states)[0]), states, turn)
    for output in outputs:  # after no turn at all, a runtime does not know the sizes of a row
        shape, output.shape = output.shape, None
        outputs = [*outputs[1:], pad_end(reshape(output, shape), 0, limit, 0)]
    return outputs + last


def _cond(walk: Walk, node: Node, data: list[Term], states: list[Term]) -> list[Term]:
    def side(body: Body) -> list[Term]:
        results = zip(walk.body(body, []), body.results, strict=True)
        return [result for result, recorded in results if isinstance(recorded, Value)]

    first, second = node.attrs["bodies"]
    return choose(_condition(data[0]), lambda: side(first), lambda: side(second))


def convert(walk: Walk, node: Node, inputs: list[Term]) -> list[Term]:
    kind, (rows, states) = node.attrs["kind"], node.attrs["counts"]
    if None in node.attrs["bodies"]:
        raise UnsupportedError(
            "its branches do not both run on the example inputs, with results of the same dtypes and ranks."
            if kind == "cond"
            else "its body did not run. Give export_block example inputs on which it makes a turn."
        )
    form = {"foreach": _foreach, "while_loop": _while_loop, "cond": _cond}[kind]
    return form(walk, node, inputs[:rows], inputs[rows : rows + states])
