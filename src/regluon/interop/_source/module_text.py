"""Writes the file: its imports, what it needs of the library, the classes and `load`."""

from __future__ import annotations

import ast
import functools
import inspect
import re
from collections.abc import Sequence

from . import layout, library
from .classes import Class
from .constructors import constructor
from .layout import INDENT, Comments
from .methods import method
from .nesting import method_name

_LOAD = '''\
def load(weights=WEIGHTS):
    """The model with its weights, in eval mode."""
    model = {name}()
    {loading}
    return model.eval()'''


def _identifiers(text: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}


@functools.cache
def _definitions() -> dict[str, str]:
    source = re.sub(r"  # type: ignore.*", "", inspect.getsource(library))
    definitions = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            definitions[node.name] = ast.get_source_segment(source, node) or ""
    return definitions


def _needed(text: str) -> list[str]:
    definitions, needed = _definitions(), _identifiers(text)
    for name in reversed(definitions):  # each uses only those before it
        if name in needed:
            needed |= _identifiers(definitions[name])
    return [definition for name, definition in definitions.items() if name in needed]


def _imports(text: str) -> str:
    used = _identifiers(text)

    def some(module: str, *names: str) -> str:
        present = [name for name in names if name in used]
        return f"from {module} import {', '.join(present)}" if present else ""

    standard = ["import math" if "math" in used else "", some("collections.abc", "Sequence"), some("pathlib", "Path")]
    others = [
        "import torch" if "torch" in used else "",
        "import torch.nn.functional as F" if "F" in used else "",
        some("safetensors.torch", "load_file", "load_model"),
        some("torch", "Tensor", "nn"),
    ]
    return "\n\n".join("\n".join(filter(None, group)) for group in (standard, others))


def _docstring(paragraphs: Sequence[str], indent: str) -> list[str]:
    """Lines that begin with spaces stay as they are."""
    lines: list[str] = []
    for text in paragraphs:
        is_item = text.startswith(" ")
        lines += [""] if lines and not is_item else []
        lines += [indent + text] if is_item else layout.paragraph(text if lines else f'"""{text}', indent)
    if len(lines) == 1 and len(lines[0]) + 3 <= layout.WIDTH:
        return [f'{lines[0]}"""']
    return [*lines, f'{indent}"""']


def _class(made: Class, doc: Sequence[str], last: Sequence[str], comments: Comments) -> str:
    parts = [_docstring(doc, INDENT) if doc else [], constructor(made, last, comments)]
    parts += [method(method_name(number), function, comments) for number, function in enumerate(made.methods)]
    body = "\n\n".join("\n".join(lines) for lines in parts if lines)
    return f"class {made.name}({'nn.Sequential' if made.entries else 'nn.Module'}):\n{body}"


def module_text(classes: Sequence[Class], doc: Sequence[str], last: Sequence[str], is_tied: bool, more: str) -> str:
    """The last class is the model. `doc` is its docstring, and `last` ends its constructor."""
    comments, (*inner, model) = Comments(), classes
    loading = "load_model(model, weights)" if is_tied else "model.load_state_dict(load_file(weights))"
    parts = [*(_class(made, (), (), comments) for made in inner), _class(model, doc, last, comments)]
    parts += filter(None, [_LOAD.format(name=model.name, loading=loading), more])
    body = "\n\n\n".join([*_needed("\n".join(parts)), *parts])
    body = f'WEIGHTS = Path(__file__).with_suffix(".safetensors")\n\n\n{body}'
    title = _docstring(["Converted from MXNet. It needs only torch and safetensors."], "")
    return "\n\n".join(["\n".join(title), _imports(body), body]) + "\n"
