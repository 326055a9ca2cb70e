"""`regluon check`. It turns the alias on, so it runs in a process of its own, once for many cases."""

import json
import os
import re
import runpy
import struct
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import regluon as mx
from regluon._cli import main

HERE = Path(__file__).parent
CASES = runpy.run_path(str(HERE / "checked_programs.py"))
PROGRAMS = {f"p{at}.py": text for at, text in enumerate(CASES["FAILING"] + CASES["WORKING"])}


def regluon(*words, cwd=None):
    return subprocess.run([sys.executable, "-m", "regluon", *map(str, words)], cwd=cwd, capture_output=True, text=True)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def notebook(*cells, language="python"):
    code = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]
    prose = {"cell_type": "markdown", "source": "mx.tvmop, it's said"}
    return json.dumps({"cells": [prose, *code], "metadata": {"kernelspec": {"language": language}}})


def graph(op, **attrs):
    nodes = [{"op": "null", "name": "data", "inputs": []}, {"op": op, "name": "n", "attrs": attrs, "inputs": [[0, 0]]}]
    return json.dumps({"nodes": nodes, "arg_nodes": [0], "heads": [[1, 0]]}, indent=1)


def hybrid(*lines):
    header = "import mxnet as mx, numpy as np\nclass B(mx.gluon.HybridBlock):\n  def hybrid_forward(self, F, x):\n"
    return header + "".join(f"    {line}\n" for line in lines)


BAD = "import mxnet as mx\nmx.tvmop  # é\n"
# Each file, and for each of its findings the line (or the cell and the line) and some words.
FILES = {
    "bom.py": ("\ufeff" + BAD.replace("\n", "\r\n"), {2: "tvmop"}),
    "latin.py": (("# coding: latin-1\n" + BAD).encode("latin-1"), {3: "tvmop"}),
    "utf16.py": (BAD.encode("utf-16"), {1: "Save it as UTF-8", 2: "tvmop"}),
    "two.py": (
        "import mxnet as mx\ntry:\n\tprint >>f, 1L\nexcept IOError, e:\n\traise IOError, 'a'\nprint\nmx.misc",
        {3: "2to3", 7: "misc"},
    ),
    "long.py": ("import mxnet as mx\nx = " + " + ".join(["1"] * 900) + " + mx.misc", {2: "misc"}),
    "bin/train": ("#!/usr/bin/env python\n" + BAD, {3: "tvmop"}),
    "package/__init__.py": ("from .base import *\n", {}),
    "package/base.py": ("import mxnet as mx\nfrom . import net\n", {}),
    "package/net.py": ("from .base import mx\nmx.misc", {2: "misc"}),
    "book.ipynb": (
        notebook(
            "!pip install -q gluoncv \\\n  'numpy<1.20'\n%matplotlib inline\n"
            "import mxnet as mx\nfiles = !ls it's\nmx.nd?",
            "for i in 'a':\n    !echo $i\n    print('%s'\n      % mx.nd)\n%time mx.misc",
            "%%bash\necho print\npip install mxnet==2.0.0b1",
            "%%time\nmx.tvmop",
            "%%writefile a.txt\nit's text",
            "pip install pillow==6.2",
            "  await f()",
            " !ls\nimport os",
        ),
        {(2, 1): "numpy>=1.26", (3, 5): "misc", (4, 3): "follows MXNet 1.9.1", (5, 2): "tvmop", (7, 1): "pillow>=10"},
    ),
    "pasted.ipynb": (
        notebook(
            ">>> import mxnet as mx\n>>> mx.misc", "a.b = %sx ls\nr = %time mx.tvmop", "!pip install -r more/a.list"
        ),
        {(2, 2): "misc", (3, 2): "tvmop"},
    ),
    "more/a.list": ("numpy==1.16", {1: "numpy>=1.26"}),
    "src/laid_out/base.py": ("import mxnet as mx", {}),
    "uses_src.py": ("from laid_out.base import mx\nmx.misc", {2: "misc"}),
    "other/setup.py": (
        "base = ['pillow<6' if a else 'six']\nif sys.version_info[0] == 2:\n  base.append('numpy<1.17')\n"
        "extras = {':python_version<\"3\"': ['numpy<1.17'],\n 'a:python_version>\"3\"': ['torch<2']}\n"
        "setup(**{'install_requires': base, 'extras_require': extras})",
        {1: "pillow", 5: "torch"},
    ),
    "other/setup.cfg": ("[options]\ninstall_requires = six; numpy<1.20\n", {2: "numpy"}),
    "other/Dockerfile": (
        'RUN pip install \\\n  # pinned\n  numpy==1.19.5\nRUN ["pip", "install", "pillow<7"]\n',
        {1: "numpy", 4: "pillow"},
    ),
    "other/model.tar.gz": (b"\x1f\x8b\x08garbage", {None: "cut short"}),
    "zeros-0001.params": (bytes(99), {None: "magic number"}),
    "r.ipynb": (notebook("x <- c(1)$a", language="R"), {}),
    "cut.ipynb": ('{"cells": [', {None: "could not be read"}),
    "requirements.txt": (
        "# pins\n-r more/base.list\n-r absent.txt\nmxnet-cu101mkl==1.6.0  # fine\nNumPy == 1.19.5\nnumpy~=1.19\n"
        "numpy==1.16; python_version < '3.7'\nmxnet_cu101==1.6.0b20191122\nmxnet==1.9.1 \\\n  --hash=sha256:00\n"
        "mxnet>=1.5,<1.8\nhorovod[mxnet]==0.21.3\n-e .\n--no-index\nmxnet-model-server==1.0\nnumpy>1.26,<1.26.3\n"
        "wheels/mxnet-1.5.0-py3-none-any.whl\ngraphviz==0.8.1\nmxnet\nnumpy==1.26.*\n",
        {3: "no file", 5: "numpy>=1.26", 8: "make wheels", 9: "--hash", 17: "real mxnet", 18: "graphviz>=0.8.4"},
    ),
    "more/base.list": ("-r ../requirements.txt\r\nPillow<=8\r\n".encode("utf-16"), {2: "pillow>=10"}),
    "setup.py": (
        "base = ['mxnet<2']\nbase += ['numpy<1.24']\nunused = 'numpy==1.0'\n"
        "setup(install_requires=base + ['six'],\n python_requires='>=3.6, <3.9', extras_require={'a': ['torch<2']})",
        {2: "numpy<1.24", 5: "cannot be met"},
    ),
    "setup.cfg": ("[options]\npython_requires = >=3.6\ninstall_requires =\n  mxnet\n  numpy<1.20\n", {5: "numpy"}),
    "pyproject.toml": (
        '[project]\nrequires-python = "==3.8.*"\ndependencies = [\n  "numpy>=1.16",\n  "requests==2.18.4",\n]\n'
        '[tool.poetry.dependencies]\npython = "^3.7"\npillow = {version = "^8.1"}\nnumpy = "~1.19"\nmxnet = "1.8.0"\n',
        {2: "python>=3.11", 5: "requests", 9: "pillow", 10: "numpy"},
    ),
    "Pipfile": (
        '[packages]\nmxnet = "*"\nnumpy = "==1.18"\n[requires]\npython_version = "3.7"\n',
        {3: "numpy", 5: "3.7"},
    ),
    "environment.yml": (
        "name: a\nchannels:\n  - numpy=1\ndependencies:\n  - python=3.7\n  - conda-forge::numpy=1.19.2=py37_0\n"
        "  - py-mxnet\n  - pip:\n    - mxnet==1.9.1\n    - pillow==7\n  - numpy=1\n"
        "  - python >=3.6,<3.9\n  - graphviz=0.1",
        {5: "python", 6: "numpy==1.19.2.*", 7: "`pip:` list", 10: "pillow", 12: "python"},
    ),
    "Dockerfile": ("FROM a\nRUN apt-get update && \\\n  pip3 install -U mxnet==1.9.1 numpy==1.23.5\n", {2: "numpy"}),
    "fork-symbol.json": (graph("ChannelOperator"), {9: "from a fork"}),
    "attribute.json": (graph("softmax", fork_only="1"), {10: "fork_only"}),
    "registered-symbol.json": (graph("Custom", op_type="mine"), {}),
    "operators.py": ("import mxnet as mx\n@mx.operator.register('mine')\nclass P: pass", {}),
    "cut-symbol.json": (graph("relu")[:50], {None: "cut short"}),
    "network.json": ('{"nodes": [{"id": 1}], "links": []}', {}),
    "pointer-0000.params": ("version https://git-lfs.github.com/spec/v1\n", {None: "git lfs pull"}),
    "solver.params": ("rate = 0.1\n", {}),
    "data.zip": (b"PK\x03\x04 damaged", {}),
    "venv/pyvenv.cfg": ("", {}),
    "venv/lib/a.py": (BAD, {}),
    ".git/a.py": (BAD, {}),
    ".ipynb_checkpoints/a.ipynb": (notebook(BAD), {}),
    # These would be imported, if the check let them.
    "Queue.py": ("open('ran', 'w')", {}),
    "h5py.py": ("open('ran', 'w')", {}),
    "importer.py": ("import Queue, h5py, antigravity\nfrom mxnet.io.utils import *\nopen('ran', 'w')", {}),
}
NOTED = {
    "seed.py": ("import mxnet as mx\nmx.random.seed(1)", {2: "other random numbers"}),
    "draws.py": (hybrid("np.random.rand()", "F.random.normal()", "F.random.normal(shape=1)"), {4: "kept", 5: "one"}),
    "state.py": (
        hybrid("self.n += 1", "self.m = 0", "self.m += 1", "mx.autograd.is_training()"),
        {4: "once", 7: "mode"},
    ),
    "modes.py": (
        hybrid("F is mx.sym", "isinstance(x, mx.sym.Symbol)", "F.split(x, num_outputs=1)[0]", "F.split(x, 2)[0]"),
        {4: "Symbols", 5: "Symbols", 6: "first row"},
    ),
    "sgd.py": ("import mxnet as mx\nclass A(mx.optimizer.SGD):\n  def update(self): pass", {3: "each weight"}),
    "handlers.py": (
        "from mxnet.gluon.contrib.estimator import *\nEarlyStoppingHandler(m)\nEarlyStoppingHandler(m, mode='min')",
        {2: "should fall"},
    ),
    "custom-symbol.json": (graph("Custom", op_type="elsewhere"), {12: "no file here registers"}),
    "int8-symbol.json": (graph("_contrib_quantize_v2"), {9: "run in floats"}),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    write(folder / "programs", PROGRAMS | CASES["BESIDE"])
    write(folder, {name: content for name, (content, _) in (FILES | NOTED).items()})
    mx.nd.save(str(folder / "whole.params"), {"arg:w": mx.nd.ones(50)})
    write(folder, {"cut.params": (folder / "whole.params").read_bytes()[:100]})
    with tarfile.open(folder / "model.tar.gz", "w:gz") as archive:
        for name in ("fork-symbol.json", "whole.params", "bom.py"):
            archive.add(folder / name, name)
    small = (folder / "whole.params").read_bytes()
    head, tail = small[:-221].replace(struct.pack("<q", 50), struct.pack("<q", 1 << 25)), small[-21:]
    for name, size in (("large.params", 4 << 25), ("large-cut.params", 7 << 24)):
        with (folder / name).open("wb") as file:
            file.write(head)
            file.seek(size, os.SEEK_CUR)  # a hole, which takes no room
            file.write(tail)
    os.mkfifo(folder / "pipe.py")
    (folder / "loop").symlink_to(folder)
    return folder


@pytest.fixture(scope="module")
def report(project):
    done = regluon("check", ".", "--json", cwd=project)
    assert (done.returncode, done.stderr) == (1, "")
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def failing_lines(project):
    done = regluon("run", HERE / "checked_programs.py", cwd=project / "programs")
    return json.loads(done.stdout.splitlines()[-1])


def expect(records, name, wanted):
    found = {}
    for each in (record for record in records if record["file"] == name):
        assert each["problem"] and each["remedy"]
        place = (each["cell"], each["line"]) if each["cell"] else each["line"]
        found[place] = f"{found.get(place, '')} {each['problem']} {each['remedy']}"
    assert found.keys() == wanted.keys(), found
    assert [found[place] for place, words in wanted.items() if words not in found[place]] == []


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_line_is_reported_if_and_only_if_it_fails(name, report, failing_lines):
    lines = enumerate(PROGRAMS[name].split("\n"), 1)
    wanted = {number: line.partition("# ! ")[2] for number, line in lines if "# ! " in line}
    assert failing_lines[name] == next(iter(wanted), None), PROGRAMS[name]
    expect(report["findings"], f"programs/{name}", wanted)


@pytest.mark.parametrize("name", FILES)
def test_files_as_people_save_them(name, report):
    expect(report["findings"], name, FILES[name][1])
    expect(report["notes"], name, {})


@pytest.mark.parametrize("name", NOTED)
def test_differences_are_notes(name, report):
    expect(report["notes"], name, NOTED[name][1])
    expect(report["findings"], name, {})


def test_weights_and_archives(report):
    expect(report["findings"], "whole.params", {})
    expect(report["findings"], "large.params", {})
    expect(report["findings"], "large-cut.params", {None: "cut short"})
    expect(report["findings"], "cut.params", {None: "cut.params"})
    expect(report["findings"], "model.tar.gz/fork-symbol.json", {9: "ChannelOperator"})
    expect(report["findings"], "model.tar.gz/bom.py", {2: "tvmop"})


def test_nothing_of_the_project_is_run(project, report):
    assert not (project / "ran").exists() and not (project / "__pycache__").exists()


def test_one_file_with_notes_passes_and_stays_short(tmp_path):
    files = {"a\x1b.py": "from common import mx\n" + "mx.random.seed(1)\n" * 30, "common.py": BAD}
    write(tmp_path, files | {"packaging.py": "raise SystemExit(3)"})
    done = regluon("check", "a\x1b.py", cwd=tmp_path)
    assert done.returncode == 0
    assert done.stdout.splitlines() == [
        "a\\x1b.py:2: note: A seed gives other random numbers than on MXNet.",
        "    And in 29 more places, which --json lists.",
        "    Compare results over several seeds.",
        "No problems in 1 Python file.",
    ]


def test_the_examples_are_quiet():
    done = regluon("check", HERE.parents[1] / "examples")
    assert done.returncode == 0 and re.fullmatch(r"No problems in \d+ Python files.\n", done.stdout)


def test_a_wrong_path_is_a_wrong_command_line(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["check", str(tmp_path / "absent")])
    assert "there is no file or folder" in capsys.readouterr().err
