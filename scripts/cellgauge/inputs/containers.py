"""The containers that hold an AnnData on disk: an HDF5 file, a Zarr store, and a challenge submission."""

import mmap
import os
import shutil
import tarfile
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import IO, Any, cast

import h5py

from cellgauge.errors import InputError
from cellgauge.inputs.reads import identity, require_unchanged
from cellgauge.inputs.text import require_file
from cellgauge.startup import owns_process

#: The member of a submission's archive that holds its cells.
PACKED_CELLS = "pred.h5ad.zst"
#: Blocks are read on several threads already, so Zarr's own scheduling of each chunk only costs time.
ZARR_IN_OUR_THREADS = {
    "codec_pipeline.path": "zarr.core.codec_pipeline.FusedCodecPipeline",
    "codec_pipeline.max_workers": 1,
}


class Container(ABC):
    """A file as it was when first opened. Labels from one version must never meet values from another."""

    #: What a message calls a sound one.
    kind: str
    #: Whether a matrix is slow enough to unpack that it is kept after the first pass.
    slow = False

    def __init__(self, path: str) -> None:
        self.path = path
        self._identity = identity(path)

    @contextmanager
    def opened(self) -> Iterator[Any]:
        """Give the root group for one read."""
        with self.reading(), self._open() as root:
            yield root

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn any error of a read into a message, and check afterwards that the file has not changed."""
        try:
            yield
        except PermissionError:
            raise InputError(f"{self.path}: permission denied. Make it readable.") from None
        except InputError, MemoryError:
            raise
        except Exception as error:  # the libraries report damaged metadata as errors of many types
            cause = "".join(filter(str.isprintable, " ".join(str(error).split())))[:160]
            raise InputError(
                f"{self.path}: not a whole, readable {self.kind} ({cause}). Copy or write it again."
            ) from None
        finally:
            self._require_unchanged()

    @abstractmethod
    def _open(self) -> AbstractContextManager[Any]: ...

    @abstractmethod
    def require_readable(self, array: Any, sparse: bool = False) -> None:
        """Refuse an array that the library would fail on or misread. `sparse` says that it has no run of zeros."""

    @abstractmethod
    def is_compressed(self, array: Any) -> bool:
        """Tell whether an array's chunks must be unpacked."""

    @abstractmethod
    def stored_chunks(self, array: Any) -> Iterator[Any]:
        """Yield each chunk's place and then its bytes, still compressed."""

    def _require_unchanged(self) -> None:
        require_unchanged(self.path, self._identity)


class Hdf5File(Container):
    """An .h5ad or .h5mu file, which is opened anew for each read."""

    kind, slow = ".h5ad file", True

    def __init__(self, path: str) -> None:
        require_file(path)
        super().__init__(path)

    def require_readable(self, array: Any, sparse: bool = False) -> None:
        """Refuse an array whose type is damaged, or whose compression is not installed."""
        require_known_type(array.dtype)
        filters = array.id.get_create_plist() if array.chunks else None
        for code, _, _, name in map(filters.get_filter, range(filters.get_nfilters())) if filters else ():
            if not h5py.h5z.filter_avail(code):
                with suppress(ImportError):
                    import hdf5plugin  # noqa: F401  # importing it registers its filters
            if not h5py.h5z.filter_avail(code):
                codec = name.decode(errors="replace").partition(":")[0].partition(";")[0] or f"HDF5 filter {code}"
                raise InputError(
                    f"{self.path}: it is compressed with {codec!r}, which needs a plugin. "
                    "Run `pip install hdf5plugin`, or write the file with gzip."
                )

    def is_compressed(self, array: Any) -> bool:
        """Tell whether an array's chunks must be unpacked."""
        return bool(array.compression)

    def stored_chunks(self, array: Any) -> Iterator[Any]:
        """Yield each chunk's place and then its bytes, still compressed."""
        places: list[Any] = []
        array.id.chunk_iter(lambda chunk: places.append(chunk.chunk_offset))
        for place in places:
            yield from (place, array.id.read_direct_chunk(place)[1])

    def _open(self) -> AbstractContextManager[Any]:
        """Open the file without a lock, which some network file systems lack.

        HDF5 wants all handles of a process to lock alike, and a backed AnnData may hold one with the default.
        """
        try:
            return h5py.File(self.path, "r", locking=False, rdcc_nbytes=0)
        except OSError as error:
            if "locking" not in str(error):
                raise
        return h5py.File(self.path, "r", rdcc_nbytes=0)


class SubmissionFile(Hdf5File):
    """A .vcc archive. HDF5 cannot be read as a stream, so its cells are unpacked to a scratch file without a name."""

    kind = ".vcc file"

    @contextmanager
    def _open(self) -> Iterator[Any]:
        # Each read has a map of its own, as threads and forked workers would share a file's position.
        with (
            mmap.mmap(self._unpacked.fileno(), 0, access=mmap.ACCESS_READ) as content,
            h5py.File(content, "r", rdcc_nbytes=0) as file,
        ):
            yield file

    @cached_property
    def _unpacked(self) -> IO[bytes]:
        return _unpack(self.path, tuple(self._identity))


class ZarrStore(Container):
    """A Zarr store in a folder, of format 2 or 3."""

    kind = "Zarr store"

    def __init__(self, path: str) -> None:
        if not os.path.isdir(path):
            require_file(path)
        super().__init__(path)
        self._written = self._root_written()

    def require_readable(self, array: Any, sparse: bool = False) -> None:
        """Refuse a sparse matrix that lacks a chunk, which Zarr would read as zeros."""
        if sparse and array.size and array.nchunks_initialized < array.nchunks:
            raise OSError(f"{array.path} lacks some of its chunks")

    def is_compressed(self, array: Any) -> bool:
        """Tell whether an array's chunks must be unpacked."""
        return bool(array.compressors)

    def stored_chunks(self, array: Any) -> Iterator[Any]:
        """Yield the name and then the bytes of each of the array's files."""
        folder = Path(self.path, array.path)
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            yield str(path.relative_to(folder))
            with path.open("rb") as file:
                yield from iter(lambda: file.read(2**24), b"")

    def _open(self) -> AbstractContextManager[Any]:
        return nullcontext(self._root)

    @cached_property
    def _root(self) -> Any:
        import zarr

        if owns_process():  # the setting is the whole process's
            zarr.config.set(ZARR_IN_OUR_THREADS)
        # Consolidated metadata is outdated once an entry has been added to the store.
        return zarr.open_group(Path(self.path), mode="r", use_consolidated=False)

    def _root_written(self) -> int:
        return os.stat(self.path).st_ctime_ns if os.path.isdir(self.path) else 0

    def _require_unchanged(self) -> None:
        """A store can have too many files to check at every read. Writing it anew shows in its folder."""
        if self._root_written() != self._written:
            super()._require_unchanged()


def require_known_type(dtype: Any) -> None:
    """Text whose type is damaged passes for a ragged array in HDF5, and reading it as one ends the process."""
    if h5py.check_vlen_dtype(dtype) not in (None, str, bytes):
        raise OSError("text has an unknown type")


@lru_cache(maxsize=2)
def _unpack(path: str, version: tuple[int, ...]) -> IO[bytes]:
    """The check, the plan and the steps of one process all open the same `version` of the file."""
    from compression import zstd  # a Python may be built without it, and other files do not need it

    plain = tempfile.TemporaryFile(prefix="cellgauge-")  # noqa: SIM115
    with tarfile.open(path) as archive, zstd.open(cast(IO[bytes], archive.extractfile(PACKED_CELLS))) as packed:
        try:
            shutil.copyfileobj(packed, plain, 2**22)
            plain.flush()
        except OSError as error:
            where = f"{tempfile.gettempdir()} (TMPDIR)"
            raise InputError(f"{path}: it cannot be unpacked in {where}: {error.strerror}. Make room.") from None
    return plain
