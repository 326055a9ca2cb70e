"""Make `import mxnet` give regluon in every program and notebook of this Python environment."""

from __future__ import annotations

import argparse
import sys

from .._compat import environment

SUMMARY = "make `import mxnet` give regluon in every program and notebook of this environment"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action", choices=("on", "off", "status"), help="status exits with 0 if it is on, 1 if it is off"
    )


def main(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    if args.action == "on":
        environment.switch_on()
    elif args.action == "off":
        environment.switch_off()
    files, real = environment.switches(), environment.real_mxnet()
    stand_ins = " ".join(environment.stand_ins())
    is_on = bool(files or stand_ins)
    print(f"The alias is {'on' if is_on else 'off'} for {sys.executable}.")
    if stand_ins:
        print(f"Stand-in distributions keep it on, until `pip uninstall {stand_ins}`.")
    if files:
        print(f"`import mxnet` gives regluon, through {files[0]}. Restart running notebook kernels.")
    if real:
        print(
            f"The real MXNet is installed in {real}" + (", and is hidden until `regluon alias off`." if files else ".")
        )
    return int(args.action == "status" and not is_on)
