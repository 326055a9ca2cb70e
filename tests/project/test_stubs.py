"""The stubs that editors read, and the list of operators in the docs."""

import ast
import runpy
from pathlib import Path

import pytest

from regluon import nd, sym
from regluon._frontend.namespaces import SUBMODULES

ROOT = Path(__file__).parents[2]


def test_generated_files_are_up_to_date():
    files = runpy.run_path(str(ROOT / "tools" / "stubs.py"))["generated"]()
    assert [path for path, text in files.items() if (ROOT / path).read_text() != text] == [], "run `make stubs`"


@pytest.mark.parametrize("package", [nd, sym])
def test_stubs_name_what_the_modules_have(package):
    for submodule in SUBMODULES:
        body = ast.parse((Path(package.__file__).parent / f"{submodule}.pyi").read_text()).body
        declared = {node.name for node in body if isinstance(node, ast.FunctionDef)}
        declared |= {node.targets[0].id for node in body if isinstance(node, ast.Assign)}
        assert declared == {name for name in vars(getattr(package, submodule)) if not name.startswith("__")}


def test_no_stub_hides_a_source_file_from_mypy():
    assert [stub for stub in (ROOT / "src").rglob("*.pyi") if stub.with_suffix(".py").exists()] == []
