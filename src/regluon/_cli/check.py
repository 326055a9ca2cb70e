"""Say what stands between a project and regluon, without running it."""

from __future__ import annotations

import argparse
import json
import os
import sys
import sysconfig
from collections import Counter
from collections.abc import Iterator

from ._project.findings import Finding, Place
from ._text import harmless

SUMMARY = "read a project without running it, and report what would not work on regluon"
_EPILOG = """\
examples:
  regluon check .
  regluon check train.ipynb --json

It reads Python files, notebooks, requirements and saved models. Notes name differences from MXNet that may change
what a working program does. The exit status is 0 if there are no problems, with notes or without, 1 if there are
some, and 2 for a wrong command line."""
_COUNTED = {
    "python": ("Python file", "Python files"),
    "notebook": ("notebook", "notebooks"),
    "shell": ("shell script", "shell scripts"),
    "requirements": ("list of requirements", "lists of requirements"),
    "graph": ("graph", "graphs"),
    "weights": ("file of weights", "files of weights"),
}
_PLACES_SHOWN = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = _EPILOG, argparse.RawDescriptionHelpFormatter
    parser.add_argument("path", metavar="PATH", help="a folder, or one file")
    parser.add_argument("--json", action="store_true", help="print JSON, with every place of every finding")


def _forget_the_projects_folders(root: str) -> None:
    """`python -m` and PYTHONPATH may put them on the path, where a `cgi.py` or an `h5py.py` of theirs would be run."""
    installed = tuple(os.path.realpath(sysconfig.get_path(part)) for part in ("stdlib", "platstdlib", "purelib"))
    folder = os.path.realpath(root if os.path.isdir(root) else os.path.dirname(root))

    def is_the_projects(entry: str) -> bool:
        path = os.path.realpath(entry)
        inside = path == os.getcwd() or (path + os.sep).startswith(os.path.join(folder, ""))
        return inside and not path.startswith(installed) and not path.endswith("-packages")

    sys.path[:] = [entry for entry in sys.path if not is_the_projects(entry)]


def main(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    path = os.path.expanduser(args.path)
    if not os.path.isdir(path) and not os.path.isfile(path):
        parser.error(harmless(f"there is no file or folder {path}"))
    _forget_the_projects_folders(path)
    from ._project.survey import Survey  # it imports most of the package

    survey = Survey(path)
    found = survey.report.findings()
    if os.path.isfile(path) and not survey.counts and not found:
        parser.error(harmless(f"{path} is not Python, a notebook, a list of requirements or a model of MXNet's"))
    problems = [(place, finding) for place, finding in found if finding.kind != "difference"]
    notes = [(place, finding) for place, finding in found if finding.kind == "difference"]
    if args.json:
        read = {kind: survey.counts[kind] for kind in _COUNTED}
        print(json.dumps({"read": read, "findings": _records(problems), "notes": _records(notes)}, indent=2))
    else:
        lines = [*_paragraphs(problems, "", _PLACES_SHOWN), *_paragraphs(notes, "note: ", 1)]
        print(*map(harmless, lines), _verdict(len(problems), survey.counts), sep="\n")
    return 1 if problems else 0


def _count(number: int, one: str, several: str) -> str:
    return f"{number:,} {one if number == 1 else several}"


def _verdict(problems: int, counts: Counter[str]) -> str:
    verdict = _count(problems, "problem", "problems") if problems else "No problems"
    read = ", ".join(_count(counts[kind], *words) for kind, words in _COUNTED.items() if counts[kind])
    return f"{verdict} in {read}." if read else f"{verdict}. No code, requirements or models were read."


def _records(found: list[tuple[Place, Finding]]) -> list[dict[str, object]]:
    return [
        place._asdict() | {"kind": finding.kind, "problem": finding.problem, "remedy": finding.remedy}
        for place, finding in found
    ]


def _paragraphs(found: list[tuple[Place, Finding]], label: str, most: int) -> Iterator[str]:
    """One for each finding, however many places it has."""
    grouped: dict[tuple[str, str], list[Place]] = {}
    for place, finding in found:
        grouped.setdefault((finding.problem, finding.remedy), []).append(place)
    for (problem, remedy), places in grouped.items():
        yield from (f"{place}: {label}{problem}" for place in places[:most])
        if len(places) > most:
            yield f"    And in {_count(len(places) - most, 'more place', 'more places')}, which --json lists."
        yield f"    {remedy}"
