"""Writes an archive of pickles, or checks one. Run it from `tests/`.

    $MXNET_PYTHON -m pickles.archive write pickles/fixtures/mxnet-1.9.1.xz
    python -m regluon run -m pickles.archive check pickles/fixtures/mxnet-1.9.1.xz

An archive holds each case's pickles, and what the original object did next. With `--all` it has the large cases too,
and the small ones at every protocol. It says which cases the writer fails on; for MXNet, some work only
with MXNET_MKLDNN_ENABLED=0, and others only without.
"""

import argparse
import contextlib
import copy
import json
import lzma
import math
import os
import pathlib
import pickle
import sys
import tempfile
import traceback
import warnings

from pickles.cases import CASES, mx, observed


@contextlib.contextmanager
def surroundings(case):
    home = os.getcwd()
    with tempfile.TemporaryDirectory() as folder, mx.name.NameManager(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        os.chdir(folder)
        try:
            if case.numpy_mode:
                mx.npx.set_np()
            yield pathlib.Path(folder)
        finally:
            mx.npx.reset_np()
            os.chdir(home)


def written(everything):
    entries = {}
    for number, (name, case) in enumerate(CASES.items()):
        if case.large and not everything:
            continue
        protocols = range(6) if everything and not case.large else [number % 6]
        try:
            with surroundings(case) as folder:
                thing = case.make()
                files = {path.name: path.read_bytes() for path in folder.iterdir()}
                pickles = [pickle.dumps(thing, protocol) for protocol in protocols]
                entries[name] = pickles, files, json.dumps(observed(case, thing))
        except Exception as error:
            print(f"Left out {name}: {str(error).strip().splitlines()[-1][:150]}")
    return entries


def _alike(got, expected):
    if isinstance(expected, list):
        return isinstance(got, list) and len(got) == len(expected) and all(map(_alike, got, expected))
    if isinstance(expected, float) and isinstance(got, (int, float)):
        return math.isclose(got, expected, rel_tol=2e-3, abs_tol=1e-4) or (math.isnan(got) and math.isnan(expected))
    return got == expected


def _check(case, pickles, files, expected, copies):
    """What was loaded must behave as the original did, and with `copies` so must a new pickle of a copy."""
    ways = [lambda data=data: pickle.loads(data) for data in pickles]
    if copies:
        ways.append(lambda: pickle.loads(pickle.dumps(copy.deepcopy(pickle.loads(pickles[0])))))
    for way in ways:
        with surroundings(case) as folder:
            for name, content in files.items():
                (folder / name).write_bytes(content)
            if not _alike(got := observed(case, way()), json.loads(expected)):
                raise ValueError(f"got {str(got)[:400]},\nexpected {str(expected)[:400]}")


def failures(entries, copies=False):
    found = {}
    for name, entry in entries.items():
        try:
            _check(CASES[name], *entry, copies)
        except Exception:
            found[name] = traceback.format_exc(-2)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("action", choices=["write", "check"])
    parser.add_argument("path", type=pathlib.Path)
    parser.add_argument("--all", action="store_true")
    options = parser.parse_args()
    opened = lzma.open if options.path.suffix == ".xz" else open
    if options.action == "write":
        with opened(options.path, "wb") as file:
            pickle.dump(written(options.all), file, 4)
    else:
        with opened(options.path, "rb") as file:
            archive = pickle.load(file)
        failed = failures(archive, copies=True)
        print(*(f"{name}: {cause}" for name, cause in failed.items()), sep="\n")
        print(f"{len(archive) - len(failed)} of {len(archive)} load.")
        sys.exit(bool(failed))
