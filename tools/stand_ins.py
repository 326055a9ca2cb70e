"""Writes the stand-in distributions, which satisfy a requirement of MXNet or Horovod with regluon.

    python tools/stand_ins.py FOLDER [REQUIREMENTS ...]

pip ranks a local version such as 1.9.1+regluon above the release, and `==1.9.1` admits it. So a stand-in for each
release wins under any pin or range. Files of requirements add the names and versions that they pin, such as nightlies.
"""

import argparse
import base64
import hashlib
import re
import runpy
import zipfile
from pathlib import Path

VERSION = runpy.run_path(str(Path(__file__).parents[1] / "src" / "regluon" / "_core" / "version.py"))["VERSION"]
MXNET = """
    1.0.0 1.0.0.post0 1.0.0.post1 1.0.0.post2 1.0.0.post3 1.0.0.post4 1.1.0 1.1.0.post0 1.2.0 1.2.1 1.2.1.post1 1.3.0
    1.3.0.post0 1.3.1 1.4.0 1.4.0.post0 1.4.1 1.5.0 1.5.1 1.5.1.post0 1.6.0 1.6.0.post0 1.7.0 1.7.0.post0 1.7.0.post1
    1.7.0.post2 1.8.0 1.8.0.post0 1.9.0 1.9.1
"""
HOROVOD = """
    0.16.0 0.16.1 0.16.2 0.16.3 0.16.4 0.17.0 0.17.0.post1 0.17.1 0.18.0 0.18.1 0.18.2 0.19.0 0.19.1 0.19.2 0.19.3
    0.19.4 0.19.5 0.20.0 0.20.1 0.20.2 0.20.3 0.21.0 0.21.1 0.21.2 0.21.3 0.22.0 0.22.1 0.23.0 0.24.0 0.24.1 0.24.2
    0.24.3 0.25.0 0.26.0 0.26.1 0.27.0 0.28.0 0.28.1
"""
# MXNet's other builds, and the first and last minor release of each that gets stand-ins. All get one for 1.9.1.
BUILDS = {
    "mkl": (0, 6),
    "native": (6, 9),
    **dict.fromkeys(("cu80", "cu80mkl", "cu90", "cu90mkl"), (0, 6)),
    **dict.fromkeys(("cu91", "cu91mkl"), (0, 3)),
    **dict.fromkeys(("cu92mkl", "cu100mkl", "cu101mkl"), (2, 6)),
    "cu92": (2, 7),
    "cu100": (3, 9),
    "cu101": (4, 9),
    "cu102": (6, 9),
    "cu102mkl": (6, 6),
    **dict.fromkeys(("cu110", "cu111", "cu112"), (8, 9)),
    **dict.fromkeys(("cu113", "cu114", "cu115", "cu116", "cu117"), (9, 9)),
}
NAME = r"mxnet(?:[-_](?:cu\d+(?:mkl)?|mkl|native))?|horovod"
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


def releases():
    for version in MXNET.split():
        yield "mxnet", version
        for build, (first, last) in BUILDS.items():
            if first <= int(version.split(".")[1]) <= last or version == "1.9.1":
                yield f"mxnet-{build}", version
    for version in HOROVOD.split():
        yield "horovod", version


def pins(path):
    return [(name.lower().replace("_", "-"), version) for name, version in PIN.findall(path.read_text())]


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
        lines.append("Requires-Dist: graphviz>=0.8.4")  # as MXNet did, so programs count on it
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
