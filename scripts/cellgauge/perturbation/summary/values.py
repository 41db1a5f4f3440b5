"""One pass over a sample's cells, for any number of groupings of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from cellgauge.kernels import gpu
from cellgauge.kernels.blocks import Block
from cellgauge.kernels.energy import GroupedCells, energy_distances
from cellgauge.kernels.group_sums import GroupSums, group_sizes
from cellgauge.kernels.rearrange import Reorderer, Transposer
from cellgauge.kernels.spool import Spool
from cellgauge.kernels.threads import thread_map
from cellgauge.perturbation.needs import require_room
from cellgauge.perturbation.scale.profile_fit import Levels
from cellgauge.perturbation.settings import SummarySettings
from cellgauge.perturbation.summary.cells import Cells, Sample
from cellgauge.perturbation.summary.components import fit_axes, projected_cells
from cellgauge.perturbation.summary.counts import count_fields
from cellgauge.perturbation.summary.differential import above_cpm, differential_expression, rank_tests
from cellgauge.perturbation.summary.matching import Matching
from cellgauge.perturbation.summary.record import Summary

#: Summary fields, for each grouping.
type Fields = list[dict[str, Any]]


def summarise(sample: Sample, settings: SummarySettings) -> Summary:
    """Read a sample's cells, and compute the summary fields that the settings need."""
    return _summaries(sample, settings, sample.perturbations, None)[0]


def summarise_parts(
    sample: Sample, settings: SummarySettings, perturbations: list[str], groupings: list[np.ndarray]
) -> list[Summary]:
    """Make a summary for each of several groupings of the same cells, which share the reading.

    A grouping gives each cell's place in `perturbations`. The controls come after the last, and -1 leaves a cell out.
    """
    return _summaries(sample, settings, perturbations, groupings)


def _summaries(
    sample: Sample, settings: SummarySettings, perturbations: list[str], groupings: list[np.ndarray] | None
) -> list[Summary]:
    require_room(sample.name, len(perturbations), len(sample.genes), settings.needs, len(groupings or [sample.groups]))
    fields: Fields = [{"sizes": group_sizes(groups)} for groups in groupings or [sample.groups]]
    for layer, cells in sample.layers.items():
        layer_groupings = groupings or [cells.groups]
        if layer == "counts":
            layer_fields = count_fields(cells, layer_groupings, settings)
        elif layer == "embedding":
            means_alone = replace(settings, needs=[])
            layer_fields = [
                {"embedding": part["means"]}
                for part in _value_fields(cells, layer_groupings, means_alone, discrete=True)
            ]
        else:
            levels = Levels(cells.groups, len(perturbations), sample.expression) if sample.on_levels else None
            layer_fields = _value_fields(cells, layer_groupings, settings, sample.discrete, levels, sample.on_levels)
            if "projected" in settings.needs:
                axes = fit_axes(cells) if sample.axes is None else sample.axes
                for part, projected in zip(layer_fields, projected_cells(cells, layer_groupings, axes), strict=True):
                    part |= {"axes": axes, "projected": projected}
        fields = [known | more for known, more in zip(fields, layer_fields, strict=True)]
    return [Summary(perturbations, sample.genes, notes=sample.notes, **part) for part in fields]


def _value_fields(
    cells: Cells,
    groupings: Sequence[np.ndarray],
    settings: SummarySettings,
    discrete: bool,
    levels: Levels | None = None,
    on_levels: Callable[[np.ndarray], None] | None = None,
) -> Fields:
    """Compute each grouping's means and, as needed, its variances, tests and energy distances."""
    needs, n_genes = settings.needs, cells.blocks.n_columns
    terms: dict[str, np.ufunc | None] = {"values": None}
    if "variances" in needs:
        terms["squares"] = np.square
    if "de" in needs and discrete:
        terms["logs"] = np.log1p
    if "de" in needs and settings.cpm_filter is not None and not discrete:
        terms["counts"] = np.expm1
    matchings = [Matching.of(groups, cells.strata) for groups in groupings if cells.strata is not None]
    summed = [*groupings, *(matching.controls for matching in matchings)]
    sums = {name: GroupSums(summed, n_genes, term) for name, term in terms.items()}
    by_gene = Transposer(n_genes)
    spool = Spool()
    strata = np.zeros(cells.blocks.n_rows, np.int32) if cells.strata is None else cells.strata
    # Energy distances take the cells sorted by stratum and group. Those that are left out, as -1, are cut off.
    orders = [
        np.lexsort((groups, strata, groups >= 0))[np.sum(groups < 0) :] for groups in groupings if "energy" in needs
    ]
    by_group = [Reorderer(order, cells.blocks.n_rows, n_genes, spool) for order in orders]

    def rearrange(item: tuple[slice, Block]) -> None:
        if "de" in needs:
            by_gene.add(*item)
        for reorderer in by_group:
            reorderer.add(*item)

    for batch in cells.blocks.batches("reading cells"):
        thread_map(rearrange, batch)
        for accumulator in sums.values():
            accumulator.add(batch)
        if levels:
            levels.add(batch)
    if levels and on_levels:
        on_levels(levels.shares)

    tests = rank_tests(by_gene.columns, groupings, "de" in settings.on_gpu, cells.strata) if "de" in needs else []
    by_gene = Transposer(0)  # frees the copy before the energy distances
    fields: Fields = []
    for i, groups in enumerate(groupings):
        sizes = group_sizes(groups)
        mean = {name: np.divide(total.sums[i], sizes[:, None], out=total.sums[i]) for name, total in sums.items()}
        fields.append({"means": mean["values"]})
        if matchings:
            offsets = matchings[i].profiles(sums["values"].sums[len(groupings) + i]) - mean["values"][-1]
            fields[i] |= {"offsets": offsets, "effective_controls": matchings[i].effective_controls}
            fields[i]["means"] = less_offsets(mean["values"], offsets)
        if "variances" in needs:
            spread = mean["squares"] - mean["values"] ** 2
            spread[spread <= 1e-13 * mean["squares"]] = 0
            fields[i]["variances"] = spread * (sizes / np.maximum(sizes - 1, 1))[:, None]
        if "de" in needs:
            floor = settings.cpm_filter
            tested = np.ones(n_genes, bool) if floor is None else above_cpm(mean.get("counts", mean["values"]), floor)
            logs = "logs" if discrete else "values"
            matched: tuple[np.ndarray, ...] = ()
            if matchings:
                matched = np.expm1(matchings[i].profiles(sums[logs].sums[len(groupings) + i])), matchings[i].n_controls
            geometric = np.expm1(mean[logs])
            fields[i]["de"] = differential_expression(tests[i], geometric, sizes, tested, settings.epsilon, *matched)
        if "energy" in needs:
            device = "gpu" if "energy" in settings.on_gpu else "cpu"
            order = orders[i]
            fields[i]["energy"] = _energy_within(by_group[i], groups[order], strata[order], mean["values"], device)
    return fields


def less_offsets(means: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Take each perturbation's strata out of its mean profile. The control, which is last, stays as it is."""
    return np.vstack([means[:-1] - offsets, means[-1]])


def _energy_within(
    cells: Reorderer, groups: np.ndarray, strata: np.ndarray, means: np.ndarray, device: str
) -> np.ndarray:
    """Average each perturbation's energy distances from the controls of its strata, weighted by its cells in each."""
    energy, all_sizes = np.zeros(len(means) - 1), group_sizes(groups)
    for stratum in np.unique(strata[groups < len(energy)]):
        start, stop = np.searchsorted(strata, [stratum, stratum + 1]).tolist()
        present, sizes = np.unique(groups[start:stop], return_counts=True)

        def dense(xp: ModuleType, span: slice, start: int = start) -> Any:
            return cells.dense(xp, slice(start + span.start, start + span.stop))

        shares = (sizes / all_sizes[present])[:-1]
        energy[present[:-1]] += shares * _energy(GroupedCells(dense, sizes, means[present]), device)
    return energy


def _energy(cells: GroupedCells, device: str) -> np.ndarray:
    """Compute each perturbation's energy distance from the controls. A GPU is checked against the CPU."""
    energy = energy_distances(gpu.namespace(device), cells)
    if device == "gpu":
        # The check takes a few cells, not a few results, because one result alone costs every pair of controls.
        sample = cells.first(n_groups=2, n_cells=4 * gpu.SAMPLE_SIZE)
        on_gpu, on_cpu = energy_distances(gpu.namespace(device), sample), energy_distances(np, sample)
        scale = float(np.linalg.norm(sample.dense(np, slice(0, 1))))
        gpu.confirm("energy distances", on_gpu, on_cpu, rtol=1e-4, atol=1e-5 * scale)
    return energy
