"""The folders that hold published files: what is there is used, and what is missing is unpacked or downloaded."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import os
import posixpath
import secrets
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Sequence
from typing import IO, NamedTuple, TypeVar

from .._core.errors import FormatError, warn
from .._formats import drafts
from .._formats.files import Path, reading, what_it_is, writing
from ._download import ChecksumError, DownloadError, check_sha1, download, make_folder, repo_file_url

Content = TypeVar("Content")
DAMAGE = (EOFError, zlib.error, zipfile.BadZipFile, tarfile.TarError)
_RETRIES = 5


def folder_of(root: Path | None, *default: str) -> str:
    """`root` or, without one, a folder under `$MXNET_HOME` or `~/.mxnet`."""
    if root is None:
        home = os.path.join(os.environ.get("APPDATA", "~"), "mxnet") if os.name == "nt" else os.path.join("~", ".mxnet")
        root = os.path.join(os.environ.get("MXNET_HOME") or home, *default)
    return os.path.expanduser(os.fspath(root))


class Published(NamedTuple):
    """A file in the repository."""

    name: str
    sha1: str | None


class Source(NamedTuple):
    """Where files come from: a folder of the repository and, if they are packed, the archive in it."""

    namespace: str
    archive: Published | None = None
    members: Sequence[Published] = ()


def obtain(
    folder: str, file: Published, source: Source, read: Callable[[str], Content], also: Sequence[str] = ()
) -> Content:
    """What `read` makes of a published file of data, which is fetched if it is missing or not the published one.

    `also` has other names under which the file may be in the folder. `read` raises FormatError for a damaged file.
    People keep data of their own in these formats, so a well-formed file serves if the published one cannot be had.
    """
    path, damage = os.path.join(folder, file.name), ""
    paths = [path, *(os.path.join(folder, name) for name in also)]
    if not any(map(os.path.isfile, paths)):
        _unpack_local(folder, file, source, checked=False)
    others: list[tuple[str, Content]] = []
    for found in filter(os.path.isfile, paths):
        try:
            content = read(found)
        except FormatError as error:
            damage = damage or f"{error}\n  "
            continue
        # Damage to a gzip file shows in its own checksum, so one that differs was put there on purpose.
        if file.name.endswith(".gz") or not file.sha1 or check_sha1(found, file.sha1):
            return content
        others.append((found, content))
    try:
        fetch(folder, file, source, damage, retries=1 if others else _RETRIES)
    except DownloadError:
        if not others:
            raise
        warn(f"Using {others[0][0]}, which is not the published {file.name}. That cannot be downloaded.")
        return others[0][1]
    others.clear()
    return read(path)


def fetch(folder: str, file: Published, source: Source, reason: str = "", retries: int = _RETRIES) -> None:
    """Put the published file into the folder. `reason` begins the error, if there is one."""
    if _unpack_local(folder, file, source, checked=True):
        return
    packed = source.archive or file
    try:
        make_folder(folder)
        # A name of its own, since several processes may be fetching the same file.
        with drafts.scratch(folder) as draft:
            url = repo_file_url(source.namespace, packed.name)
            download(url, draft, overwrite=True, sha1_hash=packed.sha1, retries=retries)
            if source.archive:
                _unpack(draft, packed.name, folder, file, source.members, checked=True)
            else:
                with reading(draft) as content:
                    _copy(content, os.path.join(folder, file.name), file.sha1, packed.name)
    except DownloadError as error:
        wanted = f"{file.name}, or {source.archive.name} that holds it," if source.archive else file.name
        raise type(error)(
            f"{reason}{error.cause or error}\n"
            f"  Put {wanted} into {os.path.abspath(folder)}, or set MXNET_GLUON_REPO to a mirror."
        ) from None


def _unpack_local(folder: str, file: Published, source: Source, checked: bool) -> bool:
    """Whether the folder has the file's archive, and that has given the file."""
    if source.archive is None or not os.path.isfile(archive := os.path.join(folder, source.archive.name)):
        return False
    try:
        _unpack(archive, archive, folder, file, source.members, checked)
    except DownloadError as error:
        logging.getLogger("regluon").warning("%s", error)
        return False
    return True


def _unpack(
    archive: str, label: str, folder: str, needed: Published, others: Sequence[Published], checked: bool
) -> None:
    """Copy a file out of an archive, and those of `others` that the folder lacks.

    Members are found by the last part of their name and written under our own, so nothing lands outside the folder.
    """
    wanted = {file.name: file.sha1 for file in others if not os.path.exists(os.path.join(folder, file.name))}
    wanted[needed.name] = needed.sha1
    try:
        with contextlib.closing(_members(archive, is_zip=label.endswith(".zip"))) as members:
            for name, content in members:
                if name in wanted:
                    sha1 = wanted.pop(name)
                    _copy(content, os.path.join(folder, name), sha1 if checked else None, label)
    except DAMAGE as error:
        raise DownloadError(f"Cannot unpack {label}: it is damaged, cut short or no archive ({error}).") from None
    if needed.name in wanted:
        raise DownloadError(f"{label} does not hold {needed.name}.")


def _copy(content: IO[bytes], path: str, sha1: str | None, archive: str) -> None:
    digest = hashlib.sha1(usedforsecurity=False)
    with writing(path) as file:
        while chunk := content.read(1 << 20):
            digest.update(chunk)
            file.write(chunk)
        if sha1 and not digest.hexdigest().startswith(sha1):
            raise ChecksumError(
                f"{os.path.basename(path)} in {archive} has the SHA-1 hash {digest.hexdigest()}, which does not "
                f"match {sha1}."
            )
        if os.path.isfile(path) and not check_sha1(path, digest.hexdigest()):  # it may be somebody's own work
            kept = f"{path}.{secrets.token_hex(3)}.replaced"
            with contextlib.suppress(FileNotFoundError):  # another process was faster
                os.replace(path, kept)
                logging.getLogger("regluon").warning("%s was not the published file. It is kept as %s.", path, kept)


def _members(archive: str, is_zip: bool) -> Generator[tuple[str, IO[bytes]], None, None]:
    """The regular files of a zip or tar archive, without their folders."""
    with reading(archive) as file:
        if is_zip:
            with zipfile.ZipFile(file) as packed:
                for entry in packed.infolist():
                    with packed.open(entry) as content:
                        yield posixpath.basename(entry.filename), content
        else:
            with tarfile.open(fileobj=file, mode="r|*") as tape:
                for member in tape:
                    if member.isfile() and (stream := tape.extractfile(member)):
                        yield posixpath.basename(member.name), stream


def damaged(path: str, kind: str, start: bytes, cause: str) -> FormatError:
    """The error for a file that is not a `kind`. What its first bytes give away is a better cause than any other."""
    return FormatError(f"{path} is not {kind}: {what_it_is(start[:256]) or cause}.")
