"""Judges regluon's answers against MXNet's, and prints the table."""

from dataclasses import dataclass, field

import numpy as np

# The largest error that matches. In training, a rounding error that switches one relu moves a gradient by several %.
LIMITS = {"shapes": 0, "outputs": 1e-3, "changes": 0.1, "samples": 0.25}
IN_TRAINING = {"outputs": 1e-2}
HYBRIDIZED = ("hybridized", "hybridized training", "random training", "hybridized forecast")
# Where MXNet has two answers, the imperative one is right; where it has one, that is right in both modes.
EXPECTED_FROM = {
    "imperative": ("imperative", "hybridized"),
    "hybridized": ("imperative", "hybridized"),
    "hybridized training": ("hybridized training", "imperative training"),
    "hybridized forecast": ("forecast",),
}


def output_error(got, want):
    if not np.array_equal(np.isfinite(got), np.isfinite(want)):
        return np.inf
    got, want = got[np.isfinite(want)], want[np.isfinite(want)]
    return np.abs(got - want).max(initial=0) / (np.abs(want).max(initial=0) + 1e-30)


def change_errors(got, want):
    """Relative to each parameter's change, or to the usual change where its own is only rounding."""
    sizes = [np.linalg.norm(np.nan_to_num(values)) for values in want]
    usual = np.mean([np.median(sizes), np.median([size for size in sizes if size] or [1])])
    pairs = zip(got, want, sizes, strict=True)
    return [
        np.linalg.norm(np.nan_to_num(a - b, nan=0) + (np.isnan(a) != np.isnan(b)) * 1e30) / (size + usual)
        for a, b, size in pairs
    ]


def sample_error(got, want):
    """The largest distance between the two sides' distributions of any one value, whose draws are along axis 0."""
    slack = 1e-3 * np.abs(np.median(want, axis=0))
    cuts = np.quantile(want, [0.1, 0.3, 0.5, 0.7, 0.9], axis=0) + slack
    return max(np.abs((got <= cut).mean(axis=0) - (want <= cut).mean(axis=0)).max() for cut in cuts)


def error_of(part, got, want):
    if [values.shape for values in got] != [values.shape for values in want]:
        return np.inf
    if part == "changes":
        return max(change_errors(got, want), default=0)
    return max(map(sample_error if part == "samples" else output_error, got, want), default=0)


@dataclass
class Verdict:
    runs: bool  # on MXNet
    hybridizes: bool  # on MXNet
    faults: list = field(default_factory=list)
    fallbacks: list = field(default_factory=list)  # where MXNet hybridized
    remarks: list = field(default_factory=list)
    errors: dict = field(default_factory=dict)


def worked(answer, stage):
    return stage not in answer.errors and bool(answer.parts(stage))


def failed_in_mkldnn(answer):
    text = " ".join(answer.errors.values()).lower()
    return any(word in text for word in ("dnn", "primitive", "memory", "is_view", "crashed"))


def judge(ours, theirs):
    verdict = Verdict(any(worked(theirs, key.split("/")[0]) for key in list(theirs.arrays)[:1]), False)
    verdict.hybridizes = any(worked(theirs, stage) for stage in HYBRIDIZED)
    verdict.remarks = [f"MXNet failed ({stage}): {text}" for stage, text in theirs.errors.items()]
    if not verdict.runs:
        return verdict
    if "built" in ours.errors:
        verdict.faults.append(ours.errors["built"])
        return verdict
    if theirs.parameters and ours.parameters and ours.parameters != theirs.parameters:
        verdict.faults.append("the parameters have other names or shapes")
    stages = {key.split("/")[0] for key in theirs.arrays} - {"imperative training"} | EXPECTED_FROM.keys()
    refused = {stage for stage, text in ours.errors.items() if text == theirs.errors.get(stage)}  # by the library
    stages |= {"imperative training"} if "hybridized training" in refused else set()
    for stage in sorted(stages - refused):
        source = next((each for each in EXPECTED_FROM.get(stage, (stage,)) if worked(theirs, each)), None)
        if source is None:
            continue
        if not worked(ours, stage):
            verdict.faults.append(f"{stage}: {ours.errors.get(stage, 'no answer')}")
            continue
        mine = ours.parts(stage)
        for part, want in theirs.parts(source).items():
            error = verdict.errors[stage, part] = error_of(part, mine.get(part, []), want)
            if not error <= (LIMITS | (IN_TRAINING if "training" in stage else {}))[part]:
                verdict.faults.append(f"{stage}: the {part} differ by {error:.2g}")
    for stage, text in ours.fallbacks.items():
        if stage in theirs.errors or not verdict.hybridizes:
            verdict.remarks.append(f"fallback where MXNet could not hybridize ({stage}): {text}")
        else:
            verdict.fallbacks.append(f"fallback ({stage}): {text}")
    return verdict


def show(answers, verbose=False):
    """Returns whether all match and compile."""
    verdicts = {name: judge(*pair) for name, pair in answers.items()}
    for name, verdict in verdicts.items():
        lines = verdict.faults + verdict.fallbacks + verdict.remarks
        if lines or verbose:
            outcome = "DIFFERS" if verdict.faults else "matches" if verdict.runs else "does not run on MXNet"
            errors = " ".join(f"{error:.0e}" for (_, part), error in verdict.errors.items() if part != "shapes")
            print(f"{name} {outcome} {errors}", *lines, sep="\n    ")
    print("\n| Library | Swept | Run on MXNet | Match | Hybridize on MXNet | Of those, compile |\n" + "|---" * 6 + "|")
    for library in dict.fromkeys(name.partition(":")[0] for name in verdicts):
        own = [verdict for name, verdict in verdicts.items() if name.startswith(f"{library}:")]
        running = [verdict for verdict in own if verdict.runs]
        hybrid = [verdict for verdict in running if verdict.hybridizes]
        counts = len(own), len(running), sum(not v.faults for v in running), len(hybrid)
        print(f"| {library} |", *(f"{count} |" for count in (*counts, sum(not v.fallbacks for v in hybrid))))
    return not any(verdict.faults or verdict.fallbacks for verdict in verdicts.values())
