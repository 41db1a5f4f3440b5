"""All parallel work goes through here.

Kernels release the GIL and BLAS runs on one thread, so a step uses just the threads it was given,
and the order of its arithmetic does not depend on their number.
"""

import multiprocessing
import os
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

from threadpoolctl import threadpool_limits

# A worker starts with the default of 1, so parallel steps inside a worker run in line.
_THREADS: ContextVar[int] = ContextVar("threads", default=1)
_INHERITED_WORK: list[Callable[[Any], Any]] = []


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    return _THREADS.get()


@contextmanager
def use_threads(threads: int | None) -> Iterator[None]:
    """None, or a number below 1, means every core that the process may use."""
    token = _THREADS.set(threads if threads and threads > 0 else available_cores())
    try:
        yield
    finally:
        _THREADS.reset(token)


def serial_blas() -> AbstractContextManager[Any]:
    """Holds for the libraries loaded so far: enter it after the imports."""
    return threadpool_limits(1, user_api="blas")


def spans(total: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def stream[T, R](work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on threads, in order, running only a little ahead of the consumer."""
    threads = thread_count()
    if threads == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def thread_map[T, R](work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    threads = min(thread_count(), len(items))
    if threads <= 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def process_map[T, R](work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`map` on forked processes, for libraries that hold the GIL. The workers inherit `work` and its data."""
    processes = min(thread_count(), len(items))
    if processes <= 1 or multiprocessing.current_process().daemon:  # a pool's worker may not fork
        yield from map(work, items)
        return
    fork = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(processes, fork, initializer=_inherit, initargs=(work,)) as pool:
        with warnings.catch_warnings():
            # The other threads are libraries' idle pools, which the workers do not use.
            warnings.filterwarnings("ignore", message=r".*fork\(\)")
            results = pool.map(_run_inherited, items)
        yield from results


def _inherit(work: Callable[[Any], Any]) -> None:
    _THREADS.set(1)
    _INHERITED_WORK.append(work)


def _run_inherited(item: Any) -> Any:
    return _INHERITED_WORK[-1](item)
