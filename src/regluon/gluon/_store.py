"""The folders that hold published files: what is there is used, and what is missing is unpacked or downloaded."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import os
import posixpath
import secrets
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Sequence
from typing import IO, NamedTuple, TypeVar

from .._core.errors import FormatError
from .._formats.files import Path, reading, what_it_is, writing
from ._download import ChecksumError, DownloadError, check_sha1, download, repo_file_url

Content = TypeVar("Content")
DAMAGE = (EOFError, zlib.error, zipfile.BadZipFile, tarfile.TarError)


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
    """What `read` makes of a published file. It raises FormatError for a damaged one, which is then fetched again.

    `also` has other names under which the file may be in the folder.
    """
    path, damage = os.path.join(folder, file.name), ""
    for found in filter(os.path.isfile, (path, *(os.path.join(folder, name) for name in also))):
        try:
            content = read(found)
        except FormatError as error:
            damage = damage or f"{error}\n  "
            continue
        if found == path:
            _remark_if_changed(path, file.sha1)
        return content
    try:
        _fetch(folder, file, source)
    except DownloadError as error:
        wanted = f"{file.name}, or {source.archive.name} that holds it," if source.archive else file.name
        raise type(error)(
            f"{damage}{error.cause or error}\n"
            f"  Put {wanted} into {os.path.abspath(folder)}, or set MXNET_GLUON_REPO to a mirror."
        ) from None
    return read(path)


def _remark_if_changed(path: str, sha1: str | None) -> None:
    if sha1 and not check_sha1(path, sha1):
        logging.getLogger("regluon").warning(
            "Using %s, whose hash is not that of the published file. To download that, delete this one.", path
        )


def _fetch(folder: str, file: Published, source: Source) -> None:
    packed = source.archive or file
    path = os.path.join(folder, packed.name)
    if source.archive and os.path.isfile(path):
        try:
            _unpack(path, folder, file, source.members, checked=False)
            return _remark_if_changed(os.path.join(folder, file.name), file.sha1)
        except DownloadError as error:
            logging.getLogger("regluon").warning("%s Downloading it again.", error)
    url = repo_file_url(source.namespace, packed.name)
    if not source.archive:
        download(url, path, overwrite=True, sha1_hash=file.sha1)
        return None
    # A name of its own, since several processes may be fetching the same archive.
    draft = os.path.join(folder, f".regluon-{secrets.token_hex(6)}", packed.name)
    try:
        download(url, draft, sha1_hash=packed.sha1)
        return _unpack(draft, folder, file, source.members, checked=True)
    finally:
        shutil.rmtree(os.path.dirname(draft), ignore_errors=True)


def _unpack(archive: str, folder: str, needed: Published, others: Sequence[Published], checked: bool) -> None:
    """Copy a file out of an archive, and those of `others` that the folder lacks.

    Members are found by the last part of their name and written under our own, so nothing lands outside the folder.
    """
    wanted = {file.name: file.sha1 for file in others if not os.path.exists(os.path.join(folder, file.name))}
    wanted[needed.name] = needed.sha1
    label = os.path.basename(archive) if checked else archive
    try:
        with contextlib.closing(_members(archive)) as members:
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


def _members(archive: str) -> Generator[tuple[str, IO[bytes]], None, None]:
    """The regular files of a zip or tar archive, without their folders."""
    with reading(archive) as file:
        if archive.endswith(".zip"):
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
