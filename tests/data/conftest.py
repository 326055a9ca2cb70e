import gzip
import http.server
import threading

import pytest

from regluon.gluon import _download


class Repository(http.server.HTTPServer):
    """Serves `files` on loopback. Each entry of `faults` spoils one answer: a status, a word, or other content."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.faults, self.requests, self.logins, self.cookies = {}, [], [], [], []


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.logins.append(self.headers["Authorization"])
        self.server.cookies.append(self.headers["Cookie"])
        fault = self.server.faults.pop(0) if self.server.faults else None
        content = fault if isinstance(fault, bytes) else self.server.files.get(self.path)
        if content is None or isinstance(fault, int):
            self.send_error(fault or 404)
            return
        self.send_response(302 if fault == "moved" else 200)
        if fault == "moved":
            self.send_header("Location", self.path)
            self.send_header("Set-Cookie", "seen=1")
            content = b""
        elif fault == "gzip":
            self.send_header("Content-Encoding", "gzip")
            content = gzip.compress(content)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if fault == "cut" else content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def repo(monkeypatch, tmp_path):
    """A repository that MXNET_GLUON_REPO names, with MXNET_HOME at `tmp_path`."""
    with Repository() as server:
        monkeypatch.setenv("MXNET_GLUON_REPO", server.url)
        monkeypatch.setenv("MXNET_HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(_download, "_FIRST_PAUSE_SECONDS", 0)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()
