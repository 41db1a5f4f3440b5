"""Shortcuts for a process that is ours alone, a job or a command. A caller's Python session is left as it is."""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_own_process = False


def owns_process() -> bool:
    """Tell whether this process is a job, a command or a worker of ours."""
    return _own_process


def claim_process() -> None:
    """Mark this process as ours, and set up its garbage collection and its signals.

    Imports make many objects and little garbage, so garbage is collected rarely, and not on the way out.
    """
    global _own_process
    _own_process = True
    gc.set_threshold(100_000, 10, 10)
    atexit.register(gc.freeze)
    for stop in (signal.SIGTERM, signal.SIGHUP):  # unwinding removes the half-written files
        if signal.getsignal(stop) == signal.SIG_DFL:  # nohup's choice stands
            signal.signal(stop, lambda number, _: sys.exit(128 + number))


@contextmanager
def without_optional(module: str) -> Iterator[None]:
    """Hide a slow module from a library that imports it only if it can, for features that we do not use."""
    hidden = _own_process and module not in sys.modules
    if hidden:
        sys.modules[module] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        if hidden:
            del sys.modules[module]


class _Terminal(io.FileIO):
    """This drops what is written once the reader has gone, as after `| head`: the tables are still wanted."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return memoryview(data).nbytes


def claim_terminal() -> None:
    """Replace stdout and stderr, so that no command fails on a closed pipe or a name that the locale cannot spell."""
    for name in ("stdout", "stderr"):
        if stream := getattr(sys, name):
            buffer = io.BufferedWriter(_Terminal(stream.fileno(), "w", closefd=False))
            setattr(sys, name, io.TextIOWrapper(buffer, stream.encoding, "backslashreplace", line_buffering=True))
