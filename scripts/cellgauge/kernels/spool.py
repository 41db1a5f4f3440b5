"""Bounded memory: arrays stay in memory up to a budget, and go to an unnamed scratch file after that."""

import os
import tempfile
import threading
import weakref
from dataclasses import dataclass
from typing import IO

import numpy as np

MEMORY_BYTES = 720 * 2**20


class Spool:
    """A spool keeps arrays: in memory until they fill `MEMORY_BYTES`, and in a scratch file after that."""

    def __init__(self) -> None:
        self._room = MEMORY_BYTES
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def keep(self, array: np.ndarray) -> np.ndarray | Spilled:
        """Return `array` itself if there is room, or else a stand-in whose slices are read from the scratch file."""
        with self._lock:
            if array.nbytes <= self._room:
                self._room -= array.nbytes
                return array
            try:
                if self._file is None:
                    self._file = tempfile.TemporaryFile(prefix="cellgauge-")  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                offset = self._file.tell()
                self._file.write(array.data)
                self._file.flush()
            except OSError as error:
                raise OSError(error.errno, error.strerror, f"{tempfile.gettempdir()} (TMPDIR)") from error
            return Spilled(self, self._file.fileno(), offset, array.dtype, len(array))


@dataclass(frozen=True)
class Spilled:
    """This stands for a one-dimensional array in a spool's scratch file. Slicing it reads the values back."""

    owner: Spool  # keeps the file open
    descriptor: int
    offset: int
    dtype: np.dtype
    length: int

    def __getitem__(self, span: slice) -> np.ndarray:
        start, stop, _ = span.indices(self.length)
        values = np.empty(stop - start, self.dtype)
        if os.preadv(self.descriptor, [values.data], self.offset + start * self.dtype.itemsize) != values.nbytes:
            raise OSError("short read from the scratch file")
        return values

    def read_runs(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """Read the runs `starts[i]:stops[i]`, end to end."""
        return np.concatenate([self[start:stop] for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)])
