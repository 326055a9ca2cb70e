"""Takes from Python on Linux what Windows or a Mac lacks, and gives it Windows's rules for open files.

With this folder on PYTHONPATH it holds for a process and its children, and so for any test:

    PYTHONPATH=$PWD/tests/platforms/bare pytest tests/io

It cannot show paths with backslashes, the 32-bit integers of NumPy 1 on Windows, or another build of PyTorch.
"""

import errno
import fcntl
import mmap
import multiprocessing.heap
import os
import signal
import sys
import tempfile
import types

ABSENT = {
    os: """
        fork register_at_fork pread preadv pwrite memfd_create O_TMPFILE sched_getaffinity sysconf killpg
        mkfifo getloadavg posix_fadvise
    """,
    mmap: "MADV_HUGEPAGE MAP_PRIVATE MAP_SHARED",
    signal: "SIGALRM SIGHUP SIGUSR1 SIGPIPE alarm setitimer",
}
FOLDERS = ("/proc/", "/dev/fd/", "/dev/shm/", "/sys/")
SHARED = os.O_NONBLOCK  # means nothing for a plain file, so it can stand for FILE_SHARE_DELETE


class Windows(types.ModuleType):
    """`sys`, as regluon's modules see it."""

    platform = "win32"

    def __getattr__(self, name):
        return getattr(sys, name)

    def __setattr__(self, name, value):
        setattr(sys, name, value)


def holders(path):
    """For each descriptor that this process has on a file, whether it lets others rename the file."""
    found = []
    for descriptor in range(3, 256):
        try:
            if os.path.samestat(os.fstat(descriptor), os.stat(path)):
                found.append(bool(fcntl.fcntl(descriptor, fcntl.F_GETFL) & SHARED))
        except OSError:
            pass
    return found


def enforce(event, arguments):
    if event in ("open", "os.listdir", "os.scandir") and f"{arguments[0]}/".startswith(FOLDERS):
        raise FileNotFoundError(errno.ENOENT, "No such file or directory", arguments[0])
    if event == "os.symlink":
        raise OSError(errno.EPERM, "A required privilege is not held by the client")
    if event in ("os.rename", "os.remove") and "pym-" not in str(arguments[0]) and not all(holders(arguments[0])):
        raise PermissionError(errno.EACCES, "The file is being used by another process", arguments[0])
    if event == "os.rename" and holders(arguments[1]):
        raise PermissionError(errno.EACCES, "Access is denied", arguments[1])


def hide():
    os.environ.update(ATEN_CPU_CAPABILITY="default", PATH="", CC="")
    import subprocess  # noqa: F401  (it needs fcntl)

    import torch

    torch.backends.mkldnn.enabled = False
    torch.backends.mkldnn.is_available = torch.backends.mkl.is_available = lambda: False
    torch.ops.mkldnn = None
    tempfile._os = types.SimpleNamespace(**vars(os))  # it has a way of its own on each system
    multiprocessing.heap.Arena._dir_candidates = []  # so has this, whose files are named pym-*
    for module, names in ABSENT.items():
        for name in names.split():
            vars(module).pop(name, None)
    sys.modules.update(fcntl=None, resource=None)
    is_folder = os.path.isdir
    os.path.isdir = lambda path: is_folder(path) and not f"{path}/".startswith(FOLDERS)
    sys.addaudithook(enforce)

    import regluon._cli
    import regluon.gluon.data  # noqa: F401
    from regluon._formats import sharing

    sharing.opener = lambda name, flags: os.open(name, flags | SHARED, 0o666)
    for name, module in list(sys.modules.items()):
        if name.startswith("regluon.") and vars(module).get("sys") is sys:
            module.sys = Windows("sys")


if "multiprocessing.resource_tracker" not in " ".join(sys.orig_argv):  # which would only be slowed down
    hide()
