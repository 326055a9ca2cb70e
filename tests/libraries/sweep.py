"""Compares the models of GluonCV, gluoncv2 and GluonTS on regluon and on MXNet 1.9.1.

$MXNET_PYTHON is an interpreter that has MXNet. Both need the libraries; $MXNET_PYTHONPATH is that one's PYTHONPATH.
MXNet's answers are kept in the cache folder, so a second run costs only regluon's side.
"""

import argparse
import fnmatch
import os
import pathlib
import subprocess
import sys

import sweep_report
from sweep_answers import Answer
from sweep_zoos import GLUONCV, GLUONCV2, GLUONTS

HERE = pathlib.Path(__file__).parent
LIBRARIES = {"gluoncv": GLUONCV, "gluoncv2": GLUONCV2, "gluonts": GLUONTS}
NAMES = [f"{library}:{name}" for library, models in LIBRARIES.items() for name in models]


def file_of(folder, name):
    return folder / f"{name.replace(':', '-')}.npz"


def work(command, environment, folder, names):
    """One process answers for all the names. If it dies, the model in hand is blamed and another goes on."""
    folder.mkdir(parents=True, exist_ok=True)
    while todo := [name for name in names if not file_of(folder, name).exists()]:
        status = subprocess.run([*command, HERE / "sweep_worker.py", folder, *todo], env=environment).returncode
        if status == 1:  # an error in Python, outside any model
            sys.exit(f"The sweep cannot run under {command[0]}.")
        for name in [name for name in todo if not file_of(folder, name).exists()][:1] if status else []:
            (folder / "last-words").replace(file_of(folder, name))


def ask_mxnet(folder, names, ours):
    python = os.environ.get("MXNET_PYTHON") or sys.exit("Set MXNET_PYTHON to a Python that has MXNet 1.9.1.")
    environment = {**os.environ, "PYTHONPATH": os.environ.get("MXNET_PYTHONPATH", "")}
    environment |= {
        "MXNET_ENGINE_TYPE": "NaiveEngine",
        "MXNET_SUBGRAPH_BACKEND": "NONE",
    }  # its fusion has wrong answers
    work([python], environment, folder, names)
    # Its MKL-DNN kernels fail on some ordinary networks, and some gradients of its graphs are wrong. The last word
    # is that of its plain kernels, run imperatively, which are too slow to ask about everything.
    again = []
    for name in names:
        theirs = Answer.load(file_of(folder, name))
        differs = file_of(ours, name).exists() and sweep_report.judge(Answer.load(file_of(ours, name)), theirs).faults
        again += [name] if not theirs.without_mkldnn and (differs or sweep_report.failed_in_mkldnn(theirs)) else []
    for name in again:
        file_of(folder, name).unlink()
    work([python], environment | {"MXNET_MKLDNN_ENABLED": "0"}, folder, again)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'gluonts:*' or '*:resnet18_v1'")
    parser.add_argument("--cache", type=pathlib.Path, default=HERE.parent.parent / "build" / "sweep")
    parser.add_argument("--only", choices=["mxnet", "regluon", "report"], help="do just this step")
    parser.add_argument("--resume", action="store_true", help="keep regluon's earlier answers too")
    parser.add_argument("-v", "--verbose", action="store_true", help="list the models that match as well")
    args = parser.parse_args()
    names = list(dict.fromkeys(name for pattern in args.patterns for name in fnmatch.filter(NAMES, pattern)))
    if not names:
        parser.error(f"no model matches; the names are like {NAMES[0]}")
    theirs, ours = args.cache / "mxnet", args.cache / "regluon"
    if args.only in (None, "regluon"):
        for name in [] if args.resume else names:
            file_of(ours, name).unlink(missing_ok=True)
        work([sys.executable, "-m", "regluon", "run"], os.environ, ours, names)
    if args.only in (None, "mxnet"):
        ask_mxnet(theirs, names, ours)
    if args.only in (None, "report"):
        pairs = {name: [file_of(folder, name) for folder in (ours, theirs)] for name in names}
        answered = {
            name: list(map(Answer.load, files)) for name, files in pairs.items() if all(map(os.path.exists, files))
        }
        print(f"{len(answered)} of {len(names)} models have both sides' answers.")
        sys.exit(0 if sweep_report.show(answered, args.verbose) and len(answered) == len(names) else 1)


if __name__ == "__main__":
    main()
