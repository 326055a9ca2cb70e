"""Formats lines as Black and Ruff would."""

from __future__ import annotations

import ast
import itertools
import math
import re
import textwrap

import torch

from ..._core.errors import UnsupportedError

WIDTH = 88
INDENT = "    "


def literal(value: object) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, float) and not math.isfinite(value):
        return str(value).replace("inf", "torch.inf").replace("nan", "torch.nan")
    if isinstance(value, torch.dtype):
        return str(value)
    if value is None or type(value) in (bool, int, float, str):
        return repr(value)
    raise UnsupportedError(
        f"A {type(value).__name__} cannot be written as PyTorch source. Use a plain number or string."
    )


def _is_simple(node: ast.expr | None) -> bool:
    operand = node.operand if isinstance(node, ast.UnaryOp) else node
    return operand is None or isinstance(operand, ast.Name | ast.Constant)


class _Style(ast.NodeTransformer):
    """Where `ast.unparse` differs from the formatters, a Name carries the finished text."""

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        text = repr(node.value)
        if isinstance(node.value, str) and '"' not in text and "'" not in node.value:
            return ast.Name(f'"{text[1:-1]}"')
        if not isinstance(node.value, float):
            return node
        if node.value >= 1e9 and float(f"{node.value:g}") == node.value:
            text = f"{node.value:g}"
        return ast.Name(re.sub(r"e\+0?", "e", text))

    def visit_Slice(self, node: ast.Slice) -> ast.expr:
        is_from_start = isinstance(node.lower, ast.Constant) and node.lower.value == 0
        parts = [None if is_from_start else node.lower, node.upper, *([node.step] if node.step else [])]
        space = "" if all(map(_is_simple, parts)) else " "
        texts = [ast.unparse(self.visit(part)) if part else "" for part in parts]
        text = texts[0]
        for previous, part in itertools.pairwise(texts):
            text += f"{space if previous else ''}:{space if part else ''}{part}"
        return ast.Name(text)


def _parsed(text: str) -> ast.expr:
    node: ast.expr = _Style().visit(ast.parse(text, mode="eval").body)
    return node


def _bare(node: ast.expr) -> str:
    text = ast.unparse(node)
    return text[1:-1] if isinstance(node, ast.Tuple) and len(node.elts) > 1 else text


def flat(text: str, bare: bool = False) -> str:
    """Without needless parentheses. A `bare` tuple has none either."""
    return _bare(_parsed(text)) if bare else ast.unparse(_parsed(text))


def statement(start: str, expression: str, indent: str, end: str = "", bare: bool = False) -> list[str]:
    node = _parsed(expression)
    if bare and len(line := f"{indent}{start}{_bare(node)}{end}") <= WIDTH:
        return [line]
    return _lines(start, node, end, indent)


def _lines(start: str, node: ast.expr, end: str, indent: str) -> list[str]:
    line = f"{indent}{start}{ast.unparse(node)}{end}"
    inner = indent + INDENT
    if len(line) <= WIDTH:
        return [line]
    head = f"{indent}{start}{ast.unparse(node.func)}(" if isinstance(node, ast.Call) else line
    has_brackets = isinstance(node, ast.List | ast.Tuple | ast.ListComp)
    if start.endswith((" = ", "return ")) and len(head) > WIDTH >= len(inner + ast.unparse(node)) and not has_brackets:
        return [f"{indent}{start}(", inner + ast.unparse(node), f"{indent}){end}"]
    if isinstance(node, ast.Starred):
        return _lines(f"{start}*", node.value, end, indent)
    if isinstance(node, ast.ListComp):
        whole, clause = ast.unparse(node)[1:-1], ast.unparse(node.generators[0]).strip()
        parts = [inner + whole] if len(inner + whole) <= WIDTH else [*_lines("", node.elt, "", inner), inner + clause]
        return [f"{indent}{start}[", *parts, f"{indent}]{end}"]
    if isinstance(node, ast.List | ast.Tuple):
        opening, closing = "[]" if isinstance(node, ast.List) else "()"
        items = [line for item in node.elts for line in _lines("", item, ",", inner)]
        return [f"{indent}{start}{opening}", *items, f"{indent}{closing}{end}"]
    if not isinstance(node, ast.Call) or not (node.args or node.keywords):
        return [line]
    arguments = [("", arg) for arg in node.args] + [(f"{each.arg}=", each.value) for each in node.keywords]
    joined = inner + ", ".join(name + ast.unparse(value) for name, value in arguments)
    is_listing = ast.unparse(node.func) in ("nn.Sequential", "super().__init__")
    if len(arguments) == 1:
        body = _lines(*arguments[0], "", inner)
    elif len(joined) <= WIDTH and not is_listing:
        body = [joined]
    else:
        body = [line for name, value in arguments for line in _lines(name, value, ",", inner)]
    return [f"{indent}{start}{ast.unparse(node.func)}(", *body, f"{indent}){end}"]


def definition(name: str, params: list[str], indent: str) -> list[str]:
    joined, inner = ", ".join(params), indent + INDENT
    if len(line := f"{indent}def {name}({joined}):") <= WIDTH:
        return [line]
    body = [inner + joined] if len(inner + joined) <= WIDTH else [f"{inner}{param}," for param in params]
    return [f"{indent}def {name}(", *body, f"{indent}):"]


def paragraph(text: str, indent: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)


class Comments:
    """Says each thing once in a file."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def add(self, lines: list[str], comments: list[str], indent: str, at: int = 0) -> list[str]:
        new = [comment for comment in dict.fromkeys(comments) if comment and comment not in self._said]
        self._said.update(new)
        if len(new) == 1 and lines[at][-1] not in "([" and len(lines[at]) + len(new[0]) + 4 <= WIDTH:
            return [*lines[:at], f"{lines[at]}  # {new[0]}", *lines[at + 1 :]]
        return [*lines[:at], *(line for text in new for line in paragraph(text, f"{indent}# ")), *lines[at:]]
