"""Runs aliased.py under `regluon run`, and reports each of its tests as one here."""

import pathlib
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

PROGRAMS = pathlib.Path(__file__).with_name("aliased.py")


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    report = tmp_path_factory.mktemp("aliased") / "report.xml"
    command = [sys.executable, "-m", "regluon", "run", "-m", "pytest", "-p", "no:cacheprovider", f"--junitxml={report}"]
    finished = subprocess.run([*command, PROGRAMS], capture_output=True, text=True)
    assert finished.returncode in (0, 1) and report.exists(), finished.stdout + finished.stderr
    return list(ElementTree.parse(report).iter("testcase"))


@pytest.mark.parametrize("name", re.findall(r"^def test_(\w+)", PROGRAMS.read_text(), re.MULTILINE))
def test_under_the_alias(cases, name):
    own = [case for case in cases if case.get("name").partition("[")[0] == f"test_{name}"]
    assert own
    for outcome in (outcome for case in own for outcome in case):
        if outcome.tag == "skipped":
            pytest.skip(outcome.get("message"))
        pytest.fail(outcome.text, pytrace=False)
