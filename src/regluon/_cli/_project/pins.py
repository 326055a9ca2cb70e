"""Whether a requirement can be met beside regluon."""

from __future__ import annotations

import functools
import importlib.metadata
import re
from collections.abc import Iterator

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from ..._compat import releases
from ..._core.version import MXNET_VERSION
from .findings import Finding, Place
from .requirements import Pin

_STAND_INS = "`pip install --find-links dist` then takes a stand-in"


@functools.cache
def _needed() -> dict[str, SpecifierSet]:
    """What regluon's own metadata asks for, without the extras."""
    metadata = importlib.metadata.metadata("regluon")
    requirements = map(Requirement, metadata.get_all("Requires-Dist") or ())
    needed = {str(canonicalize_name(each.name)): each.specifier for each in requirements if each.marker is None}
    return needed | {"python": SpecifierSet(metadata["Requires-Python"])}


def _overlap(*ranges: SpecifierSet) -> bool:
    """If any version is in them all, then so is one that they name, or one just above it."""
    candidates = []
    for bound in (each.version.removesuffix(".*") for specifiers in ranges for each in specifiers):
        try:
            candidates += [Version(bound), Version(Version(bound).base_version + ".0.0.1")]
        except InvalidVersion:
            return True
    return any(all(each.contains(version, prereleases=True) for each in ranges) for version in candidates)


def _of_mxnet(name: str, requirement: Requirement, pin: Pin) -> Finding | None:
    wanted = f"{requirement.name}{requirement.specifier}"
    if pin.conda:
        problem = f"conda would install the real {name}, not a stand-in."
        return Finding("pin", problem, "Move it to the `pip:` list, with `--find-links dist`, or remove it.")
    if requirement.url:
        return Finding("pin", f"This installs the real {name}.", f"Ask for it by name. {_STAND_INS}.")
    if pin.hashed:
        return Finding("pin", f"A stand-in has another hash than {wanted}.", "Remove its --hash options.")
    offered = [version for each, version in releases.releases() if each == name]
    if any(requirement.specifier.contains(f"{version}+regluon", prereleases=True) for version in offered):
        return None
    problem = f"There is no stand-in for {wanted}."
    if name != "horovod" and not _overlap(requirement.specifier, SpecifierSet(f"<={MXNET_VERSION}.1")):
        return Finding("pin", problem, f"regluon follows MXNet {MXNET_VERSION}. Allow that, if the code runs on it.")
    if any(each.operator == "==" and not each.version.endswith("*") for each in requirement.specifier):
        return Finding("pin", problem, "`make wheels REQUIREMENTS=FILE` writes one, from a FILE with this pin.")
    return Finding("pin", problem, f"Ask for {f'{name}=={offered[-1]}' if offered else 'mxnet'}.")


def unmet(pins: list[Pin]) -> Iterator[tuple[Place, Finding]]:
    """`pins` are those of one file."""
    if not pins:
        return
    needed = dict(_needed())
    if any(pin.text.lower().startswith("mxnet") for pin in pins):
        needed["graphviz"] = Requirement(releases.GRAPHVIZ).specifier
    for pin in pins:
        try:
            requirement = Requirement(pin.text)
            if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
                continue
        except (InvalidRequirement, ValueError):  # a path, or a line that pip will explain
            continue
        name = str(canonicalize_name(requirement.name))
        if re.fullmatch(releases.NAME, name):
            if finding := _of_mxnet(name, requirement, pin):
                yield pin.place, finding
        elif name in needed and not _overlap(requirement.specifier, needed[name]):
            problem = f"{name}{requirement.specifier} cannot be met: regluon needs {name}{needed[name]}."
            yield pin.place, Finding("pin", problem, f"Remove the pin, or allow {name}{needed[name]}.")
