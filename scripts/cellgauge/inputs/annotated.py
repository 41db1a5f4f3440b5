"""One view of every input with cells, whatever its format, which reads only what is asked for and changes nothing."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from cellgauge.errors import InputError, choices, few
from cellgauge.inputs.labels import Labels, are_row_numbers
from cellgauge.inputs.limits import require_within
from cellgauge.inputs.matrix import Matrix
from cellgauge.inputs.reads import note_read

if TYPE_CHECKING:
    from anndata import AnnData
    from pandas import DataFrame

type Source = str | os.PathLike[str] | AnnData | DataFrame | np.ndarray
type Place = Literal["obsm", "layers"]
type Axis = Literal["obs", "var"]

#: What the recorded parts of `raw` start with.
RAW = "raw:"
#: Keys in `uns` that mark a baseline written by us, and give its scale: its values need not look like either.
BASELINE_MARKS = {"counts": "cellgauge_baseline_counts", "lognorm": "cellgauge_baseline_lognorm"}


class StatedScale(NamedTuple):
    """This is what a file's `uns` says about the scale of its values."""

    #: "counts" or "lognorm" if the file is a baseline of ours, and otherwise None.
    baseline: str | None
    #: The base of the logarithm, if scanpy's log1p has recorded one.
    log_base: float | None


class Annotated:
    """This is the common interface of the formats. Each overrides the private methods for the parts that it has.

    It records which parts are read, so that results can later be known to be current or stale.
    """

    #: What is held in memory while it is open, for the formats that cannot be read in parts.
    held_bytes = 0
    #: The advice where there is no X, if a format has its own.
    no_x = ""

    def __init__(
        self, source: object, name: str, n_cells: int, keys: dict[str, list[str]], has_x: bool, is_raw: bool = False
    ) -> None:
        """`keys` lists the columns of obs and var, and the entries of obsm, layers and uns."""
        self._source = source
        self.name = name
        self.n_cells = n_cells
        self.keys = {place: keys.get(place, []) for place in ("obs", "var", "obsm", "layers", "uns")}
        self._has_x, self._is_raw = has_x, is_raw
        if n_cells == 0:
            raise InputError(f"{name}: it has no cells. Check how it was made.")
        require_within("cells", n_cells, name)

    def _names(self, axis: Axis) -> list[str]:
        raise NotImplementedError

    def _column(self, axis: Axis, key: str) -> Labels:
        raise NotImplementedError

    def _matrix(self, place: str, key: str | None, name: str) -> Matrix:
        raise NotImplementedError

    def _log_base(self) -> object:
        raise NotImplementedError

    def _raw(self) -> Annotated | None:
        return None

    def _note(self, part: str) -> None:
        note_read(self._source, RAW * self._is_raw + part)

    def obsm_widths(self) -> dict[str, int]:
        """Return the number of columns of each two-dimensional entry of obsm."""
        return {}

    def raw(self) -> Annotated:
        """Give the same input with the X and the var of its `raw`."""
        if (raw := self._raw()) is None:
            raise InputError(f"{self.name}: it has no raw. Unset `raw`.")
        return raw

    def names(self, axis: Axis) -> list[str]:
        """Read the barcodes (for "obs") or the gene names (for "var")."""
        self._note(f"{axis}_names")
        return self._names(axis)

    def var_columns(self) -> list[str]:
        """Return the names of the columns of var."""
        self._note("var_columns")
        return self.keys["var"]

    def obs_columns(self) -> list[str]:
        """Return the names of the columns of obs, for a caller whose result depends on which there are."""
        self._note("obs_columns")
        return self.keys["obs"]

    def parts(self) -> dict[str, int]:
        """Give the number of cells of each file that it is made of, by that file's name."""
        return {self.name: self.n_cells}

    def stated_scale(self) -> StatedScale:
        """Read what `uns` says about the scale of the values."""
        self._note("uns")
        baseline = next((scale for scale, mark in BASELINE_MARKS.items() if mark in self.keys["uns"]), None)
        base = np.ravel(np.asarray(self._log_base() if "log1p" in self.keys["uns"] else None))
        usable = base.size == 1 and base.dtype.kind in "iuf" and base[0] > 1
        return StatedScale(baseline, float(base[0]) if usable else None)

    def column(self, key: str, setting: str, axis: Axis = "obs") -> Labels:
        """Read the column `key` of obs or var as labels. `setting` is the config key that an error says to correct."""
        self._require_key(axis, "no column", key, setting)
        self._note(f"{axis}/{key}")
        labels = self._column(axis, key)
        if axis == "obs" and len(labels.codes) != self.n_cells:
            raise InputError(
                f"{self.name}: column {key!r} does not have one value for each cell. Write the file again."
            )
        return labels

    def matrix(self, place: Place, key: str | None, setting: str) -> Matrix:
        """Open X, a layer or an entry of obsm.

        Parameters
        ----------
        place, key
            The matrix is the entry `key` of `place`, or X if `key` is None.
        setting
            The config key that an error tells the user to correct.

        Returns
        -------
        Matrix
            The matrix, with its rows in the order of obs.
        """
        if key is None and not self._has_x:
            fix = self.no_x or f"Set `{setting}` to an entry of {place}"
            raise InputError(f"{self.name}: it has no X. {fix}. {choices('X', self.keys[place])}")
        if key and key not in self.keys[place] and key.removesuffix(".X") == "raw" and self._raw():
            raise InputError(f"{self.name}: its raw is no entry of {place}. Set `raw: true` in place of `{setting}`.")
        if key is not None:
            self._require_key(place, "no", key, setting)
        self._note("X" if key is None else f"{place}/{key}")
        matrix = self._matrix(
            place, key, f"{self.name}: " + ("raw." * self._is_raw + "X" if key is None else f"{place}[{key!r}]")
        )
        if matrix.shape[0] != self.n_cells:
            raise InputError(
                f"{matrix.name} has {matrix.shape[0]:,} rows for {self.n_cells:,} cells. Write the file again."
            )
        matrix = replace(matrix, barcodes=lambda: self._names("obs"))
        return matrix if matrix.row_names is None else _in_order_of(self._names("obs"), matrix.row_names, matrix)

    def _require_key(self, place: str, lacks: str, key: str, setting: str) -> None:
        if setting in ("label_key", "batch_key") and not self.keys[place]:
            raise InputError(
                f"{self.name}: it has no labels, such as the column {key!r}. Name a file of them in `obs`."
            )
        if key not in self.keys[place]:
            raise InputError(
                f"{self.name}: {place} has {lacks} {key!r}. Correct `{setting}`. {choices(key, self.keys[place])}"
            )


def _in_order_of(barcodes: list[str], index: list[str], frame: Matrix) -> Matrix:
    """Put a data frame's rows in the order of the barcodes, as anndata does not keep its index in step with obs."""
    row = {name: i for i, name in enumerate(index)}
    if index == barcodes:
        return frame
    if len(row) == len(index) and row.keys() == set(barcodes):
        return replace(frame, data=frame.data[[row[barcode] for barcode in barcodes]])
    # The cells may have been renamed since. Numbers out of order could also mean that the rows were moved.
    if are_row_numbers(index):
        if index == sorted(index, key=int):
            return frame
    elif row.keys().isdisjoint(barcodes):
        return frame
    raise InputError(
        f"{frame.name} is a data frame whose index ({few(index, 3)}) differs from the barcodes ({few(barcodes, 3)}), "
        "so its rows cannot be matched to the cells. Give it the same barcodes, each once."
    )
