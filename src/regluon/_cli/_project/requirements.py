"""Reads requirements from the places where projects keep them, and says each as pip would."""

from __future__ import annotations

import configparser
import os
import re
import shlex
import tomllib
from collections.abc import Iterator
from typing import NamedTuple

from .findings import Place

_NAME = r"[A-Za-z0-9][\w.-]*"
_INCLUDE = re.compile(r"(?:-r|-c|--requirement|--constraint)[\s=]*(\S.*)")
_PIP = re.compile(r"\b(pip[\d.]*|conda|mamba|micromamba)\s+(?:-\S+\s+)*(?:install|create)\b(.*)")
_WITH_A_VALUE = ("-r", "-c", "-f", "-i", "-t", "-n", "-p", "--requirement", "--channel", "--target", "--name")
_CONDA_NAMES = {"pytorch": "torch", "py-mxnet": "mxnet", "python-graphviz": "graphviz", "graphviz": "graphviz-program"}


class Pin(NamedTuple):
    place: Place
    text: str  # a requirement, or `-r` and a file
    hashed: bool = False
    conda: bool = False

    def included(self) -> str | None:
        match = _INCLUDE.match(self.text)
        if match is None:
            return None
        return os.path.normpath(os.path.join(os.path.dirname(self.place.file), match[1].strip("'\"")))


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Without comments, and joined where one ends in a backslash."""
    first, whole = 0, ""
    for number, line in enumerate([*text.split("\n"), ""], 1):
        first, whole = first or number, whole + re.sub(r"(^|\s)#.*", "", line).rstrip()
        if whole.endswith("\\"):
            whole = whole[:-1] + " "
        else:
            yield first, whole
            first, whole = 0, ""


def of_pip(place: Place, line: str) -> Pin:
    line = re.sub(r"^(-e|--editable)\s+", "", line.strip())
    if wheel := re.fullmatch(rf"\S*?(?<![^/])(\w+)-(?!\S*regluon)\d[^/\s]*\.whl(#\S*)?|\S+#egg=({_NAME})\S*", line):
        return Pin(place, f"{wheel[1] or wheel[3]} @ file:///elsewhere")
    return Pin(place, line if line.startswith("-") else re.split(r"\s+--", line)[0], "--hash" in line)


def _of_conda(place: Place, spec: str) -> Pin:
    """`numpy=1.19` means any 1.19, and a build may follow the version."""
    match = re.match(rf"(?:\S+::)?({_NAME})\s*(?:=(?!=))?(.*)", spec.strip())
    if match is None:
        return Pin(place, "")
    name = re.sub(r"^(py-)?mxnet-(gpu\w*|openblas)$", "mxnet", match[1])
    version = re.split(r"\s|(?<=[\w*])=", re.sub(r"(?<=[<>=,])\s+", "", match[2].strip()))[0]
    if version[:1].isdigit():
        version = f"=={version.rstrip('.*')}.*"
    return Pin(place, _CONDA_NAMES.get(name, name) + version, conda=True)


def in_requirements(name: str, text: str) -> Iterator[Pin]:
    lines = list(_logical_lines(text))
    exported = any(re.fullmatch(rf"{_NAME}=\d[\w.]*=\w+", line) for _, line in lines)  # by `conda list --export`
    for number, line in lines:
        yield (_of_conda if exported else of_pip)(Place(name, number), line)


def in_conda(name: str, text: str) -> Iterator[Pin]:
    """By lines, as the files are plain lists, and a YAML library would not give the numbers."""
    wanted, pip_depth = False, None
    for number, line in _logical_lines(text):
        if heading := re.match(r"(\w+)\s*:(.*)", line):
            wanted, pip_depth = heading[1] == "dependencies", None
            items = re.findall(r"""["'][^"']+["']|[^\s,\[\]]+""", heading[2]) if wanted else []
            yield from (_of_conda(Place(name, number), item.strip("'\"")) for item in items)
        elif wanted and (item := re.match(r"(\s*)-\s+(.*)", line)):
            depth, spec = len(item[1]), item[2].strip("'\"")
            if re.fullmatch(r"pip\s*:", spec):
                pip_depth = depth
            elif pip_depth is not None and depth > pip_depth:
                yield of_pip(Place(name, number), spec.replace("-r file:", "-r "))
            else:
                yield _of_conda(Place(name, number), spec)


def in_shell(place: Place, text: str) -> Iterator[Pin]:
    """The commands that install. The text starts at the line of `place`."""
    text = re.sub(r"(?m)(?<=\\\n)([ \t]*#.*\n)+", lambda comments: "\\\n" * comments[0].count("\n"), text)  # in a RUN
    for number, line in _logical_lines(text):
        if listed := re.fullmatch(r"\s*RUN\s+\[(.*)\]", line):
            line = shlex.join(re.findall(r'"(.*?)"', listed[1]))
        at = place._replace(line=(place.line or 1) + number - 1)
        for command in filter(None, map(_PIP.search, re.split(r"&&|\|\||;(?![^'\"]*['\"]\s*$)", line))):
            try:
                words = shlex.split(command[2])
            except ValueError:
                continue
            for before, word in zip(["", *words], words, strict=False):
                if before in ("-r", "--requirement"):
                    listing = Pin(at, f"-r {word}")
                    if os.path.isfile(listing.included() or ""):  # the command may run in another folder
                        yield listing
                elif before not in _WITH_A_VALUE and not word.startswith("-"):
                    yield (of_pip if command[1].startswith("pip") else _of_conda)(at, word)


def _of_poetry(wanted: str) -> str | None:
    """Poetry's and Pipenv's ranges. None stands for alternatives, which are not judged."""
    if "|" in wanted:
        return None
    parts = []
    for sign, version in re.findall(r"([<>=!~^]*)\s*(\d[\w.*+]*)", wanted):
        numbers = [int(number) for number in re.findall(r"\d+", version)]
        if sign in ("^", "~"):
            first = next((at for at, number in enumerate(numbers) if number), len(numbers) - 1)
            last = first if sign == "^" else min(1, len(numbers) - 1)
            parts.append(f">={version},<{'.'.join(map(str, [*numbers[:last], numbers[last] + 1]))}")
        else:
            parts.append(f"{sign if sign not in ('', '=') else '=='}{version}")
    return ",".join(parts)


def _line_of(name: str, text: str, pattern: str) -> Place:
    match = re.search(rf"(?m)^[^#\n]*?(?<![\w-]){pattern}", text)
    return Place(name, text.count("\n", 0, match.end()) + 1 if match else None)


def _at(table: object, path: str) -> object:
    for key in path.split("."):
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _tables(table: object) -> list[object]:
    return list(table.values()) if isinstance(table, dict) else []


def in_toml(name: str, text: str) -> Iterator[Pin]:
    """pyproject.toml, with Poetry's tables, and a Pipfile."""
    top = tomllib.loads(text)
    lists = [_at(top, "project.dependencies"), *_tables(_at(top, "project.optional-dependencies"))]
    for entries in (*lists, *_tables(top.get("dependency-groups"))):
        if isinstance(entries, list):
            for entry in entries:
                if isinstance(entry, str):
                    yield of_pip(_line_of(name, text, re.escape(entry.partition(";")[0])), entry)
    if python := _at(top, "project.requires-python"):
        yield Pin(_line_of(name, text, "requires-python"), f"python{python}")
    if python := _at(top, "requires.python_version"):
        yield Pin(_line_of(name, text, "python_version"), f"python=={python}.*")
    tables = [_at(group, "dependencies") for group in _tables(_at(top, "tool.poetry.group"))]
    paths = ("tool.poetry.dependencies", "tool.poetry.dev-dependencies", "packages", "dev-packages")
    for table in (*(_at(top, path) for path in paths), *tables):
        if isinstance(table, dict):
            for package, wanted in table.items():
                if isinstance(wanted, dict) and not wanted.keys() & {"python", "markers", "platform"}:
                    wanted = wanted.get("version")
                if isinstance(wanted, str) and (versions := _of_poetry(wanted)) is not None:
                    yield Pin(_line_of(name, text, rf"{re.escape(package)}\"?[ \t]*="), package + versions)


def in_cfg(name: str, text: str) -> Iterator[Pin]:
    config = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=("#",))
    config.read_string(text, name)
    extras = config["options.extras_require"].values() if config.has_section("options.extras_require") else ()
    for entries in (config.get("options", "install_requires", fallback=""), *extras):
        for entry in filter(
            None, map(str.strip, entries.split("\n" if "\n" in entries else ";"))
        ):  # as setuptools does
            yield of_pip(_line_of(name, text, re.escape(entry)), entry)
    if python := config.get("options", "python_requires", fallback=""):
        yield Pin(_line_of(name, text, "python_requires"), f"python{python}")
