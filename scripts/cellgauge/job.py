"""The frame around a stage that runs as a process of its own: its log, its threads and its errors."""

import os
import resource
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from cellgauge.errors import explain
from cellgauge.kernels.threads import use_threads

STDOUT, STDERR = 1, 2


@contextmanager
def job(log: str, threads: int) -> Iterator[None]:
    """Send all output to `log`. A failure is shown on the terminal too, and ends the process."""
    os.environ["NUMBA_NUM_THREADS"] = str(threads)
    started = time.monotonic()
    with os.fdopen(os.dup(STDERR), "w") as terminal:
        try:
            with open(log, "wb") as file:
                os.dup2(file.fileno(), STDOUT)
                os.dup2(file.fileno(), STDERR)
            with use_threads(threads):
                yield
            peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(
                f"done in {time.monotonic() - started:.1f} s on {threads} thread(s), peak {peak_mb:.0f} MB", flush=True
            )
        except Exception as error:
            message = explain(error) or traceback.format_exc()
            print(message, file=terminal, flush=True)
            with suppress(OSError):  # the log may be on the disk that is full
                print(message, file=sys.stderr, flush=True)
            raise SystemExit(1) from None
