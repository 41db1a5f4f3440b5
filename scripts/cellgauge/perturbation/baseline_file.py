"""The baseline as a prediction of its own, as `cell-eval baseline` writes one."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData

from cellgauge.inputs.annotated import BASELINE_MARKS
from cellgauge.inputs.screen import Screen
from cellgauge.inputs.text import TableSource
from cellgauge.outputs.atomic import PathLike
from cellgauge.outputs.h5ad import gather_csr, write_h5ad
from cellgauge.perturbation.baseline import baseline_cells, read_cell_counts
from cellgauge.perturbation.cells import Sample
from cellgauge.perturbation.de_tables import write_de_table
from cellgauge.perturbation.settings import ScreenSettings
from cellgauge.perturbation.sides import summarise_real
from cellgauge.perturbation.summarise import summarise


@dataclass(frozen=True)
class BaselineFile:
    sample: Sample
    control: str
    settings: ScreenSettings

    @staticmethod
    def build(screen: Screen, settings: ScreenSettings, counts: TableSource | None, counts_col: str) -> "BaselineFile":
        settings = replace(settings, needs=["means"])
        n_cells = None if counts is None else read_cell_counts(counts, screen, settings.pert_col, counts_col)
        sample = baseline_cells(screen, summarise_real(screen, settings), None, settings, n_cells)
        return BaselineFile(sample, screen.controls[0], settings)

    def _annotations(self) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, str]]:
        labels = pd.Categorical.from_codes(self.sample.groups, pd.Index([*self.sample.perturbations, self.control]))
        obs = pd.DataFrame({self.settings.pert_col: labels}, index=np.arange(len(labels)).astype(str))
        mark = BASELINE_MARKS["counts" if self.sample.discrete else "lognorm"]
        return (
            obs,
            pd.DataFrame(index=self.sample.genes),
            {mark: "as published" if self.settings.as_published else "resampled controls"},
        )

    def anndata(self) -> AnnData:
        return AnnData(gather_csr(self.sample.forms["values"].blocks), *self._annotations())

    def write(self, path: PathLike) -> None:
        write_h5ad(path, AnnData(None, *self._annotations()), self.sample.forms["values"].blocks)

    def write_de(self, path: PathLike) -> None:
        write_de_table(path, summarise(self.sample, replace(self.settings, needs=["means", "de"])))
