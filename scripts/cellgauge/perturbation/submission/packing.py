"""Package a prediction for the Virtual Cell Challenge."""

import io
import json
import shutil
import tarfile
import tempfile
import weakref
from collections.abc import Mapping
from compression import zstd
from typing import IO

import numpy as np
import pandas as pd
from anndata import AnnData

from cellgauge.errors import InputError
from cellgauge.inputs.containers import PACKED_CELLS
from cellgauge.inputs.labels import Labels
from cellgauge.inputs.scale import clipped
from cellgauge.inputs.screen import Screen
from cellgauge.kernels.blocks import Block, RowBlocks
from cellgauge.kernels.threads import thread_count
from cellgauge.outputs.atomic import PathLike, atomic
from cellgauge.outputs.h5ad import write_h5ad_into
from cellgauge.perturbation.scale.normalisation import Normalisation, find_scale, normalised, usable_blocks
from cellgauge.perturbation.settings import ScaleSettings, SubmissionSettings
from cellgauge.perturbation.submission import CHALLENGES, Packaging
from cellgauge.perturbation.submission.checks import check_submission
from cellgauge.perturbation.submission.rules_2026 import CountCheck
from cellgauge.progress import logger

WATERMARK = b"vcc-prep"


class Submission:
    """The compressed prediction, in a scratch file without a name: nothing is left of it however the process ends."""

    def __init__(self, packed: IO[bytes]) -> None:
        #: The archive's members in order, by name.
        self.members = {PACKED_CELLS: packed}
        weakref.finalize(self, packed.close)

    def save(self, paths: Mapping[str, PathLike]) -> None:
        """Write the .vcc archive to the one path."""
        (path,) = paths.values()
        with atomic(path) as partial, tarfile.open(partial, "w") as archive:
            for name, content in self.members.items():
                member = tarfile.TarInfo(name)
                member.size = content.seek(0, io.SEEK_END)
                content.seek(0)
                archive.addfile(member, content)


def pack_submission(prediction: Screen, settings: SubmissionSettings, packaging: Packaging | None = None) -> Submission:
    """Put a prediction's labelled cells in the order of the gene list, on that year's scale, and compress them."""
    packaging = packaging or CHALLENGES[settings.submission_year]
    columns = np.array(check_submission(prediction, settings, packaging))
    labels = {packaging.pert_col: prediction.labels}
    if prediction.context_labels:
        if packaging.celltype_col in labels:
            raise InputError(f"both output columns are named {packaging.pert_col!r}. Rename one.")
        labels[packaging.celltype_col] = prediction.context_labels
    rows = np.flatnonzero(prediction.labels.codes >= 0)
    if left_out := prediction.file.n_cells - len(rows):
        logger.warning("%s: %s cells have no perturbation label, and are left out.", prediction.name, f"{left_out:,}")
    counts = CountCheck(prediction, rows) if settings.submission_year == 2026 else None
    if counts:
        blocks = prediction.blocks.take(rows).take_columns(columns)
        blocks = (blocks.map_rows(clipped) if settings.clip_negative else blocks).map(counts)
    else:
        blocks = _logged(prediction, rows, columns, settings, packaging.bits)
    obs = pd.DataFrame(
        {name: _categorical(cell_labels.select(rows)) for name, cell_labels in labels.items()},
        index=np.arange(len(rows)).astype(str),
    )
    var = pd.DataFrame(index=[prediction.genes[column] for column in columns])
    packed = tempfile.TemporaryFile()  # noqa: SIM115
    submission = Submission(packed)  # which closes the file when it is no longer used
    with tempfile.TemporaryFile() as plain:
        write_h5ad_into(plain.fileno(), AnnData(obs=obs, var=var), blocks, np.dtype(f"float{packaging.bits}"))
        if counts:
            # The challenge's tool looks for this first, to size the scoring machine.
            facts = {"schema": 1, "nnz": counts.finish(), "n_obs": len(rows), "n_vars": len(columns)}
            meta = json.dumps(facts | {"contexts": settings.submission_contexts or prediction.contexts})
            submission.members = {"meta.json": io.BytesIO(meta.encode()), **submission.members}
        else:
            submission.members["watermark.txt"] = io.BytesIO(WATERMARK)
        plain.seek(0)
        option = zstd.CompressionParameter
        n_workers = min(thread_count(), option.nb_workers.bounds()[1])  # 0 where zstd is built without threads
        with zstd.open(packed, "w", options={option.compression_level: 1, option.nb_workers: n_workers}) as packer:
            shutil.copyfileobj(plain, packer, 2**22)
    return submission


def _logged(
    prediction: Screen, rows: np.ndarray, columns: np.ndarray, settings: SubmissionSettings, bits: int
) -> RowBlocks:
    by_itself = ScaleSettings(settings.clip_negative, as_published=False, gene_col=None, unshared_genes=())
    scale = find_scale(prediction, None, by_itself)
    blocks = usable_blocks(prediction.with_scale(scale)).take(rows).take_columns(columns)
    if not scale.counts or settings.allow_discrete:
        return Normalisation(scale).apply(blocks, rows)
    normalise = normalised if bits == 32 else _normalised_in_float64
    return normalise(blocks, scale.totals[rows], settings.target_sum or scale.median_total(rows))


def _categorical(labels: Labels) -> pd.Categorical:
    return pd.Categorical.from_codes(labels.codes, pd.Index(labels.names))


def _normalised_in_float64(counts: RowBlocks, totals: np.ndarray, target_sum: float) -> RowBlocks:
    sizes = np.where(totals > 0, totals / target_sum, 1)

    def normalise(span: slice, block: Block) -> Block:
        return block.with_data(np.log1p(block.data / np.repeat(sizes[span], np.diff(block.indptr))))

    return counts.map(normalise)
