"""The recording: a zip file of `events.jsonl` and of plain `.npy` arrays. It holds no pickle and no code."""

import hashlib
import io
import json
import os
import threading
import zipfile
from typing import Any, Dict, Optional

import numpy as np

Event = Dict[str, Any]
FORMAT = "regluon recording 1"
_EVENTS = "events.jsonl"


class Writer:
    """Fills a folder as the program goes, so that a crash loses nothing. `pack` makes the file of it."""

    def __init__(self, folder: str) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._files: Dict[str, str] = {}

    def note(self, key: str, kind: str, **facts: Any) -> None:
        with self._lock, open(os.path.join(self._folder, _EVENTS), "a", encoding="ascii") as file:
            file.write(json.dumps(dict(facts, key=key, kind=kind)) + "\n")

    def put(self, name: str, values: np.ndarray) -> None:
        """Equal arrays are stored once."""
        content = hashlib.sha256(repr((values.dtype.str, values.shape)).encode() + values.tobytes())
        self._files[name] = content.hexdigest()[:20] + ".npy"
        path = os.path.join(self._folder, self._files[name])
        if not os.path.exists(path):
            np.save(path, values, allow_pickle=False)
        self.note(name, "array", file=self._files[name])

    def array(self, name: str) -> Optional[np.ndarray]:
        return np.load(os.path.join(self._folder, self._files[name])) if name in self._files else None


def fingerprint(script: str) -> str:
    """It outlasts a copy that changes the ends of the lines."""
    with open(script, "rb") as file:
        return hashlib.sha256(b"\n".join(file.read().splitlines())).hexdigest()[:20]


def pack(folder: str, path: str) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name in sorted(os.listdir(folder)):
            source = os.path.join(folder, name)
            squeezed = name == _EVENTS or os.path.getsize(source) < 1 << 16  # weights hardly shrink
            archive.write(source, name, zipfile.ZIP_DEFLATED if squeezed else zipfile.ZIP_STORED)


class Recording:
    """A packed recording, for reading. What is no recording raises ValueError."""

    def __init__(self, path: str) -> None:
        self._path = path
        try:
            self._archive = zipfile.ZipFile(path)
            events = [json.loads(line) for line in self._archive.read(_EVENTS).decode("ascii").splitlines()]
            self.events: Dict[str, Event] = {each["key"]: each for each in events if each["kind"] != "array"}
            self.files: Dict[str, str] = {each["key"]: each["file"] for each in events if each["kind"] == "array"}
            written = self.events["start"]["format"]
        except Exception as error:  # zipfile, zlib and json each have their own
            raise ValueError(f"{path} is not a recording of `regluon compare`, or is damaged: {error}") from None
        if written != FORMAT:
            raise ValueError(f"{path} is of another release of regluon. Record it again with this one.")

    def array(self, name: str) -> Optional[np.ndarray]:
        if name not in self.files:
            return None
        return np.lib.format.read_array(io.BytesIO(self._archive.read(self.files[name])), allow_pickle=False)

    def verify(self) -> None:
        """A file that has travelled may be damaged in an array, which would otherwise look like the program's fault."""
        try:
            is_whole = self._archive.testzip() is None and set(self.files.values()) <= set(self._archive.namelist())
        except Exception:
            is_whole = False
        if not is_whole or not {"end", "exit"} <= self.events.keys():
            raise ValueError(f"{self._path} is damaged. Copy or record it again.")

    def close(self) -> None:
        self._archive.close()
