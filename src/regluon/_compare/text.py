"""The report for the terminal, and as JSON."""

from __future__ import annotations

import dataclasses
import math
import textwrap
from typing import Any

from .findings import Finding, Report
from .layers import SIDES, farther

_ORDER = ("outputs", "results", "losses", "gradients", "updates", "layers, forward", "layers, backward")
_WIDTH = 110


def as_lines(report: Report) -> list[str]:
    steps = f" in {_counted(report.steps, 'training step')}" if report.steps else ""
    versions = " and ".join(f"{side} {version}" for side, version in report.versions.items())
    lines = [f"Compared {_counted(report.calls, 'call')}{steps}, on {versions}.", *_table(report)]
    if len(report.seconds) == len(SIDES):
        times = " and ".join(f"{seconds * 1e3:.3g} ms on {side}" for side, seconds in report.seconds.items())
        lines.append(f"{report.timed.capitalize()} takes {times}.")
    for remark in report.remarks[:8]:
        lines += textwrap.wrap(remark, _WIDTH, subsequent_indent="  ")
    if len(report.remarks) > 8:
        lines.append(f"--json has {len(report.remarks) - 8} more remarks.")
    for number, finding in enumerate(report.findings):
        lines += ["", *_described(finding, "First difference" if number == 0 else "Also")]
    return lines if report.findings else [*lines, *_conclusion(report)]


def _table(report: Report) -> list[str]:
    rows = [["", "arrays", "largest difference", "verdict", "at"]]
    for kind in filter(report.measures.__contains__, _ORDER):
        measure = report.measures[kind]
        rows.append([kind, str(measure.arrays), _number(measure.difference), measure.verdict, measure.at[:60]])
    lines = [f"{kind:17}{count:>6}  {largest:>18}  {verdict:10}{at}" for kind, count, largest, verdict, at in rows]
    return ["", *lines, ""] if report.measures else []


def _described(finding: Finding, heading: str) -> list[str]:
    if finding.what == "error":
        return finding.explanation.split("\n")
    line = "" if finding.where == finding.layer else finding.where
    place = ", ".join(filter(None, [finding.what, f"step {finding.step}", line]))
    sentences = [finding.explanation]
    if finding.difference is not None:
        is_finite = math.isfinite(finding.difference)
        size = f"differ by {_number(finding.difference)}" if is_finite else "have other shapes, or NaN in other places"
        sentences.insert(0, f"The two sides {size}.")
    if finding.from_float64:
        sentences.append(_nearness(finding.from_float64))
    body = textwrap.wrap(" ".join(sentences), _WIDTH, initial_indent="  ", subsequent_indent="  ")
    return [f"{heading}: {finding.layer}; {place}.", *body]


def _conclusion(report: Report) -> list[str]:
    amplified = [each for each in report.measures.values() if each.verdict == "rounding"]
    verdict = "They agree." if report.complete else "They agree in what was compared, which is not everything."
    if not amplified:
        return [verdict]
    text = f"{verdict} What is marked as rounding moves as much when the weights change in their last digits."
    truths = [each.from_float64 for each in amplified if each.from_float64]
    return textwrap.wrap(" ".join([text, *map(_nearness, truths[-1:])]), _WIDTH)


def _nearness(from_float64: dict[str, float]) -> str:
    theirs, ours = (_number(from_float64[side]).replace("inf", "far") for side in SIDES)
    nearer = {"MXNet": ": regluon is nearer the truth", "regluon": ": MXNet is nearer the truth", None: ""}
    return f"MXNet is {theirs} from float64, and regluon {ours}{nearer[farther(from_float64)]}."


def _number(value: float) -> str:
    return f"{value:.1e}" if value else "0"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def as_json(report: Report) -> dict[str, Any]:
    document = dataclasses.asdict(report)
    document["depth"] = {direction: [each._asdict() for each in points] for direction, points in report.depth.items()}
    return {"agree": not report.findings, **_finite(document)}


def _finite(value: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
