"""The recorder as one file."""

from __future__ import annotations

import zipfile
from pathlib import Path
from typing import BinaryIO

_PACKAGE = "regluon_recorder"


def write_recorder(file: BinaryIO) -> None:
    """A zip file, which Python runs as it does a script."""
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__main__.py", f"from {_PACKAGE}.main import main\n\nmain()\n")
        for source in sorted((Path(__file__).parent / "recorder").glob("*.py")):
            archive.writestr(f"{_PACKAGE}/{source.name}", source.read_bytes())
