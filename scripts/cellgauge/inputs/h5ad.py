"""Read parts of an .h5ad file by anndata's on-disk specification.

This goes through h5py because importing anndata takes over a second in every job,
and because its backed mode loads all layers. The tests compare the two on every layout.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np

from cellgauge.errors import InputError
from cellgauge.inputs.annotated import Annotated, Axis
from cellgauge.inputs.labels import Labels, as_text
from cellgauge.inputs.matrix import Matrix
from cellgauge.inputs.text import require_file


@contextmanager
def _opened(path: str) -> Iterator[h5py.File]:
    """No handle outlives a read, and none takes a lock, which some network file systems lack."""
    require_file(path)
    try:
        with h5py.File(path, "r", locking=False, rdcc_nbytes=0) as file:
            yield file
    except PermissionError:
        raise InputError(f"{path}: permission denied. Make it readable.") from None
    except (OSError, KeyError, UnicodeDecodeError) as error:
        cause = " ".join(str(error).split())[:160]
        raise InputError(f"{path}: not a whole, readable .h5ad file ({cause}). Copy or write it again.") from None


def open_h5ad(path: str) -> Annotated:
    with _opened(path) as file:
        if isinstance(file["obs"], h5py.Group):
            return H5ad(path, file)
    # Before 0.7 the layout had no specification, so anndata alone can read it, and reads it whole.
    from anndata import read_h5ad

    from cellgauge.inputs.in_memory import InMemory

    with warnings.catch_warnings(action="ignore"):
        return InMemory(read_h5ad(path), path)


class H5ad(Annotated):
    def __init__(self, path: str, file: h5py.File) -> None:
        keys = {place: list(file.get(place, ())) for place in ("obsm", "layers", "uns")}
        keys |= {axis: _column_names(file[axis]) if axis in file else [] for axis in ("obs", "var")}
        index = _index(file["obs"])
        n_cells = len(index if isinstance(index, h5py.Dataset) else index["codes" if "codes" in index else "values"])
        super().__init__(path, n_cells, keys, "X" in file and file["X"].attrs.get("encoding-type") != "null")

    def names(self, axis: Axis) -> list[str]:
        with _opened(self.name) as file:
            index = _index(file[axis])
            return _labels(index).texts() if "codes" in _children(index) else [as_text(name) for name in _values(index)]

    def _column(self, axis: Axis, key: str) -> Labels:
        with _opened(self.name) as file:
            return _labels(file[axis][key])

    def _matrix(self, place: str, key: str | None, name: str) -> Matrix:
        with _opened(self.name) as file:
            return stored_matrix(file["X"] if key is None else file[place][key], name, self.name)


def stored_matrix(element: Any, name: str, path: str) -> Matrix:
    if isinstance(element, h5py.Dataset):
        return Matrix(
            name, "dense", element.shape or (0, 0), _OnDisk.of(element, path), compressed=bool(element.compression)
        )
    if "column-order" in element.attrs:
        columns = [element[column] for column in _column_names(element)]
        if not columns or any("codes" in _children(column) or "categories" in column.attrs for column in columns):
            raise InputError(f"{name} is a data frame that is not all numbers. Keep its numeric columns only.")
        values = np.column_stack([_values(column) for column in columns])
        if any(column["mask"][:].any() for column in columns if "mask" in _children(column)):
            values = np.full(values.shape, np.nan)
        return Matrix(name, "dense", values.shape, values)
    layout = as_text(element.attrs.get("encoding-type", element.attrs.get("h5sparse_format")))[:3]
    if layout not in ("csr", "csc"):
        raise InputError(f"{name} is not a dense, CSR or CSC matrix. Write it again with anndata.")
    n_rows, n_columns = element.attrs["shape" if "shape" in element.attrs else "h5sparse_shape"]
    data, indices, indptr = (_OnDisk.of(element[part], path) for part in ("data", "indices", "indptr"))
    shape = (int(n_rows), int(n_columns))
    return Matrix(
        name, "csr" if layout == "csr" else "csc", shape, data, indices, indptr, bool(element["data"].compression)
    )


@dataclass(frozen=True)
class _OnDisk:
    path: str
    key: str
    dtype: np.dtype
    shape: tuple[int, ...]

    @staticmethod
    def of(dataset: h5py.Dataset, path: str) -> "_OnDisk":
        return _OnDisk(path, dataset.name, dataset.dtype, dataset.shape)

    def __getitem__(self, span: slice) -> np.ndarray:
        with _opened(self.path) as file:
            return file[self.key][span]


def _children(element: Any) -> list[str]:
    return list(element) if isinstance(element, h5py.Group) else []


def _column_names(frame: h5py.Group) -> list[str]:
    order = frame.attrs["column-order"]
    return [] if isinstance(order, h5py.Empty) else [as_text(name) for name in np.atleast_1d(order)]


def _index(frame: h5py.Group) -> Any:
    return frame[as_text(np.atleast_1d(frame.attrs["_index"])[0])]


def _values(element: Any) -> np.ndarray:
    return np.atleast_1d((element["values"] if _children(element) else element)[()])


def _labels(element: Any) -> Labels:
    if "codes" in _children(element):
        return Labels.from_categories(element["codes"][:], _values(element["categories"]))
    if "categories" in element.attrs:  # anndata 0.7 refers to them
        return Labels.from_categories(element[:], _values(element.file[element.attrs["categories"]]))
    return Labels.from_values(_values(element), element["mask"][:].astype(bool) if _children(element) else None)
