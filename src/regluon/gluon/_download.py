"""Fetching a file by its URL."""

from __future__ import annotations

import base64
import hashlib
import os
import re
import string
import time
from collections.abc import Iterator
from urllib.parse import quote, unquote

from .._core import checks
from .._core.errors import ArgumentError, FileError, UsageError, warn
from .._core.version import VERSION
from .._formats.files import Path, reading, what_it_is, writing

DEFAULT_REPO = "https://apache-mxnet.s3-accelerate.dualstack.amazonaws.com/"
_SILENCE_SECONDS = 30
_FIRST_PAUSE_SECONDS = 0.25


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
                raise _gave_up(failure, _split_login(url)[0], target, attempt + 1) from None
        time.sleep(_FIRST_PAUSE_SECONDS * 2 ** min(attempt, 5))
    return target


def _target(url: str, path: Path | None) -> str:
    given = "" if path is None else os.path.expanduser(os.fspath(path))
    if os.path.basename(given) and not os.path.isdir(given):
        return given
    name = os.path.basename(url.rpartition("/")[2])
    if name in ("", os.curdir, os.pardir):
        raise UsageError(f"download: {url} does not end in a file name. Give one with path=.")
    return os.path.join(given, name)


def _gave_up(failure: _Failed, url: str, target: str, attempts: int) -> DownloadError:
    cause = f"Cannot download {url}{f' in {attempts} attempts' if attempts > 1 else ''}: {failure}."
    error = failure.kind(f"{cause}\n  Fetch it another way, and save it as {os.path.abspath(target)}")
    error.cause = cause
    return error


def _fetch(url: str, target: str, sha1_hash: str | None, verify_ssl: bool) -> None:
    digest, start = hashlib.sha1(usedforsecurity=False), b""
    with writing(target) as file:
        for chunk in _chunks(url, os.path.basename(target), verify_ssl):
            start = start or chunk[:256]
            digest.update(chunk)
            file.write(chunk)
        if sha1_hash and not digest.hexdigest().startswith(sha1_hash.lower()):
            cause = f"its SHA-1 hash is {digest.hexdigest()}, which does not match {sha1_hash}"
            if "web page" in (what_it_is(start) or ""):
                cause += ". The server, or a proxy, sent a web page"
            raise _Failed(cause, kind=ChecksumError)


def _split_login(url: str) -> tuple[str, str]:
    """A URL without its `user:password@`, and that."""
    login = re.match(r"\w+://([^/?#]*)@", url)
    return (url.replace(login[1] + "@", "", 1), unquote(login[1])) if login else (url, "")


def _chunks(url: str, label: str, verify_ssl: bool) -> Iterator[bytes]:
    import http.client
    import ssl
    import urllib.error
    import urllib.request

    from tqdm.auto import tqdm  # type: ignore[import-untyped, unused-ignore]

    context = ssl.create_default_context()
    if not verify_ssl:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    address, login = _split_login(url)
    try:
        request = urllib.request.Request(
            quote(address, string.punctuation), headers={"User-Agent": f"regluon/{VERSION}"}
        )
        if login:
            request.add_unredirected_header("Authorization", "Basic " + base64.b64encode(login.encode()).decode())
        opener = urllib.request.build_opener(urllib.request.HTTPSHandler(context=context))
        with opener.open(request, timeout=_SILENCE_SECONDS) as response:
            length = response.headers.get("Content-Length", "")
            total, received = int(length) if length.isdigit() else None, 0
            with tqdm(desc=label, total=total, unit="B", unit_scale=True, unit_divisor=1024) as progress:
                while chunk := response.read(1 << 16):
                    received += len(chunk)
                    progress.update(len(chunk))
                    yield chunk
    except urllib.error.HTTPError as error:
        error.close()
        passing = error.code >= 500 or error.code in (408, 429)
        raise _Failed(f"the server answered {error.code} {error.reason}", again=passing) from None
    except urllib.error.URLError as error:
        lasting = isinstance(error.reason, (ssl.SSLCertVerificationError, FileNotFoundError, str))
        raise _Failed(error.reason, again=not lasting) from None
    except (ValueError, http.client.InvalidURL) as error:
        raise _Failed(error, again=False) from None
    except (OSError, http.client.HTTPException) as error:
        raise _Failed(error) from None
    if total is not None and received < total:
        raise _Failed(f"the connection ended after {received} of {total} bytes")
