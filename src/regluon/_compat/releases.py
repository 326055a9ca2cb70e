"""The releases that stand-in distributions exist for. tools/stand_ins.py runs this file without the package."""

from collections.abc import Iterator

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
GRAPHVIZ = "graphviz>=0.8.4"  # MXNet brought it, so programs count on it


def releases() -> Iterator[tuple[str, str]]:
    """Each name and version."""
    for version in MXNET.split():
        yield "mxnet", version
        for build, (first, last) in BUILDS.items():
            if first <= int(version.split(".")[1]) <= last or version == "1.9.1":
                yield f"mxnet-{build}", version
    for version in HOROVOD.split():
        yield "horovod", version
