"""What a comparison found."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass
class Finding:
    what: str  # such as "forward", "backward", "loss" or "update"
    layer: str  # or the weight, or the line
    explanation: str
    step: int = 0  # from 1
    where: str = ""  # the program's line
    difference: float | None = None
    blame: str | None = None  # "MXNet" or "regluon", if that can be told
    from_float64: dict[str, float] | None = None


@dataclass
class Measure:
    """A row of the table: all arrays of one kind."""

    arrays: int = 0
    difference: float = 0.0  # the largest
    at: str = ""
    verdict: str = "agree"  # or "rounding", or "differ"
    from_float64: dict[str, float] | None = None

    def add(self, difference: float, at: str, verdict: str, from_float64: dict[str, float] | None = None) -> None:
        order = ("agree", "rounding", "differ").index
        self.arrays += 1
        if self.arrays == 1 or (order(verdict), difference) > (order(self.verdict), self.difference):
            self.difference, self.at, self.verdict, self.from_float64 = difference, at, verdict, from_float64


class Point(NamedTuple):
    """The error at one depth."""

    layer: str
    difference: float
    allowed: float
    from_float64: dict[str, float] | None


@dataclass
class Report:
    versions: dict[str, str]
    steps: int = 0
    calls: int = 0
    measures: dict[str, Measure] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    complete: bool = True  # unless a remark tells of something that was not compared
    seconds: dict[str, float] = field(default_factory=dict)
    timed: str = ""  # what took those seconds
    depth: dict[str, list[Point]] = field(default_factory=dict)  # of one call, forward and backward

    def measure(self, kind: str) -> Measure:
        return self.measures.setdefault(kind, Measure())

    def add(self, finding: Finding) -> None:
        """A layer is named once, for the first step in which it differs."""
        if all((finding.what, finding.layer) != (other.what, other.layer) for other in self.findings):
            self.findings.append(finding)

    def remark(self, text: str) -> None:
        if text not in self.remarks:
            self.remarks.append(text)

    def gap(self, text: str) -> None:
        self.complete = False
        self.remark(text)
