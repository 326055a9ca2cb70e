"""A picture of the error by depth."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from .._formats.files import writing
from .findings import Report
from .layers import SIDES

_LEAST, _MOST = 1e-9, 10.0  # a logarithmic axis has no place for 0 or infinity


def draw(report: Report, path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.5 * len(report.depth)), layout="constrained")
    for number, (direction, points) in enumerate(report.depth.items(), 1):
        axes = figure.add_subplot(len(report.depth), 1, number, yscale="log", ylabel="relative error")
        axes.set(
            title=f"The {direction} pass, layer by layer", xlabel="arrays, in the order in which they are computed"
        )
        curves = {"between the two": [each.difference for each in points]}
        for side in SIDES:
            curves[f"{side} from float64"] = [(each.from_float64 or {}).get(side, np.nan) for each in points]
        for label, values in curves.items():
            axes.plot(np.clip(values, _LEAST, _MOST), ".-", label=label, linewidth=1, markersize=3)
        axes.plot([each.allowed for each in points], "--", color="grey", label="allowed", linewidth=1)
        for finding in report.findings[:1]:
            places = [at for at, each in enumerate(points) if each.layer == finding.layer]
            if finding.what == direction and places:
                axes.axvline(places[0], color="red", linewidth=1, label=finding.layer.replace("$", r"\$"))
        axes.legend(fontsize="small")
    with writing(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower())
