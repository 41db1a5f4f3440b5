"""An AnnData object as an input."""

from collections.abc import Mapping
from typing import Any, cast

import h5py
import pandas as pd
from anndata import AnnData

from cellgauge.errors import InputError
from cellgauge.inputs.annotated import Annotated, Axis
from cellgauge.inputs.labels import Labels, as_text
from cellgauge.inputs.matrix import Matrix


class InMemory(Annotated):
    """This reads an AnnData object, which may be backed by a file, without changing it."""

    def __init__(self, adata: object, name: str, path: str | None = None, raw: bool = False) -> None:
        """`path` is the file that `adata` was read from, if we read it."""
        if not isinstance(adata, AnnData):
            raise InputError(f"{name} is a {type(adata).__name__}. Pass a path, or one AnnData.")
        self._adata, self._path = adata, path
        self._genes = cast(Any, adata.raw if raw else adata)
        places = {place: getattr(adata, place) for place in ("obs", "obsm", "layers", "uns")} | {"var": self._genes.var}
        keys = {place: [key for key in entries if isinstance(key, str)] for place, entries in places.items()}
        super().__init__(path or adata, name, adata.n_obs, keys, self._genes.X is not None, raw)

    def obsm_widths(self) -> dict[str, int]:
        """Return the number of columns of each two-dimensional entry of obsm."""
        shapes = {key: list(getattr(entry, "shape", [])) for key, entry in self._adata.obsm.items()}
        return {key: shape[1] for key, shape in shapes.items() if len(shape) == 2}

    def _log_base(self) -> object:
        record = self._adata.uns["log1p"]
        return record.get("base") if isinstance(record, Mapping) else None

    def _raw(self) -> Annotated | None:
        return None if self._adata.raw is None else InMemory(self._adata, self.name, self._path, raw=True)

    def _names(self, axis: Axis) -> list[str]:
        return [as_text(name) for name in self._frame(axis).index]

    def _column(self, axis: Axis, key: str) -> Labels:
        return Labels.from_column(self._frame(axis)[key])

    def _matrix(self, place: str, key: str | None, name: str) -> Matrix:
        x: Any = self._genes.X if key is None else getattr(self._adata, place)[key]
        if hasattr(x, "group"):  # sparse, and backed by a file
            parts = (x.group[part] for part in ("data", "indices", "indptr"))
            return Matrix(name, x.format, x.shape, *parts)
        if isinstance(x, pd.DataFrame):
            return Matrix.of_frame(name, x)
        return Matrix(name, "dense", x.shape, x) if isinstance(x, h5py.Dataset) else Matrix.of(name, x)

    def _frame(self, axis: Axis) -> Any:
        return self._adata.obs if axis == "obs" else self._genes.var
