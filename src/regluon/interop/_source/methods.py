"""Writes a method: joins statements into lines, and names its variables."""

from __future__ import annotations

import collections
import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from . import layout
from .code import Code, Const, Function, Layer, Member, Operand, Role, Several, Step, Unit, Var, leaves, walk
from .layout import INDENT, WIDTH, Comments
from .names import RESERVED, identifier, innermost, unique

_PLAIN_NAMES = ("x", "y", "z")
_MOST_JOINED = 4  # statements in a line
_FAR = 6  # lines, beyond which a variable deserves a name that says something
_HEAVY = re.compile("Conv|Linear|Embedding|LSTM|GRU|RNN")


def _is_heavy(step: Step) -> bool:
    """Whether it runs a layer that a reader looks for, and that therefore starts a line."""
    for leaf in leaves(step.operands):
        content = leaf.content if isinstance(leaf, Member) else None
        if isinstance(content, Unit) or (isinstance(content, Layer) and _HEAVY.search(innermost(content.maker).callee)):
            return True
    return False


@dataclass
class _Line:
    """What has been joined into a statement."""

    size: int
    heavy: int
    calls: bool  # a layer or an activation
    joined: list[Var] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)


class _Joiner:
    def __init__(self, function: Function, pinned: set[Var]) -> None:
        self._pinned = pinned
        self._reads = collections.Counter(var for step in walk(function.body) for var in step.reads)
        self._writes = collections.Counter(
            [*function.params, *(t for step in walk(function.body) for t in step.targets)]
        )
        self.lines: dict[Step, _Line] = {}

    def join(self, steps: Sequence[Step]) -> list[Step]:
        body: list[Step] = []
        waiting: dict[Var, Step] = {}
        for original in steps:
            step = replace(original, body=self.join(original.body))
            calls = "F." in step.template or any(isinstance(leaf, Member) for leaf in leaves(step.operands))
            line = self.lines[step] = _Line(step.role is not Role.RETURN, _is_heavy(step), calls, [], [step.comment])
            for var in step.reads:
                if var in waiting and self._may_join(waiting[var], step, _is_heavy(original), len(original.reads)):
                    source = waiting.pop(var)
                    body.remove(source)
                    step.change(functools.partial(_inlined, var, source))
                    other = self.lines[source]
                    line.size, line.heavy, line.calls = (
                        line.size + other.size,
                        line.heavy + other.heavy,
                        line.calls or other.calls,
                    )
                    line.joined.append(var)
                    line.comments += other.comments
            body.append(step)
            changed = {target for each in walk([step]) for target in each.targets if self._writes[target] > 1}
            if changed or step.body or not step.targets:  # a loop may add to a list that a waiting statement reads
                waiting = {
                    var: each for var, each in waiting.items() if changed.isdisjoint(each.reads) and not step.body
                }
            if len(step.targets) == 1 and step.role is Role.PLAIN and step.template != "[]":
                target = step.targets[0]
                if self._reads[target] == 1 == self._writes[target] and target not in self._pinned:
                    waiting[target] = step
        return body

    def _may_join(self, source: Step, step: Step, is_heavy: bool, operands: int) -> bool:
        var, ours, theirs = source.targets[0], self.lines[step], self.lines[source]
        is_renamed = len(step.targets) == 1 and step.targets[0].given and step.targets[0].hint == var.hint
        is_result = step.role is Role.RETURN and step.operands == [var]
        if var.given and not (is_renamed or is_result or var.hint in (*_PLAIN_NAMES, "out")):
            return False
        if is_heavy and theirs.calls:
            return False
        trial = replace(step)
        trial.change(functools.partial(_inlined, var, source))
        guesses = {each: each.hint if each.given else "x" for each in (*trial.reads, *trial.targets)}
        expression = layout.flat(_expression(trial, dict.fromkeys(guesses, "x")))
        if len(f"{2 * INDENT}{_targets(trial, guesses)} = {expression}") > WIDTH:
            return False
        if is_result or (step.module is not None and theirs.size == _MOST_JOINED):
            return True
        return ours.size + theirs.size <= _MOST_JOINED and (
            ours.heavy + theirs.heavy <= 1 or (operands > 1 and theirs.size == 1)
        )


def _inlined(var: Var, source: Step, leaf: Operand) -> Operand:
    return Code(source.template, tuple(source.operands)) if leaf is var else leaf


def _spans(params: Sequence[Var], body: Sequence[Step]) -> dict[Var, tuple[int, int]]:
    """From a variable's first assignment to its last use. A statement reads at an even place and writes at the next."""
    spans = dict.fromkeys(params, (0, 0))
    clock = itertools.count(2, 2)

    def visit(steps: Sequence[Step]) -> int:
        now = 0
        for step in steps:
            start = now = next(clock)
            for var in step.reads:
                spans[var] = spans[var][0], now
            for var in step.targets:
                spans[var] = spans.get(var, (now + 1,))[0], now + 1
            if step.body:
                now = visit(step.body)
            if step.role is Role.FOR:
                for var, (first, last) in spans.items():
                    if first < start < last:  # the next turn needs it too
                        spans[var] = first, now + 1
        return now

    visit(body)
    return spans


def _named(params: Sequence[Var], body: Sequence[Step]) -> dict[Var, str]:
    spans, names = _spans(params, body), dict[Var, str]()
    busy_until: dict[str, int] = {}
    readers = collections.defaultdict(list)
    for step in walk(body):
        for var in dict.fromkeys(step.reads):
            readers[var].append(step)
    writes = collections.Counter(target for step in walk(body) for target in step.targets)
    wanted = {identifier(var.hint, "x") for var in spans if var.given} - {*_PLAIN_NAMES}

    def candidates(var: Var, step: Step | None) -> Iterator[str]:
        hint = identifier(var.hint, "x")
        hint += "_" if hint in RESERVED else ""
        start, end = spans[var]
        goes_on = len(readers[var]) == 1 and len(set(readers[var][0].reads)) == 1
        is_one_of_many = step is not None and sum(bool(readers[each]) for each in step.targets) > 1
        is_one_of_many |= (writes[var] > 1 and len(hint) < 7) or (step is not None and step.role is Role.FOR)
        stands_out = is_one_of_many or not var.is_float or (end - start > 2 * _FAR and not goes_on)
        if var.given or (var.hint and stands_out and hint not in wanted):
            yield hint
            if hint not in _PLAIN_NAMES and (not var.is_float or is_one_of_many):
                yield unique(hint, wanted, {name for name, last in busy_until.items() if last >= start})
        spent = [names[other] for other in step.reads if spans[other][1] < start] if step else []
        yield from (name for name in spent if name in (*_PLAIN_NAMES, "out"))
        yield "x"
        if var.hint and not goes_on and hint not in wanted:
            yield hint
        yield from _PLAIN_NAMES
        yield unique(hint, wanted, {name for name, last in busy_until.items() if last >= start})

    assignments: list[tuple[Var, Step | None]] = [(var, None) for var in params]
    assignments += [(var, each) for each in walk(body) for var in each.targets]
    for var, assignment in assignments:
        if var not in names and not readers[var] and assignment is not None:
            names[var] = "_"
        elif var not in names:
            names[var] = next(name for name in candidates(var, assignment) if busy_until.get(name, -1) < spans[var][0])
            busy_until[names[var]] = spans[var][1]
    return names


def _filled(template: str, texts: Sequence[str]) -> str:
    return re.sub(r"\$(\d+)", lambda match: texts[int(match[1])], template)


def _text(operand: Operand, names: Mapping[Var, str]) -> str:
    if isinstance(operand, Var):
        return names[operand]
    if isinstance(operand, Member):
        return f"self.{operand.path[0]}" + "".join(f"[{position}]" for position in operand.path[1:])
    if isinstance(operand, Several):
        return f"[{', '.join(_text(item, names) for item in operand.items)}]"
    if isinstance(operand, Code):
        text = _filled(operand.template, [_text(each, names) for each in operand.operands])
        return text if text.startswith("*") else f"({text})"
    return f"({layout.literal(operand.value if isinstance(operand, Const) else operand)})"


def _expression(step: Step, names: Mapping[Var, str]) -> str:
    text = _filled(step.template, [_text(operand, names) for operand in step.operands])
    if step.role is Role.RETURN and step.template == "$0" and isinstance(step.operands[0], Several):
        return f"({text[1:-1]},)" if step.operands[0].items else "None"
    return text


def _targets(step: Step, names: Mapping[Var, str]) -> str:
    texts = [names[target] for target in step.targets]
    return _filled(step.pattern, texts).replace("(_, _)", "_") if step.pattern else ", ".join(texts)


class _Writer:
    def __init__(self, function: Function, pinned: set[Var]) -> None:
        self._joiner = _Joiner(function, pinned)
        self._body = self._joiner.join(function.body)
        self.names = _named(function.params, self._body)
        self.overlong: list[Var] = []  # if these had lines of their own, others would fit

    def lines(self, indent: str, comments: Comments, steps: Sequence[Step] | None = None) -> list[str]:
        lines: list[str] = []
        steps = self._body if steps is None else steps
        for previous, step in zip([None, *steps], steps, strict=False):
            if comprehension := self._comprehension(previous, step, indent):
                lines[-1:] = comprehension
                continue
            expression, targets = _expression(step, self.names), _targets(step, self.names)
            if step.role is Role.PLAIN and targets == expression:
                continue
            start = {Role.RETURN: "return ", Role.FOR: f"for {targets} in ", Role.IF: "if "}.get(step.role)
            start = start or (f"{targets} = " if targets else "")
            own = layout.statement(start, expression, indent, ":" if step.body else "", step.role is Role.RETURN)
            line = self._joiner.lines[step]
            if (len(own) > 1 or len(own[0]) > WIDTH) and line.joined:
                self.overlong.append(line.joined[0])
            lines += comments.add(own, line.comments, indent) + self.lines(indent + INDENT, comments, step.body)
        return lines

    def _comprehension(self, previous: Step | None, loop: Step, indent: str) -> list[str]:
        """For a loop that only fills the list before it."""
        if previous is None or previous.template != "[]" or loop.role is not Role.FOR or len(loop.body) != 1:
            return []
        (inner,) = loop.body
        if inner.template != "$0.append($1)":
            return []
        item, sequence = _text(inner.operands[1], self.names), _expression(loop, self.names)
        text = layout.flat(f"[{item} for {_targets(loop, self.names)} in {sequence}]")
        line = f"{indent}{self.names[previous.targets[0]]} = {text}"
        return [line] if len(line) <= WIDTH and len(loop.targets) == 1 else []


def method(name: str, function: Function, comments: Comments) -> list[str]:
    pinned: set[Var] = set()
    while True:
        writer = _Writer(function, pinned)
        writer.lines(2 * INDENT, Comments())
        if not writer.overlong:
            break
        pinned.update(writer.overlong)
    params = ["self", *(writer.names[param] for param in function.params)]
    return [*layout.definition(name, params, INDENT), *writer.lines(2 * INDENT, comments)]
