"""One view of an .h5ad file or an AnnData object, which reads only what is asked for and changes nothing."""

import os
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Literal

from cellgauge.errors import InputError, choices
from cellgauge.inputs.labels import Labels
from cellgauge.inputs.limits import require_within
from cellgauge.inputs.matrix import Matrix

if TYPE_CHECKING:
    from anndata import AnnData

type Source = str | os.PathLike[str] | AnnData
type Axis = Literal["obs", "var"]


class Annotated(ABC):
    def __init__(self, name: str, n_cells: int, keys: dict[str, list[str]], has_x: bool) -> None:
        """`keys` lists the columns of obs and var, and the entries of obsm, layers and uns."""
        self.name, self.n_cells, self.keys, self._has_x = name, n_cells, keys, has_x
        if n_cells == 0:
            raise InputError(f"{name}: it has no cells. Check how it was made.")
        require_within("cells", n_cells, name)

    @abstractmethod
    def names(self, axis: Axis) -> list[str]:
        """Barcodes or gene names."""

    @abstractmethod
    def _column(self, axis: Axis, key: str) -> Labels: ...

    @abstractmethod
    def _matrix(self, place: str, key: str | None, name: str) -> Matrix: ...

    def column(self, key: str, setting: str, axis: Axis = "obs") -> Labels:
        if key not in self.keys[axis]:
            raise InputError(
                f"{self.name}: {axis} has no column {key!r}. Correct `{setting}`. {choices(key, self.keys[axis])}"
            )
        return self._column(axis, key)

    def matrix(self, place: Literal["obsm", "layers"], key: str | None, setting: str) -> Matrix:
        """The entry `key` of `place`, or X if there is no key."""
        if key is None and not self._has_x:
            raise InputError(
                f"{self.name}: it has no X. Set `{setting}` to an entry of {place}. {choices('X', self.keys[place])}"
            )
        if key is not None and key not in self.keys[place]:
            raise InputError(
                f"{self.name}: {place} has no {key!r}. Correct `{setting}`. {choices(key, self.keys[place])}"
            )
        matrix = self._matrix(place, key, f"{self.name}: " + ("X" if key is None else f"{place}[{key!r}]"))
        if matrix.shape[0] != self.n_cells:
            raise InputError(
                f"{matrix.name} has {matrix.shape[0]:,} rows for {self.n_cells:,} cells. Write the file again."
            )
        return matrix


def open_annotated(source: Source, role: str = "the AnnData") -> Annotated:
    """`role` stands in for the file name where there is no file."""
    if isinstance(source, str | os.PathLike):
        from cellgauge.inputs.h5ad import open_h5ad

        return open_h5ad(os.fspath(source))
    from cellgauge.inputs.in_memory import InMemory

    return InMemory(source, role)
