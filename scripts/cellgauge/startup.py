"""Shortcuts for a process that is ours alone, a job or a command. A caller's Python session is left as it is."""

import atexit
import gc
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_own_process = False


def claim_process() -> None:
    """Imports make many objects and little garbage, so collect rarely, and not on the way out."""
    global _own_process
    _own_process = True
    gc.set_threshold(100_000, 10, 10)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the locale cannot spell is no reason to fail
        sys.stdout.reconfigure(errors="backslashreplace")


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
