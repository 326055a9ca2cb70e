"""Fetching a file by its URL."""

from __future__ import annotations

import hashlib
import os
import re
import string
import time
from collections.abc import Iterator
from urllib.parse import quote

from .._core import checks
from .._core.errors import ArgumentError, FileError, UsageError, warn
from .._core.progress import progress
from .._formats.files import Path, reading, what_it_is, writing

DEFAULT_REPO = "https://apache-mxnet.s3-accelerate.dualstack.amazonaws.com/"
_SILENCE_SECONDS = 30
_FIRST_PAUSE_SECONDS = 0.25
_PASSING = (202, 408, 429)  # statuses that ask for patience
_CHUNK = 1 << 16


class DownloadError(FileError):
    """A file could not be fetched."""

    cause = ""


class ChecksumError(DownloadError, UserWarning):
    """What was fetched is not the file that was asked for."""


class _Failed(Exception):
    """One attempt has failed. It is no OSError, which would be taken for a failure to write."""

    def __init__(self, cause: object, again: bool = True, kind: type[DownloadError] = DownloadError) -> None:
        super().__init__(str(cause))
        self.again, self.kind = again, kind


def check_sha1(filename: Path, sha1_hash: str) -> bool:
    """Whether a file's SHA-1 digest, in hexadecimal, is or begins with `sha1_hash`."""
    digest = hashlib.sha1(usedforsecurity=False)
    with reading(filename) as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return bool(sha1_hash) and digest.hexdigest().startswith(sha1_hash.lower())


def repo_url() -> str:
    """Where models and datasets come from: `$MXNET_GLUON_REPO` or MXNet's own server, ending in a slash."""
    return (os.environ.get("MXNET_GLUON_REPO") or DEFAULT_REPO).removesuffix("/") + "/"


def repo_file_url(namespace: str, filename: str) -> str:
    return f"{repo_url()}{namespace}/{filename}"


def make_folder(folder: str) -> None:
    try:
        os.makedirs(folder or os.curdir, exist_ok=True)
    except OSError as error:
        raise FileError(f"Cannot make the folder {folder}: {error.strerror}.") from None


def download(
    url: str,
    path: Path | None = None,
    overwrite: bool = False,
    sha1_hash: str | None = None,
    retries: int = 5,
    verify_ssl: bool = True,
) -> str:
    """Fetch `url` into the file or folder `path`, by default the current folder, and return the file's name.

    A file that is already there is kept, unless `overwrite` is set or it does not match `sha1_hash`. It is replaced
    only by a whole download with the right hash. `retries` counts the attempts.
    """
    attempts = max(checks.count("download", "retries", retries, least=0), 1)
    if not isinstance(url, str) or not url.lower().startswith(("http://", "https://", "file://")):
        raise ArgumentError(f"Cannot download {url!r}: a URL must begin with https://, http:// or file://.")
    target = _target(url, path)
    if not overwrite and os.path.exists(target) and (not sha1_hash or check_sha1(target, sha1_hash)):
        return target
    if not verify_ssl:
        warn("download: with verify_ssl=False, nothing shows that the file comes from the server that the URL names.")
    make_folder(os.path.dirname(target))
    for attempt in range(attempts):
        try:
            _fetch(url, target, sha1_hash, verify_ssl)
            break
        except _Failed as failure:
            if not failure.again or attempt + 1 == attempts:
                raise _gave_up(failure, url, target, attempt + 1) from None
        time.sleep(_FIRST_PAUSE_SECONDS * 2 ** min(attempt, 5))
    return target


def _target(url: str, path: Path | None) -> str:
    given = "" if path is None else os.path.expanduser(os.fspath(path))
    if os.path.basename(given) and not os.path.isdir(given):
        return given
    name = os.path.basename(url.rpartition("/")[2])
    if name in ("", os.curdir, os.pardir):
        raise UsageError(f"download: {_without_login(url)} does not end in a file name. Give one with path=.")
    return os.path.join(given, name)


def _gave_up(failure: _Failed, url: str, target: str, attempts: int) -> DownloadError:
    cause = _without_login(f"Cannot download {url}{f' in {attempts} attempts' if attempts > 1 else ''}: {failure}.")
    error = failure.kind(f"{cause}\n  Fetch it another way, and save it as {os.path.abspath(target)}")
    error.cause = cause
    return error


def _fetch(url: str, target: str, sha1_hash: str | None, verify_ssl: bool) -> None:
    digest, start = hashlib.sha1(usedforsecurity=False), b""
    is_local = url.lower().startswith("file:")
    with writing(target) as file:
        for chunk in _local_chunks(url) if is_local else _chunks(url, os.path.basename(target), verify_ssl):
            start = start or chunk[:256]
            digest.update(chunk)
            file.write(chunk)
        if sha1_hash and not digest.hexdigest().startswith(sha1_hash.lower()):
            cause = f"its SHA-1 hash is {digest.hexdigest()}, which does not match {sha1_hash}"
            if "web page" in (what_it_is(start) or ""):
                cause += ". The server, or a proxy, sent a web page"
            raise _Failed(cause, kind=ChecksumError)


def _without_login(text: str) -> str:
    return re.sub(r"(?<=://)[^/?#\s]*@", "", text)


def _local_chunks(url: str) -> Iterator[bytes]:
    from urllib.request import urlopen

    try:
        with urlopen(quote(url, string.punctuation)) as file:
            while chunk := file.read(_CHUNK):
                yield chunk
    except OSError as error:
        raise _Failed(getattr(error, "reason", error), again=False) from None


def _chunks(url: str, label: str, verify_ssl: bool) -> Iterator[bytes]:
    import requests
    import urllib3

    # Servers label a .gz file as compressed on the way, when it is the file that is.
    is_packed = re.split("[?#]", url)[0].endswith((".gz", ".tgz"))
    headers = {"Accept-Encoding": "identity"}
    try:
        with requests.get(url, headers=headers, stream=True, verify=verify_ssl, timeout=_SILENCE_SECONDS) as response:
            if (status := response.status_code) != 200:  # other good news, such as 202 or 206, is not the file
                raise _Failed(f"the server answered {status} {response.reason}", status >= 500 or status in _PASSING)
            length = response.headers.get("Content-Length", "")
            total = int(length) if length.isdigit() and "Content-Encoding" not in response.headers else None
            with progress(desc=label, total=total, unit="B", unit_scale=True, unit_divisor=1024) as bar:
                for chunk in response.raw.stream(_CHUNK, decode_content=not is_packed):
                    bar.update(len(chunk))
                    yield chunk
    except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
        lasting = isinstance(error, (ValueError, requests.TooManyRedirects, requests.exceptions.SSLError))
        raise _Failed(_first_cause(error), again=not lasting) from None


def _first_cause(error: BaseException) -> BaseException:
    """The system's own words, without the layers that requests and urllib3 wrap round them."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return error
