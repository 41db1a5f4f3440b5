"""The genes that cells are normalised over, which are the same for every model of a data set."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from cellgauge.inputs.gene_names import genes_as_in
from cellgauge.inputs.screen import Screen
from cellgauge.perturbation.settings import AS_NEEDED, ScreenSettings


def for_data_set(settings: ScreenSettings, real: Screen, predictions: Sequence[Screen]) -> ScreenSettings:
    """`settings` with `renormalise` and `unshared_genes` as these files call for."""
    if not (renormalise := must_renormalise(settings, real, predictions)):
        return replace(settings, renormalise=False)
    return replace(settings, renormalise=renormalise, unshared_genes=unshared_genes(real, predictions, settings))


def must_renormalise(settings: ScreenSettings, real: Screen, predictions: Iterable[Screen]) -> bool | str:
    """Counts can be normalised only over genes that they have, so where all predictions are counts, the real file
    follows them. A logged prediction was made on the real file's scale as it stands, so beside one, that stays.
    """
    if settings.as_published or settings.renormalise:
        return not settings.as_published
    real_counts = real.seems_counts()
    if real_counts and not settings.genes:  # then every file has the same genes
        return False
    needed = False
    for own in predictions:
        if not own.seems_counts():
            return False
        # With more genes and the total given, counts can be normalised as a logged real file once was.
        as_it_was = real_counts or (settings.target_sum and has_more_genes(own, real, settings))
        needed |= bool(lacked_genes(own, real, settings)) or not as_it_was
    return needed and AS_NEEDED


def unshared_genes(real: Screen, predictions: Iterable[Screen], settings: ScreenSettings) -> list[str]:
    return sorted({gene for own in predictions for gene in lacked_genes(own, real, settings)})


def lacked_genes(screen: Screen, real: Screen, settings: ScreenSettings) -> set[str]:
    return set(real.genes).difference(genes_as_in(real, screen, settings.gene_col))


def has_more_genes(screen: Screen, real: Screen, settings: ScreenSettings) -> bool:
    return set(genes_as_in(real, screen, settings.gene_col)) > set(real.genes)
