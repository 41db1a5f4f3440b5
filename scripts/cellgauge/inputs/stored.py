"""Read parts of a stored AnnData, in HDF5 or Zarr, without loading the rest.

Arrays are sliced where they lie, and so are the columns that are just arrays: codes with categories, and values with a
mask. Any other encoding is left to anndata, which is imported only then, as that takes half a second in every job.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import h5py
import numpy as np

from cellgauge.errors import InputError, choices
from cellgauge.inputs.annotated import Annotated, Axis
from cellgauge.inputs.containers import Container, Hdf5File, require_known_type
from cellgauge.inputs.extents import Extents
from cellgauge.inputs.labels import Labels, as_text
from cellgauge.inputs.matrix import Matrix
from cellgauge.names import split_modality
from cellgauge.startup import owns_process


def open_stored(path: str, container_type: type[Container] = Hdf5File) -> Annotated:
    """Open a stored AnnData, or a modality of a MuData, reading only its metadata."""
    file, modality = split_modality(path)
    container = container_type(file)
    with container.opened() as root:
        if "mod" in root:
            return _open_modality(path, container, root, modality)
        if _is_group(root["obs"]):
            return Stored(path, container, root)
    # Before anndata 0.7 the layout had no specification, so anndata alone can read it, and reads it whole.
    from anndata import read_h5ad

    from cellgauge.inputs.in_memory import InMemory

    with container.opened() as root:
        root.close()
        return InMemory(_quietly(read_h5ad, path), path, path)


def _open_modality(path: str, container: Container, root: Any, modality: str | None) -> Annotated:
    """A MuData stands for its only modality. One of several stands for itself, with its joint embeddings."""
    modalities = _members(root["mod"])
    if modality is None and len(modalities) != 1:
        stored = Stored(path, container, root)
        stored.no_x = f"It has several modalities: name one, as in {path}/{next(iter(modalities), 'rna')}"
        return stored
    if (modality := modality or next(iter(modalities))) not in modalities:
        raise InputError(f"{container.path}: it has no modality {modality!r}. {choices(modality, modalities)}")
    return Stored(path, container, root, f"mod/{modalities[modality]}/")


class Stored(Annotated):
    """This reads a stored AnnData part by part. `start` is its place in the container, with a slash."""

    def __init__(self, path: str, container: Container, root: Any, start: str = "", raw: bool = False) -> None:
        self._path, self._container, self._start = path, container, start
        self._x = start + ("raw/X" if raw else "X")
        self._frames = {"obs": start + "obs", "var": start + ("raw/var" if raw else "var")}
        self._places = {
            place: _members(group) if (group := root.get(start + place)) is not None else {}
            for place in ("obsm", "layers", "uns")
        }
        frames = {axis: _Frame(root.get(where), container) for axis, where in self._frames.items()}
        keys = {place: [*members] for place, members in self._places.items()}
        keys |= {axis: [*frame.columns] for axis, frame in frames.items()}
        super().__init__(path, path, frames["obs"].n_rows(), keys, _holds_values(root.get(self._x)), raw)

    def obsm_widths(self) -> dict[str, int]:
        """Return the number of columns of each two-dimensional entry of obsm."""
        with self._container.opened() as root:
            shapes = {key: self._shape(self._entry(root, "obsm", key)) for key in self.keys["obsm"]}
        return {key: int(shape[1]) for key, shape in shapes.items() if len(shape) == 2}

    def _raw(self) -> Annotated | None:
        with self._container.opened() as root:
            present = _holds_values(root.get(f"{self._start}raw/X"))
            return Stored(self._path, self._container, root, self._start, raw=True) if present else None

    def _names(self, axis: Axis) -> list[str]:
        with self._container.opened() as root:
            return _Frame(root[self._frames[axis]], self._container).row_names()

    def _column(self, axis: Axis, key: str) -> Labels:
        with self._container.opened() as root:
            return _Frame(root[self._frames[axis]], self._container).labels(key)

    def _matrix(self, place: str, key: str | None, name: str) -> Matrix:
        with self._container.opened() as root:
            element = root[self._x] if key is None else self._entry(root, place, key)
            if not _is_group(element):
                data = _OnDisk.of(element, self._container)
                return Matrix(name, "dense", element.shape or (0, 0), data, **data.packing(element))
            if _is_frame(element):
                return _Frame(element, self._container).matrix(name)
            layout = as_text(_attribute(element, "encoding-type", _attribute(element, "h5sparse_format")))[:3]
            if layout not in ("csr", "csc"):
                raise InputError(f"{name} is not a dense, CSR or CSC matrix. Write it again with anndata.")
            n_rows, n_columns = map(int, self._shape(element))
            data, indices, indptr = (
                _OnDisk.of(element[part], self._container, sparse=True) for part in ("data", "indices", "indptr")
            )
            packing = data.packing(element["data"])
            return Matrix(
                name, "csr" if layout == "csr" else "csc", (n_rows, n_columns), data, indices, indptr, **packing
            )

    def _log_base(self) -> object:
        with self._container.opened() as root:
            record = self._entry(root, "uns", "log1p")
            base = _members(record).get("base")
            return record[base][()] if base and _holds_values(record[base]) else None

    def _entry(self, root: Any, place: str, key: str) -> Any:
        return root[f"{self._start}{place}/{self._places[place][key]}"]

    def _shape(self, element: Any) -> Any:
        if not _is_group(element):
            return element.shape or ()
        if _is_frame(element):
            return None, len(_Frame(element, self._container).columns)
        return _attribute(element, "shape", _attribute(element, "h5sparse_shape", ()))


class _Frame:
    """A stored data frame, whose columns are read one at a time. One in an unknown layout is read whole by anndata."""

    def __init__(self, group: Any, container: Container) -> None:
        self._group, self._container, self._whole = group, container, None
        #: By each column's name, its name in the group.
        self.columns: dict[str, str] = {}
        if group is None:
            return
        version = as_text(_attribute(group, "encoding-version"))
        if version == "0.3.0" and "df:index" in group.attrs:  # anndata 0.14 numbers the columns
            named = [(name, f"column_{i}") for i, name in enumerate(_listed(group, "df", "columns"))]
            self._index = named.pop(int(group.attrs["df:index"]))[1]
            self.columns = dict(named)
        elif "column-order" in group.attrs and "__categories" not in group:
            order = _attribute(group, "column-order")
            self._index = _texts(_attribute(group, "_index"))[0]
            self.columns = {name: name for name in ([] if isinstance(order, h5py.Empty) else _texts(order))}
        else:
            self._whole = _by_anndata(group)
            self.columns = {name: name for name in self._whole}

    def n_rows(self) -> int:
        if self._whole is not None:
            return len(self._whole)
        index = self._group[self._index]
        array = index.get("values", index.get("codes")) if _is_group(index) else index
        return len(self.row_names()) if array is None else array.shape[0]

    def row_names(self) -> list[str]:
        if self._whole is not None:
            return _texts(self._whole.index)
        index = self._group[self._index]
        return (
            self._labels(index).texts() if _is_group(index) and "values" not in index else _texts(self._values(index))
        )

    def labels(self, column: str) -> Labels:
        if self._whole is not None:
            return Labels.from_column(self._whole[column])
        return self._labels(self._group[self.columns[column]])

    def matrix(self, name: str) -> Matrix:
        """Its numbers, with a missing one as NaN."""
        import pandas as pd

        frame = self._whole
        if frame is None:
            elements = {column: self._group[stored] for column, stored in self.columns.items()}
            columns = {key: _by_anndata(own) if _is_group(own) else self._values(own) for key, own in elements.items()}
            frame = pd.DataFrame(columns, self.row_names())
        return Matrix.of_frame(name, frame)

    def _labels(self, element: Any) -> Labels:
        if not _is_group(element):
            return Labels.from_values(self._values(element))
        encoding = as_text(_attribute(element, "encoding-type"))
        if encoding == "categorical":
            return Labels.from_categories(self._values(element["codes"]), self._values(element["categories"]))
        if encoding in ("nullable-integer", "nullable-boolean", "nullable-string-array"):
            return Labels.from_values(self._values(element), self._values(element["mask"]).astype(bool))
        return Labels.from_column(_by_anndata(element))

    def _values(self, element: Any) -> np.ndarray:
        array = element["values"] if _is_group(element) else element
        self._container.require_readable(array)
        return np.atleast_1d(array[()])


@dataclass(frozen=True)
class _OnDisk:
    """This stands for an array in a container. Slicing it reads the values."""

    container: Container
    key: str
    dtype: np.dtype
    shape: tuple[int, ...]
    compressed: bool

    @staticmethod
    def of(array: Any, container: Container, sparse: bool = False) -> _OnDisk:
        container.require_readable(array, sparse)
        return _OnDisk(container, array.name, array.dtype, array.shape, container.is_compressed(array))

    def packing(self, array: Any) -> dict[str, Any]:
        """What a `Matrix` must know of how its values are packed."""
        chunk_rows = array.chunks[0] if self.compressed else 1
        return {"compressed": self.compressed and self.container.slow, "chunk_rows": chunk_rows}

    @cached_property
    def _extents(self) -> Extents | None:
        with self.container.opened() as root:
            return Extents.of(root[self.key]) if isinstance(root, h5py.File) else None

    def __getitem__(self, span: slice) -> np.ndarray:
        if self._extents:
            with self.container.reading():
                return self._extents.read(span)
        with self.container.opened() as root:
            return root[self.key][span]

    @property
    def read_runs(self) -> Callable[[np.ndarray, np.ndarray], np.ndarray] | None:
        """Give the function that reads runs of rows and nothing between them. Only a plain HDF5 array has one."""
        return self.container.reading()(self._extents.read_runs) if self._extents and not self.compressed else None

    def stored_chunks(self) -> Iterator[Any]:
        """Yield each chunk's place and then its bytes, still compressed."""
        with self.container.opened() as root:
            yield from self.container.stored_chunks(root[self.key])


def _members(group: Any) -> dict[str, str]:
    """By each key of a stored mapping, its name in the group."""
    if not _is_group(group):
        return {}
    if (
        _attribute(group, "encoding-version") == "0.2.0" and _attribute(group, "encoding-type") == "dict"
    ):  # anndata 0.14 numbers the entries
        return {key: f"item_{i}" for i, key in enumerate(_listed(group, "dict", "keys"))}
    members: dict[str, str] = {}
    for key in sorted(map(as_text, group)):
        # A key with a slash is stored as groups within each other, and the outer ones have no attributes.
        nested = _is_group(element := group[key]) and not len(element.attrs) and key != "log1p"
        members |= {f"{key}/{own}": f"{key}/{own}" for own in _members(element)} if nested else {key: key}
    return members


def _listed(group: Any, kind: str, name: str) -> list[str]:
    """The names of a group's numbered members, which are in an attribute or else in an array."""
    return _texts(group.attrs[f"{kind}:{name}"] if f"{kind}:{name}" in group.attrs else group[name][()])


def _by_anndata(element: Any) -> Any:
    from anndata.io import read_elem

    return _quietly(read_elem, element)


def _quietly(read: Callable[[Any], Any], source: Any) -> Any:
    """The filters are the whole process's, so a caller's session keeps anndata's remarks on an old layout."""
    with warnings.catch_warnings(action="ignore") if owns_process() else nullcontext():
        return read(source)


def _attribute(element: Any, name: str, default: Any = None) -> Any:
    if name not in element.attrs:
        return default
    if isinstance(element, h5py.HLObject):
        require_known_type(element.attrs.get_id(name).dtype)
    return element.attrs[name]


def _is_group(element: Any) -> bool:
    return hasattr(element, "keys")


def _is_frame(group: Any) -> bool:
    return "column-order" in group.attrs or _attribute(group, "encoding-type") == "dataframe"


def _holds_values(element: Any) -> bool:
    return element is not None and _attribute(element, "encoding-type") != "null"


def _texts(values: Any) -> list[str]:
    return [as_text(value) for value in np.atleast_1d(values)]
