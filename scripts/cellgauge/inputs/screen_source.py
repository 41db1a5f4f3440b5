"""Where a screen's values are: in one file or many, and in X, a layer, raw or obsm."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cellgauge.errors import InputError, Problems, few
from cellgauge.inputs.annotated import Annotated, Source
from cellgauge.inputs.arrays import BareArray
from cellgauge.inputs.composite import Columns
from cellgauge.inputs.discovery import find_files
from cellgauge.inputs.formats import open_annotated, stem_of
from cellgauge.inputs.reads import identity
from cellgauge.inputs.stacked import FILE_COLUMN, Stacked
from cellgauge.inputs.table import Table
from cellgauge.inputs.text import TableSource
from cellgauge.inputs.views import ValuesIn


@dataclass(frozen=True)
class ScreenSource:
    """This says where a screen's values are, and what the config states about them."""

    files: Sequence[Source]
    layer: str | None = None
    obsm: str | None = None
    raw: bool = False
    #: The column of var that names the genes, in place of its index.
    gene_col: str | None = None
    #: As the config states it: counts, lognorm, log2, log10 or delta.
    input_type: str | None = None
    #: A precomputed DE table.
    de: TableSource | None = None

    @staticmethod
    def of(entry: Mapping[str, Any]) -> ScreenSource:
        """Make it from a file's entry in the config, listing any folder or glob."""
        given = entry["path"] if isinstance(entry["path"], list) else [entry["path"]]
        files = [file for own in given for file in (find_files(own) if isinstance(own, str) else [own])]
        keys = ("layer", "obsm", "raw", "gene_col", "input_type", "de")
        return ScreenSource(files, **{key: entry[key] for key in keys if key in entry})

    @property
    def paths(self) -> list[str]:
        """The files that it names, its DE table among them."""
        return [path for path in (*self.files, self.de) if isinstance(path, str)]

    def open(self, role: str, pert_col: Columns, label_columns: Sequence[str]) -> Annotated:
        """Open the files as one, whose X holds the values. A table's `label_columns` are not taken for genes."""
        problems, opened = Problems(), []
        for number, source in enumerate(self.files, 1):
            with problems.collect():
                file = open_annotated(source, f"{role}, part {number}" if self.files[1:] else role)
                if isinstance(file, BareArray):
                    raise InputError(f"{file.name}: an array names no genes. Give a table or an AnnData.")
                if isinstance(file, Table):
                    file.choose_genes(label_columns, pert_col if isinstance(pert_col, str) else pert_col[0])
                opened.append(self._values_in(file))
        problems.raise_any()
        if len(opened) == 1 and (FILE_COLUMN not in label_columns or FILE_COLUMN in opened[0].keys["obs"]):
            return opened[0]
        self._require_distinct(opened)
        return Stacked(
            opened, [stem_of(own) if isinstance(own, str) else str(i) for i, own in enumerate(self.files, 1)]
        )

    def _values_in(self, file: Annotated) -> Annotated:
        if len(named := [key for key in ("layer", "obsm", "raw") if getattr(self, key)]) > 1:
            raise InputError(f"{file.name}: both `{named[0]}` and `{named[1]}` are set. Keep the one with the values.")
        return ValuesIn(file.raw() if self.raw else file, self.layer, self.obsm, self.gene_col)

    def _require_distinct(self, opened: list[Annotated]) -> None:
        versions = [identity(source) if isinstance(source, str) else id(source) for source in self.files]
        if again := [file.name for i, file in enumerate(opened) if versions[i] in versions[:i]]:
            raise InputError(f"{few(again)} is in one screen twice, so its cells would count twice. List it once.")
