"""The frame around a stage that runs as a process of its own: its log, threads, errors and receipts."""

import os
import re
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cellgauge.errors import explain
from cellgauge.inputs.reads import recording
from cellgauge.kernels.threads import use_threads
from cellgauge.receipts import lineage, write_receipts
from cellgauge.registry import use_plugins
from cellgauge.startup import claim_process

STDOUT, STDERR = 1, 2


@contextmanager
def job(snakemake: Any) -> Iterator[list[str]]:
    """Send all output to the rule's log. A failure is shown on the terminal too, and ends the process.

    `snakemake` is the object that a script is given. Add to the list any files written besides the rule's outputs.
    """
    log, threads, beside = snakemake.log[0], snakemake.threads, list[str]()
    _limit_numba(threads)
    claim_process()
    started = time.monotonic()
    with os.fdopen(os.dup(STDERR), "w") as terminal:
        try:
            with open(log, "wb") as file:
                os.dup2(file.fileno(), STDOUT)
                os.dup2(file.fileno(), STDERR)
            with use_threads(threads), use_plugins(snakemake.params.settings.get("plugins", ())), recording() as reads:
                yield beside
            write_receipts(snakemake.output, lineage(reads, snakemake.input), beside)
            print(f"done in {time.monotonic() - started:.1f} s on {threads} thread(s){_peak_memory()}", flush=True)
        except Exception as error:
            message = explain(error) or traceback.format_exc()
            print(message, file=terminal, flush=True)
            with suppress(OSError):  # the log may be on the disk that is full
                print(message, file=sys.stderr, flush=True)
            raise SystemExit(1) from None


def _limit_numba(threads: int) -> None:
    """Our kernels run on our own threads. This is for those of scanpy, umap and plugins."""
    if numba := sys.modules.get("numba"):
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    else:
        os.environ["NUMBA_NUM_THREADS"] = str(threads)


def _peak_memory() -> str:
    """From Linux's own record: getrusage would count the process that this one was forked from."""
    status = Path("/proc/self/status")
    peak = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return f", peak {int(peak[1]) // 1024} MB" if peak else ""
