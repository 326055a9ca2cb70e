"""Parses files and notebooks, and gets past what is not today's Python where it can."""

from __future__ import annotations

import ast
import json
import platform
import re
from collections.abc import Iterator
from typing import NamedTuple

from packaging.markers import Marker

from .expressions import ASKS_WHERE
from .files import File
from .findings import Finding, Place, Report
from .requirements import Pin, in_shell, of_pip

# Python 2's commonest forms, and what keeps their expressions and their lines.
_PYTHON_2 = (
    (r"(?m)(^[ \t]*|[:;][ \t]*)(?:print|exec)\b[ \t]*(?:>>)?(?![ \t]*[(=.])", r"\g<1>0, "),
    (r"(?m)^([ \t]*except\b.*),[ \t]*(\w+[ \t]*:)", r"\1 as \2"),
    (r"(?m)^([ \t]*raise [\w.]+),(.*)", r"\1(\2)"),
    (r"\b(\d+)L\b", r"\1"),
    (r"\t", " " * 8),
)
_RUNS_PYTHON = ("time", "timeit", "capture", "prun", "writefile", "file")
_RUNS_A_SHELL = ("bash", "sh", "script")
_MAGIC = re.compile(r"\s*([\w., ]+=\s*)?[!%]|\s*\?|.*\?\s*$|\s*(pip|conda|cd|ls|cat|rm|cp|mv|mkdir|env|run|time)\s")
_REQUIRING = ("install_requires", "extras_require")
_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


class Unit(NamedTuple):
    """A file or a cell."""

    place: Place
    tree: ast.Module


def _cannot_read(cause: str) -> str:
    return f"Python {platform.python_version()} cannot read this: {cause.rstrip('.?')}."


def _after_an_error(error: Exception, text: str, place: Place, report: Report) -> ast.Module:
    cause = error.msg if isinstance(error, SyntaxError) else str(error) or "it is nested too deeply"
    problem = _cannot_read(cause)
    for pattern, replacement in _PYTHON_2:
        text = re.sub(pattern, replacement, text)
    try:
        tree, remedy = ast.parse(text), "Port it to Python 3, as 2to3 does."
    except _UNPARSABLE:
        tree, remedy = ast.Module([], []), "Mend it and check again: the rest was not read."
    if re.search("codec|encoding|null bytes|utf-8", cause):
        problem, remedy = f"Python cannot read the file's encoding: {cause}.", "Save it as UTF-8."
    report.add(place._replace(line=getattr(error, "lineno", None) or 1), Finding("syntax", problem, remedy))
    return tree


def of_python(file: File, report: Report) -> Unit:
    try:
        tree = ast.parse(file.content())  # from bytes, so that Python's own rules choose the encoding
    except _UNPARSABLE as error:
        return Unit(Place(file.name), _after_an_error(error, file.text(), Place(file.name), report))
    try:
        compile(tree, file.name, "exec", dont_inherit=True)  # it finds more, such as `import *` in a function
    except SyntaxError as error:
        report.add(Place(file.name, error.lineno), Finding("syntax", _cannot_read(error.msg), "Mend the line."))
    return Unit(Place(file.name), tree)


def _indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _of_cell(source: str, place: Place, report: Report, pins: list[Pin]) -> ast.Module:
    if magic := re.match(r"(\s*)%%(\w+)(.*)", source):
        source = magic[1].strip(" \t") + source[magic.end() :]
        if magic[2] in _RUNS_A_SHELL:
            pins += in_shell(place, source)
        writes_text = magic[2] in ("writefile", "file") and not magic[3].rstrip(" '\"").endswith(".py")
        if magic[2] not in _RUNS_PYTHON or writes_text:
            return ast.Module([], [])
    lines = source.split("\n")
    margin = _indent_of(next((line for line in lines if line.strip()), ""))  # which IPython takes off
    lines = [line.removeprefix(margin) for line in lines]
    if source.lstrip().startswith(">>>"):  # as it does the prompts of a pasted session
        lines = [re.sub(r"^(>>>|\.\.\.)( |$)", "", line) for line in lines]
    while True:
        try:
            return ast.parse("\n".join(lines))
        except _UNPARSABLE as error:
            # Only a line that Python refuses is a magic: `% (a, b)` may go on from the line before.
            at = min(getattr(error, "lineno", None) or 1, len(lines)) - 1
            if not _MAGIC.match(lines[at]):
                return _after_an_error(error, "\n".join(lines), place, report)
        end = next((end for end in range(at, len(lines)) if not lines[end].endswith("\\")), len(lines) - 1) + 1
        pins += in_shell(place._replace(line=at + 1), "\n".join(lines[at:end]))
        indent = _indent_of(lines[at])
        timed = re.fullmatch(r"\s*(?:[\w., ]+=\s*)?%time(?:it)?\s+(?:-[nr]\s*\d+\s+|-[oq]\s+)*(\w.*)", lines[at])
        lines[at:end] = [indent + (timed[1] if timed and end == at + 1 else "pass"), *[""] * (end - at - 1)]


def of_notebook(file: File, report: Report, pins: list[Pin]) -> Iterator[Unit]:
    """What the notebook installs goes to `pins`."""
    match json.loads(file.text()):
        case {"metadata": {"kernelspec": {"language": str(language)}}} if "python" not in language.lower():
            return
        case {"cells": list(cells)} | {"worksheets": [{"cells": list(cells)}, *_]}:
            pass
        case _:
            raise ValueError("it has no cells")
    for number, cell in enumerate(cells, 1):
        match cell:
            case {"cell_type": "code", "source": source} | {"cell_type": "code", "input": source} if source:
                text = "".join(map(str, source)) if isinstance(source, list) else str(source)
                place = Place(file.name, None, number)
                yield Unit(place, _of_cell(text.replace("\r\n", "\n"), place, report, pins))


def _text(node: ast.expr | None) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _applies(extra: str) -> bool:
    """The name of an extra may end in a marker, as in `:python_version < "3"`."""
    try:
        return ":" not in extra or Marker(extra.partition(":")[2]).evaluate()
    except ValueError:
        return False


def _on_every_system(node: ast.AST) -> Iterator[ast.AST]:
    """What is asked for after a test of a version or a platform is left alone, as in other code."""
    yield node
    if not _asks_where(node):
        for child in ast.iter_child_nodes(node):
            yield from _on_every_system(child)


def _asks_where(node: ast.AST) -> bool:
    return isinstance(node, (ast.If, ast.IfExp)) and any(
        map(ASKS_WHERE.fullmatch, re.split(r"\W+", ast.unparse(node.test)))
    )


def pins_of_setup(unit: Unit) -> Iterator[Pin]:
    """The strings that reach `setup`'s arguments, as they stand or through variables."""
    assigned: dict[str, list[ast.expr]] = {}
    given = []
    for node in _on_every_system(unit.tree):
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AugAssign(ast.Name(name), _, value):
                assigned.setdefault(name, []).append(value)
            case ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                assigned.setdefault(name, []).append(value)
            case ast.Call(ast.Attribute(ast.Name(name), "append" | "extend"), [value]):
                assigned.setdefault(name, []).append(value)
            case ast.keyword(name, value) if name in _REQUIRING:
                given.append(value)
            case ast.Dict(keys, values):
                given += [value for key, value in zip(keys, values, strict=True) if _text(key) in _REQUIRING]
            case ast.keyword("python_requires", ast.Constant(str(versions))):
                yield Pin(unit.place._replace(line=node.lineno), f"python{versions}")
    while given:
        match node := given.pop():
            case ast.Constant(str(text)):
                yield from (of_pip(unit.place._replace(line=node.lineno), line) for line in text.split("\n"))
            case ast.Name(name):
                given += assigned.pop(name, [])
            case ast.List(parts) | ast.Tuple(parts):
                given += parts
            case ast.Dict(keys, values):
                given += [value for key, value in zip(keys, values, strict=True) if _applies(_text(key))]
            case ast.IfExp(_, first, second) if not _asks_where(node):
                given += [first, second]
            case ast.BinOp(left, ast.Add(), right):
                given += [left, right]
            case ast.Call(ast.Name("dict"), _, keywords):
                given += [keyword.value for keyword in keywords]
