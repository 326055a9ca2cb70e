"""Judges one call from the passes that repeated it: is a difference rounding or real, where does it begin, and whose?

Each side has a compiled pass, a plain one and one in float64. regluon's float64 pass is trusted only where MXNet's
bears it out, since a wrong formula is as wrong in float64.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from .findings import Finding, Point
from .recorder.digests import Digest, distance, usual_size
from .recorder.recording import Recording

DIRECTIONS = ("forward", "backward")
SIDES = ("MXNet", "regluon")
_MARGIN = 3  # over what nudging the weights does
_WIDE_ROUNDING = 2e-6  # in float64, MXNet still keeps attributes and some sums in float32
_SORTING = re.compile(r"(topk|sort|box_nms|MultiBoxDetection|Proposal|argmax|argmin)\)$")


class Passes:
    def __init__(self, key: str, theirs: Recording, ours: Recording, tolerance: float) -> None:
        self._key, self._tolerance = key, tolerance
        self.passing: str | None = None  # a layer whose difference does not reach the outputs, as after a tie
        self._events = {"MXNet": theirs.events, "regluon": ours.events}
        self._rows = {
            (side, name, direction): {row: each["digest"] for row, each in self._found(side, name, direction).items()}
            for side in SIDES
            for name in ("compiled", "plain", "float64", "nudged 0", "nudged 1")
            for direction in DIRECTIONS
        }
        gradients = self._rows["regluon", "plain", "backward"]
        self._usual = {
            is_weight: usual_size(each for row, each in gradients.items() if row.startswith("weight ") == is_weight)
            for is_weight in (True, False)
        }

    def _found(self, side: str, name: str, direction: str) -> dict:
        return self._events[side].get(f"{self._key}/{name}", {}).get(direction, {})

    def failures(self) -> Iterator[tuple[str, str, str]]:
        for side in SIDES:
            for name in ("compiled", "plain", "float64"):
                if error := self._events[side].get(f"{self._key}/{name}", {}).get("error"):
                    yield side, name, error

    def _distance(self, direction: str, row: str, first: Digest | None, second: Digest | None) -> float | None:
        if first is None or second is None:
            return None
        return distance(first, second, self._usual[row.startswith("weight ")] if direction == "backward" else 0)

    def _between(self, name: str, direction: str, row: str) -> float | None:
        return self._distance(direction, row, *(self._rows[side, name, direction].get(row) for side in SIDES))

    def _from_truth(self, direction: str, row: str, digest: Digest | None) -> float | None:
        return self._distance(direction, row, digest, self._rows["regluon", "float64", direction].get(row))

    def from_float64(self, direction: str, row: str, digests: list[Digest | None]) -> dict[str, float] | None:
        distances = [self._from_truth(direction, row, each) for each in digests]
        return None if None in distances else {side: each or 0.0 for side, each in zip(SIDES, distances, strict=True)}

    def _of_pass(self, name: str, direction: str, row: str) -> dict[str, float] | None:
        return self.from_float64(direction, row, [self._rows[side, name, direction].get(row) for side in SIDES])

    def sensitivity(self, direction: str, row: str) -> float:
        """How far rounding alone can move this array."""
        nudged = (self._rows["regluon", f"nudged {number}", direction].get(row) for number in (0, 1))
        return min(max(self._from_truth(direction, row, each) or 0 for each in nudged), 1.0)

    def allowed(self, direction: str, row: str) -> float:
        return max(self._tolerance, _MARGIN * self.sensitivity(direction, row))

    def points(self, name: str, direction: str) -> dict[str, Point]:
        """The arrays that both sides have in a pass, in the order in which they are computed."""
        return {
            row: Point(each["layer"], difference, self.allowed(direction, row), self._of_pass(name, direction, row))
            for row, each in self._found("regluon", name, direction).items()
            if (difference := self._between(name, direction, row)) is not None
        }

    def first_finding(self) -> Finding | None:
        for direction in DIRECTIONS:
            if finding := self._in_layers(direction) or self._when_compiled(direction):
                return finding
        return None

    def _in_layers(self, direction: str) -> Finding | None:
        discount, points = self._discount(), self.points("plain", direction)
        for row, point in points.items():
            if self.passing and not row.startswith(("output ", "weight ")):
                continue
            wide = self._between("float64", direction, row)
            is_real = wide is not None and min(wide, point.difference) > max(self._tolerance, point.allowed * discount)
            if not is_real and point.difference <= point.allowed:
                continue
            sorts = bool(_SORTING.search(point.layer))
            if direction == "forward" and (sorts or not is_real) and self._outputs_are_equal():
                self.passing = point.layer
            elif sorts and direction == "forward":
                explanation = "It sorts, and the two sides may put equal values in other orders."
                return Finding(direction, point.layer, explanation, difference=point.difference)
            elif is_real:
                return self._real_difference(min(wide or 0, point.difference))
            else:
                return self._inaccuracy(direction, point, is_borne_out=wide is not None and wide < point.difference / 3)
        return None

    def _outputs_are_equal(self) -> bool:
        points = self.points("plain", "forward")
        return all(points[row].difference < self._tolerance / 100 for row in points if row.startswith("output "))

    def _discount(self) -> float:
        """In float64, rounding does far less than a nudge. Gradients suffer by the root of it, through their kinks."""
        rows = self.points("plain", "forward")
        wide = max((self._between("float64", "forward", row) or 0 for row in rows), default=0)
        nudged = max((self.sensitivity("forward", row) for row in rows), default=0)
        return math.sqrt(min(wide / nudged, 1)) if nudged else 1

    def _real_difference(self, size: float) -> Finding | None:
        """It may begin below the tolerance, some layers before it shows."""
        least = max(min(size, 1) / 100, _WIDE_ROUNDING)
        for direction in DIRECTIONS:
            for row, point in self.points("plain", direction).items():
                if min(self._between("float64", direction, row) or 0, point.difference) >= min(least, size):
                    explanation = (
                        "They differ in float64 too, so this is not rounding: regluon computes something else here. "
                        "Unless docs/differences.md lists it, please report it."
                    )
                    return Finding(direction, point.layer, explanation, difference=point.difference, blame="regluon")
        return None

    def _inaccuracy(self, direction: str, point: Point, is_borne_out: bool) -> Finding:
        blame = farther(point.from_float64)
        if blame == "MXNet" and not is_borne_out:
            blame, explanation = None, "MXNet has no float64 pass that agrees with regluon's, so either may be right."
        elif blame is None:
            explanation = "It is more than rounding explains, and float64 does not tell which side is right."
        else:
            explanation = f"{blame}'s kernel is inaccurate here, by more than rounding explains."
        return Finding(direction, point.layer, explanation, 0, "", point.difference, blame, point.from_float64)

    def _when_compiled(self, direction: str) -> Finding | None:
        points, plain = self.points("compiled", direction), self.points("plain", direction)
        rows = [row for row in plain if row in points] or list(points)  # the plain pass has them in order
        wrong = [row for row in rows if points[row].difference > points[row].allowed]
        if not wrong:
            return None
        finding = self.in_whole_graph(direction, points[wrong[0]])
        if direction == "backward" and rows[-1] not in wrong and wrong[0] in plain:  # it does not travel on
            finding.layer = plain[wrong[0]].layer
            finding.explanation += f" The gradient that is wrong is that of the {wrong[0]}."
        return finding

    def in_whole_graph(self, direction: str, point: Point) -> Finding:
        """For a difference that the layers, one at a time, do not show."""
        if not self.points("plain", direction):
            return self._inaccuracy(direction, point, is_borne_out=False)
        blame = farther(point.from_float64)
        if blame is None:
            explanation = (
                "Its layers agree one by one. The block may keep a state, or draw in a way that is not shared."
            )
        else:
            explanation = f"Its layers agree one by one. {blame} goes wrong only when it runs the graph as a whole."
        if blame == "MXNet" and direction == "forward":
            explanation += " If its fusion is the cause, MXNET_SUBGRAPH_BACKEND=NONE turns that off."
        layer = self._events[blame].get(f"{self._key}/narrowed", {}).get(direction) if blame else None
        return Finding(direction, layer or point.layer, explanation, 0, "", point.difference, blame, point.from_float64)


def farther(from_float64: dict[str, float] | None) -> str | None:
    """The side that is clearly farther from the truth."""
    if from_float64 is None:
        return None
    near, far = sorted(from_float64, key=from_float64.__getitem__)
    return far if from_float64[far] > 3 * from_float64[near] else None
