"""One scale for a data set's files: natural log1p of cells that have one total over the same genes.

The real file sets it. Another file is brought to it wherever that is exact, and is otherwise checked against it.
"""

from dataclasses import dataclass, replace

import numpy as np

from cellgauge.errors import InputError
from cellgauge.inputs.gene_names import genes_as_in
from cellgauge.inputs.scale import Expectation, Scale, clipped, detect_scale
from cellgauge.inputs.screen import Screen
from cellgauge.kernels.blocks import Block, RowBlocks
from cellgauge.kernels.sparse_loops import log_normalise, row_sums
from cellgauge.outputs.archive import Archived
from cellgauge.perturbation.scale.shared_genes import has_more_genes, lacked_genes
from cellgauge.perturbation.settings import ScaleSettings, SummarySettings
from cellgauge.stage import NoSettings

#: Totals that differ by less than this share make no difference worth a refusal.
NEGLIGIBLE = 2e-3
#: A file that is this near the target has it, but for the rounding of its values.
ON_TARGET = 2e-5


@dataclass(frozen=True)
class StoredScale(Scale, Archived):
    """A file's scale as the output of a stage."""


def find_scale(screen: Screen, real: Screen | None, settings: ScaleSettings) -> StoredScale:
    """Read a whole file to find its scale and totals. `real` has its scale already; it is None for the real file."""
    # A model usually writes in the base that it was trained on. If it wrote natural logarithms instead, that can be
    # detected only beside base 2 or 10, so no other base is assumed.
    real_base = real.scale.log_base if real else None
    expected = Expectation(
        screen.file.stated_scale(),
        screen.source.input_type,
        settings.clip_negative,
        usual_base=real_base if real_base in (2, 10) else np.e,
        prediction=real is not None,
        means=real is not None and screen.holds_means,
        as_published=settings.as_published,
    )
    counted = set((real or screen).genes).difference(settings.unshared_genes)
    genes = np.array([gene in counted for gene in genes_as_in(real or screen, screen, settings.gene_col)])
    # A model's controls are often copied from the real data, and say nothing of its own cells.
    perturbed = np.flatnonzero(screen.labels.only(sorted(set(screen.labels.names) - {*screen.controls})).codes >= 0)
    scale = detect_scale(
        screen.blocks,
        screen.matrix.name,
        expected,
        perturbed if perturbed.size else None,
        None if genes.all() or settings.as_published else genes,
    )
    return StoredScale(**vars(scale))


def attach_scale(screen: Screen, scale: Scale, settings: NoSettings) -> Screen:
    """Give the screen with its scale attached, as the summary stages take it."""
    return screen.with_scale(scale)


def usable_blocks(screen: Screen) -> RowBlocks:
    """Give the values of a screen that has its scale, with any negative ones as 0 unless they are predicted means."""
    return screen.blocks.map_rows(clipped) if screen.scale.negative_share and not screen.scale.signed else screen.blocks


@dataclass(frozen=True)
class Normalisation:
    """How one file's cells of one context become the values that are scored."""

    scale: Scale
    #: None leaves the values as they are, but for the base of their logarithm.
    target: float | None = None
    #: The total that each cell of the file is taken to have.
    totals: np.ndarray | None = None

    def leaves_totals(self, rows: np.ndarray) -> bool:
        """Say whether these cells keep their totals: there is no target, or they have it already."""
        return self.target is None or self.totals is None or np.allclose(self.totals[rows], self.target, ON_TARGET)

    def apply(self, blocks: RowBlocks, rows: np.ndarray) -> RowBlocks:
        """Convert `blocks`, which holds these `rows` of the file, to the values that are scored."""
        if base := self.scale.log_base:
            to_natural = float(np.log(base))
            if self.leaves_totals(rows):
                if base == np.e:
                    return blocks
                return blocks.map(lambda _, block: block.with_data(block.data * to_natural))
            blocks = blocks.map(lambda _, block: block.with_data(np.expm1(block.data * to_natural)))
        if self.target is None or self.totals is None:
            return blocks
        return normalised(blocks, self.totals[rows], self.target)


def normalised(counts: RowBlocks, totals: np.ndarray, target_sum: float) -> RowBlocks:
    """Scale each cell's counts from its total to `target_sum`, and take log1p.

    This is done in float32, as scanpy does it: other arithmetic breaks other ties, and moves p-values.
    """
    sizes = np.where(totals > 0, totals.astype(np.float32) / np.float32(target_sum), np.float32(1))

    def normalise(span: slice, block: Block) -> Block:
        return block.with_data(log_normalise(block.indptr, block.data.astype(np.float32, copy=False), sizes[span]))

    return counts.map(normalise)


def real_normalisation(real: Screen, settings: SummarySettings) -> Normalisation:
    """Decide how the real file's cells of one context are normalised, which sets the scale for the other files.

    Counts, and logged cells that share a total or are to be renormalised, go to `target_sum` or else to their median
    total. Other values keep their totals, as do counts with `allow_discrete` and logged values with `as_published`.
    """
    scale, rows = real.scale, real.groups_or_all(settings.context).rows
    if scale.counts:
        exact = not settings.allow_discrete
    elif settings.as_published:
        exact = False
    else:
        exact = scale.share_a_total(rows) or bool(settings.renormalise and _can_normalise(real, scale, settings))
    if not exact:
        return Normalisation(scale)
    return _to_target(scale, rows, settings.target_sum or scale.median_total(rows))


def matching_normalisation(screen: Screen, real: Screen, settings: SummarySettings, training: bool) -> Normalisation:
    """Decide how a prediction's or a training file's cells of one context are brought to the real file's scale.

    Parameters
    ----------
    screen, real
        That file and the real one, each with its scale.
    settings
        The context, and the settings of its normalisation.
    training
        Whether `screen` is a training file. Only effects are taken from one, so there a nearly right total will do.

    Returns
    -------
    Normalisation
        It has no target if the values are to be used as they are.

    Raises
    ------
    InputError
        If a prediction's cells cannot be normalised over the same genes as the real ones, or if `allow_discrete` would
        compare counts with logged values.
    """
    scale, rows = screen.scale, screen.groups(settings.context).rows
    real_norm = real_normalisation(real, settings)
    real_rows = real.groups_or_all(settings.context).rows
    if settings.allow_discrete and scale.counts != real_norm.scale.counts:
        raise InputError(
            f"{screen.name}: it and the real file differ in scale, counts against log1p, which `allow_discrete` "
            "would compare as they are. Unset `allow_discrete`."
        )
    if settings.allow_discrete and scale.counts:
        return Normalisation(scale)
    target = settings.target_sum or real_norm.scale.median_total(real_rows)
    if settings.as_published:
        published_target = scale.median_total(rows) if screen.controls and not settings.target_sum else target
        return _to_target(scale, rows, published_target) if scale.counts else Normalisation(scale)
    if is_taken_at_its_word(screen, real, settings) or not _can_normalise(screen, scale, settings):
        return Normalisation(scale)
    whole_cells = scale.counts or scale.share_a_total(rows, over_all_genes=True)

    if real_norm.target is None:
        return _beside_unknown_total(screen, real, settings, training) if whole_cells else Normalisation(scale)

    lacked = share_lacked(screen, real, settings)
    if lacked > NEGLIGIBLE and not whole_cells and settings.renormalise is not True:
        return Normalisation(scale)  # a panel that was cut out after normalising
    if lacked > NEGLIGIBLE and not training:
        raise _other_genes(screen, settings, f"it lacks genes that hold {lacked:.1%} of the counts of {real.name}")
    return _to_target(scale, rows, target * (1 - lacked))


def _beside_unknown_total(screen: Screen, real: Screen, settings: SummarySettings, training: bool) -> Normalisation:
    """Normalise cells whose totals are known, beside a real file that has no target.

    Such a real file holds means, or was normalised over genes that it lacks now.
    """
    scale, rows = screen.scale, screen.groups(settings.context).rows
    real_scale, real_rows = real.scale, real.groups_or_all(settings.context).rows
    more_genes = has_more_genes(screen, real, settings.gene_col)
    over_all_genes = replace(scale, totals=scale.file_totals)
    if settings.target_sum and (more_genes or not real_scale.measured):
        return _to_target(over_all_genes, rows, settings.target_sum)
    real_total = real_scale.median_total(real_rows)
    uneven = np.median(np.abs(real_scale.totals[real_rows] / real_total - 1)) > NEGLIGIBLE
    if real_scale.measured and uneven and not training and (scale.counts or not more_genes):
        raise _other_genes(screen, settings, f"those of {real.name} have no one total over these genes")
    if not scale.counts:
        return Normalisation(scale)
    return _to_target(over_all_genes, rows, real_total * over_all_genes.median_total(rows) / scale.median_total(rows))


def is_taken_at_its_word(screen: Screen, real: Screen, settings: SummarySettings) -> bool:
    """Say whether a file is used with no conversion and no check, because it states `input_type: lognorm`.

    That says that it is on the real file's scale, which holds unless the settings move that scale.
    """
    real_norm = real_normalisation(real, settings)
    real_rows = real.groups_or_all(settings.context).rows
    moved = not real_norm.scale.counts and not real_norm.leaves_totals(real_rows)
    return screen.source.input_type == "lognorm" and settings.renormalise is not True and not moved


def require_whole_counts(screen: Screen, real: Screen, settings: SummarySettings) -> None:
    """Refuse a file that lacks genes which hold more than a negligible share of the real counts.

    Shares of a cell's counts compare only if both files' totals are over the same genes.
    """
    if not settings.as_published and (lacked := share_lacked(screen, real, settings)) > NEGLIGIBLE:
        raise _other_genes(screen, settings, f"it lacks genes that hold {lacked:.1%} of the counts of {real.name}")


def share_lacked(screen: Screen, real: Screen, settings: SummarySettings) -> float:
    """Compute the share of the real controls' totals that lies in genes which `screen` lacks."""
    lacked = lacked_genes(screen, real, settings.gene_col).difference(settings.unshared_genes)
    if not lacked:
        return 0.0
    blocks = usable_blocks(real)
    scale, groups = real.scale, real.groups_or_all(settings.context)
    controls = groups.rows[groups.codes == len(groups.perturbations)]
    blocks = blocks.take(controls).take_columns(np.flatnonzero([gene in lacked for gene in real.genes]))
    total = 0.0
    for batch in blocks.batches("reading controls"):
        for _, (indptr, _, data) in batch:
            total += row_sums(indptr, np.expm1(data * np.log(scale.log_base)) if scale.log_base else data).sum()
    return total / max(scale.totals[controls].sum(), 1e-30)


def _to_target(scale: Scale, rows: np.ndarray, target: float) -> Normalisation:
    if scale.counts or not scale.share_a_total(rows):
        return Normalisation(scale, target, scale.totals)
    # One factor for all cells keeps the ties between them, which their totals' rounding would break.
    return Normalisation(scale, target, np.full(len(scale.totals), scale.median_total(rows)))


def _can_normalise(screen: Screen, scale: Scale, settings: SummarySettings) -> bool:
    """Say whether each row is a cell whose counts can be had again. A mean or a model's logged output is not."""
    groups = screen.groups_or_all(settings.context)
    if scale.counts or (settings.renormalise is True and not groups.one_row_each):
        return True
    return scale.measured or (not scale.signed and scale.share_a_total(groups.rows, over_all_genes=True))


def _other_genes(screen: Screen, settings: SummarySettings, cause: str) -> InputError:
    return InputError(
        f"{screen.where(settings.context)}: its cells cannot be normalised as the real ones are, because {cause}. "
        "Set `renormalise: true`, which normalises every file over the genes that they all have."
    )
