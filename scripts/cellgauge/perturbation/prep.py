"""Package a prediction for the Virtual Cell Challenge."""

import io
import shutil
import tarfile
import tempfile
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from anndata import AnnData

from cellgauge.errors import InputError
from cellgauge.inputs.labels import Labels
from cellgauge.inputs.screen import Screen
from cellgauge.kernels.blocks import Block, RowBlocks
from cellgauge.outputs.atomic import PathLike, atomic
from cellgauge.outputs.h5ad import write_h5ad_into
from cellgauge.perturbation.normalisation import Normalisation, judged_blocks, normalised
from cellgauge.perturbation.settings import ScreenSettings
from cellgauge.perturbation.submission import MOST_CELLS, check_submission

WATERMARK = b"vcc-prep"


@dataclass(frozen=True)
class Packaging:
    pert_col: str = "target_gene"
    celltype_col: str = "celltype"
    bits: int = 32
    most_cells: int | None = MOST_CELLS


def prep(prediction: Screen, gene_list: str, path: PathLike, settings: ScreenSettings, packaging: Packaging) -> None:
    columns = np.array(check_submission(prediction, gene_list, packaging.most_cells))
    labels = {packaging.pert_col: prediction.labels}
    if settings.celltype_col:
        if packaging.celltype_col in labels:
            raise InputError(f"both output columns are named {packaging.pert_col!r}. Rename one.")
        labels[packaging.celltype_col] = prediction.file.column(settings.celltype_col, "celltype_col")
    rows = np.flatnonzero(prediction.labels.codes >= 0)
    if left_out := prediction.file.n_cells - len(rows):
        print(f"{prediction.name}: {left_out:,} cells have no perturbation label, and are left out.")
    if prediction.source.input_type == "delta":
        raise InputError(f"{prediction.name}: it holds effects, and a submission holds cells. Give it cells.")
    blocks, scale = judged_blocks(prediction, prediction, settings)
    blocks = blocks.take(rows).take_columns(columns)
    if scale.counts and not settings.allow_discrete:
        normalise = normalised if packaging.bits == 32 else _normalised_in_float64
        blocks = normalise(blocks, scale.totals[rows], settings.target_sum or scale.median_total(rows))
    else:
        blocks = Normalisation(scale).apply(blocks, rows)
    obs = pd.DataFrame(
        {name: _categorical(own.select(rows)) for name, own in labels.items()}, index=np.arange(len(rows)).astype(str)
    )
    var = pd.DataFrame(index=[prediction.genes[column] for column in columns])
    # The scratch files have no name, so nothing is left of them however the process ends.
    with tempfile.TemporaryFile() as plain, tempfile.TemporaryFile() as packed:
        write_h5ad_into(plain.fileno(), AnnData(obs=obs, var=var), blocks, np.dtype(f"float{packaging.bits}"))
        plain.seek(0)
        with open(packed.fileno(), "wb", closefd=False) as raw, pa.CompressedOutputStream(raw, "zstd") as sink:
            shutil.copyfileobj(plain, sink, 2**22)
        with atomic(path) as partial, tarfile.open(partial, "w") as archive:
            for name, content in (("pred.h5ad.zst", packed), ("watermark.txt", io.BytesIO(WATERMARK))):
                member = tarfile.TarInfo(name)
                member.size = content.seek(0, io.SEEK_END)
                content.seek(0)
                archive.addfile(member, content)


def _categorical(labels: Labels) -> pd.Categorical:
    return pd.Categorical.from_codes(labels.codes, pd.Index(labels.names))


def _normalised_in_float64(counts: RowBlocks, totals: np.ndarray, target_sum: float) -> RowBlocks:
    sizes = np.where(totals > 0, totals / target_sum, 1)

    def normalise(span: slice, block: Block) -> Block:
        return block.with_data(np.log1p(block.data / np.repeat(sizes[span], np.diff(block.indptr))))

    return counts.map(normalise)
