"""Progress of long steps: a bar on a terminal, a line now and then in a log."""

import sys
import time
from collections.abc import Iterable, Iterator

SECONDS_BEFORE_BAR = 1.0
SECONDS_BETWEEN_LINES = 10.0


def progress[T](items: Iterable[T], what: str, total: int) -> Iterator[T]:
    if sys.stderr.isatty():
        from tqdm import tqdm

        yield from tqdm(items, what, total, leave=False, delay=SECONDS_BEFORE_BAR)
        return
    last = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - last > SECONDS_BETWEEN_LINES:
            print(f"{what}: {done / total:.0%} ({done}/{total})", file=sys.stderr, flush=True)
            last = time.monotonic()
