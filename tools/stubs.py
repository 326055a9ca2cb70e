#!/usr/bin/env python3
"""Writes the .pyi stubs and the operator list in docs/operators.md from the registry. Run it with `make stubs`.

No stub has a source file of the same name, so mypy still checks all of the source.
"""

import inspect
import re
import sys
import textwrap
import types
import typing
from collections import defaultdict
from pathlib import Path

from regluon import ndarray, symbol
from regluon._frontend.methods import FLUENT
from regluon._frontend.namespaces import CONVENIENCES, SUBMODULES, places
from regluon._ops import attributes
from regluon._ops.registry import OPERATORS, REQUIRED

ROOT = Path(__file__).resolve().parent.parent
PAGE, MARK = "docs/operators.md", "<!-- `make stubs` writes the rest of this page. -->\n"
HEAD = "# Written by tools/stubs.py from the operator registry. Run `make stubs` to bring it up to date.\n"
KINDS = {ndarray: "NDArray", symbol: "Symbol"}
IMPORTS = {
    "collections.abc": "Callable Sequence",
    "typing": "Any Literal Self",
    ".._core.context": "Context ContextLike",
    ".._core.dtypes": "DTypeLike",
    ".._frontend.argument_types": "Integer Integers Number",
}
COMMON = {"ctx": "Any", "out": "Any", "name": "str | None", "attr": "dict[str, str] | None", "kwargs": "Any"}
ATTRIBUTE_TYPES = {
    attributes.Shape: "int | Sequence[int]",
    attributes.Floats: "float | Sequence[float]",
    attributes.Bounds: "int | Sequence[int | None]",
    attributes.Number: "float",
    **{plain: plain.__name__ for plain in (int, float, bool, str)},
    type(None): "None",
}
# Conveniences annotated `-> Any` return one array, except for these.
SEVERAL_RESULTS = re.compile(r"split_v2|histogram|multinomial|cond|multi_\w+_update")


def offered():
    """The operator behind each function, by (submodule, name). Registered names come before aliases."""
    operators = [op for op in dict.fromkeys(OPERATORS.values()) if not op.internal]
    return {place: op for op in operators for key in (op.name, *op.aliases) for place in places(key)}


def attribute_type(annotation):
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        parts = [attribute_type(argument) for argument in arguments]
        return "Any" if "Any" in parts else " | ".join(parts)
    if origin is typing.Literal:  # editors offer the choices, and a variable that holds one is still accepted
        return f"Literal[{', '.join(map(literal, arguments))}] | str"
    return ATTRIBUTE_TYPES.get(annotation, "Any")


def spelt(annotation, kind):
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    return re.sub(r"\bMethods\b", kind, re.sub(r"(typing|collections\.abc)\.", "", text))


def literal(value):
    if isinstance(value, str):
        return f'"{value}"'
    plain = value is None or isinstance(value, (int, tuple)) or (isinstance(value, float) and abs(value) < 1e30)
    return repr(value) if plain else "..."


def operator_parameter(op, parameter, kind):
    """A parameter's type and default."""
    name = parameter.name
    if name in op.attrs:
        default = op.attrs[name].default
        return attribute_type(op.attrs[name].annotation), "..." if default is REQUIRED else literal(default)
    if name in op.inputs:
        return (kind, None) if op.variadic else (f"{kind} | None", "None")
    return COMMON[name], None if name == "kwargs" else "None"


def describe(function, op, kind):
    """A function's parameters, each as text, and the type of its result."""
    signature, parts, starred = inspect.signature(function), [], False
    for parameter in signature.parameters.values():
        if op:
            annotation, default = operator_parameter(op, parameter, kind)
        else:
            annotation = spelt(parameter.annotation, kind)
            default = None if parameter.default is parameter.empty else literal(parameter.default)
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        if parameter.kind is parameter.KEYWORD_ONLY and not starred:
            parts.append("*")
        starred = starred or stars == "*" or parameter.kind is parameter.KEYWORD_ONLY
        parts.append(f"{stars}{parameter.name}: {annotation}{f' = {default}' if default else ''}")
    if op:
        several = "Symbol" if kind == "Symbol" else "Any" if callable(op.outputs) else f"list[{kind}]"
        return parts, kind if op.outputs == 1 else several
    result = spelt(signature.return_annotation, kind)
    return parts, kind if result == "Any" and not SEVERAL_RESULTS.fullmatch(function.__name__) else result


def definition(name, parts, result, doc, indent=""):
    line = f"{indent}def {name}({', '.join(parts)}) -> {result}:"
    return f'{line}\n{indent}    """{" ".join(doc.split())}"""' if doc else f"{line} ..."


def stub(lines, *own_imports):
    """A file, with the imports that its signatures need."""
    signatures = "\n".join(line.partition('"""')[0] for line in lines)
    imports = []
    for module, names in IMPORTS.items():
        if used := [name for name in names.split() if re.search(rf"\b{name}\b", signatures)]:
            imports.append(f"from {module} import {', '.join(used)}")
    return HEAD + "\n\n".join("\n".join(block) for block in (imports, own_imports, lines) if block) + "\n"


def module_stub(package, submodule):
    """The top module's stub holds only the conveniences, and takes the operators from `op`."""
    kind, module = KINDS[package], getattr(package, submodule) if submodule else package
    operators = offered()
    sources = {name: op for (where, name), op in operators.items() if submodule and where == submodule}
    for (where, name), written in sorted(CONVENIENCES.items()):
        if where == submodule and (submodule or ("", name) not in operators):
            sources[name] = written
    lines, first = [], {}
    for name, source in sorted(sources.items(), key=lambda item: item[0].lower()):
        if first.setdefault(source, name) != name:
            lines.append(f"{name} = {first[source]}")
        else:
            function = getattr(module, name)
            parts, result = describe(function, None if inspect.isfunction(source) else source, kind)
            lines.append(definition(name, parts, result, function.__doc__ if package is ndarray else None))
    home = "_array" if package is ndarray else "_symbol"
    return stub(lines, f"from .{home} import {kind}", *([] if submodule else ["from .op import *"]))


def methods_stub():
    operators, lines = offered(), ["class Fluent:"]
    for name in sorted(FLUENT):
        function = getattr(ndarray, name)
        parts, result = describe(function, operators.get(("", name)), "Self")
        if name in vars(ndarray.NDArray) or name in vars(symbol.Symbol):  # which has a signature of its own
            parts, result = ["data", "*args: Any", "**kwargs: Any"], "Any"
        lines.append(definition(name, ["self", *parts[1:]], result, function.__doc__, "    "))
    return stub(lines)


def namespace_stub():
    """A type for `F`, since a module cannot be named in an annotation."""
    names = {name for where, name in (*offered(), *CONVENIENCES) if not where} | {"array"}
    lines = ["class Namespace:", '    """What `hybrid_forward` gets as `F`: the module `nd`."""']
    lines += [f"    from . import {name} as {name}" for name in sorted(SUBMODULES)] + ["    NDArray = _nd.NDArray"]
    lines += [f"    {name} = staticmethod(_nd.{name})" for name in sorted(names)]
    return stub(lines, "from .. import ndarray as _nd")


def operator_list():
    families = defaultdict(dict)
    for (where, name), op in offered().items():
        if where != "op":
            family = op.fn.__module__.rpartition(".")[2]
            families[family].setdefault(op, []).append(f"{where}.{name}".lstrip("."))
    sections = [
        "## Operators",
        "The operators are grouped by the source file that defines them, and their aliases are in brackets. "
        "Those that begin with `_` are in `_internal`.",
    ]
    for family, operators in sorted(families.items()):
        entries = []
        for spellings in operators.values():
            main, *others = [name for name in spellings if not name.startswith("_internal.")] or spellings[:1]
            main = main.removeprefix("_internal.")
            entries.append(f"`{main}`" + (f" ({', '.join(f'`{name}`' for name in others)})" if others else ""))
        sections.append(f"**{family}**: {', '.join(sorted(entries, key=str.lower))}")
    paths = sorted(f"`{'.'.join(filter(None, place))}`" for place in CONVENIENCES)
    sections += ["## Functions built on operators", ", ".join(paths)]
    wrapped = [textwrap.fill(section, 120) for section in sections]
    return "\n" + "\n\n".join(wrapped) + "\n"


def generated():
    """What each file should hold, by its path in the repository."""
    files = {
        "src/regluon/_frontend/_fluent.pyi": methods_stub(),
        "src/regluon/ndarray/_namespace.pyi": namespace_stub(),
        PAGE: (ROOT / PAGE).read_text().partition(MARK)[0] + MARK + operator_list(),
    }
    for package in KINDS:
        for submodule in ("", *SUBMODULES):
            path = f"src/{package.__name__.replace('.', '/')}/{submodule or '_functions'}.pyi"
            files[path] = module_stub(package, submodule)
    return files


def main():
    outdated = {
        path: text
        for path, text in generated().items()
        if not (ROOT / path).exists() or (ROOT / path).read_text() != text
    }
    if "--check" in sys.argv[1:]:
        return f"Out of date: {', '.join(outdated)}. Run `make stubs`." if outdated else None
    for path, text in outdated.items():
        (ROOT / path).write_text(text)
        print("wrote", path)
    return None


if __name__ == "__main__":
    sys.exit(main())
