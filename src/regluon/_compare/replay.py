"""regluon's side of a comparison, as a process: `python -m regluon._compare.replay JOB`."""

from __future__ import annotations

import sys

from .._compat import install_as_mxnet
from .._native import library
from .recorder.launch import read_job
from .recorder.main import confine


def main() -> None:
    job = read_job(sys.argv[1])
    library.wait()  # a long run would use the native kernels, so a short one must too
    is_confined = confine(job)
    install_as_mxnet()
    # These import mxnet.
    from .our_side import OurSide
    from .recorder.session import Session

    Session(job, OurSide(job)).run(is_confined)


if __name__ == "__main__":
    main()
