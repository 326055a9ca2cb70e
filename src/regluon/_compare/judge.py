"""Goes through the two sides' recordings, and makes the report."""

from __future__ import annotations

import collections
import math

from .findings import Finding, Point, Report
from .layers import DIRECTIONS, SIDES, Passes
from .recorder.digests import Digest, distance, usual_size
from .recorder.main import failure_of
from .recorder.recording import Event, Recording

TOLERANCES = {32: 1e-3, 16: 3e-2, 8: 1e-1}  # by the bits of a network's numbers
_UNRELATED = 0.5  # arrays farther apart than this were drawn, or chosen, independently
_NOISE = 1e-5  # a result this small may be all rounding, as when a program checks that a sum is 1
_LAST_BIT = {32: 2e-7, 16: 2e-3, 8: 2e-7}  # what storing a weight may change of it
_NO_LAYERS = "It comes from code that was not compared layer by layer, so the cause cannot be named."


def judge(theirs: Recording, ours: Recording, tolerance: float | None = None) -> Report:
    return _Judge(theirs, ours, tolerance).report


class _Judge:
    def __init__(self, theirs: Recording, ours: Recording, tolerance: float | None) -> None:
        self._theirs, self._ours, self._asked = theirs, ours, tolerance
        self.report = Report({side: each.events["start"]["version"] for side, each in self._sides().items()})
        if theirs.events["start"].get("script") not in (None, ours.events["start"].get("script")):
            self.report.remark("The recording is of another script, or of an earlier text. That may cause differences.")
        self._bits = 32  # the fewest so far
        self._known: set[str] = set()  # weights
        self._leeway: dict[tuple[str, str], float] = collections.defaultdict(float)  # by network or step, and array
        self._faulty: set[tuple[str, str]] = set()  # networks and directions. The first layer is named, once
        self._unmatched: set[int] = set()  # steps in which the two sides could not be given the same values
        self._spoilt: set[int] = set()  # steps whose later differences follow from an earlier one
        self._unseen: set[int] = set()  # steps with a call that only MXNet made
        self._has_drifted = False  # the program holds values that the two sides do not share
        judges = {"call": self._call, "loss": self._loss, "gradients": self._gradients, "update": self._update}
        judges["result"] = self._result
        for key, event in theirs.events.items():
            if event["kind"] in ("loss", "gradients") and event["step"] in self._unmatched:
                continue
            if event["kind"] in judges and key in ours.events:
                judges[event["kind"]](event, ours.events[key])
            elif event["kind"] == "call" and not failure_of(ours):
                self.report.gap(f"Only MXNet called {_place(event)}, so that call was not compared.")
                self._unseen.add(event["step"])
            elif event["kind"] == "update" and not failure_of(ours):
                self.report.gap(f"Only MXNet took the step at {event['where']}, so that step was not compared.")
        self._endings()

    def _sides(self) -> dict[str, Recording]:
        return dict(zip(SIDES, (self._theirs, self._ours), strict=True))

    def _tolerance(self, bits: int) -> float:
        return self._asked or TOLERANCES[bits]

    def _verdict(self, difference: float, allowed: float, bits: int) -> str:
        if difference <= self._tolerance(bits):
            return "agree"
        return "rounding" if difference <= allowed else "differ"

    def _find(self, finding: Finding, event: Event) -> None:
        finding.step, finding.where = event["step"] + 1, event["where"]
        self.report.add(finding)
        self._spoilt.add(event["step"])

    # Calls.

    def _call(self, theirs: Event, ours: Event) -> None:
        bits = min(theirs["precision"], ours["precision"])
        self._bits = min(self._bits, bits)
        if self._operands(theirs, ours, bits):
            self.report.calls += 1
            passes = Passes(theirs["key"], self._theirs, self._ours, self._tolerance(bits))
            finding = self._layers(passes, theirs, bits)
            finding = self._outputs(passes, theirs, ours, bits, finding) or finding
            if finding is not None and (theirs["title"], finding.what) not in self._faulty:
                self._faulty.add((theirs["title"], finding.what))
                self._find(finding, theirs)
            self._spoilt.update([theirs["step"]] if finding else [])

    def _operands(self, theirs: Event, ours: Event, bits: int) -> bool:
        """Whether the two calls had the same inputs and weights in the end."""
        is_loaded = self._theirs.events["start"]["checkpoint"]
        for name, first, second in _pairs(theirs["inputs"] | theirs["weights"], ours["inputs"] | ours["weights"]):
            difference, is_input = distance(first, second), name in theirs["inputs"] or name in ours.get("given", ())
            is_new = not is_input and not is_loaded and name not in self._known
            self._known.add(name)
            if difference <= self._tolerance(bits) or (is_new and name not in ours["missed"]) or _is_reset(name, first):
                continue
            if name in ours["missed"]:
                shapes = f"Its shape is {tuple(first['shape'])} on MXNet and {tuple(second['shape'])} on regluon."
                if (theirs["title"], "input") not in self._faulty:
                    self._faulty.add((theirs["title"], "input"))
                    self._find(Finding("input", f"{name} of {theirs['title']}", shapes), theirs)
                return False
            if not is_loaded and not name.endswith(("_mean", "_var")) and _look_independent(first, second):
                self._has_drifted = True
                self.report.gap(
                    f"The program gave {_place(theirs)} unrelated values, so both sides got MXNet's. If they are not "
                    "random, the code that prepares them differs."
                )
            elif not self.report.findings:
                maker = "The code that prepares it" if is_input else "What has set or changed it outside an optimizer"
                explanation = f"It differs before the call. {maker} gives other values on regluon."
                self._find(Finding("input", f"{name} of {theirs['title']}", explanation, difference=difference), theirs)
        if ours["missed"]:
            self.report.gap(f"{_place(theirs)} was not compared: MXNet had no match for {ours['missed'][0]}.")
            self._unmatched.add(theirs["step"])
        return not ours["missed"]

    def _layers(self, passes: Passes, event: Event, bits: int) -> Finding | None:
        depth = {direction: passes.points("plain", direction) for direction in DIRECTIONS}
        finding = passes.first_finding()
        if passes.passing:
            self.report.remark(f"{passes.passing} differs, as it may after a tie, but that does not reach the outputs.")
        for direction in DIRECTIONS:
            for row, point in [*depth[direction].items(), *passes.points("compiled", direction).items()]:
                verdict = self._verdict(point.difference, point.allowed if finding else math.inf, bits)
                self.report.measure(f"layers, {direction}").add(
                    point.difference, point.layer, verdict, point.from_float64
                )
                scope = event["title"] if direction == "forward" else str(event["step"])
                self._leeway[scope, row] = max(self._leeway[scope, row], point.allowed)
        if bits == 8:
            self.report.remark("Of an 8-bit graph only the outputs are compared, since regluon keeps floats inside it.")
        for side, name, error in passes.failures():
            way = {"compiled": "again", "plain": "layer by layer", "float64": "in float64"}[name]
            self.report.remark(f"{side} could not run {event['title']} {way}: {error}")
        if finding is not None and finding.what in DIRECTIONS:
            self.report.measure(f"layers, {finding.what}").verdict = "differ"
        is_deepest = sum(map(len, depth.values())) > sum(map(len, self.report.depth.values()))
        if not self.report.findings and (finding is not None or is_deepest):
            self.report.depth = {direction: list(points.values()) for direction, points in depth.items() if points}
        return finding

    def _outputs(self, passes: Passes, theirs: Event, ours: Event, bits: int, cause: Finding | None) -> Finding | None:
        """As the program itself got them."""
        if theirs["outputs"].keys() != ours["outputs"].keys():
            counts = f"It gives {len(theirs['outputs'])} arrays on MXNet and {len(ours['outputs'])} on regluon."
            return Finding("forward", theirs["title"], counts)
        finding = None
        for row, first, second in _pairs(theirs["outputs"], ours["outputs"]):
            allowed = max(self._tolerance(bits), self._leeway[theirs["title"], row])
            truth = passes.from_float64("forward", row, [first, second])
            point = Point(theirs["title"], distance(first, second), allowed, truth)
            verdict = self._verdict(point.difference, allowed, bits)
            self.report.measure("outputs").add(point.difference, point.layer, verdict, truth)
            if first["gaps"] and not first["norm"]:
                self.report.remark(f"{theirs['title']} gives only NaN or infinity on MXNet, so agreement says little.")
            if verdict == "rounding" and point.difference > _UNRELATED:
                self.report.remark(f"{theirs['title']} is so sensitive, or so random, that agreement says little.")
            if verdict == "differ" and (cause is None or cause.what != "forward"):
                finding = finding or passes.in_whole_graph("forward", point)
        return finding

    def _result(self, theirs: Event, ours: Event) -> None:
        if self._has_drifted or self._unmatched or self._unseen or self.report.findings:
            return
        first, second = theirs["result"], ours["result"]
        difference = distance(first, second)
        if math.isfinite(difference) and max(usual_size([first]), usual_size([second])) < _NOISE:
            return
        verdict = self._verdict(difference, 0, self._bits)
        self.report.measure("results").add(difference, theirs["where"], verdict)
        if verdict == "differ":
            explanation = (
                "The network's outputs agree, so the cause is in what the program computes from them. If that sorts, "
                "the two sides may have put equal values in other orders."
            )
            step = self._theirs.events[theirs["call"]]["step"]
            self._find(Finding("result", theirs["where"], explanation, difference=difference), theirs | {"step": step})

    # Steps.

    def _has_seen_networks(self, step: int) -> bool:
        return bool(self.report.calls) and step not in self._unseen

    def _loss(self, theirs: Event, ours: Event) -> None:
        for _, first, second in _pairs(theirs["losses"], ours["losses"]):
            difference = distance(first, second)
            self.report.measure("losses").add(difference, theirs["where"], self._verdict(difference, 0, self._bits))
            if difference > self._tolerance(self._bits) and theirs["step"] not in self._spoilt:
                explanation = (
                    "The networks' outputs agree, so the cause is in the program's own arithmetic on them, or in "
                    "labels that it draws from a generator without a seed."
                )
                if not self._has_seen_networks(theirs["step"]):
                    explanation = _NO_LAYERS
                self._find(Finding("loss", theirs["where"], explanation, difference=difference), theirs)

    def _gradients(self, theirs: Event, ours: Event) -> None:
        usual, worst = usual_size(theirs["gradients"].values()), None
        for name, first, second in _pairs(theirs["gradients"], ours["gradients"]):
            difference = distance(first, second, usual)
            allowed = self._leeway[str(theirs["step"]), f"weight {name.partition(' on context')[0]}"]
            verdict = self._verdict(difference, allowed, self._bits)
            self.report.measure("gradients").add(difference, name, verdict)
            if verdict == "differ" and (worst is None or difference > worst[0]):
                worst = difference, name
        if worst is not None and theirs["step"] not in self._spoilt:
            explanation = (
                "The layers' own gradients agree, so the cause is in the program's arithmetic between the networks and "
                "the loss, or in what it does to the gradients."
            )
            if not self._has_seen_networks(theirs["step"]):
                explanation = f"{_NO_LAYERS} Nor can rounding be ruled out, which is large near a ReLU's kink."
            self._find(Finding("gradient", worst[1], explanation, difference=worst[0]), theirs)
            self._once("gradient")

    def _update(self, theirs: Event, ours: Event) -> None:
        for side, own, other in (("MXNet", theirs, ours), ("regluon", ours, theirs)):
            for name, change in own["changes"].items():
                if change["norm"] and name in self._known and name not in other["changes"] and not self._unmatched:
                    self._find(Finding("update", name, f"Only {side} trains this weight."), theirs)
                    self._once("update")
        for name, first, second in _pairs(theirs["changes"], ours["changes"]):
            if name in ours["missed"]:
                continue
            difference = distance(first, second)
            allowed = _LAST_BIT[self._bits] * theirs["sizes"][name] / (max(first["norm"], second["norm"]) or 1)
            verdict = "agree" if difference <= max(allowed, self._tolerance(self._bits)) else "differ"
            self.report.measure("updates").add(max(difference - allowed, 0), name, verdict)
            if verdict == "differ":
                explanation = "From the same weights and gradients, the optimizer takes another step."
                self._find(Finding("update", name, explanation, difference=difference), theirs)
                self._once("update")

    def _once(self, what: str) -> None:
        """One cause moves many weights."""
        later = [each for each in self.report.findings if each.what == what][1:]
        self.report.findings = [each for each in self.report.findings if each not in later]

    def _endings(self) -> None:
        report, ends = self.report, [each.events.get("end", {}) for each in self._sides().values()]
        report.steps = min(end.get("steps", 0) for end in ends)
        if failure := failure_of(self._ours):
            report.add(
                Finding("error", "the program", f"It runs on MXNet, and fails on regluon: {failure}", blame="regluon")
            )
        elif ends[0]["steps"] > ends[1]["steps"]:
            steps = f"It makes {ends[0]['steps']} steps on MXNet, and ends after {ends[1]['steps']} on regluon."
            report.add(Finding("error", "the program", steps))
        elif not report.calls and (self._unmatched or not report.measures) and not report.findings:
            nothing = (
                "Nothing was compared. That takes a call of a block, a Module or backward that both sides make alike."
            )
            report.add(Finding("error", "the program", nothing))
        if ends[0]["stopped"].endswith("in a row"):
            report.remark(f"The program was stopped after {ends[0]['stopped']}. If it trains later, raise --calls.")
        elif ends[0]["stopped"] and ends[0].get("idle_trainer"):
            report.gap(f"A Trainer made no update in the first {ends[0]['stopped']}. To compare it, raise --steps.")
        for text in ends[0]["remarks"]:
            report.remark(text)
        for side, recording in self._sides().items():
            if recording.events["exit"]["status"] and not failure_of(recording):
                report.gap(f"{side} crashed while its calls were repeated, so some layers were not compared.")
            if not recording.events["start"]["confined"]:
                report.remark(f"On {side}'s side, this system could not hold back writes by other processes or from C.")
            if (time := recording.events.get("time")) and time["seconds"] is not None:
                report.seconds[side], report.timed = time["seconds"], time["of"]


def _pairs(theirs: dict[str, Digest], ours: dict[str, Digest]) -> list[tuple[str, Digest, Digest]]:
    return [(name, theirs[name], ours[name]) for name in theirs if name in ours]


def _place(call: Event) -> str:
    return f"{call['title']} at {call['where']}" if call["where"] else str(call["title"])


def _look_independent(first: Digest, second: Digest) -> bool:
    """Like two draws of the same kind, as from a generator that nothing seeds."""
    smaller, larger = sorted([first["norm"], second["norm"]])
    # One-hot or normalized rows have the same norm in every draw. Otherwise that means the same values, rearranged.
    is_fixed = larger**2 < 1.001 * math.prod(first["shape"]) and math.isclose(larger**2, round(larger**2), rel_tol=1e-5)
    if math.isclose(smaller, larger, rel_tol=1e-6) and not is_fixed:
        return False
    return _UNRELATED < distance(first, second) < 1.9 and larger < 2 * smaller


def _is_reset(name: str, theirs: Digest) -> bool:
    """MXNet's BatchNorm overwrites a gamma that it does not use with ones."""
    return name.endswith("gamma") and abs(theirs["norm"] ** 2 - theirs["shape"][0]) < 1e-6
