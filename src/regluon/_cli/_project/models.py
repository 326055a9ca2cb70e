"""Whether regluon opens a saved graph, and a file of weights."""

from __future__ import annotations

import os
import re
from typing import BinaryIO, cast

from ..._core.errors import MXNetError
from ..._formats import archives, params, symbol_json
from ..._formats.files import what_it_is
from ...ndarray import _files
from ...symbol._saved import GraphFile, all_entries
from . import differences
from .files import File
from .findings import Finding, Place, Report, from_error

_READ_WHOLE = 100 << 20  # a folder of large checkpoints would take minutes
_AGAIN = "Save or fetch the file again."


def check_graph(file: File, report: Report) -> None:
    text = file.text()

    def place_of(key: str, value: str) -> Place:
        match = re.search(rf'"{key}"\s*:\s*"{re.escape(value)}"', text)
        return Place(file.name, text.count("\n", 0, match.start()) + 1 if match else None)

    try:
        graph = GraphFile(os.path.basename(file.name), symbol_json.read(file.content(), os.path.basename(file.name)))
        unsupported = graph.unsupported()
        predicts = bool(graph.without_obstacles()) if unsupported else bool(graph.whole())
    except MXNetError as error:
        node = re.search(r", node '(.*?)': ", str(error))
        report.add(place_of("name", node[1]) if node else Place(file.name), from_error("model", error, _AGAIN))
        return
    for name, reason in unsupported.items():
        if name.startswith("Custom:"):
            op_type = name.removeprefix("Custom:")
            problem = f"The graph needs the custom operator {op_type!r}, which no file here registers."
            remedy = "Import the module that does before loading the graph, as on MXNet."
            report.add(place_of("op_type", op_type), Finding("difference", problem, remedy, unless=f"custom:{op_type}"))
            continue
        finding = from_error("model", MXNetError(reason), "Export the model without it.")
        if predicts:
            remedy = "Only training needs it: SymbolBlock.imports and `regluon convert` take the part that predicts."
            finding = finding._replace(remedy=remedy)
        report.add(place_of("op", name), finding)
    if eight_bits := next((entry.op for entry in all_entries(graph.document) if "quantize" in entry.op), None):
        report.add(place_of("op", eight_bits), differences.EIGHT_BITS)


class _Skimmed:
    """A file whose arrays are passed over. The memory that they would fill is never touched."""

    def __init__(self, file: BinaryIO) -> None:
        self.read, self.seek = file.read, file.seek

    def readinto(self, buffer: memoryview) -> int:
        self.seek(len(buffer), os.SEEK_CUR)
        return len(buffer)


def check_weights(file: File, report: Report) -> None:
    with file.open() as opened:
        start = archives.start_of(opened)
        is_checkpoint = re.search(r"-\d{4}\.params$", file.name)  # other programs' files end in .params too
        if not (start.startswith(params.MAGIC) or what_it_is(start) or is_checkpoint):
            return
        is_skimmed = opened.seek(0, os.SEEK_END) > _READ_WHOLE
        if is_skimmed and not start.startswith(params.MAGIC):
            return
        try:
            if is_skimmed:
                opened.seek(0)
                params.read(cast(BinaryIO, _Skimmed(opened)), os.path.basename(file.name))
            else:
                _files.read(opened, os.path.basename(file.name))
        except MXNetError as error:
            if not is_skimmed or "cut short" in str(error):  # a sparse array seems damaged without its indices
                report.add(Place(file.name), from_error("model", error, _AGAIN))
