"""Lets a file be renamed, replaced or deleted while regluon has it open. Only Windows needs to be asked for that."""

from __future__ import annotations

import contextlib
import ctypes
import os
import secrets
import sys
import time

if sys.platform == "win32":
    import msvcrt
    from ctypes.wintypes import DWORD, HANDLE, LPCWSTR, LPVOID

    _READ, _WRITE, _SHARE_ALL, _CREATE_ALWAYS, _OPEN_EXISTING = 0x80000000, 0x40000000, 7, 2, 3
    _create_file = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
    _create_file.argtypes, _create_file.restype = (LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE), HANDLE

    def opener(name: str, flags: int) -> int:
        """For `open`, in the modes "rb" and "wb". Python has no way to ask for FILE_SHARE_DELETE."""
        access = _WRITE if flags & os.O_WRONLY else _READ
        how = _CREATE_ALWAYS if flags & os.O_CREAT else _OPEN_EXISTING
        if "\0" in name:  # the system would read up to there, and open another file
            raise ValueError("embedded null character")
        handle = _create_file(name, access, _SHARE_ALL, None, how, 0, None)
        if handle == HANDLE(-1).value:
            code = ctypes.get_last_error()
            raise ctypes.WinError(code, ctypes.FormatError(code).rstrip(". \r\n"))
        return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)

else:

    def opener(name: str, flags: int) -> int:
        return os.open(name, flags, 0o666)


def rename(source: str, free_name: str) -> None:
    """On Windows, a virus scanner may keep a new file open for a moment."""
    for _ in range(20):
        with contextlib.suppress(PermissionError):
            return os.replace(source, free_name)
        time.sleep(0.05)
    return os.replace(source, free_name)


def replace(source: str, target: str) -> None:
    """`os.replace`. Windows replaces no file that is open, but one from `opener` can first be moved out of the way.

    A PermissionError means that somebody else has the target open, or that it is protected.
    """
    try:
        os.replace(source, target)
    except PermissionError:
        if not os.path.exists(target):
            rename(source, target)
            return
        open(target, "r+b").close()  # fails for a file that is read-only, or an open NamedTemporaryFile
        os.replace(target, earlier := f"{target}.{secrets.token_hex(3)}.earlier")
        try:
            rename(source, target)
        except BaseException:
            os.replace(earlier, target)
            raise
        with contextlib.suppress(OSError):  # the save has landed
            os.unlink(earlier)
