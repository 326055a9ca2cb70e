"""Runs one side in a process of its own, and packs what it noted. Nothing here imports MXNet."""

import collections
import contextlib
import json
import os
import re
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
from typing import Callable, Iterator, List, NamedTuple, Optional, Sequence

from .recording import Writer, pack

_MARK = "regluon compare: "


class Job(NamedTuple):
    target: str  # a script, or the graph of a checkpoint
    args: Sequence[str] = ()
    steps: int = 3
    calls: int = 200
    data: str = ""  # only for a checkpoint: an .npz file of its inputs
    params: str = ""
    train: bool = False
    reference: str = ""  # only for regluon: MXNet's recording
    scratch: str = ""


def read_job(path: str) -> Job:
    with open(path, encoding="ascii") as file:
        return Job(**json.load(file))


def announce(text: str) -> None:
    """Tell the launcher how far the work is."""
    os.write(2, f"\n{_MARK}{text}\n".encode())


def last_words(error: BaseException) -> str:
    """Without MXNet's C++ stack."""
    text = str(error).partition("Stack trace")[0].strip()
    text = text.splitlines()[-1] if text.startswith("Traceback") else text
    text = re.sub(
        r"(?s)^simple_bind error.*\n|MXNetError: |\[[\d:]{8}\] \S+ ", "", text
    )  # shapes, the time, a line of C++
    return " ".join(f"{type(error).__name__}: {text}".split())[:500]


def launch(command: List[str], job: Job, path: str, progress: Callable[[str], None]) -> Optional[str]:
    """Write the recording to `path`. If the process never began one, returns its last lines instead."""
    scratch = tempfile.mkdtemp(prefix="regluon-")
    try:
        notes, temporary, order = (os.path.join(scratch, name) for name in ("notes", "tmp", "job.json"))
        for folder in (notes, temporary):
            os.mkdir(folder)
        with open(order, "w", encoding="ascii") as file:
            json.dump(job._replace(scratch=scratch)._asdict(), file)
        environment = dict(os.environ, TMPDIR=temporary, PYTHONHASHSEED="0", PYTHONUNBUFFERED="1", MPLBACKEND="agg")
        status, output = _watch([*command, order], environment, os.path.join(scratch, "output"), progress)
        if not os.listdir(notes):
            return output or f"It ended with status {status}."
        # The program's output may hold anything, so it is kept only to explain a failure.
        Writer(notes).note("exit", "exit", status=status, output=output if status else "")
        pack(notes, path)
        return None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextlib.contextmanager
def _standard_input() -> Iterator[int]:
    """A file can be read by one side and then by the other. A pipe or a terminal cannot, so the program gets none."""
    if sys.stdin is None or not stat.S_ISREG(os.fstat(0).st_mode):
        yield subprocess.DEVNULL
        return
    start = os.lseek(0, 0, os.SEEK_CUR)
    try:
        yield 0
    finally:
        os.lseek(0, start, os.SEEK_SET)


def _watch(command: List[str], environment: dict, log: str, progress: Callable[[str], None]) -> tuple:
    tail: collections.deque[str] = collections.deque(maxlen=15)
    with open(log, "ab") as output, open(log, encoding="utf-8", errors="replace") as lines, _standard_input() as given:
        streams = {"stdin": given, "stdout": output, "stderr": output}
        process = subprocess.Popen(command, env=environment, start_new_session=True, **streams)  # type: ignore[call-overload]
        try:
            status = None
            while status is None:
                try:
                    status = process.wait(0.2)
                except subprocess.TimeoutExpired:
                    progress("")
                for line in filter(None, map(str.rstrip, lines.readlines())):
                    if line.startswith(_MARK):
                        progress(line[len(_MARK) :])
                    else:
                        tail.append(line[:300])
        finally:
            _end_with_its_workers(process)
    return status, "\n".join(tail)


def _end_with_its_workers(process: "subprocess.Popen[bytes]") -> None:
    try:
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        pass  # they have all ended
    process.wait()
