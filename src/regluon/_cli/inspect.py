"""Say what is in a saved model."""

from __future__ import annotations

import argparse
import json
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from .._core.dtypes import as_dtype, name_of
from .._core.errors import MXNetError, UnsupportedError
from .._graph import VARIABLE, Value, upstream
from ..gluon.parameter import without_kind
from ..symbol._infer import propagate
from ..symbol._saved import all_entries
from ._files import Files
from ._model import Model, add_arguments, files_of
from ._text import harmless

SUMMARY = "show a saved model's inputs, outputs, layers, parameters and unsupported operators"
_EPILOG = """\
examples:
  regluon inspect resnet-symbol.json
  regluon inspect resnet --input data=1,3,448,448 --json

The files do not hold the inputs' shapes. A guess is one that the weights accept, not always the one trained on.
The exit status is 0 if the files could be read, 1 if not, and 2 for a wrong command line."""
_VERSIONLESS = 800


def configure(parser: argparse.ArgumentParser) -> None:
    add_arguments(parser, _EPILOG)
    parser.add_argument("--json", action="store_true", help="print the same as JSON")
    parser.add_argument("--brief", action="store_true", help="leave out the list of layers")


def main(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    files = files_of(args)
    report = _report(Model(files, args.input), strict=bool(args.input)) if files.graph else _of_weights(files)
    if args.brief:
        del report["layers" if files.graph else "arrays"]
    if args.json:
        print(json.dumps(report, indent=2))
    else:
        print(*map(harmless, _lines(report) if files.graph else _lines_of_weights(report)), sep="\n")
    return 0


def _of_weights(files: Files) -> dict[str, Any]:
    arrays = [{"name": name, "shape": x.shape, "dtype": name_of(as_dtype(x.dtype))} for name, x in files.arrays.items()]
    return {
        "graph": None,
        "weights": files.weights_name,
        "parameters": sum(x.size for name, x in files.arrays.items() if not name.startswith("aux:")),
        "auxiliary": sum(x.size for name, x in files.arrays.items() if name.startswith("aux:")),
        "dtypes": sorted({str(each["dtype"]) for each in arrays}),
        "arrays": arrays,
    }


def _report(model: Model, strict: bool) -> dict[str, Any]:
    """With `strict` a graph that rejects its inputs is the user's mistake, and otherwise something to report."""
    document, version = model.document, model.document.version
    number = f"{version // 10000}.{version // 100 % 100}.{version % 100}"
    counts = Counter(entry.op for entry in all_entries(document) if entry.op != VARIABLE)
    report: dict[str, Any] = {
        "graph": model.graph_file,
        "weights": model.params_file,
        "saved_by": "0.8 or earlier" if version == _VERSIONLESS else number,
        "operators": dict(counts.most_common()),
        "unsupported": model.unsupported,
        "problem": None,
    }
    try:
        return report | _from_graph(model)
    except MXNetError as error:
        if model.unsupported and isinstance(error, UnsupportedError):
            return report | _from_file(model)
        if strict:
            raise
        return report | _from_file(model) | {"problem": str(error)}


def _from_graph(model: Model) -> dict[str, Any]:
    heads, inputs = model.symbol._values, model.inputs
    known = propagate(heads, model.shapes | {name: array.shape for name, array in model.weights.items()})

    def size(value: Value) -> int | None:
        shape = known.get(value, (None,))
        return None if None in shape else math.prod(shape)

    arguments, states = ([n.outputs[0] for n in group if n.name not in inputs] for group in model.symbol._variables())
    uncounted, layers = set(arguments), []
    entries = model.document.entries
    saved = {(entry.name, entry.op) for entry in entries}
    kinds = {name: op for name, op in saved if op != VARIABLE}  # a training head has become other operators
    for node in upstream(heads):
        if node.op != VARIABLE and node.name in kinds:
            op = node.op if (node.name, node.op) in saved else kinds[str(node.name)]
            own = _total([size(value) for value in uncounted.intersection(node.operands())])
            uncounted.difference_update(node.operands())
            layers.append({"name": node.name, "op": op, "shape": known.get(node.outputs[0]), "parameters": own})
    kept, read = {head.node.name for head in heads}, set(model.symbol.list_inputs())
    return {
        "inputs": [
            {
                "name": name,
                "shape": model.shapes.get(name),
                "dtype": model.dtype(name),
                "guessed": name in model.guessed,
            }
            for name in inputs
        ],
        "outputs": [
            {"name": name, "shape": known.get(head)}
            for name, head in zip(model.symbol.list_outputs(), heads, strict=True)
        ],
        "for_training": [entry.name for entry in entries if entry.op == VARIABLE and entry.name not in read]
        + [entries[at].name for at, _ in model.document.heads if entries[at].name not in kept],
        "parameters": _total(list(map(size, arguments))),
        "auxiliary": _total(list(map(size, states))),
        "dtypes": sorted({name_of(array._data.dtype) for array in model.weights.values()}),
        "layers": layers,
    }


def _total(sizes: Sequence[Any]) -> int | None:
    return None if None in sizes else sum(sizes)


def _from_file(model: Model) -> dict[str, Any]:
    """What can be said of a graph that does not load."""
    entries = model.document.entries
    learned = {without_kind(name): array.size for name, array in model.saved.items() if not name.startswith("aux:")}
    stored = set(map(without_kind, model.saved))
    first_inputs = {entries[entry.inputs[0][0]].name for entry in entries if entry.inputs}
    variables = [entry for entry in entries if entry.op == VARIABLE and entry.name not in stored]
    inputs = [entry.name for entry in variables if entry.name in first_inputs and "__lr_mult__" not in entry.attrs]

    def count(sizes: Any) -> int | None:
        return sum(sizes) if model.params_file else None

    return {
        "inputs": [{"name": name, "shape": None, "dtype": None, "guessed": False} for name in inputs],
        "outputs": [
            {"name": f"{entries[at].name}_output{index or ''}", "shape": None} for at, index in model.document.heads
        ],
        "for_training": [
            entry.name for entry in variables if entry.name.endswith("label") and entry.name not in inputs
        ],
        "parameters": count(learned.values()),
        "auxiliary": count(array.size for name, array in model.saved.items() if name.startswith("aux:")),
        "dtypes": sorted({name_of(as_dtype(array.dtype)) for array in model.saved.values()}),
        "layers": [
            {
                "name": entry.name,
                "op": entry.op,
                "shape": None,
                "parameters": count(learned.get(entries[at].name, 0) for at, _ in entry.inputs),
            }
            for entry in entries
            if entry.op != VARIABLE
        ],
    }


def _shape(shape: Sequence[int | None] | None) -> str:
    return "?" if shape is None else "x".join("?" if size is None else str(size) for size in shape)


def _number(count: int | None) -> str:
    return "?" if count is None else f"{count:,}"


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def _counts(report: dict[str, Any]) -> str:
    dtypes = f" ({', '.join(report['dtypes'])})" if report["dtypes"] else ""
    return f"{_number(report['parameters'])} learned, {_number(report['auxiliary'])} auxiliary{dtypes}"


def _titled(sections: dict[str, list[str]]) -> list[str]:
    return [f"{'' if at else title:<15}{text}" for title, texts in sections.items() for at, text in enumerate(texts)]


def _lines_of_weights(report: dict[str, Any]) -> list[str]:
    rows = [(x["name"], _shape(x["shape"]), x["dtype"]) for x in report.get("arrays", ())]
    table = [*_table([("Array", "Shape", "Type"), *rows]), ""] if rows else []
    return table + _titled({"Graph": ["none found"], "Weights": [report["weights"]], "Parameters": [_counts(report)]})


def _lines(report: dict[str, Any]) -> list[str]:
    """The layers come first, so that the summary is what stays on the screen."""
    lines = []
    if "layers" in report:
        rows = [(x["name"], x["op"], _shape(x["shape"]), _number(x["parameters"])) for x in report["layers"]]
        lines += [*_table([("Layer", "Operator", "Output", "Parameters"), *rows]), ""]
    inputs = [
        (x["name"], _shape(x["shape"]), x["dtype"] or "", ("(guessed)" if x["guessed"] else ""))
        for x in report["inputs"]
    ]
    operators = ", ".join(f"{name} {count}" for name, count in report["operators"].items())
    sections = {
        "Graph": [report["graph"]],
        "Weights": [report["weights"] or "none found"],
        "Saved by": [f"MXNet {report['saved_by']}"],
        "Inputs": _table(inputs),
        "Outputs": _table([(output["name"], _shape(output["shape"])) for output in report["outputs"]]),
        "Training only": [", ".join(report["for_training"])] if report["for_training"] else [],
        "Parameters": [_counts(report)],
        "Operators": [operators],
        "Unsupported": [f"{name}: {reason}" for name, reason in report["unsupported"].items()] or ["none"],
        "Problem": (report["problem"] or "").splitlines(),
    }
    return lines + _titled(sections)
