"""Has Linux itself refuse writes outside some folders, for this process and all that it starts."""

import ctypes
import os
import struct
import sys
from typing import Sequence

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # system calls; the same on x86 and Arm
_NO_NEW_PRIVILEGES = 38
_WRITING = 0b1_1111_1111_0010  # to write to a file, and to make or remove an entry of any kind
_MOVING, _TRUNCATING = 1 << 13, 1 << 14  # known from versions 2 and 3


def confine_writes(folders: Sequence[str]) -> bool:
    """Says whether it holds; it needs Linux 5.13. Threads that are already running stay free."""
    if sys.platform != "linux":
        return False
    libc = ctypes.CDLL(None)

    def system_call(*args: object) -> int:
        return int(libc.syscall(*(ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args)))

    version = system_call(_CREATE_RULESET, None, 0, 1)
    if version < 1:
        return False
    rights = _WRITING | (_MOVING if version > 1 else 0) | (_TRUNCATING if version > 2 else 0)
    rules = system_call(_CREATE_RULESET, struct.pack("Q", rights), 8, 0)
    if rules < 0:
        return False
    for folder in filter(os.path.isdir, folders):
        descriptor = os.open(folder, os.O_RDONLY)
        system_call(_ADD_RULE, rules, 1, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)
    libc.prctl(*map(ctypes.c_ulong, (_NO_NEW_PRIVILEGES, 1, 0, 0, 0)))
    holds = system_call(_RESTRICT_SELF, rules, 0) == 0
    os.close(rules)
    return holds
