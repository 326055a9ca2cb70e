"""Loggers whose lines begin with the level's initial, the time, the process and the place in the code."""

from __future__ import annotations

import logging
import sys
import weakref
from logging import CRITICAL, DEBUG, ERROR, INFO, NOTSET, WARNING

__all__ = ["get_logger", "getLogger", "CRITICAL", "ERROR", "WARNING", "INFO", "DEBUG", "NOTSET"]

_HEAD = "%(levelname).1s%(asctime)s %(process)d %(pathname)s:%(funcName)s:%(lineno)d]"
_prepared: weakref.WeakSet[logging.Logger] = weakref.WeakSet()


def get_logger(
    name: str | None = None, filename: str | None = None, filemode: str | None = None, level: int = WARNING
) -> logging.Logger:
    """The logger of that name. The first call for a name sets its level, and sends it to the file or to stderr."""
    logger = logging.getLogger(name)
    if name is not None and logger not in _prepared:
        handler = logging.FileHandler(filename, filemode or "a") if filename else logging.StreamHandler(sys.stderr)
        handler.setFormatter(logging.Formatter(f"{_HEAD} %(message)s", "%m%d %H:%M:%S"))
        logger.addHandler(handler)
        logger.setLevel(level)
        _prepared.add(logger)
    return logger


getLogger = get_logger
