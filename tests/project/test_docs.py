"""What the docs say about the tree is so."""

import re
import runpy
import tomllib
from pathlib import Path

import pytest

from regluon._compiler.passes import PASSES

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def column(page, heading, position):
    """For each row of the tables under a heading, the words in backticks in one of its cells."""
    section = (ROOT / page).read_text().partition(f"{heading}\n")[2]
    section = section if heading.startswith("# ") else section.partition("\n#")[0]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| ")]
    return [names for row in rows if (names := re.findall(r"`([^`]+)`", row[position]))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[3:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_each_difference_names_a_test_file():
    names = {name for row in column("docs/differences.md", "# Differences from MXNet 1.9.1", -1) for name in row}
    assert names and [name for name in names if not (ROOT / "tests" / f"{name}.py").exists()] == []


def test_every_folder_of_tests_is_described():
    listed = {name for row in column("CONTRIBUTING.md", "## Where the tests are", 0) for name in row}
    assert listed == {path.parent.name for path in (ROOT / "tests").rglob("test_*.py")}


def test_the_layers_are_those_that_are_enforced():
    (contract,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    layers = [re.findall(r"\w+", layer) for layer in contract["layers"]]
    assert column("docs/architecture.md", "## Layers", 0) == layers
    modules = {path.name.removesuffix(".py") for path in (ROOT / "src" / "regluon").iterdir()}
    assert modules - {name for layer in layers for name in layer} <= {"__init__", "__main__", "__pycache__", "py.typed"}


def test_the_passes_are_listed_in_order():
    expected = [rewrite.__name__ for rewrite in PASSES] + ["split_off_weights"]
    assert [name for (name,) in column("docs/architecture.md", "### Passes", 0)] == expected


def test_the_compatibility_table_is_up_to_date():
    tool = runpy.run_path(str(ROOT / "tools" / "compatibility.py"))
    page = tool["page"]()
    assert tool["PAGE"].read_text() == page, "run `make compatibility`"
    share = float(re.search(r"\(([\d.]+)%\)", page)[1])
    assert f"{int(share)}% of MXNet's public names" in PAGES[0].read_text()
