"""One screen in many files, such as a plate or a cell line each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from cellgauge.errors import InputError, Problems
from cellgauge.inputs.annotated import Annotated, Axis, Place, StatedScale
from cellgauge.inputs.labels import Labels
from cellgauge.inputs.matrix import Matrix
from cellgauge.inputs.text import repeated_names, require_same

if TYPE_CHECKING:
    from cellgauge.kernels.blocks import Block, RowBlocks
    from cellgauge.kernels.spool import Spool

#: The column of obs that names each cell's file, unless the files have one of that name.
FILE_COLUMN = "file"


class Stacked(Annotated):
    """The cells of several files, one below the other, with the first file's order of genes."""

    def __init__(self, files: Sequence[Annotated], stems: Sequence[str]) -> None:
        self._files, self._stems = files, stems
        keys = {
            place: [key for key in known if all(key in file.keys[place] for file in files)]
            for place, known in files[0].keys.items()
        }
        keys["obs"] = [*dict.fromkeys([*keys["obs"], FILE_COLUMN])]
        name = files[0].name + f" and {len(files) - 1:,} more" * (len(files) > 1)
        super().__init__(None, name, sum(file.n_cells for file in files), keys, has_x=True)
        self.held_bytes = sum(file.held_bytes for file in files)

    def names(self, axis: Axis) -> list[str]:
        """Read all barcodes, or the first file's genes."""
        return [name for file in (self._files if axis == "obs" else self._files[:1]) for name in file.names(axis)]

    def var_columns(self) -> list[str]:
        """Return the names of the first file's columns of var."""
        return self._files[0].var_columns()

    def parts(self) -> dict[str, int]:
        """Give the number of cells of each file, by its name."""
        return {file.name: file.n_cells for file in self._files}

    def stated_scale(self) -> StatedScale:
        """Read what the files' `uns` says about their scale. It is an error if they give different bases."""
        stated = [file.stated_scale() for file in self._files]
        if odd := [file for file, own in zip(self._files, stated, strict=True) if own != stated[0]]:
            raise InputError(f"{odd[0].name}: uns gives it another scale than {self._files[0].name}. Use one scale.")
        return stated[0]

    def column(self, key: str, setting: str, axis: Axis = "obs") -> Labels:
        """Read a column of every file's obs, or of the first file's var."""
        if axis == "var":
            return self._files[0].column(key, setting, axis)
        if key == FILE_COLUMN and not any(key in file.obs_columns() for file in self._files):
            if repeated := repeated_names(self._stems):
                raise InputError(
                    f"{self.name}: several files are called {repeated[0]!r}. Give them a column `{setting}`."
                )
            sizes = [file.n_cells for file in self._files]
            return Labels.from_categories(np.repeat(np.arange(len(sizes)), sizes), self._stems).sorted()
        parts = [file.column(key, setting) for file in self._files]
        names = [*dict.fromkeys(name for part in parts for name in part.names)]
        # Seeded steps follow the order of the categories, which one file would have had sorted too.
        names = sorted(names) if all(part.names == sorted(part.names) for part in parts) else names
        codes = np.concatenate([part.only(names).codes for part in parts])
        return Labels(codes, names, any(part.continuous for part in parts))

    def matrix(self, place: Place, key: str | None, setting: str) -> Matrix:
        """Open the same matrix of every file as one."""
        parts = [file.matrix(place, key, setting) for file in self._files]
        named = (
            self._genes() if key is None else [own.column_names or [*map(str, range(own.shape[1]))] for own in parts]
        )
        problems, columns = Problems(), []
        for part, names in zip(parts, named, strict=True):
            with problems.collect():
                columns.append(_columns(named[0], parts[0].name, names, part.name))
        problems.raise_any()
        return _StackedMatrix(
            f"{self.name}: {parts[0].name.rpartition(': ')[2]}",
            "csc" if any(part.layout == "csc" for part in parts) else "csr",
            (self.n_cells, parts[0].shape[1]),
            max((part.data for part in parts), key=lambda data: data.dtype.itemsize * (data.dtype.kind == "f")),
            compressed=any(part.compressed for part in parts),
            column_names=parts[0].column_names,
            parts=parts,
            columns=columns,
        )

    def _genes(self) -> list[list[str]]:
        """Each file's genes. Where they are only numbered, a column of var says which is which."""
        indexes = [file.names("var") for file in self._files]
        numbered = all(name.isdecimal() for name in indexes[0])
        for key in self.var_columns() if numbered else ():
            if self.column(key, "gene_col", "var").could_name_each:
                return [file.column(key, "gene_col", "var").texts() for file in self._files]
        return indexes


def _columns(wanted: list[str], origin: str, found: list[str], name: str) -> np.ndarray:
    if found == wanted:
        return np.arange(len(found))
    require_same("genes", wanted, origin, found, name, "Give all files of a screen the same genes.")
    if repeated_names(wanted) or repeated_names(found):
        raise InputError(f"{name}: it repeats gene names, in other places than {origin} does. Make them unique.")
    place = {gene: i for i, gene in enumerate(found)}
    return np.array([place[gene] for gene in wanted])


@dataclass(frozen=True)
class _StackedMatrix(Matrix):
    """`data` is only that of the part with the widest type."""

    parts: Sequence[Matrix] = ()
    #: For each part, where it has each of the first one's columns.
    columns: Sequence[np.ndarray] = ()

    @property
    def stored_values(self) -> int:
        return sum(part.stored_values for part in self.parts)

    def glances(self) -> list[Any]:
        return [values for part in self.parts for values in part.glances()]

    def blocks(self, spool: Spool | None = None) -> RowBlocks:
        from cellgauge.kernels.blocks import RowBlocks
        from cellgauge.kernels.spool import Spool

        def widened(block: Block) -> Block:
            return block.with_data(block.data.astype(self.dtype, copy=False))

        spool = spool or Spool()  # one budget for all, however many they are
        parts = zip(self.parts, self.columns, strict=True)
        return RowBlocks.stacked([part.blocks(spool).take_columns(columns) for part, columns in parts]).map_rows(
            widened
        )
