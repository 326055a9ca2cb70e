"""Writes the stand-in distributions, which satisfy a requirement of MXNet or Horovod with regluon.

    python tools/stand_ins.py FOLDER [REQUIREMENTS ...]

pip ranks a local version such as 1.9.1+regluon above the release, and `==1.9.1` admits it. So a stand-in for each
release wins under any pin or range. Files of requirements add the names and versions that they pin, such as nightlies.
"""

import argparse
import base64
import hashlib
import json
import re
import runpy
import zipfile
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "src" / "regluon"
VERSION = runpy.run_path(str(PACKAGE / "_core" / "version.py"))["VERSION"]
_RELEASES = runpy.run_path(str(PACKAGE / "_compat" / "releases.py"))
NAME, GRAPHVIZ, releases = _RELEASES["NAME"], _RELEASES["GRAPHVIZ"], _RELEASES["releases"]
PIN = re.compile(rf"^\s*({NAME})(?:\[.*\])?\s*==\s*(\d\w*(?:\.\w+)*)(?!\S*\*)", re.MULTILINE | re.IGNORECASE)

# It runs at every start of Python, so it imports nothing heavy, and does nothing once regluon is uninstalled.
SWITCH = (
    "import importlib.util, os, sys; "
    "_found = '_regluon_start' not in sys.modules and importlib.util.find_spec('regluon'); "
    "_found and _found.origin and ("
    "sys.path.insert(0, os.path.join(os.path.dirname(_found.origin), '_compat', 'site')), "
    "importlib.import_module('_regluon_start'))\n"
)
MODULE = '''"""A stand-in that gives regluon, also where no .pth file is read, as after `pip install --target`."""

import importlib
import sys

del sys.modules[__name__]
importlib.import_module("regluon._compat.alias").activate()
sys.modules[__name__] = importlib.import_module(__name__)
'''


def pins(path):
    content = path.read_bytes()
    text = content.decode(json.detect_encoding(content[:3]), "replace")  # PowerShell's `pip freeze >` writes UTF-16
    return [(name.lower().replace("_", "-"), version) for name, version in PIN.findall(text)]


def metadata(name, version):
    original = "Horovod" if name == "horovod" else "Apache MXNet"
    lines = [
        "Metadata-Version: 2.1",
        f"Name: {name}",
        f"Version: {version}",
        f"Summary: A stand-in that makes `import {name.partition('-')[0]}` give regluon. It is not {original}.",
        "Classifier: Private :: Do Not Upload",
        "Requires-Python: >=3.11",
        f"Requires-Dist: regluon>={VERSION}",
    ]
    if name == "mxnet":
        lines.append(f"Requires-Dist: {GRAPHVIZ}")
    if name == "horovod":
        lines.append("Provides-Extra: mxnet")
    elif name != "mxnet":
        lines.append("Requires-Dist: mxnet")  # only that one has mxnet.py, so that no two share a file
    return "\n".join([*lines, "", f"For local installs only. It has none of {original}'s code.", ""])


def write(folder, name, release):
    version = f"{release}+regluon"
    stem = f"{name.replace('-', '_')}-{version}"
    info = f"{stem}.dist-info"
    files = {f"regluon-as-{name}.pth": SWITCH}
    if name in ("mxnet", "horovod"):
        files |= {f"{name}.py": MODULE, f"{info}/top_level.txt": f"{name}\n"}
    if name == "horovod":
        files[f"{info}/entry_points.txt"] = "[console_scripts]\nhorovodrun = regluon._compat.horovod.launcher:main\n"
    files[f"{info}/METADATA"] = metadata(name, version)
    files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\nGenerator: regluon\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    record = ""
    for path, text in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).rstrip(b"=").decode()
        record += f"{path},sha256={digest},{len(text.encode())}\n"
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n"
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            entry = zipfile.ZipInfo(path)  # without a date, so that its hash in a lock file stays right
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, text)


def main():
    parser = argparse.ArgumentParser(description="Write stand-in distributions for MXNet and Horovod.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("requirements", type=Path, nargs="*", help="files whose exact pins get stand-ins too")
    args = parser.parse_args()
    try:
        wanted = {*releases(), *(pin for path in args.requirements for pin in pins(path))}
    except OSError as error:
        parser.error(str(error))
    args.folder.mkdir(parents=True, exist_ok=True)
    for name, release in wanted:
        write(args.folder, name, release)
    print(f"Wrote {len(wanted)} stand-ins to {args.folder}.")


if __name__ == "__main__":
    main()
